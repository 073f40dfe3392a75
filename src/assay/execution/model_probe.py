"""Puts one question to a model, through the same gateway as a run, and records it as a check."""

import asyncio
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import msgspec

from assay.costs.calls import Call
from assay.errors import AssayError
from assay.execution.budget import Budget
from assay.execution.jobs import Interrupts
from assay.execution.recovery import recover
from assay.execution.result import AttemptResult, finish_attempt
from assay.gateway.conversation import turns_of
from assay.gateway.dialects import DIALECTS
from assay.gateway.dialects.base import HttpRequest, Prompt
from assay.gateway.failures import classify
from assay.gateway.journal import Journal
from assay.gateway.traffic import Traffic
from assay.harnesses.launching import takes_responses
from assay.record.causes import Cause
from assay.record.checks import NO_TASK, Finding
from assay.record.store import Record
from assay.sandboxes.clock import Clock
from assay.sandboxes.connections import Endpoint
from assay.study.keys import Block, Key

PATIENCE_SECONDS = 180
REJECTED: Cause = "rejected"
"""The cause when a server will not take a request of this shape."""
_STOPS_AN_INVOCATION = ("drift", "machine", "gateway")
_ACCOUNT_WORDS = re.compile(r"\b(key|token|signature|authenticat|credit|quota)", re.IGNORECASE)


@dataclass(frozen=True)
class Query:
    """A question for one of a cell's models, and the phase under which it is recorded."""

    phase: str
    cell: str
    model: str
    """The cell's own model or one of its others, as `provider/name`."""
    text: str
    most_output_tokens: int


@dataclass(frozen=True)
class Answer:
    """How one try at a query ended, and what the model said."""

    result: AttemptResult
    text: str = ""
    call: Call | None = None
    decisive: bool = False
    """Whether no other route is left by which the account might reach the model."""

    @property
    def stops_the_invocation(self) -> bool:
        """Whether the failure would meet every run too, so that none should start."""
        cause = self.result.cause
        return self.decisive if cause == "account" else cause in _STOPS_AN_INVOCATION


@contextmanager
def checking(record: Record, phase: str) -> Iterator[Budget]:
    """Claims a phase's checks as a job claims a block, and yields the budget to spend from.

    So a check runs alone, after the recovery of any dead worker, and within the stop-loss.
    """
    block = Block(phase, NO_TASK, 1)
    with record.claim(block, wait=True):
        recover(record, block)
        budget = Budget(record, block)
        try:
            yield budget
        finally:
            budget.release()


async def ask(
    record: Record, query: Query, judge: Callable[[Answer], Finding], interrupts: Interrupts
) -> tuple[Answer, Finding]:
    """Asks a query, and records each try with the finding that `judge` makes of its answer.

    A server may offer only one of its API's routes, so each is tried until one takes the request.
    Those that refuse are not billed.
    """
    requests, all_barred = _requests(record, query), True
    for request in requests:
        decisive = all_barred and request is requests[-1]
        interrupts.check()
        with checking(record, query.phase) as budget:
            answer, finding = await _try(
                record, query, request, decisive, judge, budget, interrupts
            )
        interrupts.check()
        if answer.result.cause not in (REJECTED, "account"):
            break
        all_barred &= answer.result.cause == "account"
    return answer, finding


def _requests(record: Record, query: Query) -> list[HttpRequest]:
    """Returns every way to ask in the provider's API, with the harness's own dialect first."""
    cell, name = record.plan.design.cells[query.cell], query.model.partition("/")[2]
    prompt = Prompt(name, query.text, query.most_output_tokens, takes_responses(cell))
    first = "responses" if _speaks_responses(record, query) else "chat"
    dialects = [each for each in DIALECTS if each.api == record.plan.design.apis[cell.provider]]
    dialects.sort(key=lambda dialect: dialect.name != first)
    return [request for dialect in dialects for request in dialect.requests_for(prompt)]


def _speaks_responses(record: Record, query: Query) -> bool:
    """Returns whether the cell's harness would use Responses, given both of OpenAI's APIs."""
    cell, name = record.plan.design.cells[query.cell], query.model.partition("/")[2]
    if cell.harness.startswith("codex") or (cell.harness == "grok" and name.startswith("grok-")):
        return True
    only_chat = cell.harness == "shell-loop" and query.cell not in record.plan.clients
    return takes_responses(cell) and not only_chat


async def _try(
    record: Record,
    query: Query,
    request: HttpRequest,
    decisive: bool,
    judge: Callable[[Answer], Finding],
    budget: Budget,
    interrupts: Interrupts,
) -> tuple[Answer, Finding]:
    from assay.execution.open_gateway import open_gateway  # aiohttp is slow to import

    key = Key(query.phase, NO_TASK, query.cell, 1)
    seq = record.start(key)
    clock, stop = Clock(), interrupts.new_event()
    try:
        async with open_gateway(record, seq, b"", budget, clock, stop, interrupts) as gateway:
            await _post(gateway.server, request, stop)
        answer = _read(Journal(record.journal_path(seq)), gateway.traffic, interrupts)
    except (AssayError, OSError) as error:
        answer = Answer(AttemptResult.of("machine", str(error)))
    answer = replace(answer, decisive=decisive)
    finding = judge(answer)
    # No largest call is recorded. So small a one would shrink what the cell's blocks reserve.
    result = replace(answer.result, wall_seconds=round(clock.seconds, 3))
    finish_attempt(record, seq, result.with_files(finding=msgspec.json.encode(finding)))
    return answer, finding


async def _post(endpoint: Endpoint, request: HttpRequest, stop: asyncio.Event) -> None:
    """Sends the request and waits. The answer is read from the journal, as the record has it."""
    path, body = request[0], msgspec.json.encode(request[1])
    near, far = socket.socketpair()
    await asyncio.get_running_loop().connect_accepted_socket(endpoint, far)
    reader, writer = await asyncio.open_connection(sock=near)
    head = (
        f"POST {path} HTTP/1.1\r\nhost: assay\r\nconnection: close\r\ncontent-length: {len(body)}"
    )
    writer.write(f"{head}\r\n\r\n".encode() + body)

    async def read_to_end() -> None:
        with suppress(ConnectionError):
            await reader.read()

    waits = [asyncio.create_task(read_to_end()), asyncio.create_task(stop.wait())]
    await asyncio.wait(waits, timeout=PATIENCE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
    for each in waits:
        each.cancel()
    writer.transport.abort()


def _read(journal: Journal, traffic: Traffic, interrupts: Interrupts) -> Answer:
    call, turns = next(reversed(journal.calls()), None), list(turns_of(journal.transcript()))
    if interrupts.happened and not traffic.served:
        return Answer(AttemptResult.of("interrupted"), call=call)
    if stop := traffic.stop or traffic.trouble:
        # Some servers forbid every client but the agents that they know.
        said = turns[-1].text if turns else ""
        refuses_client = call and call.status == 403 and not _is_about_the_account(said)
        note = stop.note or "The stop-loss leaves no room for it."
        cause = REJECTED if refuses_client else stop.cause
        return Answer(AttemptResult.of(cause, note), call=call)
    if traffic.rejection:
        return Answer(AttemptResult.of(REJECTED, traffic.rejection.said), call=call)
    if not traffic.served:
        return Answer(AttemptResult.of("provider", "The provider did not answer."), call=call)
    text = "\n".join(turn.text for turn in turns if turn.role == "assistant")
    return Answer(AttemptResult("completed"), text, call)


def _is_about_the_account(said: str) -> bool:
    """Returns whether an error's words, whatever its status, blame the account."""
    return classify(400, said) == "account" or bool(_ACCOUNT_WORDS.search(said))
