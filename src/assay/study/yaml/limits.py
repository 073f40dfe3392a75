"""Refuses YAML that is too large, or whose aliases would make it so, before any of it is built."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from assay.errors import ConfigError

MAX_BYTES = 5_000_000
MAX_DEPTH = 20
MAX_VALUES = 200_000
MAX_EXPANDED_CHARACTERS = 20_000_000


@dataclass
class _Collection:
    """A list or mapping that is still open, with the counts as they stood before it."""

    anchor: str | None
    is_mapping: bool
    values: int
    characters: int
    children: int = 0


def read_within_limits(path: Path, shown: str) -> bytes:
    """Return the file's bytes, or raise ConfigError or YAMLError.

    An alias counts as all that it stands for, each time it is used.
    """
    if path.stat().st_size > MAX_BYTES:
        raise ConfigError(f"{shown} is larger than the limit of {MAX_BYTES:,} bytes.")
    text = path.read_bytes()
    values = characters = 0
    within: list[_Collection] = []
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionEndEvent):
            done = within.pop()
            anchors[done.anchor] = values - done.values, characters - done.characters
        if not isinstance(event, yaml.NodeEvent):
            continue
        is_key = bool(within) and within[-1].is_mapping and within[-1].children % 2 == 0
        if within:
            within[-1].children += 1
        if isinstance(event, yaml.CollectionStartEvent):
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            within.append(_Collection(event.anchor, is_mapping, values, characters))
            anchors[event.anchor] = MAX_VALUES, 0  # An alias within it would never end.
            values += 1
        else:
            if isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = 1, len(event.value)
            more, length = anchors.get(event.anchor, (1, 0))
            values, characters = values + more - is_key, characters + length
        if cause := _excess(len(within), values, characters):
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise ConfigError(f"{shown}:{line}: the file {cause}.")
    return text


def _excess(depth: int, values: int, characters: int) -> str | None:
    if depth > MAX_DEPTH:
        return f"is nested more than {MAX_DEPTH} deep"
    if values > MAX_VALUES:
        return f"expands to more than {MAX_VALUES:,} values"
    if characters > MAX_EXPANDED_CHARACTERS:
        return f"expands to more than {MAX_EXPANDED_CHARACTERS:,} characters"
    return None
