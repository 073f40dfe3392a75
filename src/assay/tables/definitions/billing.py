"""The providers' bills against the record, and what the gap could do to a ratio of costs."""

from collections.abc import Iterator
from decimal import Decimal

import pandas as pd

from assay.costs.billing import ROUNDING_USD, BillCheck, CallTotals, Window
from assay.stats.cost import Spend, allocated_ratio
from assay.stats.results import NotEstimable
from assay.study.accounting import RECORDED
from assay.study.analysis import Contrast, Side
from assay.tables.data.analysis import Analysis
from assay.tables.data.repricing import calls_of, had_login
from assay.tables.definitions.ratios import compared, spends
from assay.tables.frames import Cells, frame, identify, share, value


def billing(analysis: Analysis) -> pd.DataFrame:
    def rows() -> Iterator[Cells]:
        for name, audit in _audits(analysis).items():
            account = {"account": name, "provider": audit.account.provider, "reason": _doubt(audit)}
            for window in audit.windows:
                yield account | {"window": "period"} | _window(window)
            if len(audit.windows) > 1:
                yield account | {"window": "all periods"} | _window(audit.whole)
            if audit.outside.calls or not audit.windows:
                yield account | {"window": "outside"} | _tally(audit.outside)

    columns = """account provider window from to billed_usd calls known_usd at_most_usd residual_usd
        residual_share unknown_calls finding uncertain_calls uncertain_usd residual_low_usd
        residual_high_usd reason"""
    return frame(columns, rows())


def residuals(analysis: Analysis) -> pd.DataFrame:
    """The ratio under each split of billed dollars that no run explains. Only scenarios."""
    columns = """first second n_tasks basis unexplained_usd share_to_first ratio reason
        share_to_second allocation account"""
    return frame(columns, [*_declared(analysis), *_billed(analysis)])


def _audits(analysis: Analysis) -> dict[str, BillCheck]:
    def make() -> dict[str, BillCheck]:
        record, accounts = analysis.record, analysis.design.accounting.billing
        audits = {name: BillCheck(account) for name, account in accounts.items()}
        for attempt in record.state.attempts.values() if audits else ():
            # A subscription's calls are on no bill.
            for call in () if had_login(record, attempt) else calls_of(record, attempt):
                for audit in audits.values():
                    audit.add(attempt.start.key, call, record.plan.prices[call.model])
        return audits

    return analysis.keep("audits", make)


def _doubt(audit: BillCheck) -> str | None:
    if unused := [name for name in audit.account.credentials if name not in audit.credentials_seen]:
        return f"no billed call names the credential {', '.join(unused)}"
    return None


def _tally(tally: CallTotals) -> Cells:
    return {
        "calls": tally.calls,
        "known_usd": tally.known_usd,
        "at_most_usd": tally.at_most_usd,
        "unknown_calls": tally.unknown_calls.total(),
    }


def _window(window: Window) -> Cells:
    low, high = window.residuals_usd
    residual = low if low == high else None
    return _tally(window.inside) | {
        "from": window.periods[0].start.text,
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


def _declared(analysis: Analysis) -> Iterator[Cells]:
    for item in analysis.items(lambda design: design.analysis.residuals):
        spec = item.spec
        contrast = Contrast(Side(spec.first), Side(spec.second), analysis.convention, "")
        for basis, *sides in spends(analysis, contrast):
            row = identify(item, contrast) | {"basis": basis}
            yield row | _allocate(sides, "none")
            for each in spec.shares:
                yield row | _allocate(sides, "declared", spec.usd, (each, 1 - each))


def _billed(analysis: Analysis) -> Iterator[Cells]:
    """For each pair that ran side by side, over all its tasks, and drew on the account."""
    for name, audit in _audits(analysis).items():
        window = audit.whole
        amounts = {max(usd, Decimal(0)) for usd in window.residuals_usd}
        for item in compared(analysis) if max(amounts) > ROUNDING_USD else ():
            contrast = item.spec
            ways = dict(_ways(window, contrast, analysis.phase))
            if contrast.where or contrast.first.phases != contrast.second.phases or not ways:
                continue
            for basis, *sides in spends(analysis, contrast):
                if basis == RECORDED:  # the residual is what the bill adds to this one
                    row = identify(item) | {"basis": basis, "account": name}
                    yield row | _allocate(sides, "none")
                    for usd in sorted(filter(None, amounts)):
                        for way, shares in ways.items():
                            yield row | _allocate(sides, way, float(usd), shares)


def _ways(
    window: Window, contrast: Contrast, primary: str
) -> Iterator[tuple[str, tuple[float, float]]]:
    """Unknown calls of other cells and phases take their share of the residual with them."""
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
) -> Cells:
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
