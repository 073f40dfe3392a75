"""Keeps mined.csv, which says what became of each candidate and lets mining resume."""

import csv
import io
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from assay.common.files import write_atomically
from assay.errors import AssayError
from assay.tables.output.text import csv_cell

KEPT = "kept"
MEANINGS = {
    KEPT: "a task",
    "no_test_change": "it adds or changes no test",
    "no_code_change": "it changes only tests and documents",
    "no_base": "the first commit, or the first of a shallow clone",
    "no_message": "its message has nothing to make a prompt of",
    "too_large": "it changes too many files",
    "in_history": "a revert or a repeat: agents could read the fix in the base's history",
    "mined_already": "a task has this change, or part of it",
    "no_runner": "no test command could be guessed",
    "setup_fails": "the environment's setup fails on its base",
    "base_passes": "no test fails without the fix",
    "gold_fails": "the fix makes no test pass, and some fail",
    "gold_timeout": "its tests outlast limits.test_seconds",
    "gold_ignored": "the fix adds a file that git ignores",
    "no_report": "the test command wrote no JUnit XML",
    "no_tests": "the test command ran no test",
    "flaky": "two runs disagree on the tests that it fixes",
    "unusable": "it cannot be staged",
}


class TallyRow(Struct, frozen=True):
    """What became of one candidate."""

    commit: str
    date: str
    subject: str
    result: str
    """This is `kept`, or the reason why not."""
    detail: str = ""
    task: str = ""
    fail_to_pass: str = ""
    pass_to_pass: str = ""
    """This and `fail_to_pass` are numbers of tests."""
    change: str = ""
    """A digest of the fix."""
    terms: str = ""
    """A digest of the command, environment and limits that it was tried under."""


class MiningTally:
    """The rows of mined.csv, by commit."""

    def __init__(self, tasks: Path) -> None:
        self.path = tasks / "mined.csv"
        self.rows: dict[str, TallyRow] = {}
        if self.path.exists():
            try:
                with self.path.open(newline="", encoding="utf-8-sig") as file:
                    rows = msgspec.convert(list(csv.DictReader(file)), list[TallyRow])
            except (csv.Error, ValueError, msgspec.ValidationError) as error:
                advice = 'Save it with commas, as UTF-8 (in a spreadsheet, "CSV UTF-8").'
                raise AssayError(f"{self.path} cannot be read: {error}. {advice}") from None
            self.rows = {row.commit: row for row in rows if row.commit}

    def save(self) -> None:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(TallyRow.__struct_fields__)
        for row in sorted(self.rows.values(), key=lambda row: (row.date, row.commit), reverse=True):
            writer.writerow(csv_cell(each.lstrip("'")) for each in msgspec.structs.astuple(row))
        write_atomically(self.path, text.getvalue().encode(errors="replace"))

    def summarise(self, commits: Iterable[str]) -> list[str]:
        """Return a line for each result among these commits, with its count and its meaning."""
        counts = Counter(self.rows[commit].result for commit in commits)
        order = sorted(counts, key=lambda result: (result != KEPT, -counts[result], result))
        return [f"{counts[each]:6}  {each:15} {MEANINGS.get(each, '')}".rstrip() for each in order]
