"""Puts one question to a model, through the door of a real run, and records it as a check."""

import asyncio
import re
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from assay.costs.calls import Call
from assay.errors import AssayError
from assay.execution.budget import Budget
from assay.execution.jobs import Interrupts
from assay.execution.recovery import recover
from assay.execution.result import AttemptResult, finish_attempt
from assay.gateway.conversation import turns_of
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
"""The cause, when a server will not take a request of this shape."""
_STOPS_A_LEG = ("drift", "machine", "gateway")
_OF_AN_ACCOUNT = re.compile(r"\b(key|token|signature|authenticat|credit|quota)", re.IGNORECASE)

Request = tuple[str, dict[str, Any]]
"""A path and a body."""


@dataclass(frozen=True)
class Query:
    phase: str
    cell: str
    model: str
    """`provider/name`: the cell's own, or one of its others."""
    text: str
    most_output_tokens: int


@dataclass(frozen=True)
class Answer:
    result: AttemptResult
    text: str = ""
    call: Call | None = None
    decisive: bool = False
    """Whether no other route is left by which the account might reach the model."""

    @property
    def stops_the_leg(self) -> bool:
        cause = self.result.cause
        return self.decisive if cause == "account" else cause in _STOPS_A_LEG


@contextmanager
def checking(record: Record, phase: str) -> Iterator[Budget]:
    """As a block's job would: alone, after any dead predecessor, and within the stop-loss."""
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
    """A server may offer only one of its API's routes. Those that refuse are not billed."""
    requests, barred = _requests(record, query), True
    for request in requests:
        decisive = barred and request is requests[-1]
        interrupts.check()
        with checking(record, query.phase) as budget:
            answer, finding = await _try(
                record, query, request, decisive, judge, budget, interrupts
            )
        interrupts.check()
        if answer.result.cause not in (REJECTED, "account"):
            break
        barred &= answer.result.cause == "account"
    return answer, finding


def _requests(record: Record, query: Query) -> list[Request]:
    """With no setting that a reasoning model might refuse. The harness's own route is first."""
    design, most = record.plan.design, query.most_output_tokens
    cell, name = design.cells[query.cell], query.model.partition("/")[2]
    said = {"model": name, "messages": [{"role": "user", "content": query.text}]}
    if design.apis[cell.provider] == "anthropic":
        return [("/v1/messages", said | {"max_tokens": most})]
    if design.apis[cell.provider] == "gemini":
        contents = [{"role": "user", "parts": [{"text": query.text}]}]
        body = {"contents": contents, "generationConfig": {"maxOutputTokens": most}}
        methods = ("generateContent", "streamGenerateContent?alt=sse")
        return [(f"/v1beta/models/{name}:{method}", body) for method in methods]
    # OpenAI's reasoning models refuse max_tokens, and other servers may ignore its successor.
    limit = "max_completion_tokens" if takes_responses(cell) else "max_tokens"
    asked = {"model": name, "input": said["messages"], "max_output_tokens": most, "store": False}
    routes: list[Request] = [
        ("/v1/chat/completions", said | {limit: most}),
        ("/v1/responses", asked),
    ]
    on_chat = cell.harness == "shell-loop" and query.cell not in record.plan.clients
    by_model = takes_responses(cell) and not on_chat
    by_maker = cell.harness.startswith("codex") or (cell.harness, name[:5]) == ("grok", "grok-")
    return routes[::-1] if by_model or by_maker else routes


async def _try(
    record: Record,
    query: Query,
    request: Request,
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
    # With no largest call: so small a one would shrink what the cell's blocks reserve.
    result = replace(answer.result, wall_seconds=round(clock.seconds, 3))
    finish_attempt(record, seq, result.with_files(finding=msgspec.json.encode(finding)))
    return answer, finding


async def _post(door: Endpoint, request: Request, stop: asyncio.Event) -> None:
    """Only waits for the answer. What it says is read from the journal, as the record has it."""
    path, body = request[0], msgspec.json.encode(request[1])
    near, far = socket.socketpair()
    await asyncio.get_running_loop().connect_accepted_socket(door, far)
    reader, writer = await asyncio.open_connection(sock=near)
    head = f"POST {path} HTTP/1.1\r\nhost: door\r\nconnection: close\r\ncontent-length: {len(body)}"
    writer.write(f"{head}\r\n\r\n".encode() + body)

    async def hear() -> None:
        with suppress(ConnectionError):
            await reader.read()

    waits = [asyncio.create_task(hear()), asyncio.create_task(stop.wait())]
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
        picky = call and call.status == 403 and not _is_about_the_account(said)
        note = stop.note or "The stop-loss leaves no room for it."
        cause = REJECTED if picky else stop.cause
        return Answer(AttemptResult.of(cause, note), call=call)
    if traffic.rejection:
        return Answer(AttemptResult.of(REJECTED, traffic.rejection.said), call=call)
    if not traffic.served:
        return Answer(AttemptResult.of("provider", "The provider did not answer."), call=call)
    text = "\n".join(turn.text for turn in turns if turn.role == "assistant")
    return Answer(AttemptResult("completed"), text, call)


def _is_about_the_account(said: str) -> bool:
    """Going by its words alone, and not by its status."""
    return classify(400, said) == "account" or bool(_OF_AN_ACCOUNT.search(said))
