"""Decides an attempt's outcome. The agent answers only for what it could have done otherwise."""

from assay.execution.finishing import Conclusion
from assay.gateway.traffic import Stop, Traffic
from assay.harnesses import load_harness
from assay.sandboxes.base import DiskFull, EngineDown, SandboxLost
from assay.sandboxes.session import Ending
from assay.study.cells import Cell

_NOT_RUNNABLE = (126, 127)  # as a shell reports it
_NEGLIGIBLE = 0.01
"""The share of its time that an agent can lose to an unanswered call and still be timed out."""
_UNANSWERED = Conclusion.of("provider", "The provider left a call unanswered.")


def conclude(
    ending: Ending, traffic: Traffic, cell: Cell, *, proven: bool = True, on_probation: bool = False
) -> Conclusion:
    """`proven` and `on_probation` describe the cell, as `runs.probation` defines them."""
    conclusion = _conclude(ending, traffic, cell, proven)
    died = conclusion.cause in ("request_rejected", "context_overflow")
    if on_probation and (died or conclusion.outcome == "ceiling_wallclock"):
        rejection = traffic.rejection
        # A context that overflows before the first answer is none of the agent's making.
        suspects = ("request",) if traffic.served else ("request", "context_overflow")
        if rejection and rejection.fault in suspects:
            return Conclusion.of("early_rejection", rejection.said)
    return conclusion


def _conclude(ending: Ending, traffic: Traffic, cell: Cell, proven: bool) -> Conclusion:
    # A stop that came after the time was up changed nothing.
    if traffic.stop and ending.limit != "time":
        return _stopped(traffic.stop)
    if ending.limit == "stopped":
        return Conclusion.of("interrupted")
    if fault := load_harness(cell.harness).setup_fault(ending.stdout):
        return Conclusion.of("setup", f"{cell.harness}: {fault}")
    if ending.limit == "time":
        return _timed_out(traffic, cell)
    if ending.limit:
        return Conclusion.of(ending.limit)
    if traffic.trouble:
        return _stopped(traffic.trouble)
    if ending.exit_code in _NOT_RUNNABLE and not (proven or traffic.served):
        note = f"The cell's command could not be run: {_last_words(ending)}"
        return Conclusion.of("setup", note)
    return _exited(ending, traffic, cell)


def conclude_mishap(error: Exception, *, interrupted: bool) -> Conclusion:
    """For an attempt that this machine cut short."""
    match error:
        case EngineDown():
            return Conclusion.of("engine", str(error))
        case DiskFull():
            return Conclusion.of("disk_full", str(error))
        case SandboxLost():
            return Conclusion.of("interrupted" if interrupted else "sandbox", str(error))
    return Conclusion.of("machine", str(error))


def _timed_out(traffic: Traffic, cell: Cell) -> Conclusion:
    """Calls that had already failed were never on its clock, so they are no excuse."""
    if traffic.unanswered_seconds > _NEGLIGIBLE * cell.limits.wall_seconds:
        return _UNANSWERED
    if not traffic.served and traffic.rejection and traffic.rejection.fault == "request":
        return _misconfigured(cell, traffic.rejection.said)
    return Conclusion("ceiling_wallclock")


def _exited(ending: Ending, traffic: Traffic, cell: Cell) -> Conclusion:
    harness, rejection = load_harness(cell.harness), traffic.rejection
    idle = not traffic.served and "model" in harness.required
    if cell.max_turns and not idle and harness.used_all_turns(ending.stdout):
        return Conclusion.of("max_turns")
    if ending.exit_code == 0 and not idle and not harness.failed(ending.stdout):
        return Conclusion("completed")
    if rejection and rejection.fault in ("context_overflow", "content_policy"):
        return Conclusion.of(rejection.fault, rejection.said)
    # Its own timeouts ran on while it was stopped, and it has not shown that it got over that.
    if ending.suspended_at is not None and traffic.answered_since < ending.suspended_at:
        return Conclusion.of("suspended", "The agent failed on waking from a suspension.")
    if traffic.setback:
        return _stopped(traffic.setback)
    if traffic.unanswered_seconds:
        return _UNANSWERED
    if rejection and not traffic.served:
        return _misconfigured(cell, rejection.said)
    if idle:
        return _misconfigured(cell, _last_words(ending))
    if rejection:
        return Conclusion.of("request_rejected", rejection.said)
    return Conclusion.of("exit", _last_words(ending))


def _last_words(ending: Ending) -> str:
    return (ending.stderr.strip() or ending.stdout.strip())[-400:].decode(errors="replace")


def _misconfigured(cell: Cell, said: str) -> Conclusion:
    """A wrong setting would otherwise score as a failure on every task."""
    note = f"{cell.harness} got no answer from {cell.model}: {said}"
    return Conclusion.of("setup", note)


def _stopped(stop: Stop) -> Conclusion:
    return Conclusion.of(stop.cause, stop.note)
