"""Picks the records of a known shape out of what an agent wrote, which may be anything."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import msgspec

Count = Annotated[int, msgspec.Meta(ge=0, lt=10**12)]
Dollars = Annotated[float, msgspec.Meta(ge=0, lt=10**6)]
Shape = TypeVar("Shape")


def records_as(shape: type[Shape], records: Iterable[object]) -> Iterator[Shape]:
    """Yield the records that can be converted to `shape`, and pass over the others."""
    for record in records:
        with suppress(msgspec.ValidationError):
            yield msgspec.convert(record, shape)


def events(stdout: bytes) -> Iterator[dict[str, Any]]:
    """Yield the lines that are JSON objects, and pass over the others."""
    return lines_as(dict[str, Any], stdout)


def lines_as(shape: type[Shape], data: bytes) -> Iterator[Shape]:
    """Yield the lines of JSON that have this shape, and pass over the others."""
    decoder = msgspec.json.Decoder(shape)
    for line in data.splitlines():
        with suppress(msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            yield decoder.decode(line)
