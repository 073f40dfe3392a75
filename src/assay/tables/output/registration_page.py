"""Writes the preregistration in Markdown. It holds none of a plan's private text, and no path."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from assay.common.git import is_url
from assay.errors import printable
from assay.record.store import Record
from assay.stats.power import can_reject, detectable_effect
from assay.study.analysis import ALPHA, ASSUMED_DEVIATION, Selection
from assay.study.anchors import Witness
from assay.study.cells import Cell
from assay.study.design import Design
from assay.study.keys import MAIN
from assay.study.plan import MAX_RETRIES
from assay.tables.data.registration import registration
from assay.tables.output.receipts import write_result
from assay.tables.output.text import csv_cell, from_csv_cell, markdown, plural

PREREGISTRATION = "results/preregistration.md"

_PUBLIC_SETTINGS = ("effort", "temperature", "top_p", "max_turns", "tool_output_chars", "backend")
_SHOWN_APART = ("model", "version", "login", "predictions")


def preregistration(record: Record) -> bytes:
    registered = registration(record)
    design = registered.plan.design
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        finalize=_as_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters.update(
        plural=plural, where=_where, settings=_settings, address=_address, listed=_listed
    )
    text = templates.get_template("registration_page.md.jinja").render(
        registered=registered,
        plan=registered.plan,
        design=design,
        contrasts=design.contrasts(),
        families=Counter(_families(design)),
        runs=Counter((key.phase, key.cell) for key in design.all_keys()),
        power=_power(design),
        alpha=ALPHA,
        deviation=ASSUMED_DEVIATION,
        retries=MAX_RETRIES,
    )
    return text.encode()


def write_preregistration(record: Record) -> None:
    if not (record.study.root / PREREGISTRATION).exists():
        write_result(record.study, PREREGISTRATION, preregistration(record))


def _as_text(value: object) -> str:
    """Format a value for the template, on one line and never as markup."""
    return markdown(printable(from_csv_cell(csv_cell(value))).replace("\n", " "))


def _listed(values: Iterable[object]) -> str:
    return ", ".join(map(str, values))


def _where(selection: Selection) -> str:
    return "; ".join(f"{label} in {_listed(values)}" for label, values in selection.items())


def _settings(cell: Cell) -> str:
    """List a cell's settings. One that may be private is named, without its value."""
    return "; ".join(
        f"{name} {value}" if name in _PUBLIC_SETTINGS else f"{name} (committed)"
        for name, value in cell.chosen().items()
        if name not in _SHOWN_APART
    )


def _address(witness: Witness) -> str:
    """Return a witness's address without a login, a query or a path on the author's machine."""
    if not is_url(witness.name) or witness.name.startswith("file:"):
        return "a folder on the author's machine"
    if "://" not in witness.name:
        return witness.name.rpartition("@")[2]
    parts = urlsplit(witness.name)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def _families(design: Design) -> Iterator[str]:
    declared = design.analysis
    for specs in (design.contrasts(), declared.interactions, declared.models):
        for spec in specs:
            yield from spec.families


def _power(design: Design) -> dict[str, int] | None:
    """Return what the planned tasks could detect, or None if there is no contrast to plan for."""
    if not (design.cells and (size := design.largest_family())):
        return None
    tasks = len(design.tasks_of(MAIN))
    detects = can_reject(tasks, ALPHA / size)
    effect = detectable_effect(tasks, ASSUMED_DEVIATION, ALPHA / size) if detects else 0
    return {"tasks": tasks, "size": size, "detects": detects, "points": round(100 * effect)}
