"""Chooses the contrasts to draw, when there are too many to draw them all."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from assay.tables.columns.scores import ContrastsRow, RatesRow
from assay.tables.output.summary import REVERSED, scope_of

MOST_ROWS = 40

Scope = tuple[str, str]
"""A scope is a measure and a decomposition."""


@dataclass(frozen=True)
class Shown:
    """A row of `contrasts`, perhaps turned round so that the leader comes second."""

    place: int
    """The row's index in the table."""
    row: ContrastsRow
    leader: str | None = None

    @property
    def sign(self) -> int:
        return -1 if self.row["first"] == self.leader else 1

    @property
    def cells(self) -> list[str]:
        return [self.row["first"], self.row["second"]][:: self.sign]

    @property
    def conclusion(self) -> str:
        found = self.row["conclusion"]
        return found if self.sign > 0 else REVERSED.get(found, found)

    @property
    def estimate(self) -> list[float]:
        """The difference as it is drawn, or nothing if it is not estimable."""
        return self._oriented(self.row["difference"])

    @property
    def interval(self) -> list[float]:
        """The interval's ends as they are drawn, or nothing if there is no interval."""
        return self._oriented(self.row["ci_low"], self.row["ci_high"])

    def _oriented(self, *values: float | None) -> list[float]:
        # Adding zero turns -0.0 into 0.0.
        return [self.sign * value + 0.0 for value in values if value is not None]


@dataclass(frozen=True)
class ShownContrasts:
    """The contrasts to draw, and a note that says which were left out."""

    shown: list[Shown]
    left_out: str = ""


def ranked_by_scope(rates: Iterable[RatesRow]) -> dict[Scope, list[RatesRow]]:
    """Group rates by scope, with the highest first."""
    scopes = defaultdict(list)
    for row in rates:
        scopes[scope_of(row)].append(row)
    return {
        scope: sorted(rows, key=lambda row: 1 if row["rate"] is None else -row["rate"])
        for scope, rows in scopes.items()
    }


def in_order(contrasts: list[ContrastsRow]) -> ShownContrasts:
    """Choose the first contrasts that were declared."""
    shown = [Shown(place, row) for place, row in enumerate(contrasts[:MOST_ROWS])]
    return ShownContrasts(shown, _left_out(shown, contrasts, "the first that were declared"))


def against_leaders(contrasts: list[ContrastsRow], rates: list[RatesRow]) -> ShownContrasts:
    """Choose the contrasts of each scope's best cell with the next best, unless all fit."""
    if len(contrasts) <= MOST_ROWS:
        return in_order(contrasts)
    places = {
        (scope_of(row), frozenset((row["first"], row["second"]))): place
        for place, row in enumerate(contrasts)
    }
    scopes, shown = ranked_by_scope(rates), []
    for scope, (leader, *others) in scopes.items():
        for other in others[: max(1, MOST_ROWS // len(scopes))]:
            place = places.get((scope, frozenset((leader["cell"], other["cell"]))))
            if place is not None:
                shown.append(Shown(place, contrasts[place], leader["cell"]))
    rule = (
        "the next-highest cells against the one with the highest rate. That leader was picked "
        "after the scores, and p is still adjusted for every pair"
    )
    return ShownContrasts(shown, _left_out(shown, contrasts, rule))


def _left_out(shown: list[Shown], contrasts: list[ContrastsRow], rule: str) -> str:
    if len(shown) == len(contrasts):
        return ""
    return f"Shown: {len(shown)} of {len(contrasts):,} contrasts, {rule}. contrasts.csv has all."
