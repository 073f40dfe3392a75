"""Reads a CSV file with one row per attempt, such as Assay's own `runs` and `evidence` tables."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any, get_args

from msgspec.structs import replace

from assay.common.secret_matcher import looks_secret
from assay.errors import AssayError
from assay.interop.formats.csv_file import MISSING, CsvFile, NumberReader, column_name
from assay.interop.reading import MAX_AMOUNT, MAX_NAME, SourceReading, is_name, verdict_of
from assay.interop.settings import Variant, is_variable, stated
from assay.interop.source import Source, read_text
from assay.record.entries import Outcome, Usage, Verdict
from assay.record.imports import MAX_REPEATS, Run
from assay.study.keys import MAIN
from assay.tables.output.text import from_csv_cell

_ALIASES = {"worker": "cell", "f1_a": "score", "f1_b": "score_b"}
_VERDICTS = {
    **{verdict: verdict for verdict in get_args(Verdict)},
    **dict.fromkeys(("passed", "resolved", "true", "yes", "y", "1", "1_0"), "pass"),
    **dict.fromkeys(("failed", "unresolved", "false", "no", "n", "0", "0_0"), "fail"),
}
_OUTCOMES = {outcome: outcome for outcome in get_args(Outcome)}
_TOKENS = Usage.__struct_fields__
_MEASURES = ("score", "score_b", "cost_usd", "reported_cost_usd", "wall_seconds")
_OWN_TABLE_COLUMNS = {"plan_hash", "ledger_head"}
"""The columns by which Assay's own tables are recognised."""
_ATTESTATIONS = ("imported", "self-attested", "time-stamped", "witnessed")
_SETTINGS = re.compile(
    r"(model|provider|harness|agent)(_name|_version)?|model_id|(reasoning|thinking)_effort"
)
_SETTINGS_OR_LABELS = re.compile(
    r"version|skills?|variables|env(_\w+)?|(\w+_)?(timeout|time_limit|time_allowed)(_\w+)?"
    r"|(\w+_)?(effort|(model|provider|llm)(_name|_id)?)"
)
"""These may describe the task, as SWE-bench's `version` does."""
_SYNONYMS = {
    **{f"{name}_name": name for name in ("model", "provider", "harness", "agent")},
    **dict.fromkeys(("model_id", "llm"), "model"),
    **dict.fromkeys(("reasoning_effort", "thinking_effort"), "effort"),
}
"""Other names for a setting's column, so that two files which spell it differently are compared."""
_SUMS = ("total", "totals", "grand total", "sum", "mean", "average")


def read(source: Source) -> SourceReading | None:
    if source.path.is_dir() or re.match(r'\s*(\{|\[\s*[{"\]])', read_text(source.path)):
        return None
    sheet = CsvFile(source.path, "task")
    # An F1 of 1 is no pass, and Assay's own tables state every verdict that there is.
    infer = "f1_a" not in sheet.columns and not sheet.columns.keys() >= _OWN_TABLE_COLUMNS
    _require_columns(sheet, source.cell)
    fields = _parse(sheet)
    reading = SourceReading("csv")
    settings = _setting_columns(sheet, fields["task"])
    names, fields["cell"] = (
        fields["cell"],
        _assign_cells(source, sheet, fields["cell"], settings, reading),
    )
    # The arguments are positional, which is what makes a large file quick.
    runs = map(Run, *(fields[name] for name in Run.__struct_fields__ if name in fields))
    rows: dict[object, int] = {}
    for index, run in enumerate(runs):
        if (first := rows.setdefault((run.identity, run.attempt), index)) != index:
            raise sheet.error(
                index,
                f"task {run.task}, cell {names[index]}, repeat {run.repeat} is also in row "
                f"{sheet.row_numbers[first]}. Delete one, or number them in a column `repeat`.",
            )
        try:
            reading.runs.append(_complete_grade(run, infer_verdict=infer))
        except ValueError as cause:
            raise sheet.error(index, str(cause)) from None
    if reading.runs[-1].task.casefold() in _SUMS:
        raise sheet.error(-1, f"{reading.runs[-1].task} looks like a sum, not a task. Delete it.")
    _read_labels(sheet, fields["task"], settings, reading)
    return reading


def _require_columns(sheet: CsvFile, cell: str | None) -> None:
    """Apply the aliases, and refuse a file that gives no cell or no result."""
    columns = sheet.columns
    for alias, name in _ALIASES.items():
        if alias in columns and name not in columns:
            sheet.rename(alias, name)
    if cell and "cell" not in columns:
        columns["cell"] = [cell] * len(sheet.row_numbers)
    place = f"{sheet.path} row {sheet.header_row}"
    if "score" not in columns and "verdict" not in columns:
        raise AssayError(f"{place}: no column is `score` or `verdict`: {', '.join(columns)}.")
    if "cell" not in columns:
        raise AssayError(f"{place}: no column is `cell`. Add one, or import it as CELL=PATH.")


def _parse(sheet: CsvFile) -> dict[str, list[Any]]:
    """Parse the columns that are fields of `Run`."""
    measures = chain.from_iterable(sheet.columns.get(name, ()) for name in _MEASURES)
    numbers = NumberReader(set(measures), sheet.delimiter)
    count: Callable[[str], Any] = partial(_whole_number, numbers, 0, MAX_AMOUNT)
    ordinal = partial(_whole_number, numbers, 1, MAX_REPEATS)
    parsers: dict[str, Callable[[str], Any]] = {
        "task": _name_parser(required=True),
        "cell": _name_parser(required=True),
        "repeat": ordinal if "repeat" in sheet.columns else lambda _: 1,
        "phase": _phase_parser(),
        "decomposition": _name_parser(),
        "attempt": ordinal if "attempt" in sheet.columns else lambda _: 1,
        "outcome": partial(_word, _OUTCOMES),
        "cause": lambda text: from_csv_cell(text) or None,
        "verdict": partial(_word, _VERDICTS),
        "score": partial(_score, numbers),
        "score_b": partial(_score, numbers),
        "cost_usd": partial(_amount, numbers, "$"),
        "reported_cost_usd": partial(_amount, numbers, "$"),
        "wall_seconds": partial(_seconds, numbers),
        "tool_calls": count,
    }
    fields = {name: sheet.parse(name, parser) for name, parser in parsers.items()}
    fields["usage"] = [None] * len(sheet.row_numbers)
    if sheet.columns.keys() >= set(_TOKENS):
        tokens = zip(*(sheet.parse(name, count) for name in _TOKENS), strict=True)
        fields["usage"] = [None if None in each else Usage(*each) for each in tokens]
    return fields


def _setting_columns(sheet: CsvFile, tasks: list[str]) -> list[str]:
    """Return the columns that are settings of a cell.

    A column that could also be a label is a label if it varies between tasks and never within one.
    """

    def is_label(values: list[str]) -> bool:
        return len(set(values)) > 1 and len(set(zip(tasks, values, strict=True))) == len(set(tasks))

    return [
        name
        for name, values in sheet.columns.items()
        if _SETTINGS.fullmatch(name)
        or (is_variable(name) and any("=" in it or looks_secret(name, it) for it in set(values)))
        or (
            _SETTINGS_OR_LABELS.fullmatch(name) and not (is_label(values) or _is_flag(name, values))
        )
    ]


def _is_flag(name: str, values: list[str]) -> bool:
    """Return whether a column such as `timeout` says what happened, and not what was allowed."""
    return "timeout" in name and all(it.casefold() in {*_VERDICTS, *MISSING} for it in set(values))


def _assign_cells(
    source: Source, sheet: CsvFile, names: list[str], columns: list[str], reading: SourceReading
) -> list[str]:
    """Return each row's cell, keeping rows of different settings apart.

    Each column is a scope of its own, since a file that lacks it says nothing of it.
    """
    if sheet.columns.keys() >= {*_OWN_TABLE_COLUMNS, "config_hash"}:
        # A cell of Assay's own is taken as its study had it. Its labels say if that was mixed.
        hashes: dict[str, set[str]] = defaultdict(set)
        for name, config_hash in zip(names, sheet.columns["config_hash"], strict=True):
            hashes[name].update(filter(None, [config_hash]))
        for name, each in hashes.items():
            settings = {"config_hash": stated({"config_hash": sorted(each)})} if each else {}
            reading.variants[name] = Variant(name, settings).without(source.choices.pool)
        return names
    if not columns:
        return names
    rows = list(zip(names, *(sheet.columns[column] for column in columns), strict=True))
    scopes = list(columns)
    for index, column in enumerate(columns):
        if (synonym := _SYNONYMS.get(column, column)) not in scopes:
            scopes[index] = column if column in source.choices.pool else synonym
    cells: dict[tuple[str, ...], str] = {}
    for number, row in zip(sheet.row_numbers, rows, strict=True):
        if row not in cells:
            values = zip(scopes, map(_setting, row[1:]), strict=True)
            # An empty `model` is unknown, but an empty `skills` means none.
            settings = {
                column: stated({column: value})
                for column, value in values
                if value is not None
                or not re.search("model|llm|provider|harness|agent|version", column)
            }
            variant = Variant(row[0], settings, example=f"{source.name} row {number}")
            cells[row] = reading.cell_for(source, variant)
    return [cells[row] for row in rows]


def _setting(text: str) -> str | int | None:
    if text.casefold() in MISSING:
        return None
    return int(text) if re.fullmatch(r"[1-9]\d{0,8}", text, re.ASCII) else text


def _complete_grade(run: Run, *, infer_verdict: bool) -> Run:
    """Fill in the score from the verdict or the reverse, and refuse the two if they conflict."""
    verdict, score = run.verdict, run.score
    if verdict and score is not None and (verdict == "pass") != (score == 1):
        raise ValueError(f"the verdict {verdict} contradicts the score {score:g}.")
    if run.outcome == "infra":
        if verdict == "pass" or score:
            raise ValueError("an `infra` run is never graded, yet this one has credit.")
        return replace(run, verdict=None, score=None, score_b=None)
    if score is not None:
        return replace(run, verdict=verdict_of(score)) if infer_verdict and not verdict else run
    if verdict:
        return replace(run, score=float(verdict == "pass"))
    if run.score_b is not None:
        raise ValueError("it has a score for its synthesis, but none for its evidence.")
    return run if run.outcome else replace(run, outcome="infra")


def _read_labels(
    sheet: CsvFile, tasks: list[str], settings: list[str], reading: SourceReading
) -> None:
    """Take the other columns as labels of the tasks, where they are constant within a task."""
    if sheet.columns.keys() >= _OWN_TABLE_COLUMNS:
        labels = ", ".join(dict.fromkeys(sheet.columns.get("label", ()))).split(", ")
        reading.labels = [label for label in labels if label and label not in _ATTESTATIONS]
        reading.metered = True
        return
    known = {*Run.__struct_fields__, *_TOKENS} - {"usage", "files", "interrupted", "voided"}
    if not sheet.columns.keys() >= set(_TOKENS):
        known -= set(_TOKENS)
    labelling, ignored = [], ["one with no name"] if sheet.unnamed else []
    for name in (name for name in sheet.columns if name not in known):
        if is_variable(name) and name in settings:  # A label would put its values in the record.
            continue
        pairs = set(zip(tasks, sheet.columns[name], strict=True))
        folded = {(task, _folded(text)) for task, text in pairs}
        if len(folded) > len(dict(pairs)) or not any(text for _, text in pairs):
            if name not in settings:
                ignored.append(name)
            continue
        labelling.append(name)
        for task, value in dict(zip(tasks, sheet.parse(name, _name_parser()), strict=True)).items():
            if value:
                reading.task_labels.setdefault(task, {})[name] = value
    if labelling:
        reading.notes.append(f"Task labels: {', '.join(labelling)}.")
    if ignored:
        reading.notes.append(f"Ignored, as not constant within a task: {', '.join(ignored)}.")


def _name_parser(*, required: bool = False) -> Callable[[str], str]:
    """Return a parser that refuses two spellings of one name, which would silently split it."""
    spellings: dict[str, str] = {}

    def name(text: str) -> str:
        if required and not text:
            raise ValueError("is empty.")
        if required and not is_name(text):
            raise ValueError(f"is not one line of at most {MAX_NAME} characters.")
        text = unicodedata.normalize("NFC", from_csv_cell(text))
        if (first := spellings.setdefault(_folded(text), text)) != text:
            raise ValueError(f"is spelled {first!r} above. Use one spelling.")
        return text

    return name


def _phase_parser() -> Callable[[str], str]:
    name = _name_parser()
    return lambda text: MAIN if text.casefold() in ("", MAIN) else name(text)


def _folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
    return "".join(each for each in text if each.isprintable() and each != " ")


def _word(words: dict[str, str], text: str) -> str | None:
    if text.casefold() in MISSING:
        return None
    if not re.fullmatch(r"\w([\w .,-]*\w)?", text) or column_name(text) not in words:
        raise ValueError(f"is not one of {', '.join(dict.fromkeys(words.values()))}.")
    return words[column_name(text)]


def _score(numbers: NumberReader, text: str) -> float | None:
    if text.casefold() in ("true", "false"):
        return float(text.casefold() == "true")
    if (number := numbers.read(text, fraction=True)) is None:
        return None
    score = number / 100 if "%" in text else number
    if not 0 <= score <= 1 or "$" in text:
        raise ValueError("is not from 0 to 1.")
    return float(score)


def _amount(numbers: NumberReader, unit: str, text: str) -> Decimal | None:
    number = numbers.read(text)
    if number is not None and number < 0:
        raise ValueError("is negative. If it is unknown, leave it empty.")
    if (number or 0) > MAX_AMOUNT or set(text) & set("$%") - set(unit):
        raise ValueError("is too large, or in another unit.")
    return number


def _seconds(numbers: NumberReader, text: str) -> float | None:
    seconds = _amount(numbers, "", text)
    return None if seconds is None else float(seconds)


def _whole_number(numbers: NumberReader, least: int, most: int, text: str) -> int | None:
    number = _amount(numbers, "", text)
    if number is None and not least:
        return None
    if number is None or number % 1 or not least <= number <= most:
        raise ValueError(f"is not a whole number from {least} to {most:,}.")
    return int(number)
