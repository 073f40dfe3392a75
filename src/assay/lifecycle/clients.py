"""Settles how each cell's harness talks to its provider, before anything is spent."""

import asyncio
from functools import cache

from assay.common.terminal import say
from assay.harnesses import load_harness
from assay.harnesses.base import PROGRAM
from assay.lifecycle.declaration import Declaration
from assay.record.store import Record
from assay.sandboxes.base import Mount
from assay.sandboxes.jobs import Job
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.plan import Program
from assay.study.providers import SCRIPTED, vendor_of
from assay.tasks.suite import Suite


def settle_clients(declaration: Declaration, record: Record) -> dict[str, str]:
    """Choose each cell's API client. A cell with runs keeps its own, so it never mixes two."""
    started = _cells_with_runs(record)
    clients = {name: record.plan.clients.get(name) for name in sorted(started)}
    for name, cell in declaration.design.cells.items():
        if cell.model and name not in started:
            provider = declaration.operations.providers.get(cell.provider)
            api = provider.api if provider else None
            vendor = vendor_of(cell.provider, provider) if provider else SCRIPTED
            clients[name] = load_harness(cell.harness).client(cell, api, vendor)
    return {name: client for name, client in clients.items() if client}


async def check_models(
    declaration: Declaration, record: Record, suite: Suite, programs: dict[str, Program]
) -> None:
    """Refuse a model that its program knows only by another name, and warn of an unknown one."""

    @cache
    def catalogue(harness: str, version: str) -> asyncio.Task[bytes]:
        return asyncio.create_task(_print_catalogue(suite, harness, version))

    for name in sorted(programs.keys() - _cells_with_runs(record)):
        cell, version = declaration.design.cells[name], programs[name].version
        harness = load_harness(cell.harness)
        # With a login, a program gets its catalogue from the account.
        if not harness.catalogue_command or cell.provider == SCRIPTED or cell.login:
            continue
        if unknown := harness.unknown_model(cell, await catalogue(cell.harness, version)):
            said = (
                f"{cell.harness} {version} does not know {cell.model_name}, "
                f"and runs it with {unknown.fallback}."
            )
            if unknown.full_names:
                advice = f"Give the model's full name: {' or '.join(unknown.full_names)}."
                raise declaration.config.file.error(("cells", name, "model"), f"{said} {advice}")
            say(f"Cell {name}: {said} Another `version` may know it.")


async def _print_catalogue(suite: Suite, name: str, version: str) -> bytes:
    harness = load_harness(name)
    for environment, pinned_environment in suite.pinned_environments.items():  # Any one will do.
        mount = Mount(harness.package(version, pinned_environment.platform).folder, PROGRAM)
        job = Job(harness.catalogue_command, suite.design.limits, 120, mounts=(mount,))
        with new_scratch() as scratch:
            return (
                await run_job(suite.runtime_env(environment), scratch, job, asyncio.Event())
            ).stdout
    return b""


def _cells_with_runs(record: Record) -> set[str]:
    """Return the cells that have a final run. A voided or interrupted attempt is not one."""
    return {key.cell for key in record.state.final}
