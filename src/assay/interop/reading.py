"""Defines what every format is read into, and the conversions that the formats share."""

import secrets
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from assay.interop.settings import Variant, slug
from assay.interop.source import Source, is_plain_file, read_bytes
from assay.record.blobs import pack
from assay.record.entries import Blob, Verdict
from assay.record.imports import Run
from assay.study.tasks import Task

MAX_AMOUNT = 10**12
MAX_NAME = 300

Amount = Annotated[float, Meta(ge=0, le=MAX_AMOUNT)]
Count = Annotated[int, Meta(ge=0, le=MAX_AMOUNT)]


@dataclass(frozen=True)
class OwnRate:
    """A part of the rate that the source itself gives a cell, as `total` over `count`."""

    cell: str
    total: float
    count: int = 1
    benchmark: str | None = None
    """The task label that it is limited to, if any."""
    how: str = ""
    """How the source reached it, if not as a mean over runs."""


@dataclass
class SourceReading:
    """All that a format has read from one source. Later steps rename its cells in place."""

    format: str
    runs: list[Run] = field(default_factory=list)
    task_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    labels: list[str] = field(default_factory=list)
    stored: dict[Blob, bytes] = field(default_factory=dict)
    """The packed bytes of each file that a run names."""
    notes: list[str] = field(default_factory=list)
    """What the user should know of how it was read."""
    tasks: dict[str, Task] = field(default_factory=dict)
    """The tasks, where the source says what they are."""
    metered: bool = False
    """True if Assay counted the costs, so that zero means free."""
    variants: dict[str, Variant] = field(default_factory=dict)
    """The settings of each cell, where the source says how its runs were made."""
    own_rates: list[OwnRate] = field(default_factory=list)
    has_named_scores: bool = False
    """True if the format lets the user choose a score."""
    named: bool = False
    """True if the user chose the names of the cells."""
    salt: str = field(default_factory=secrets.token_hex)
    """The salt of the files, whose digests are public.

    Nothing needs it again, so it is not kept.
    """

    def cell_for(self, source: Source, variant: Variant) -> str:
        """Return a stand-in name for a variant's cell.

        The real one depends on the other variants.
        """
        variant = variant.without(source.choices.pool)
        self.variants.setdefault(variant.identity, variant)
        return variant.identity

    def rename(self, names: Mapping[str, str]) -> None:
        """Rename the cells, and drop those not in `names`. Cells that get one name become one."""
        if all(names.get(cell) == cell for cell in self.cells()):
            return
        self.runs = [replace(run, cell=names[run.cell]) for run in self.runs if run.cell in names]
        self.own_rates = [
            OwnRate(names[each.cell], each.total, each.count, each.benchmark, each.how)
            for each in self.own_rates
            if each.cell in names
        ]
        variants: dict[str, Variant] = {}
        for old, variant in self.variants.items():
            if (new := names.get(old)) is not None:
                variants[new] = variants.get(new, variant).joined(variant)
        self.variants = variants

    def count_every_run(self) -> None:
        """Note the source's own rate as one that counts a run with no score as a failure."""
        self.own_rates += [OwnRate(run.cell, run.score or 0) for run in self.runs]

    def attach(self, kind: str, content: bytes | Path | None) -> tuple[Blob, ...]:
        """Store a run's file, and return its blob in a tuple, which is empty if it is absent."""
        if isinstance(content, Path):
            content = read_bytes(content) if is_plain_file(content) else None
        if content is None:
            return ()
        blob, stored = pack(kind, content, self.salt)
        self.stored[blob] = stored
        return (blob,)

    def cells(self) -> list[str]:
        return list(dict.fromkeys(run.cell for run in self.runs))


def cell_name(harness: str | None, model: str | None) -> str:
    """Return a name such as `claude-code+claude-opus-4-6`. The provider is left out."""
    parts = (slug((harness or "").lower()), slug((model or "").rpartition("/")[2]))
    return "+".join(filter(None, parts))


def model_settings(model: str | None) -> dict[str, str | None]:
    """Split `provider/model` at its last slash, so `openrouter/z-ai` is one provider."""
    provider, _, name = (model or "").rpartition("/")
    return {"provider": provider or None, "model": name or None}


def is_name(text: str) -> bool:
    """Return whether the text can name a task or a cell. Whatever shows it must escape it."""
    plain = text.isprintable() or {"Cc", "Cs"}.isdisjoint(map(unicodedata.category, text))
    return plain and bool(text.strip()) and len(text) <= MAX_NAME


def dollars(*amounts: float | None) -> Decimal | None:
    """Add up amounts without the noise in a float's last digits. Return None if any is unknown."""
    known = [amount for amount in amounts if amount is not None]
    return Decimal(f"{sum(known):.12g}") if known and len(known) == len(amounts) else None


def verdict_of(score: float | None) -> Verdict | None:
    """Return the verdict of a score of 1 or 0. Partial credit has none."""
    return "pass" if score == 1 else "fail" if score == 0 else None


def without_false_zeros(runs: Iterable[Run]) -> list[Run]:
    """Make unknown the costs of a cell that is free on every task.

    Tools write 0 for a cost that they cannot see.
    """
    runs = list(runs)
    for cost in ("cost_usd", "reported_cost_usd"):
        stated = [(run.cell, usd) for run in runs if (usd := getattr(run, cost)) is not None]
        if free := {cell for cell, _ in stated} - {cell for cell, usd in stated if usd}:
            runs = [replace(run, **{cost: None}) if run.cell in free else run for run in runs]
    return runs
