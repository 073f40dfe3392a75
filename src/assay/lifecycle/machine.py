"""Checks and provides what a study needs here: a sandbox, environments, programs and keys."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from assay.common.terminal import say
from assay.errors import AssayError
from assay.execution.logins.vendors import SUBSCRIPTIONS
from assay.execution.logins.vendors.base import Unusable
from assay.harnesses import load_harness
from assay.harnesses.base import PROGRAM
from assay.lifecycle.declaration import Declaration
from assay.sandboxes import load_sandbox
from assay.sandboxes.base import Mount, SandboxError
from assay.sandboxes.host import pin_host
from assay.sandboxes.jobs import Job
from assay.sandboxes.scratch import new_scratch
from assay.sandboxes.session import run_job
from assay.study.design import Design
from assay.study.layout import Study
from assay.study.operations import Operations
from assay.study.plan import PinnedEnvironment, Plan, Program
from assay.study.providers import missing_keys
from assay.tasks.suite import Suite

_AMEND = "If that is meant, record it with `assay amend -m WHY`."


def sandbox_obstacle(name: str, design: Design) -> str | None:
    """Say why a sandbox cannot run this design here, or return None if it can."""
    sandbox = load_sandbox(name)
    trusted = all(
        not load_harness(cell.harness).needs_sandbox and cell.model in design.scripted
        for cell in design.cells.values()
    )
    if not sandbox.isolates and not trusted:
        return "it runs only the shell-loop harness on scripted models"
    return sandbox.obstacle(design.environments)


def choose_sandbox(
    declaration: Declaration, earlier: Plan | None
) -> tuple[str, dict[str, PinnedEnvironment]]:
    """Pin the environments in the first listed sandbox that works. An `earlier` choice is kept."""
    design = declaration.design
    if not design.cells:  # Its results are all imported.
        return "none", {}
    obstacles, pinned = [], earlier.sandbox if earlier else None
    for name in [pinned] if pinned and pinned in design.sandbox else design.sandbox:
        obstacle = sandbox_obstacle(name, design)
        if obstacle is None:
            try:
                return name, {
                    each: provide(
                        declaration.config.study,
                        design,
                        declaration.operations,
                        name,
                        each,
                        earlier,
                    )
                    for each in design.environments
                }
            except SandboxError as error:
                obstacle = str(error)
                say(f"Passing over {name}. {error}")
        obstacles.append(f"\n  {name}: {obstacle}")
    raise AssayError(f"No listed sandbox can run this study here.{''.join(obstacles)}")


def program_versions(design: Design, earlier: Plan | None) -> dict[str, str]:
    """Map cells to their programs' versions. A pinned version outlasts a change of default."""
    versions = {}
    for name, cell in design.cells.items():
        harness = load_harness(cell.harness)
        same = (
            earlier
            and name in earlier.programs
            and earlier.design.cells[name].harness == cell.harness
        )
        version = cell.version or (
            earlier.programs[name].version if earlier and same else harness.version
        )
        if version:
            versions[name] = version
    return versions


def install_programs(suite: Suite, earlier: Plan | None) -> dict[str, Program]:
    """Install each cell's program for each platform, and return the builds' digests by cell."""
    platforms = sorted(
        {pinned_environment.platform for pinned_environment in suite.pinned_environments.values()}
    )
    programs = {}
    for name, version in program_versions(suite.design, earlier).items():
        harness = load_harness(suite.design.cells[name].harness)
        digests = {each: harness.package(version, each).install() for each in platforms}
        programs[name] = Program(version, digests)
    return programs


async def try_programs(suite: Suite, programs: dict[str, Program]) -> None:
    """Start each program in each environment. One that cannot would seem to fail every task."""
    builds = {(suite.design.cells[name].harness, each.version) for name, each in programs.items()}
    for harness, version in sorted(builds):
        for environment, pinned_environment in suite.pinned_environments.items():
            package = load_harness(harness).package(version, pinned_environment.platform)
            job = Job(
                package.trial, suite.design.limits, 120, mounts=(Mount(package.folder, PROGRAM),)
            )
            with new_scratch() as scratch:
                result = await run_job(
                    suite.runtime_env(environment), scratch, job, asyncio.Event()
                )
            if result.exit_code != 0:
                said = result.stderr[-500:].decode(errors="replace")
                raise AssayError(
                    f"{harness} {version} cannot run in environment {environment}: {said}"
                )


def make_ready(plan: Plan, suite: Suite) -> None:
    """Provide just the environments and programs that the plan pinned, or say what differs."""
    if obstacle := sandbox_obstacle(plan.sandbox, plan.design):
        raise AssayError(f"The plan pins the {plan.sandbox} sandbox, but {obstacle}.")
    for name, pinned in plan.environments.items():
        if suite.sandbox.has(pinned):
            continue
        found = provide(suite.study, plan.design, suite.operations, plan.sandbox, name, plan)
        if found != pinned:
            raise AssayError(
                f"Environment {name} was frozen as {pinned.digest}, "
                f"but is {found.digest} here. {_AMEND}"
            )
    for cell, program in install_programs(suite, plan).items():
        if program != plan.programs[cell]:
            raise AssayError(
                f"The program of cell {cell} is not the build that was frozen. {_AMEND}"
            )


@dataclass(frozen=True)
class Readiness:
    """What this machine has and lacks to run a study."""

    sandbox: str | None
    """The first listed sandbox that works here."""
    missing: tuple[str, ...]
    """Each key, login, sandbox or tool that is missing, and how to get it."""


def check_readiness(declaration: Declaration, plan: Plan | None) -> Readiness:
    """Find what is missing here, and download nothing. A frozen `plan` has chosen its sandbox."""
    design, missing = declaration.design, missing_credentials(declaration)
    names = [plan.sandbox] if plan else design.sandbox
    obstacles = {name: sandbox_obstacle(name, design) for name in names}
    usable = next((name for name, obstacle in obstacles.items() if obstacle is None), None)
    if usable is None:
        missing += [f"Sandbox {name}: {obstacle}." for name, obstacle in obstacles.items()]
    for cell in design.cells.values():
        harness = load_harness(cell.harness)
        version = cell.version or harness.version
        if version and (obstacle := harness.package(version, pin_host().platform).obstacle()):
            missing.append(obstacle)
    return Readiness(usable, tuple(dict.fromkeys(missing)))


def missing_credentials(declaration: Declaration) -> list[str]:
    """Return a sentence for each key or login that the study needs and cannot read."""
    operations, cells = declaration.operations, declaration.design.cells
    missing = missing_keys(operations.providers, cells)
    for login, harness in {
        cell.login: cell.harness for cell in cells.values() if cell.login
    }.items():
        for source in operations.logins[login].sources:
            try:
                SUBSCRIPTIONS[harness].read(source, declaration.config.study.root)
            except Unusable as error:
                missing.append(f"Login {login} lacks a credential: {error}")
    return missing


def provide(
    study: Study,
    design: Design,
    operations: Operations,
    sandbox: str,
    environment: str,
    earlier: Plan | None = None,
) -> PinnedEnvironment:
    """Build or pull an environment. What an `earlier` plan pinned is kept, if still declared."""
    path = operations.dockerfiles.get(environment)
    dockerfile: Path | None = study.root / path if path else None
    now = design.environments[environment]
    if earlier and earlier.sandbox == sandbox and environment in earlier.environments:
        before = earlier.design.environments[environment]
        if (before.dockerfile, before.platform) == (now.dockerfile, now.platform):
            pinned = earlier.environments[environment]
            return load_sandbox(sandbox).provide_again(now, dockerfile, pinned)
    return load_sandbox(sandbox).provide(now, dockerfile)
