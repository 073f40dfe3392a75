"""Sets up an attempt's gateway, and the scripted model behind it if the cell has one."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import msgspec

from assay.common.files import make_untracked
from assay.execution.budget import Budget
from assay.execution.jobs import Interrupts
from assay.gateway.credentials import DeadList, Keyring
from assay.gateway.journal import Journal
from assay.gateway.meter import Meter
from assay.gateway.queue import CallQueue
from assay.gateway.scripted.script import commands_for
from assay.gateway.scripted.server import ScriptedModel
from assay.gateway.scripted.wire import Reply
from assay.gateway.server import Gateway
from assay.gateway.tiers import SeenTiers
from assay.gateway.tool_count import ToolCount
from assay.gateway.upstream import Upstream
from assay.harnesses import load_harness
from assay.record.store import Record
from assay.sandboxes.clock import Clock
from assay.study.design import Script
from assay.study.layout import Study
from assay.study.providers import Provider


@asynccontextmanager
async def open_gateway(
    record: Record,
    seq: int,
    gold: bytes,
    budget: Budget,
    clock: Clock,
    stop: asyncio.Event,
    interrupts: Interrupts,
    tools: ToolCount | None = None,
    play: Callable[[Script], tuple[str, ...]] | None = None,
) -> AsyncIterator[Gateway]:
    """Opens the gateway of attempt `seq`, and closes it once its calls in flight have ended.

    `play` gives a scripted model's commands, where those are not to apply `gold`.
    """
    design, key = record.plan.design, record.state.attempts[seq].start.key
    cell = design.cell_of(key)
    assert cell.model
    async with AsyncExitStack() as stack:
        if script := design.scripted.get(cell.model):
            harness = load_harness(cell.harness)
            if play and script.commands is None:
                commands = play(script)
            else:
                commands = commands_for(script, design.seed, key, gold)
            commands += harness.closing_commands
            bill = partial(_bill, record.study, cell.provider)
            model = ScriptedModel(commands, bill, harness.shell_tools)
            address = await stack.enter_async_context(model.serving())
            provider = Provider("openai", address, headers={"authorization": model.key})
        else:
            provider = record.operations.providers[cell.provider]
        shared = make_untracked(record.study.record / "locks") / "providers" / cell.provider
        keyring = Keyring(
            provider, DeadList(shared / "dead", record.state.invocation_seq), record.study.root
        )
        upstream = Upstream(provider, keyring, scripted=script is not None)
        queue = CallQueue(shared / "queue", provider.max_concurrent_calls)
        journal = Journal(record.journal_path(seq))
        wait = partial(budget.wait_to_cover, clock)
        prices, cap_usd, seen = record.plan.prices, cell.limits.run_usd, SeenTiers(shared / "tiers")
        meter = Meter(prices, cap_usd, journal, budget.cover, wait, tools, clock=clock, tiers=seen)
        gateway = Gateway(cell, upstream, meter, journal, queue, clock, stop)
        stack.push_async_callback(gateway.close, lambda: interrupts.happened)
        yield gateway


def _bill(study: Study, provider: str, reply: Reply) -> None:
    """Logs the scripted model's own count, to check the record against as with a real bill."""
    path = study.root / "logs" / f"{study.name}.scripted-bill.jsonl"
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as bill:
        line = {"model": f"{provider}/{reply.model}", "usage": reply.usage}
        bill.write(msgspec.json.encode(line) + b"\n")
