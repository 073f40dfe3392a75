"""The config's `accounting:`, which is frozen with the plan.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from decimal import Decimal

from msgspec import Struct

RECORDED, REPORTED = "recorded", "reported"
"""The bases of cost that need no price table."""


class Override(Struct, frozen=True, omit_defaults=True):
    """A price table's changes to one price.

    A rate that it does not name stays as the plan has it.
    """

    rates: dict[str, Decimal] = {}
    above: dict[int, dict[str, Decimal]] | None = None
    """All of the price's long-context tiers. None keeps the plan's."""


class Moment(Struct, frozen=True):
    """A time as it was written down, and the span of Unix time that this can mean."""

    text: str
    earliest: float
    latest: float


class Period(Struct, frozen=True):
    """A span of time and its bill: an invoice, or the fall of a balance between two readings."""

    start: Moment
    end: Moment
    billed_usd: Decimal


class Account(Struct, frozen=True, omit_defaults=True):
    """An account with a provider, and what it was billed."""

    provider: str
    periods: tuple[Period, ...]
    """The billed periods, oldest first. They do not overlap."""
    credentials: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    """If set, this and `credentials` narrow the account to some of the provider's calls."""
    opening: tuple[Moment, Decimal] | None = None
    """The first reading of its balance, so that the plan holds it before there is a second."""


class Accounting(Struct, frozen=True, omit_defaults=True):
    price_tables: dict[str, dict[str, Override]] = {}
    """The tables by name. Each is keyed by model, or by imported cell."""
    billing: dict[str, Account] = {}
