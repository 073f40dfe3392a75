"""Writes the files of single runs, under results/runs, diffs, verdicts, answers and traces."""

import re
from collections.abc import Callable

import msgspec

from assay.common.files import write_atomically
from assay.errors import AssayError
from assay.grading.junit import passed_tests
from assay.grading.runner import Expected
from assay.record.entries import Blob, blob_of
from assay.record.store import Record
from assay.study.design import Design
from assay.study.keys import Key
from assay.tables.data.observations import own_row, run_row
from assay.tables.data.repricing import calls_of, reprice_attempt
from assay.tables.data.traces.summaries import read_attempt, summarise
from assay.tables.data.traces.trace import trace
from assay.tables.output.provenance import provenance, to_json
from assay.tasks.evidence.stored import packet_of

_MOST_NOTES = 50
SUFFIXES = {
    "runs": "json",
    "diffs": "patch",
    "verdicts": "json",
    "traces": "json",
    "answers": "json",
}


def run_file(kind: str, key: Key) -> str:
    return f"results/{kind}/{key}.{SUFFIXES[kind]}"


def keys_with(kind: str, design: Design) -> list[Key]:
    """Return the keys that can have a file of this kind."""
    if kind != "answers":
        return design.all_keys()
    return [*design.parts.all_outputs(), *design.all_keys()] if design.has_packets else []


def write_run_files(record: Record, target: str) -> None:
    """Write `target`, which is one run's file or a folder of them."""
    kind, stamp = target.split("/")[1], provenance(record).stamps()
    for key in keys_with(kind, record.plan.design):
        path = run_file(kind, key)
        if path == target or path.startswith(f"{target}/"):
            content = _MAKERS[kind](record, key)
            if content is None and path == target:
                raise AssayError(
                    f"There is no {target}: that run has none. See {run_file('runs', key)}."
                )
            if content is not None:
                data = content if isinstance(content, bytes) else to_json(content | stamp)
                write_atomically(record.study.root / path, data)


def _run(record: Record, key: Key) -> dict[str, object] | None:
    """Describe a run's last attempt, with the earlier ones inside it."""
    rows = []
    for attempt in record.state.by_key.get(key, ()):
        calls = calls_of(record, attempt)
        repriced = reprice_attempt(
            record, attempt, calls, summarise(*read_attempt(record, attempt, calls))
        )
        cells = run_row(own_row(attempt, repriced, in_analysis=True, final=True))
        note = blob_of(attempt.files, "note")
        rows.append(
            dict(cells)
            | {
                "note": note and record.blobs.get(note).decode(),
                "files": _paths(record, attempt.files),
            }
        )
    return rows[-1] | {"earlier_attempts": rows[:-1]} if rows else None


def _diff(record: Record, key: Key) -> bytes | None:
    attempt = record.state.final.get(key)
    patch = blob_of(attempt.files, "patch") if attempt else None
    return record.blobs.get(patch) if patch else None


def _verdict(record: Record, key: Key) -> dict[str, object] | None:
    attempt = record.state.final.get(key)
    if attempt is None or attempt.grade is None:
        return None
    expected = record.decode(Blob("tests", record.plan.tests[key.task]), Expected)
    report = blob_of(attempt.grade_files, "test_report")
    passed = (passed_tests(record.blobs.get(report)) if report else None) or frozenset()
    if attempt.grade.verdict == "pass":  # its first run may have failed a flaky or expired test
        passed = expected.required
    return {
        "verdict": attempt.grade.verdict,
        "score": attempt.grade.score,
        "required_tests": len(expected.fail_to_pass) + len(expected.pass_to_pass),
        "not_fixed": [test for test in expected.fail_to_pass if test not in passed],
        "broken": [test for test in expected.pass_to_pass if test not in passed],
        "notes": _grader_notes(record, attempt.grade_files),
        "files": _paths(record, attempt.grade_files),
    }


def _grader_notes(record: Record, files: tuple[Blob, ...]) -> list[str]:
    """Return the grader's notes on what it left out of the patch, and on the planted test."""
    log = blob_of(files, "test_log")
    lines = re.findall(rb"^assay: (.{1,500})", record.blobs.get(log) if log else b"", re.MULTILINE)
    return [line.decode(errors="replace") for line in lines[-_MOST_NOTES:]]


def _answer(record: Record, key: Key) -> dict[str, object] | None:
    """Return an output's records, each with its reason, or what one packet or synthesis wrote."""
    if (scored := record.state.scores.get(key)) and (marks := blob_of(scored.files, "marks")):
        return msgspec.json.decode(record.blobs.get(marks), type=dict[str, object])
    if (attempt := record.state.final.get(key)) is None:
        return None
    packet, note = packet_of(record, key), blob_of(attempt.files, "note")
    return {
        "outcome": packet.outcome,
        "note": note and record.blobs.get(note).decode(),
        "records": packet.records if packet.outcome == "completed" else None,
        "files": _paths(record, attempt.files),
    }


def _paths(record: Record, files: tuple[Blob, ...]) -> dict[str, str]:
    return {blob.kind: record.study.show(record.blobs.path(blob)) for blob in files}


_MAKERS: dict[str, Callable[[Record, Key], dict[str, object] | bytes | None]] = {
    "runs": _run,
    "diffs": _diff,
    "verdicts": _verdict,
    "traces": trace,
    "answers": _answer,
}
