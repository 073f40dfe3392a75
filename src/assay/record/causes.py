"""Lists every cause of a failed or stopped attempt, whose fault it is, and what follows."""

from dataclasses import dataclass
from typing import Literal

from assay.record.entries import Outcome

Cause = Literal[
    "exit",
    "request_rejected",
    "context_overflow",
    "content_policy",
    "memory",
    "processes",
    "disk",
    "output",
    "patch_too_large",
    "answer_too_large",
    "transcript_too_large",
    "no_prediction",
    "no_answer",
    "unreadable",
    "run_cap",
    "tool_cap",
    "max_turns",
    "provider",
    "failover",
    "sandbox",
    "rejected",
    "outage",
    "engine",
    "disk_full",
    "interrupted",
    "killed",
    "suspended",
    "stop_loss",
    "next_login",
    "early_rejection",
    "account",
    "login",
    "drift",
    "unreachable",
    "rate_limit",
    "queue",
    "setup",
    "machine",
    "gateway",
]
Party = Literal["agent", "provider", "machine", "operator"]


@dataclass(frozen=True)
class Policy:
    """What follows from a cause. A failure is final, and is graded, only if it is the agent's."""

    fault: Party
    outcome: Outcome = "infra"
    uses_retry: bool = False
    """True if the attempt counts among the few that a key gets before it is dropped."""
    pauses: bool = False
    """True if the study stops until the user has put something right."""


_AGENT_ERROR = Policy("agent", "agent_error")

CAUSES: dict[Cause, Policy] = {
    # The attempt is final.
    "exit": _AGENT_ERROR,
    "request_rejected": _AGENT_ERROR,
    "context_overflow": _AGENT_ERROR,
    "content_policy": _AGENT_ERROR,
    "memory": _AGENT_ERROR,
    "processes": _AGENT_ERROR,
    "disk": _AGENT_ERROR,
    "output": _AGENT_ERROR,
    "patch_too_large": _AGENT_ERROR,
    "answer_too_large": _AGENT_ERROR,
    "transcript_too_large": _AGENT_ERROR,
    "no_prediction": _AGENT_ERROR,
    "no_answer": Policy("agent", "parse_failure"),
    "unreadable": Policy("agent", "parse_failure"),
    "run_cap": Policy("agent", "ceiling_budget"),
    "tool_cap": Policy("agent", "ceiling_tool_calls"),
    "max_turns": Policy("agent", "ceiling_tool_calls"),
    # The key is tried again. These can recur on one key for ever, so their tries are counted.
    "provider": Policy("provider", uses_retry=True),
    "failover": Policy("provider", uses_retry=True),
    "sandbox": Policy("machine", uses_retry=True),
    "rejected": Policy("provider", uses_retry=True),  # Only a check has this cause.
    # The key starts again, once the trouble has passed.
    "outage": Policy("provider"),
    "engine": Policy("machine"),
    "disk_full": Policy("machine"),
    "interrupted": Policy("operator"),
    "killed": Policy("operator"),
    "suspended": Policy("operator"),
    "stop_loss": Policy("operator"),
    "next_login": Policy("operator"),
    "early_rejection": Policy("operator"),
    # The user must act.
    "account": Policy("operator", pauses=True),
    "login": Policy("operator", pauses=True),
    "drift": Policy("provider", pauses=True),
    "unreachable": Policy("provider", pauses=True),
    "rate_limit": Policy("operator", pauses=True),
    "queue": Policy("operator", pauses=True),
    "setup": Policy("operator", pauses=True),
    "machine": Policy("machine", pauses=True),
    "gateway": Policy("machine", pauses=True),
}

FREE_RETRIES = frozenset(
    cause for cause, policy in CAUSES.items() if policy.outcome == "infra" and not policy.uses_retry
)
"""The `infra` causes that use no retry. A `finish` entry marks them all as `interrupted`."""
