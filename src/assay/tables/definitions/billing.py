"""Checks the providers' bills against the record, and shows what a gap could do to cost ratios."""

from collections.abc import Iterator
from decimal import Decimal

from assay.costs.billing import ROUNDING_USD, BillCheck, CallTotals, Window
from assay.stats.cost import Spend, allocated_ratio
from assay.stats.results import NotEstimable
from assay.study.accounting import RECORDED
from assay.study.analysis import Contrast, Side
from assay.tables.columns.costs import BillingRow, ResidualsRow
from assay.tables.data.analysis import Analysis
from assay.tables.data.repricing import calls_of, had_login
from assay.tables.definitions.common import identify, share, value
from assay.tables.definitions.ratios import compared, spends


def billing(analysis: Analysis) -> Iterator[BillingRow]:
    for name, check in _bill_checks(analysis).items():
        account: BillingRow = {
            "account": name,
            "provider": check.account.provider,
            "reason": _doubt(check),
        }
        for window in check.windows:
            yield {**account, "window": "period", **_window(window)}
        if len(check.windows) > 1:
            yield {**account, "window": "all periods", **_window(check.whole)}
        if check.outside.calls or not check.windows:
            yield {**account, "window": "outside", **_totals(check.outside)}


def residuals(analysis: Analysis) -> Iterator[ResidualsRow]:
    yield from _declared(analysis)
    yield from _billed(analysis)


def _bill_checks(analysis: Analysis) -> dict[str, BillCheck]:
    def make() -> dict[str, BillCheck]:
        record, accounts = analysis.record, analysis.design.accounting.billing
        checks = {name: BillCheck(account) for name, account in accounts.items()}
        for attempt in record.state.attempts.values() if checks else ():
            # A subscription's calls are on no bill.
            for call in () if had_login(record, attempt) else calls_of(record, attempt):
                for check in checks.values():
                    check.add(attempt.start.key, call, record.plan.prices[call.model])
        return checks

    return analysis.cached("bill checks", make)


def _doubt(check: BillCheck) -> str | None:
    if unused := [name for name in check.account.credentials if name not in check.credentials_seen]:
        return f"no billed call names the credential {', '.join(unused)}"
    return None


def _totals(totals: CallTotals) -> BillingRow:
    return {
        "calls": totals.calls,
        "known_usd": totals.known_usd,
        "at_most_usd": totals.at_most_usd,
        "unknown_calls": totals.unknown_calls.total(),
    }


def _window(window: Window) -> BillingRow:
    low, high = window.residuals_usd
    residual = low if low == high else None
    return _totals(window.inside) | {
        "from_": window.periods[0].start.text,
        "to": window.periods[-1].end.text,
        "billed_usd": window.billed_usd,
        "at_most_usd": window.at_most_usd,
        "residual_usd": residual,
        "residual_share": share(residual, window.billed_usd),
        "finding": window.finding,
        "uncertain_calls": window.uncertain.calls,
        "uncertain_usd": window.uncertain.known_usd,
        "residual_low_usd": low,
        "residual_high_usd": high,
    }


def _declared(analysis: Analysis) -> Iterator[ResidualsRow]:
    """Yield the scenarios that `analysis.residuals` declares."""
    for item in analysis.items(lambda design: design.analysis.residuals):
        spec = item.spec
        contrast = Contrast(Side(spec.first), Side(spec.second), analysis.convention, "")
        for basis, *sides in spends(analysis, contrast):
            row = identify(ResidualsRow, item, contrast) | {"basis": basis}
            yield row | _allocate(sides, "none")
            for each in spec.shares:
                yield row | _allocate(sides, "declared", spec.usd, (each, 1 - each))


def _billed(analysis: Analysis) -> Iterator[ResidualsRow]:
    """Yield the scenarios for each account's residual.

    They cover each pair of cells that drew on the account and ran side by side, over all of its
    tasks.
    """
    for name, check in _bill_checks(analysis).items():
        window = check.whole
        amounts = {max(usd, Decimal(0)) for usd in window.residuals_usd}
        for item in compared(analysis) if max(amounts) > ROUNDING_USD else ():
            contrast = item.spec
            ways = dict(_allocations(window, contrast, analysis.phase))
            if contrast.where or contrast.first.phases != contrast.second.phases or not ways:
                continue
            for basis, *sides in spends(analysis, contrast):
                if basis == RECORDED:  # the residual is what the bill adds to this one
                    row = identify(ResidualsRow, item) | {"basis": basis, "account": name}
                    yield row | _allocate(sides, "none")
                    for usd in sorted(filter(None, amounts)):
                        for way, shares in ways.items():
                            yield row | _allocate(sides, way, float(usd), shares)


def _allocations(
    window: Window, contrast: Contrast, primary: str
) -> Iterator[tuple[str, tuple[float, float]]]:
    """Yield each way to split a residual, with the shares of the first and the second cell.

    Unknown calls of other cells and phases take their share of the residual with them.
    """
    unknown = dict(window.inside.unknown_calls)
    for place, count in window.uncertain.unknown_calls.items():
        unknown[place] = unknown.get(place, 0) + count
    first, second = (
        [
            unknown[side.cell, each]
            for each in side.phases or [primary]
            if (side.cell, each) in unknown
        ]
        for side in (contrast.first, contrast.second)
    )
    if first:
        yield "all to first", (1.0, 0.0)
    if second:
        yield "all to second", (0.0, 1.0)
    if (first or second) and (total := sum(unknown.values())):
        yield "by unknown calls", (sum(first) / total, sum(second) / total)


def _allocate(
    sides: list[Spend], way: str, usd: float = 0.0, shares: tuple[float, float] | None = None
) -> ResidualsRow:
    """Compute the ratio with `usd` added to the two sides in these shares."""
    first, second = (side.least for side in sides)  # The residual stands for what is unknown.
    to_first, to_both = (shares[0], sum(shares)) if shares else (0, 0)
    ratio = allocated_ratio(first, second, usd * to_both, to_first / (to_both or 1))
    return {
        "n_tasks": len(first.solves),
        "allocation": way,
        "unexplained_usd": usd,
        "share_to_first": shares and shares[0],
        "share_to_second": shares and shares[1],
        "ratio": value(ratio),
        "reason": ratio.reason if isinstance(ratio, NotEstimable) else None,
    }
