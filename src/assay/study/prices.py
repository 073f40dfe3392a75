"""What a model's tokens cost.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from datetime import date
from decimal import Decimal

from msgspec import Struct

MINUTES_IN_A_DAY = 24 * 60


class Rates(Struct, frozen=True):
    """Dollars per million tokens. A rate that is None is unknown."""

    input: Decimal
    output: Decimal
    cache_read: Decimal | None = None
    cache_write: Decimal | None = None
    cache_write_1h: Decimal | None = None


class Tariff(Rates, frozen=True):
    """The rates that hold at one moment."""

    above: dict[int, Rates] = {}
    """Rates for the whole of a call whose input, cache included, is above so many tokens."""


class TimedTariff(Tariff, frozen=True):
    """Rates that hold only from a date, or for part of the week. Days and times are in UTC."""

    since: date | None = None
    from_minute: int = 0
    until_minute: int = MINUTES_IN_A_DAY
    weekends_only: bool = False


class Price(Tariff, frozen=True):
    """A model's price: its usual rates, and those that depend on the time or the service tier."""

    schedule: tuple[TimedTariff, ...] = ()
    """The last of these that holds at the time of a call replaces the price's own rates."""
    multipliers: dict[str, Decimal] | None = None
    """What a service tier or a region costs, as a multiple of the rates. A call that is served in
    another has no known cost. A plan whose multipliers are None prices them all alike."""
