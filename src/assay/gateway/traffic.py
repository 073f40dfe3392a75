"""The facts about an attempt's model calls on which its outcome depends."""

from dataclasses import dataclass
from decimal import Decimal

from assay.gateway.failures import Fault
from assay.record.causes import Cause


@dataclass
class Stop(Exception):
    """Raised, or stored, to say why an attempt must end now."""

    cause: Cause
    note: str = ""


@dataclass(frozen=True)
class Rejection:
    """A request that was refused through the agent's own fault, and the refusal's words."""

    fault: Fault
    said: str


@dataclass
class Traffic:
    """What the gateway, or a login's monitor, saw of one attempt."""

    stop: Stop | None = None
    """Why Assay ended the attempt, if it did."""
    trouble: Stop | None = None
    """A provider's failure that no later call got past."""
    setback: Stop | None = None
    """A request that got no answer, and that the agent never got answered by asking again."""
    rejection: Rejection | None = None
    """The latest request's refusal, by the provider or by the gateway."""
    served: int = 0
    """How many calls were answered with no fault."""
    answered_since: float = 0.0
    """When the latest call that the agent got an answer to began, in monotonic time."""
    unanswered_seconds: float = 0.0
    """How long the agent had waited, when it ended, on a call that was never answered."""
    unanswered_limit: Stop | None = None
    """The rate limit in which such a call ended, if one did."""
    largest_call_usd: Decimal = Decimal(0)
