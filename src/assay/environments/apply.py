"""Gives a task what its environment adds to the bare code."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from assay.common.files import building_once, fingerprint, sha256
from assay.grading.runner import PreparedTask
from assay.sandboxes.base import SandboxError
from assay.sandboxes.interrupt_watcher import InterruptWatcher, looking_out
from assay.sandboxes.jobs import WORKSPACE
from assay.sandboxes.pinning import is_stocked
from assay.study.environments import Environment
from assay.study.layout import Study
from assay.workspaces.snapshot import Snapshot


def apply_environment(
    study: Study, environment: Environment, prepared: PreparedTask
) -> PreparedTask:
    """The first call for a task may run the setup, and raises Unqualified if that fails."""
    workdirs = (environment.workdir, WORKSPACE) if environment.workdir else (WORKSPACE,)
    prepared = replace(
        prepared, runtime_env=replace(prepared.runtime_env, workdirs=workdirs, env=environment.env)
    )
    if environment.setup or is_stocked(prepared.runtime_env.pinned_environment):
        snapshot = _with_leavings(environment, prepared)
        task_files = replace(prepared.task_files, snapshot=snapshot)
        prepared = replace(
            prepared,
            task_files=task_files,
            runtime_env=replace(prepared.runtime_env, layers=snapshot.layers),
        )
    if environment.services:
        stage = prepared.task_files.snapshot.stage
        runtime_env = replace(prepared.runtime_env, services=environment.services, stage_base=stage)
        prepared = replace(prepared, runtime_env=runtime_env)
    return prepared


def _with_leavings(environment: Environment, prepared: PreparedTask) -> Snapshot:
    task_files, base = prepared.task_files, prepared.task_files.snapshot.folder
    key = fingerprint(
        base.name,
        prepared.runtime_env.pinned_environment,
        sha256(task_files.gold),
        sha256(task_files.tests),
    )
    folder = base.with_name(key[:24])
    try:
        with building_once(folder) as draft:
            if draft:
                # The caller's own thread may have a running loop.
                with looking_out() as lookout, ThreadPoolExecutor(1) as thread:
                    thread.submit(_derive, environment, prepared, draft, lookout).result()
    except OSError as error:
        raise SandboxError(f"The environment could not be set up: {error}") from None
    return Snapshot(folder)


def _derive(
    environment: Environment, prepared: PreparedTask, draft: Path, lookout: InterruptWatcher
) -> None:
    from assay.environments import image_files as stock
    from assay.environments import setup_outputs as setup_outputs
    from assay.environments import setups

    # Among the snapshots, which a rehearsal shares with its study.
    base, cache = prepared.task_files.snapshot, draft.with_name("setups")
    left, paths = cache, []
    if is_stocked(prepared.runtime_env.pinned_environment):
        left = stock.unpack(cache, prepared.runtime_env, prepared.limits, lookout)
        paths = stock.fit_for(prepared.task_files, left, setups.lockfiles(base, environment))
    if environment.setup:
        from_image = {path: left / path for path in paths}
        setup = setups.Setup(
            environment, prepared.runtime_env, prepared.limits, lookout, base, from_image
        )
        base.derive(draft, *setup.outcome(cache))
    else:
        base.derive(draft, left, setup_outputs.sort_by_size(left, paths))
