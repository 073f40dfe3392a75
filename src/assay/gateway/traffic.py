"""What the gateway saw of an attempt, as far as its outcome depends on it."""

from dataclasses import dataclass
from decimal import Decimal

from assay.gateway.failures import Fault
from assay.record.causes import Cause


@dataclass
class Stop(Exception):
    """Why an attempt must end now."""

    cause: Cause
    note: str = ""


@dataclass(frozen=True)
class Rejection:
    fault: Fault
    said: str


@dataclass
class Traffic:
    stop: Stop | None = None
    trouble: Stop | None = None
    """A provider's failure that no later call got past."""
    setback: Stop | None = None
    """A request that got no answer, and that the agent never got answered by asking again."""
    rejection: Rejection | None = None
    """Of the latest request, by the provider or the gateway."""
    served: int = 0
    answered_since: float = 0.0
    """When the latest call that the agent got an answer to began, in monotonic time."""
    unanswered_seconds: float = 0.0
    """How long the agent had waited, when it ended, on a call that was never answered."""
    largest_call_usd: Decimal = Decimal(0)
