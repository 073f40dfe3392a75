"""Decides an attempt's outcome. The agent answers only for what it could have done otherwise.

These functions have no effects. `record/causes.py` says what follows from each cause.
"""

from assay.execution.result import AttemptResult
from assay.gateway.traffic import Stop, Traffic
from assay.harnesses import load_harness
from assay.record.causes import Cause
from assay.sandboxes.base import DiskFull, EngineDown, SandboxLost
from assay.sandboxes.jobs import JobResult
from assay.study.cells import Cell

_NOT_RUNNABLE = (126, 127)
"""The exit codes with which a shell reports a command that it cannot find or run."""
_NEGLIGIBLE = 0.01
"""The share of its time that an agent can lose to an unanswered call and still be timed out."""
_UNANSWERED = Stop("provider", "The provider left a call unanswered.")


def decide_outcome(
    job: JobResult,
    traffic: Traffic,
    cell: Cell,
    *,
    proven: bool = True,
    on_probation: bool = False,
) -> AttemptResult:
    """Returns the outcome, cause and note of an agent's job, given what the gateway saw.

    `proven` and `on_probation` describe the cell, as `execution.probation` defines them.
    """
    result = _decide(job, traffic, cell, proven)
    died = result.cause in ("request_rejected", "context_overflow")
    if on_probation and (died or result.outcome == "ceiling_wallclock"):
        rejection = traffic.rejection
        # A context that overflows before the first answer is none of the agent's making.
        suspects = ("request",) if traffic.served else ("request", "context_overflow")
        if rejection and rejection.fault in suspects:
            return AttemptResult.of("early_rejection", rejection.said)
    return result


def cause_of_error(error: Exception, *, interrupted: bool) -> Cause:
    """Returns the cause of an attempt that an error on this machine cut short."""
    match error:
        case EngineDown():
            return "engine"
        case DiskFull():
            return "disk_full"
        case SandboxLost():
            return "interrupted" if interrupted else "sandbox"
    return "machine"


def _decide(job: JobResult, traffic: Traffic, cell: Cell, proven: bool) -> AttemptResult:
    # A stop that came after the time was up changed nothing.
    if traffic.stop and job.limit != "time":
        return _stopped(traffic.stop)
    if job.limit == "stopped":
        return AttemptResult.of("interrupted")
    if fault := load_harness(cell.harness).setup_fault(job.stdout):
        return AttemptResult.of("setup", f"{cell.harness}: {fault}")
    if job.limit == "time":
        return _timed_out(traffic, cell)
    if job.limit:
        return AttemptResult.of(job.limit)
    if traffic.trouble:
        return _stopped(traffic.trouble)
    if job.exit_code in _NOT_RUNNABLE and not (proven or traffic.served):
        return AttemptResult.of(
            "setup", f"The cell's command could not be run: {_last_output(job)}"
        )
    return _exited(job, traffic, cell)


def _timed_out(traffic: Traffic, cell: Cell) -> AttemptResult:
    """Judges an agent whose time ran out. Calls that had failed before were never on its clock."""
    if traffic.unanswered_seconds > _NEGLIGIBLE * cell.limits.wall_seconds:
        return _stopped(traffic.unanswered_limit or _UNANSWERED)
    if not traffic.served and traffic.rejection and traffic.rejection.fault == "request":
        return _misconfigured(cell, traffic.rejection.said)
    return AttemptResult("ceiling_wallclock")


def _exited(job: JobResult, traffic: Traffic, cell: Cell) -> AttemptResult:
    """Judges an agent that ended by itself."""
    harness, rejection = load_harness(cell.harness), traffic.rejection
    never_served = not traffic.served and "model" in harness.required
    if cell.max_turns and not never_served and harness.used_all_turns(job.stdout):
        return AttemptResult.of("max_turns")
    if job.exit_code == 0 and not never_served and not harness.failed(job.stdout):
        return AttemptResult("completed")
    if rejection and rejection.fault in ("context_overflow", "content_policy"):
        return AttemptResult.of(rejection.fault, rejection.said)
    # Its own timeouts ran on while it was stopped, and it has not shown that it got over that.
    if job.suspended_at is not None and traffic.answered_since < job.suspended_at:
        return AttemptResult.of("suspended", "The agent failed on waking from a suspension.")
    if traffic.setback:
        return _stopped(traffic.setback)
    if traffic.unanswered_seconds:
        return _stopped(traffic.unanswered_limit or _UNANSWERED)
    if rejection and not traffic.served:
        return _misconfigured(cell, rejection.said)
    if never_served:
        return _misconfigured(cell, _last_output(job))
    if rejection:
        return AttemptResult.of("request_rejected", rejection.said)
    return AttemptResult.of("exit", _last_output(job))


def _last_output(job: JobResult) -> str:
    return (job.stderr.strip() or job.stdout.strip())[-400:].decode(errors="replace")


def _misconfigured(cell: Cell, said: str) -> AttemptResult:
    """Blames the set-up, since a wrong setting would otherwise score as a failure on every task."""
    return AttemptResult.of("setup", f"{cell.harness} got no answer from {cell.model}: {said}")


def _stopped(stop: Stop) -> AttemptResult:
    return AttemptResult.of(stop.cause, stop.note)
