"""Compares a bundle's results with those that this Assay makes from the bundle's record.

A table must agree, but for what a later revision of the analysis has declared. A document or a
picture must agree if the same code made it, and is otherwise named as not checked.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

import msgspec

from assay.bundles.extracts import EXTRACTS
from assay.bundles.folder import MAX_BYTES
from assay.bundles.opening import Bundle
from assay.bundles.printed_tables import restates
from assay.bundles.revisions import ROWS, Revision, Row, RowPair, StudyTraits, revisions_since
from assay.study.digests import digest_file
from assay.study.layout import PROVENANCE
from assay.tables.output.agreement import agree
from assay.tables.output.report_files import REPORT

_TABLES = "results/tables/"
_Numbered = tuple[int, Row]
_EMBEDDED_PICTURE = re.compile(r"base64,[\w+/=\s]+")


@dataclass
class Comparison:
    """How a bundle's results differ from those that this Assay makes."""

    tables: int = 0
    faults: list[str] = field(default_factory=list)
    """Each names a file and where it differs. One fault is enough to refuse the bundle."""
    revised: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """Maps a revision's summary to the differences that it explains, and those to their tables."""
    unchecked: list[str] = field(default_factory=list)
    """The files that differ, and were made by other code or libraries, so cannot be judged."""
    identical: bool = True


class _Differs(Exception):
    """Says where a file differs in a way that no revision explains."""


def compare(bundle: Bundle, made: dict[str, Path]) -> Comparison:
    """Compare a bundle with the files that this Assay `made`, keyed by their bundle names."""
    return _Comparer(bundle, made).run()


def _holds_figures(name: str) -> bool:
    return name.endswith(".csv") or name == PROVENANCE


class _Comparer:
    def __init__(self, bundle: Bundle, made: dict[str, Path]) -> None:
        self._bundle, self._made, self._found = bundle, made, Comparison()
        checkpoints = f"record/{bundle.manifest.study}/checkpoints/"
        self._listed = {
            name: digest
            for name, digest in bundle.manifest.files.items()
            if not name.startswith(checkpoints)
        }
        self._revisions = revisions_since(bundle.origin.revision)
        self._traits = StudyTraits(bundle.record)
        self._same_figures = True

    def run(self) -> Comparison:
        found, names = self._found, self._listed.keys() | self._made.keys()
        # The figures come first, since the other files are judged by them.
        for name in sorted(names, key=lambda name: (not _holds_figures(name), name)):
            if name in self._made and self._listed.get(name) == digest_file(self._made[name]):
                continue
            found.identical = False
            self._same_figures &= not _holds_figures(name)
            try:
                self._compare(name)
            except _Differs as difference:
                found.faults.append(f"{name} ({difference})" if str(difference) else name)
            except (csv.Error, UnicodeDecodeError, msgspec.DecodeError):
                found.faults.append(f"{name} (unreadable)")
        shared = self._listed.keys() & self._made.keys()
        found.tables = sum(name.startswith(_TABLES) and name.endswith(".csv") for name in shared)
        return found

    def _compare(self, name: str) -> None:
        if name not in self._listed or name not in self._made:
            self._compare_presence(name)
        elif _holds_figures(name):
            self._compare_rows(name)
        elif name.startswith(_TABLES):
            self._compare_printed(name)
        elif name != EXTRACTS or self._bundle.origin.same_code:  # Other code encodes it otherwise.
            self._compare_document(name)

    def _compare_presence(self, name: str) -> None:
        is_new = name not in self._listed
        for revision in self._revisions:
            if revision.adds_file(name) if is_new else revision.drops_file(name):
                self._note(
                    revision, f"this Assay {'adds' if is_new else 'no longer makes'} these", name
                )
                return
        raise _Differs("missing" if is_new else "added")

    def _compare_rows(self, name: str) -> None:
        table = Path(name).stem
        revisions = [each for each in self._revisions if each.covers(name)]
        theirs, ours = _read(self._path(name)), _read(self._made[name])
        columns = self._shared_columns(table, revisions, [*next(theirs)], [*next(ours)])
        set_aside: dict[Revision, tuple[list[_Numbered], list[_Numbered]]] = {
            each: ([], []) for each in revisions if each.changes == ROWS
        }

        def unrevised(rows: Iterator[Row], side: int) -> Iterator[_Numbered]:
            """Yield the rows to compare one by one, and set aside those a revision covers whole."""
            for number, row in enumerate(rows, 1):
                case = RowPair(self._traits, row, row)
                if revision := next((each for each in set_aside if each.where(case)), None):
                    set_aside[revision][side].append((number, row))
                else:
                    yield number, row

        examples: dict[tuple[Revision, str], str] = {}
        counts: Counter[tuple[Revision, str]] = Counter()

        def compare_pair(their: _Numbered, our: _Numbered, otherwise: Revision | None) -> None:
            case = RowPair(self._traits, their[1], our[1])
            for column in columns:
                if not agree(was := case.theirs[column], now := case.ours[column]):
                    values = f'{column} is "{was}" in row {their[0]}, and the record gives "{now}"'
                    declared = (each for each in revisions if column in each.changes.split())
                    if not (revision := next((it for it in declared if it.where(case)), otherwise)):
                        raise _Differs(values)
                    # Every row of every table has the same label.
                    brief = f'{column} is "{was}", and the record gives "{now}"'
                    examples.setdefault((revision, column), brief if column == "label" else values)
                    counts[revision, column] += column != "label"

        for their, our in zip_longest(unrevised(theirs, 0), unrevised(ours, 1)):
            if not (their and our):
                raise _Differs(f"it has {'more' if their else 'fewer'} rows")
            compare_pair(their, our, None)
        for revision, (was_rows, now_rows) in set_aside.items():
            if len(was_rows) == len(now_rows):
                for their, our in zip(was_rows, now_rows, strict=True):
                    compare_pair(their, our, revision)
            else:
                sizes = f"it touches {len(was_rows):,} rows, and the record gives {len(now_rows):,}"
                self._note(revision, sizes, table)
        for (revision, column), example in examples.items():
            if (count := counts[revision, column]) > 1:
                example += f" ({count:,} rows differ)"
            self._note(revision, example, table)

    def _shared_columns(
        self, table: str, revisions: list[Revision], theirs: list[str], ours: list[str]
    ) -> list[str]:
        added = [column for column in ours if column not in theirs]
        dropped = [column for column in theirs if column not in ours]
        for revision in revisions:
            for words, columns, declared in (
                ("adds", added, revision.adds.split()),
                ("no longer has", dropped, revision.drops.split()),
            ):
                if explained := [column for column in columns if column in declared]:
                    self._note(revision, f"this Assay {words} {', '.join(explained)}", table)
                    columns[:] = [column for column in columns if column not in explained]
        if added or dropped:
            raise _Differs(
                f"the column {[*added, *dropped][0]} is {'missing' if added else 'added'}"
            )
        return [column for column in ours if column in theirs]

    def _compare_printed(self, name: str) -> None:
        """A Markdown or LaTeX table must say what the bundle's own CSV file says."""
        source = str(Path(name).with_suffix(".csv"))
        if any(fault.startswith((source, PROVENANCE)) for fault in self._found.faults):
            return
        captions = ([*_read(path)][1] for path in (self._path(PROVENANCE), self._made[PROVENANCE]))
        _, *rows = _read(self._path(source))
        text, ours = self._bundle.folder.read(name).decode(), self._made[name].read_bytes().decode()
        if not restates(Path(name).suffix, text, rows, ours, *captions):
            raise _Differs(f"it does not say what {source} does")

    def _compare_document(self, name: str) -> None:
        origin = self._bundle.origin
        same_pictures = origin.same_code and origin.same_libraries and self._same_figures
        is_picture = name.startswith("results/figures/")
        if self._bundle.folder.sizes[name] <= MAX_BYTES:
            texts = [path.read_bytes().decode() for path in (self._path(name), self._made[name])]
            if agree(*texts, rounded=not self._same_figures):
                return
            if name == REPORT and not same_pictures:
                bare = (_EMBEDDED_PICTURE.sub("", text) for text in texts)
                if agree(*bare, rounded=not self._same_figures):
                    self._found.unchecked.append(f"the pictures in {name}")
                    return
        if same_pictures if is_picture else origin.same_code:
            raise _Differs
        self._found.unchecked.append(name)

    def _note(self, revision: Revision, difference: str, place: str) -> None:
        self._found.revised.setdefault(revision.summary, {}).setdefault(difference, []).append(
            place
        )

    def _path(self, name: str) -> Path:
        return Path(self._bundle.folder.claim(name))


def _read(path: Path) -> Iterator[Row]:
    """Yield an empty row that names the columns, then each row. A JSON file has one row."""
    if path.suffix == ".json":
        row = dict(_flatten(msgspec.json.decode(path.read_bytes(), type=dict[str, object])))
        yield from (dict.fromkeys(row, ""), row)
        return
    with path.open(newline="", encoding="utf-8") as file:
        lines = csv.reader(file, strict=True)
        header = next(lines, [])
        if len({*header}) != len(header):
            raise _Differs("it has a column twice")
        yield dict.fromkeys(header, "")
        for line in lines:
            if len(line) != len(header):
                raise _Differs(f"line {lines.line_num} has {len(line)} columns")
            yield dict(zip(header, line, strict=True))


def _flatten(fields: dict[str, object], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name}.")
        else:
            yield (
                prefix + name,
                value if isinstance(value, str) else msgspec.json.encode(value).decode(),
            )
