"""Reads `accounting:`, and checks it against the study."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, tzinfo
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import convert

from assay.study.accounting import RECORDED, REPORTED, Account, Accounting, Moment, Override, Period
from assay.study.design import Design
from assay.study.yaml.file import Place, YamlFile, as_tuple, load_schema

_TIME = re.compile(
    r"2\d{3}-\d\d-\d\d(?P<minute>[T ]\d\d:\d\d(?P<second>:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?"
)


class AccountReader:
    """Reads one account of `accounting.billing`, with its balances or invoices as periods."""

    def __init__(self, file: YamlFile, name: str, values: dict[str, Any]) -> None:
        self._file = file
        self._name = name
        self._values = values
        self._place: Place = ("accounting", "billing", name)
        self._zone = self._read_zone()

    def read(self, design: Design) -> Account:
        file, place, values = self._file, self._place, self._values
        provider, models = values.get("provider", self._name), as_tuple(values.get("models", ()))
        cells = [cell for cell in design.cells.values() if cell.model]
        providers = [cell.provider for cell in cells]
        file.require(provider, providers, "a cell's provider", (*place, "provider"))
        served = [model for cell in cells if cell.provider == provider for model in cell.models]
        for model in models:
            file.require(model, served, f"a model of {provider} here", (*place, "models"))
        if ("balances" in values) == ("invoices" in values):
            raise file.error(place, "give either balances or invoices.")
        balances = [
            (self._moment("balances", index, "at"), Decimal(str(each["usd"])))
            for index, each in enumerate(values.get("balances", ()))
        ]
        return Account(
            provider,
            tuple(self._between(balances) if balances else self._invoices()),
            as_tuple(values.get("credentials", ())),
            models,
            balances[0] if balances else None,
        )

    def _between(self, balances: list[tuple[Moment, Decimal]]) -> Iterator[Period]:
        """Yield the period between each two readings of the balance."""
        place = (*self._place, "balances")
        top_ups = [Decimal(str(each.get("topped_up_usd", 0))) for each in self._values["balances"]]
        if top_ups[0]:
            cause = "a top-up goes on the first reading after it, and none can precede the first."
            raise self._file.error((*place, 0, "topped_up_usd"), cause)
        for index, ((start, before), (end, after)) in enumerate(pairwise(balances), 1):
            if end.latest <= start.earliest:
                raise self._file.error((*place, index, "at"), "list readings oldest first.")
            if (billed := before + top_ups[index] - after) < 0:
                cause = f"the balance rose by {-billed}. Give what was paid in as topped_up_usd."
                raise self._file.error((*place, index), cause)
            yield Period(start, end, billed)

    def _invoices(self) -> Iterator[Period]:
        """Yield each invoice's period, which covers the whole of its first and last day."""
        covered = 0.0
        for index, each in enumerate(self._values["invoices"]):
            first, last = (self._moment("invoices", index, end) for end in ("from", "to"))
            start, end = first.earliest, last.earliest if ":" in last.text else last.latest
            if not covered <= start < end:
                cause = "list invoices oldest first, with no overlap, and `from` before `to`."
                raise self._file.error((*self._place, "invoices", index), cause)
            covered = end
            yield Period(
                Moment(first.text, start, start),
                Moment(last.text, end, end),
                Decimal(str(each["usd"])),
            )

    def _moment(self, listing: str, index: int, field: str) -> Moment:
        """Read a time, as the span that it can mean: an instant, a minute or a day."""
        text, place = self._values[listing][index][field], (*self._place, listing, index, field)
        try:
            form, time = _TIME.fullmatch(text), datetime.fromisoformat(text)
        except ValueError:
            form = None
        if not form:
            cause = f"{text!r:.60} is not a time such as 2026-08-06 or 2026-08-06T14:30+02:00."
            raise self._file.error(place, cause)
        if not (zone := time.tzinfo or self._zone):
            cause = "give the account a timezone, such as UTC or Europe/Berlin, or this an offset."
            raise self._file.error(place, cause)
        span = timedelta(seconds=0 if form["second"] else 60 if form["minute"] else 86_400)
        # Where clocks go back, an hour comes twice.
        meanings = [
            (time + later).replace(tzinfo=zone, fold=fold).timestamp()
            for later in (timedelta(), span)
            for fold in (0, 1)
        ]
        return Moment(text, min(meanings), max(meanings))

    def _read_zone(self) -> tzinfo | None:
        if (name := self._values.get("timezone")) is None:
            return None
        try:
            return ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            cause = f"{name!r} is not a time zone such as UTC or Europe/Berlin."
            raise self._file.error((*self._place, "timezone"), cause) from None


def read_accounting(
    file: YamlFile, root: Path, section: dict[str, Any], design: Design
) -> Accounting:
    return Accounting(
        price_tables={
            name: _price_table(file, root, name, given, design)
            for name, given in section.get("price_tables", {}).items()
        },
        billing={
            name: AccountReader(file, name, values).read(design)
            for name, values in section.get("billing", {}).items()
        },
    )


def _price_table(
    file: YamlFile, root: Path, name: str, given: str | dict[str, Any], design: Design
) -> dict[str, Override]:
    place: Place = ("accounting", "price_tables", name)
    if name in (RECORDED, REPORTED):
        raise file.error(place, "this name is taken; choose another.")
    imported = [series.cell for each in design.imports.values() for series in each.series]
    known = [*(model for cell in design.cells.values() for model in cell.models), *imported]
    if isinstance(given, str):  # A file may serve many studies, and so list other models too.
        if not (root / given).is_file():
            raise file.error(place, f"there is no file {given}.")
        source = YamlFile(root / given, given)
        listed = source.read(load_schema("accounting")["$defs"]["prices"])
        if listed.keys().isdisjoint(known):
            wanted = ", ".join(dict.fromkeys(known))
            raise file.error(place, f"{given} has a price for none of {wanted}.")
        file, place, given = source, (), {each: listed[each] for each in listed if each in known}
    table = {}
    for priced, values in given.items():
        file.require(priced, known, "a cell's model or an imported cell", (*place, priced))
        if priced in imported and ("above" in values or not {"input", "output"} <= values.keys()):
            cause = "an import has only totals of tokens: give input and output, and no tiers."
            raise file.error((*place, priced), cause)
        rates = {kind: rate for kind, rate in values.items() if kind != "above"}
        table[priced] = Override(
            convert(rates, dict[str, Decimal]),
            convert(values.get("above"), dict[int, dict[str, Decimal]] | None, str_keys=True),
        )
    return table
