"""Compares a provider's bill for a period with the calls that the record places in it."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from assay.costs.calls import Call, price_call
from assay.study.accounting import Account, Period
from assay.study.keys import Key
from assay.study.prices import Price

ROUNDING_USD = Decimal("0.01")
"""Balances and invoices are stated to the cent."""


@dataclass
class CallTotals:
    """The number and the cost of some calls."""

    calls: int = 0
    known_usd: Decimal = Decimal(0)
    at_most_usd: Decimal = Decimal(0)
    unknown_calls: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The calls of unknown cost, by cell and phase. It has a zero where all are known."""

    def add(self, key: Key, cost: Decimal | None, most: Decimal) -> None:
        self.calls += 1
        self.known_usd += cost or 0
        self.at_most_usd += most
        self.unknown_calls[key.cell, key.phase] += cost is None


@dataclass
class Window:
    """One or more billing periods, and the calls that fall in them."""

    periods: tuple[Period, ...]
    inside: CallTotals = field(default_factory=CallTotals)
    uncertain: CallTotals = field(default_factory=CallTotals)
    """The calls that may or may not be on this bill, such as those on the day of a reading."""

    @property
    def billed_usd(self) -> Decimal:
        return sum((period.billed_usd for period in self.periods), Decimal(0))

    @property
    def residuals_usd(self) -> tuple[Decimal, Decimal]:
        """Return the bill less the known cost, with all the uncertain calls and with none."""
        most = self.billed_usd - self.inside.known_usd
        return most - self.uncertain.known_usd, most

    @property
    def at_most_usd(self) -> Decimal:
        return self.inside.at_most_usd + self.uncertain.at_most_usd

    @property
    def finding(self) -> str:
        """Say in a few words whether the calls explain the bill."""
        inside, rounding = self.inside, ROUNDING_USD * len(self.periods)
        least, most = self.residuals_usd
        if most < -rounding:
            return "billed less than known"
        if -rounding <= least and most <= rounding:
            return "agrees"
        if inside.unknown_calls.total() and self.billed_usd <= inside.at_most_usd + rounding:
            return "unknown calls can explain it"
        if self.billed_usd <= self.at_most_usd + rounding:
            return "uncertain calls can explain it"
        return "unexplained"


class BillCheck:
    """Sorts one account's calls into its periods, and into all of them together."""

    def __init__(self, account: Account) -> None:
        self.account = account
        self.windows = [Window((period,)) for period in account.periods]
        self.whole = Window(_join_adjacent(account.periods))
        self.outside = CallTotals()
        self.credentials_seen: set[str | None] = set()

    def add(self, key: Key, call: Call, price: Price) -> None:
        account = self.account
        ours = call.model.partition("/")[0] == account.provider
        if not (call.billed and ours and call.model in (account.models or [call.model])):
            return
        self.credentials_seen.add(call.credential)
        if account.credentials and call.credential not in (*account.credentials, None):
            return
        charge = key, *price_call(call, price)
        on_account = bool(call.credential or not account.credentials)
        for window in (*self.windows, self.whole):
            if on_account and any(_surely_in(call, period) for period in window.periods):
                window.inside.add(*charge)
            elif any(_maybe_in(call, period) for period in window.periods):
                window.uncertain.add(*charge)
            elif window is self.whole:
                self.outside.add(*charge)


def _surely_in(call: Call, period: Period) -> bool:
    return period.start.latest <= call.started and _end_time(call) < period.end.earliest


def _maybe_in(call: Call, period: Period) -> bool:
    return period.start.earliest <= _end_time(call) and call.started < period.end.latest


def _end_time(call: Call) -> float:
    return call.started + (call.seconds or 0)


def _join_adjacent(periods: tuple[Period, ...]) -> tuple[Period, ...]:
    """Join periods that meet, since the time of the reading between them no longer matters."""
    joined: list[Period] = []
    for period in periods:
        if joined and joined[-1].end.latest == period.start.latest:
            last = joined.pop()
            period = Period(last.start, period.end, last.billed_usd + period.billed_usd)
        joined.append(period)
    return tuple(joined)
