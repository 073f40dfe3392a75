"""Gives a task what its environment adds to the bare code."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from assay.common.files import building_once, fingerprint, sha256
from assay.grading.runner import PreparedTask
from assay.sandboxes.base import SandboxError
from assay.sandboxes.interrupt_watcher import InterruptWatcher, watching_for_interrupts
from assay.sandboxes.jobs import WORKSPACE
from assay.sandboxes.pinning import parse_digest
from assay.study.environments import Environment
from assay.study.layout import Study
from assay.workspaces.snapshot import Snapshot


def apply_environment(
    study: Study, environment: Environment, prepared: PreparedTask
) -> PreparedTask:
    """Return the task with its environment's workdir, variables, files and services.

    The first call for a task may run the setup, and raises Unqualified if that fails.
    """
    workdirs = (environment.workdir, WORKSPACE) if environment.workdir else (WORKSPACE,)
    prepared = replace(
        prepared, runtime_env=replace(prepared.runtime_env, workdirs=workdirs, env=environment.env)
    )
    if (
        environment.setup
        or parse_digest(prepared.runtime_env.pinned_environment).has_workspace_files
    ):
        snapshot = _snapshot_with_setup(environment, prepared)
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


def _snapshot_with_setup(environment: Environment, prepared: PreparedTask) -> Snapshot:
    """Return the task's snapshot with the image's files and the setup's outputs, built once."""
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
                with watching_for_interrupts() as watcher, ThreadPoolExecutor(1) as thread:
                    thread.submit(_build_snapshot, environment, prepared, draft, watcher).result()
    except OSError as error:
        raise SandboxError(f"The environment could not be set up: {error}") from None
    return Snapshot(folder)


def _build_snapshot(
    environment: Environment, prepared: PreparedTask, draft: Path, watcher: InterruptWatcher
) -> None:
    from assay.environments import image_files, setup_outputs, setups  # seldom needed

    # The cache lies among the snapshots, which a rehearsal shares with its study.
    base, cache = prepared.task_files.snapshot, draft.with_name("setups")
    left, paths = cache, []
    if parse_digest(prepared.runtime_env.pinned_environment).has_workspace_files:
        left = image_files.unpack(cache, prepared.runtime_env, prepared.limits, watcher)
        paths = image_files.fit_for(prepared.task_files, left, setups.lockfiles(base, environment))
    if environment.setup:
        from_image = {path: left / path for path in paths}
        setup = setups.Setup(
            environment, prepared.runtime_env, prepared.limits, watcher, base, from_image
        )
        base.derive(draft, *setup.outputs(cache))
    else:
        base.derive(draft, left, setup_outputs.sort_by_size(left, paths))
