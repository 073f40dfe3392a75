"""Reads list prices from the genai-prices snapshot at the freeze. The plan then keeps them."""

import re
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from importlib.metadata import version
from itertools import pairwise
from typing import Any

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, StartDateConstraint, TieredPrices, TimeOfDateConstraint
from msgspec.structs import asdict, astuple, replace

from assay.costs.calls import STANDARD_TIERS
from assay.study.prices import MINUTES_IN_A_DAY, Price, Rates, Tariff, TimedTariff

_FIELDS = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
_LISTED_AS = {"xai": "x-ai", "bedrock": "aws"}
_UNMETERED = ("requests_kcount", "output_reasoning_mtok")
"""Charges on any call that five counts of tokens cannot express."""
_VERSION = re.compile(r"([-@_](\d\d+|v\d|latest|default|preview|exp|beta|customtools))*(:[^/]*)?\Z")
"""The end of a name that picks a snapshot, a release or a route, and not another model."""

# The vendors publish these two rules, but the snapshot has no way to express them.
_REGIONS = {"anthropic": {"us": Decimal("1.1")}}
_OFF_PEAK_AT_WEEKENDS = ("deepseek",)  # Chinese public holidays are priced as working days.


def snapshot_name() -> str:
    return f"genai-prices {version('genai-prices')} on {datetime.now(UTC).date()}"


def list_price(provider: str | None, model: str) -> Price | None:
    """Return a model's list price, or None. With no provider, its name chooses the vendor.

    The price's own rates are those of today's costliest hour. Its schedule has the other hours, and
    any change that the vendor has announced.
    """
    if (found := _find(provider, model)) is None:
        return None
    vendor, info = found
    schedule = _schedule(vendor, info)
    if not schedule:
        return None
    today = [timed for timed in schedule if timed.since is None]
    dearest = max(today, key=lambda timed: timed.output)
    return Price(
        **{name: getattr(dearest, name) for name in Tariff.__struct_fields__},
        schedule=tuple(schedule) if len(schedule) > 1 else (),
        multipliers=_multipliers(info) | _REGIONS.get(vendor, {}),
    )


def listed_name(model: str) -> str | None:
    """Return the snapshot's own name for a model, such as `gpt-5.6-sol` for the alias `gpt-5.6`."""
    found = _find(None, model)
    return found[1].id if found else None


def _find(provider: str | None, model: str) -> tuple[str, ModelInfo] | None:
    snapshot, provider = get_snapshot(), _LISTED_AS.get(provider or "", provider)
    # The snapshot matches providers loosely, and a proxy named "my-openai" has its own prices.
    if provider and provider not in {known.id for known in snapshot.providers}:
        return None
    try:
        vendor, info = snapshot.find_provider_model(model, None, provider, None)
    except LookupError:
        return None
    return None if _only_starts_alike(model.lower(), info) else (vendor.id, info)


def _only_starts_alike(model: str, info: ModelInfo) -> bool:
    """Return whether the snapshot matched only the name's start, as a new `-lite` its sibling.

    Such a name still matches when its last letter is cut off.
    """
    if re.search(rf"[\"']{re.escape(model)}[\"']", f"{info.id!r} {info.match!r}"):
        return False
    stem = _VERSION.sub("", model)
    # A two-digit minor version is no date: claude-opus-4-10 is not claude-opus-4-1.
    if minor := re.match(r"-\d\d(?!\d|-\d\d\b|-20\d\d\b)", model[len(stem) :]):
        stem += minor[0]
    return info.is_match(stem[:-1])


def _schedule(vendor: str, info: ModelInfo) -> list[TimedTariff]:
    """Return the rates of each part of the day, from today and from each announced change."""
    today = datetime.now(UTC).date()
    constraints = [each.constraint for each in info.prices] if isinstance(info.prices, list) else []
    starts = {each.start_date for each in constraints if isinstance(each, StartDateConstraint)}
    edges = {0, MINUTES_IN_A_DAY}
    for each in constraints:
        if isinstance(each, TimeOfDateConstraint):
            edges |= {60 * edge.hour + edge.minute for edge in (each.start_time, each.end_time)}
    schedule: list[TimedTariff] = []
    for day in [today, *sorted(start for start in starts if start > today)]:
        parts = _parts_of_day(info, day, sorted(edges), None if day == today else day)
        if not parts:
            return []
        schedule += parts
        if len(parts) > 1 and vendor in _OFF_PEAK_AT_WEEKENDS:
            cheapest = min(parts, key=lambda timed: timed.output)
            schedule.append(
                replace(cheapest, from_minute=0, until_minute=MINUTES_IN_A_DAY, weekends_only=True)
            )
    return schedule


def _parts_of_day(
    info: ModelInfo, day: date, edges: list[int], since: date | None
) -> list[TimedTariff]:
    parts: list[TimedTariff] = []
    previous = None
    for start, end in pairwise(edges):
        moment = datetime.combine(day, time(), UTC) + timedelta(minutes=start)
        if (tariff := _tariff(vars(info.get_prices(moment)))) is None:
            return []
        if tariff == previous:
            start = parts.pop().from_minute
        parts.append(
            TimedTariff(**asdict(tariff), since=since, from_minute=start, until_minute=end)
        )
        previous = tariff
    return parts


def _multipliers(info: ModelInfo) -> dict[str, Decimal]:
    """Return the factor of each service tier whose rates are one multiple of the standard ones."""
    now, found = datetime.now(UTC), {}
    standard = _tariff(vars(info.get_prices(now)))
    for variant in info.price_variants or ():
        name = variant.when.get("service_tier") or variant.when.get("speed")
        if not isinstance(name, str) or name in STANDARD_TIERS:
            continue
        if variant.constraint and not variant.constraint.active(now):
            continue
        special = _tariff(vars(info.get_prices(now, variant.when)))
        if standard and special:
            pairs = zip(astuple(special)[: len(_FIELDS)], astuple(standard), strict=False)
            ratios = [rate / plain for rate, plain in pairs if plain]
            if ratios and max(ratios) <= min(ratios) * Decimal("1.05"):
                found[name] = Decimal(f"{float(round(ratios[0], 4)):g}")
    return found


def _tariff(prices: dict[str, Any]) -> Tariff | None:
    """Convert the snapshot's prices, or return None if five token counts cannot express them."""
    if any(prices.get(name) for name in _UNMETERED):
        return None
    listed = {field: prices.get(f"{field}_mtok") for field in _FIELDS}
    if listed["input"] is None or listed["output"] is None:
        return None
    tiered = [rate for rate in listed.values() if isinstance(rate, TieredPrices)]
    starts = sorted({tier.start for rate in tiered for tier in rate.tiers})
    above = {start: _rates(listed, start + 1) for start in starts}
    return Tariff(**asdict(_rates(listed, 0)), above=above)


def _rates(listed: dict[str, Decimal | TieredPrices | None], tokens: int) -> Rates:
    """Return the rates at this input size. One that is not listed is that of the broader kind."""

    def rate(field: str, broader: Decimal = Decimal(0)) -> Decimal:
        found = listed[field]
        if isinstance(found, TieredPrices):
            return [found.base, *(tier.price for tier in found.tiers if tokens > tier.start)][-1]
        return broader if found is None else found

    plain = rate("input")
    write = rate("cache_write", plain)
    return Rates(
        plain, rate("output"), rate("cache_read", plain), write, rate("cache_write_1h", write)
    )
