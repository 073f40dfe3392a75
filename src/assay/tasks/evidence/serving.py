"""Answers the `corpus` command. It is given the documents alone, so it cannot show the gold."""

import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.text import composed, query_pattern

URL_VARIABLE = "ASSAY_CORPUS_URL"
"""The full address to which the client posts."""
MAX_REQUEST_BYTES = 8192
PAGE_DOCUMENTS = 200
PAGE_MATCHES = 20
PAGE_CHARACTERS = 12_000
MARGIN_CHARACTERS = 120


class CorpusRequest(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """What the `corpus` command posts."""

    verb: Literal["list", "search", "read"]
    document: Annotated[str, Meta(max_length=255)] = ""
    query: Annotated[str, Meta(max_length=200)] = ""
    offset: Annotated[int, Meta(ge=0, le=10**9)] = 0


class Served(Struct, frozen=True):
    """What is stored of one request. It holds an agent's text, so it belongs in a blob."""

    request: CorpusRequest | None
    """This is None if the request could not be read."""
    status: int
    answer_bytes: int
    started: float | None = None
    seconds: float | None = None


def serve(corpus: Documents, body: bytes) -> tuple[bytes, Served]:
    """Return the plain text that answers a request, and what to record, with the HTTP status."""
    request = None
    try:
        if len(body) > MAX_REQUEST_BYTES:
            raise ValueError(f"it is larger than {MAX_REQUEST_BYTES:,} bytes")
        request = msgspec.json.decode(body, type=CorpusRequest)
    except (msgspec.DecodeError, ValueError) as error:
        status, text = 400, f"Bad request: {str(error)[:200]}. See `corpus --help`."
    else:
        status, text = _answer(corpus, request)
    answer = f"{text}\n".encode(errors="replace")
    return answer, Served(request, status, len(answer))


def client_program(python: Sequence[str]) -> bytes:
    """Return the executable `corpus`, for a sandbox in which `python` starts a Python."""
    source = Path(__file__).with_name("corpus_client.py").read_text()
    return f'#!/bin/sh\nexec {shlex.join([*python, "-c", source])} "$@"\n'.encode()


def _answer(corpus: Documents, request: CorpusRequest) -> tuple[int, str]:
    document, offset = composed(request.document), request.offset
    if request.verb == "list":
        return 200, _page(islice(corpus, offset, None), offset, PAGE_DOCUMENTS, "documents")
    if (document or request.verb == "read") and document not in corpus:
        return 404, f"There is no document {document!r}. `corpus list` gives their ids."
    if request.verb == "read":
        text = corpus[document]
        start, end = min(offset, len(text)), min(offset + PAGE_CHARACTERS, len(text))
        more = f"more with --offset {end}" if end < len(text) else "the end"
        return 200, f"{text[start:end]}\n[characters {start} to {end} of {len(text)}; {more}]"
    if not request.query.strip():
        return 400, "Give some text to search for."
    pattern = query_pattern(request.query)
    names = [document] if document else corpus
    matches = ((name, match) for name in names for match in pattern.finditer(corpus[name]))
    lines = (_show(name, match) for name, match in islice(matches, offset, None))
    return 200, _page(lines, offset, PAGE_MATCHES, "matches")


def _show(document: str, match: re.Match[str]) -> str:
    start = max(0, match.start() - MARGIN_CHARACTERS)
    end = min(match.end(), match.start() + 400) + MARGIN_CHARACTERS
    return f"{document}\t{start}\t{' '.join(match.string[start:end].split())}"


def _page(lines: Iterator[str], offset: int, size: int, noun: str) -> str:
    """Return one page of `lines`, which begin at `offset`, with a line that says what follows."""
    page = list(islice(lines, size + 1))
    if not page:
        return f"[no more {noun}]" if offset else f"[no {noun}]"
    more = f"more with --offset {offset + size}" if len(page) > size else "the end"
    shown = page[:size]
    return "\n".join([*shown, f"[{noun} {offset + 1} to {offset + len(shown)}; {more}]"])
