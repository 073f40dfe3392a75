"""Writes the calls in a harness's logs to the journal, and says what they come to at list price."""

import time
from collections.abc import Iterable
from decimal import Decimal

from msgspec.structs import astuple, replace

from assay.costs.calls import Call, price_call
from assay.costs.prices import rates_for, worst_case_usd
from assay.costs.usage import input_tokens, total_usage
from assay.execution.logins.vendors.base import LoggedCall, Subscription
from assay.execution.redaction import Redactor
from assay.gateway.drift import ExpectedOrigin
from assay.gateway.journal import Journal
from assay.record.entries import Usage
from assay.study.cells import Cell
from assay.study.prices import Price

_NEW_INPUT_TOKENS = 100_000
"""The most that one call is assumed to add to the longest call so far."""
_MOST_TOKENS = 2_000_000
"""This is more than one call reads and writes, so a higher count is treated as unknown."""
_MOST_CALLS = 10_000


class LoggedUsage:
    """One attempt's calls as its program logged them, with stand-ins for those that it did not."""

    def __init__(
        self, cell: Cell, price: Price, vendor: Subscription, journal: Journal, redactor: Redactor
    ) -> None:
        self.credential: str | None = None
        self.drift: str | None = None
        self._cell = cell
        self._price = price
        self._vendor = vendor
        self._journal = journal
        self._redactor = redactor
        self._logged: dict[str, LoggedCall] = {}
        self._calls: dict[str, Call] = {}
        self._unlogged: Call | None = None
        self._numbers = 0
        self._longest_tokens = 0

    @property
    def served(self) -> int:
        return sum(call.result == "served" for call in self._calls.values())

    @property
    def tool_calls(self) -> int:
        return sum(call.tool_calls for call in self._calls.values())

    @property
    def against_cap_usd(self) -> Decimal:
        """The spend that counts against the cap. Cut answers are the vendor's, and do not."""
        return self._most_usd(call for call in self._calls.values() if call.result == "served")

    @property
    def logged_usd(self) -> Decimal:
        return self._most_usd(self._calls.values())

    def worst_call_usd(self, unlogged_bytes: int = 0) -> Decimal:
        """Bounds a call's cost. A token is at least a byte, so the bytes sent bound the input.

        The input is the longest call so far plus `_NEW_INPUT_TOKENS`, or the unlogged bytes if they
        are more. The output is the vendor's longest answer.
        """
        most_input = max(self._longest_tokens + _NEW_INPUT_TOKENS, unlogged_bytes)
        return worst_case_usd(self._price, most_input, self._vendor.most_output_tokens)

    def add_calls(self, calls: list[LoggedCall], scope: str) -> None:
        """Records the calls that are in the logs of the job that `scope` names.

        A call's usage stays as it was first logged, whatever the agent then does to the logs.
        """
        for logged in calls[:_MOST_CALLS]:
            name = f"{scope} {logged.id}"
            earlier = self._logged.get(name)
            if earlier and earlier.usage:
                logged = LoggedCall(earlier.id, earlier.model, earlier.usage, logged.tool_calls)
            if logged != earlier and (earlier or len(self._logged) < _MOST_CALLS):
                self._logged[name] = logged
                self._write(name, logged)

    def add_total(self, stated: Usage | None, scope: str) -> bool:
        """Records what a stated total has beyond the logged calls, and says if it has any.

        Claude Code's total includes calls that are in no session file.
        """
        logged = total_usage(
            each.usage
            for name, each in self._logged.items()
            if each.usage and name.startswith(scope)
        )
        pairs = zip(astuple(stated or logged), astuple(logged), strict=True)
        rest = Usage(*(max(0, whole - part) for whole, part in pairs))
        if rest != Usage():
            # It may be of many calls, and a tier applies to each.
            one_tier = rates_for(self._price, input_tokens(rest)) is self._price
            call = self._next_call(
                worst_case_usd(self._price, input_tokens(rest), rest.output_tokens)
            )
            usage = self._vendor.raw_usage(rest) if one_tier else None
            self._keep(f"rest of {scope}", replace(call, result="served", usage=usage))
        return rest != Usage()

    def expect_unlogged(self, worst_usd: Decimal) -> None:
        """Records a stand-in for what is in flight, so that it is charged if the worker dies."""
        self._unlogged = self._unlogged or self._new_call(worst_usd)
        self._journal.write_call(replace(self._unlogged, worst_case_usd=worst_usd))

    def settle_unlogged(self, worst_usd: Decimal | None) -> None:
        """Charges the stand-in at `worst_usd`, or cancels it if that is None."""
        if worst_usd is not None:
            call = self._next_call(worst_usd)
            self._keep(f"unlogged {call.number}", call)
        elif self._unlogged:
            self._journal.write_call(replace(self._next_call(Decimal(0)), result="rejected"))

    def _write(self, name: str, logged: LoggedCall) -> None:
        usage, model = logged.usage, logged.model and self._redactor.text(logged.model)[:200]
        usage = usage if usage and sum(astuple(usage)) <= _MOST_TOKENS else None
        self._longest_tokens = max(self._longest_tokens, sum(astuple(usage or Usage())))
        expected = ExpectedOrigin(self._cell.model_name, self._cell.served_as)
        mismatch = expected.mismatch(model, None, finished=False)
        self.drift = self.drift or mismatch
        call = replace(
            self._calls.get(name) or self._next_call(self.worst_call_usd()),
            result="served" if logged.usage else "cut",
            served_model=model,
            usage=self._vendor.raw_usage(usage) if usage else None,
            tool_calls=logged.tool_calls,
            drifted=bool(mismatch),
        )
        self._keep(name, call)

    def _next_call(self, worst_usd: Decimal) -> Call:
        """Returns a new call, which takes the stand-in's place if there is one."""
        call, self._unlogged = self._unlogged or self._new_call(worst_usd), None
        return replace(call, worst_case_usd=worst_usd)

    def _new_call(self, worst_usd: Decimal) -> Call:
        self._numbers += 1
        dialect, model, now = self._vendor.dialect, self._cell.model or "", round(time.time(), 3)
        return Call(self._numbers, dialect, model, now, worst_usd, credential=self.credential)

    def _keep(self, name: str, call: Call) -> None:
        self._calls[name] = call
        self._journal.write_call(call)

    def _most_usd(self, calls: Iterable[Call]) -> Decimal:
        return sum((price_call(call, self._price)[1] for call in calls), Decimal(0))
