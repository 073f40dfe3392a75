"""Tracks which of a provider's failures an agent got past, and which may have ended its run."""

import time
from dataclasses import dataclass

from assay.gateway.exchange import Exchange
from assay.gateway.failures import MAX_WAIT_SECONDS, describe_rate_limit
from assay.gateway.requests import ModelRequest
from assay.gateway.traffic import Rejection, Stop, Traffic
from assay.sandboxes import suspensions

_MOST_REMEMBERED = 16
_SUSPENDED = Stop("suspended", "A call was lost while Assay was suspended.")


@dataclass(frozen=True)
class _Setback:
    """A request that got no answer."""

    turns: int
    fingerprint: int | None
    """Identifies its conversation. A count of tokens has none."""
    began: float
    stop: Stop


class Blame:
    """Follows the calls of one attempt, and keeps its `Traffic` up to date."""

    def __init__(self, traffic: Traffic) -> None:
        self.parallel = False
        """Whether the agent has ever waited for two calls at once, as subagents do."""
        self._traffic = traffic
        self._setbacks: list[_Setback] = []
        self._troubled_at = self._rejected_at = 0.0
        self._last_paid_by: str | None = None

    def note_trouble(self, trouble: Stop) -> None:
        """Notes a failure that any later answer gets the agent past."""
        self._traffic.trouble, self._troubled_at = trouble, time.monotonic()

    def note_rejection(self, rejection: Rejection) -> None:
        self._traffic.rejection, self._rejected_at = rejection, time.monotonic()

    def note_failure(self, exchange: Exchange) -> None:
        stop = explain_failure(exchange)
        self.note_trouble(stop)
        self.note_setback(exchange.request, exchange.began, stop)

    def note_stall(self, exchange: Exchange) -> None:
        """Notes that the agent gave up on a call from which nothing had come for a while."""
        note = f"The agent gave up on a call after {exchange.idle_seconds:.0f} s with no output."
        stop = _SUSPENDED if suspensions.since(exchange.began) else Stop("provider", note)
        self.note_setback(exchange.request, exchange.began, stop)

    def note_answer(self, exchange: Exchange) -> None:
        """Notes an answer. It gets the agent past only those failures that came before it began."""
        fault, paid_by = exchange.fault, exchange.credential.name
        if exchange.awaited:
            self._traffic.answered_since = max(self._traffic.answered_since, exchange.began)
            self._forget_setbacks(exchange)
            if exchange.began > self._troubled_at:
                self._traffic.trouble = None
        if fault:
            self.note_rejection(Rejection(fault, exchange.said))
        elif exchange.began > self._rejected_at:
            self._traffic.rejection = None
        if exchange.result == "served":
            self._last_paid_by = paid_by
        elif fault == "request" and self._last_paid_by not in (None, paid_by):
            # Stored responses and encrypted reasoning belong to the account that made them.
            note = f"{paid_by} cannot go on from where {self._last_paid_by} was: {exchange.said}"
            self.note_trouble(Stop("failover", note))

    def note_setback(self, request: ModelRequest, began: float, stop: Stop) -> None:
        """Notes a request that got no answer, and which conversation it belonged to."""
        turns = len(request.turns)
        setback = _Setback(turns, request.fingerprint(turns), began, stop)
        others = [each for each in self._setbacks if each.fingerprint != setback.fingerprint]
        self._keep([*others, setback])

    def note_failed_count(self, stop: Stop) -> None:
        """Notes a count of tokens that failed. Most agents do without, and go on to an answer."""
        self.note_count()
        self._keep([*self._setbacks, _Setback(0, None, time.monotonic(), stop)])

    def note_count(self) -> None:
        """Notes a count of tokens that was answered, which makes up for those that were not."""
        self._keep([each for each in self._setbacks if each.fingerprint is not None])

    def _forget_setbacks(self, exchange: Exchange) -> None:
        """Drops the setbacks that an answer makes up for.

        With calls in parallel, only an answer in the same conversation does.
        """

        def is_made_up_for(setback: _Setback) -> bool:
            return exchange.began > setback.began and (
                not self.parallel
                or setback.fingerprint is None
                or exchange.request.fingerprint(setback.turns) == setback.fingerprint
            )

        self._keep([each for each in self._setbacks if not is_made_up_for(each)])

    def _keep(self, setbacks: list[_Setback]) -> None:
        self._setbacks = setbacks[-_MOST_REMEMBERED:]
        self._traffic.setback = setbacks[-1].stop if setbacks else None


def explain_failure(exchange: Exchange) -> Stop:
    """Returns how the attempt ends, if the agent never gets past this failed call."""
    if exchange.rate_limit:
        return Stop("rate_limit", describe_rate_limit(exchange.rate_limit, exchange.said))
    if suspensions.since(exchange.began) and exchange.status in (None, 200):
        return _SUSPENDED
    if exchange.result == "unreached":
        return Stop("unreachable", f"The provider cannot be reached: {exchange.said}")
    if (exchange.retry_after or 0) > MAX_WAIT_SECONDS:
        note = f"The provider asks for a wait of {exchange.retry_after:.0f} s: {exchange.said}"
        return Stop("rate_limit", note)
    did = "cut an answer short" if exchange.result == "cut" else "keeps failing"
    return Stop("provider", f"The provider {did}: {exchange.said}")
