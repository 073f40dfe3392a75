"""A folder of text documents, whose ids are their file names.

Hidden files and editors' backups are ignored. Text is UTF-8, or UTF-16 or UTF-32 with a byte order
mark.
"""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from assay.common.files import decode_text, fingerprint, is_junk_file
from assay.errors import AssayError
from assay.study.digests import Digests
from assay.tasks.evidence.text import composed

MAX_DOCUMENTS = 100_000
MAX_DOCUMENT_BYTES = 64 << 20
MAX_CORPUS_BYTES = 1 << 30

Documents = Mapping[str, str]
"""Text by id, both in Unicode's composed form."""


class Corpus(Documents):
    """A task's documents, each read only when asked for. An id is never made into a path."""

    def __init__(self, folder: Path, shown: str) -> None:
        self._shown = shown
        if not folder.is_dir():
            raise AssayError(f"{shown} is missing; it is the folder of the task's documents.")
        with os.scandir(folder) as listing:
            entries = [
                it for it in listing if not (it.name.startswith(".") or is_junk_file(it.name))
            ]
        if not 0 < len(entries) <= MAX_DOCUMENTS:
            count = f"{len(entries):,} documents"
            raise AssayError(f"{shown} holds {count}; it takes 1 to {MAX_DOCUMENTS:,}.")
        self._paths: dict[str, str] = {}
        faults = []
        for entry in sorted(entries, key=lambda each: composed(each.name)):
            if fault := self._fault(entry):
                faults.append(f"{shown}: {entry.name!r} {fault}.")
            self._paths[composed(entry.name)] = entry.path
        if faults:
            raise AssayError("\n".join(faults))
        if sum(entry.stat().st_size for entry in entries) > MAX_CORPUS_BYTES:
            raise AssayError(f"{shown} is larger than the limit of {MAX_CORPUS_BYTES:,} bytes.")

    def _fault(self, entry: os.DirEntry[str]) -> str | None:
        if not entry.is_file(follow_symlinks=False):
            return "is a folder, a link or a device; a corpus holds only plain files"
        if "gold.json" in entry.name.lower():
            return "would show agents the gold key; move it out of the corpus"
        if not entry.name.isprintable() or entry.name != entry.name.strip():
            return "has a name that an agent cannot cite; rename it"
        if composed(entry.name) in self._paths:
            return "differs from another name only in how an accent is encoded; rename it"
        if entry.stat().st_size > MAX_DOCUMENT_BYTES:
            return f"is larger than the limit of {MAX_DOCUMENT_BYTES:,} bytes; split it"
        return None

    def holding(self, digest: str, digests: Digests) -> list[str]:
        """List the documents whose bytes have this digest."""
        return [name for name, path in self._paths.items() if digests.of(path) == digest]

    def digest(self, digests: Digests) -> str:
        """Return a digest of every id and its bytes. No file that `digests` remembers is read."""
        return fingerprint({name: digests.of(path) for name, path in self._paths.items()})

    def __getitem__(self, document: str) -> str:
        try:
            text = decode_text(Path(self._paths[document]).read_bytes())
        except UnicodeDecodeError as error:
            cause = f"is not UTF-8 text, at byte {error.start:,}; convert it"
        except OSError as error:
            cause = f"cannot be read: {error.strerror}"
        else:
            if "\0" not in text:
                return composed(text)
            cause = "holds NUL bytes; convert it to UTF-8 text"
        raise AssayError(f"{self._shown}: {document!r} {cause}.")

    def __contains__(self, document: object) -> bool:
        return document in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
