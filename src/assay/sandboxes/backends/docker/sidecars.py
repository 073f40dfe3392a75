"""Services under Docker: containers that share a job's loopback, and so have no way out either."""

import asyncio
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import docker
from docker.types import LogConfig

from assay.errors import printable
from assay.sandboxes.backends.docker.container import engine_errors
from assay.sandboxes.backends.docker.volumes import create_with_overlays
from assay.sandboxes.base import SandboxError, SandboxSpec, ServiceWorkspace
from assay.sandboxes.pinning import parse_digest
from assay.sandboxes.suspensions import awake_time
from assay.study.environments import Service
from assay.study.plan import PinnedEnvironment

_POLL_SECONDS = 0.2
_LOG_LINES = 15
_LOG = LogConfig(type=LogConfig.types.JSON, config={"max-size": "1m", "max-file": "2"})
_ENGINE_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_AWAIT_PORT = """
import socket, sys, time
while True:
    try:
        socket.create_connection(("localhost", int(sys.argv[1]))).close()
        break
    except OSError:
        time.sleep(0.05)
"""

Steps = Iterator[tuple[str, str]]
"""Yields while a service starts: what is awaited, and the container whose log would say why."""


class DockerSidecars:
    """Starts a sandbox's services one after another, and checks that they stay up."""

    def __init__(
        self,
        api: docker.APIClient,
        settings: Callable[[SandboxSpec], dict[str, Any]],
        with_local_ids: Callable[[PinnedEnvironment], PinnedEnvironment],
        spec: SandboxSpec,
        service_workspace: ServiceWorkspace | None,
    ) -> None:
        self._api = api
        self._settings = settings
        self._with_local_ids = with_local_ids
        self._spec = spec
        self._service_workspace = service_workspace
        self._job = spec.scratch.name
        self._running: dict[str, str] = {}
        self._containers_made = 0

    async def start(self, stopped: Callable[[], bool]) -> None:
        for service in self._spec.services:
            steps, deadline = self._bring_up(service), awake_time() + service.start_seconds
            while not stopped() and await asyncio.to_thread(self._step, service, steps, deadline):
                await asyncio.sleep(_POLL_SECONDS)

    async def check(self) -> None:
        await asyncio.to_thread(self._check)

    def _step(self, service: Service, steps: Steps, deadline: float) -> bool:
        """Advance a service's start, and return whether there is more to wait for."""
        self._check()
        late = awake_time() > deadline
        with engine_errors(f"start the service {service.name}"):
            waiting = next(steps, None)
            if waiting and late:
                cause = f"{waiting[0]} after start_seconds ({service.start_seconds:g})"
                raise self._failure(service.name, cause, waiting[1])
        return waiting is not None

    def _check(self) -> None:
        for name, container in self._running.items():
            with engine_errors(f"find the service {name}"):
                if (ended := self._how_it_ended(container)) is not None:
                    raise self._failure(name, f"ended {ended or 'with status 0'}", container)

    def _bring_up(self, service: Service) -> Steps:
        if service.image:
            container = self._launch_image(service)
        else:
            container = self._launch_in_workspace(service, service.command or "")
        self._running[service.name] = container
        if service.port:  # from the job's own container, as the service's may have no tools
            argv = (*self._spec.argv[:-1], "-c", _AWAIT_PORT, str(service.port))
            for _ in self._until_passing(self._job, argv):
                yield f"is not listening on port {service.port}", container
        if service.health:
            for _ in self._until_passing(container, ("/bin/sh", "-c", service.health)):
                yield "has not passed its health check", container
        if service.migrate:
            migration = self._launch_in_workspace(service, service.migrate)
            while (ended := self._how_it_ended(migration)) is None:
                yield "is still in its migration", migration
            if ended:
                raise self._failure(service.name, f"has a migration that ended {ended}", migration)

    def _until_passing(self, container: str, argv: Sequence[str]) -> Iterator[None]:
        """Run a command in the container until it succeeds, and yield while waiting."""
        while True:
            probe = self._api.exec_create(container, list(argv))["Id"]
            self._api.exec_start(probe, detach=True)
            yield
            status = self._api.exec_inspect(probe)
            while status["Running"] or status["ExitCode"] is None:
                yield
                status = self._api.exec_inspect(probe)
            if status["ExitCode"] == 0:
                return

    def _launch_image(self, service: Service) -> str:
        """Start a service that has its own image, and return its container's id.

        It runs as the image's own user, is able to give up root, and has none of a job's files.
        """
        settings = self._sidecar_settings(replace(self._spec, mounts=()))
        del settings["entrypoint"], settings["user"], settings["working_dir"], settings["platform"]
        host = settings["host_config"]
        host["CapAdd"] = [
            *("CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL"),
            *("NET_BIND_SERVICE", "SETGID", "SETPCAP", "SETUID"),
        ]
        host["Mounts"] = [mount for mount in host["Mounts"] if mount["Target"] == "/etc/hosts"]
        pinned = parse_digest(self._with_local_ids(self._spec.pinned_environment))
        settings["image"] = pinned.service_images[service.name]
        settings["command"] = shlex.split(service.command) if service.command else None
        container: str = self._api.create_container(**settings, environment=service.env)["Id"]
        self._api.start(container)
        return container

    def _launch_in_workspace(self, service: Service, command: str) -> str:
        """Start a command in the job's image, on the services' workspace. Return its container."""
        assert self._service_workspace
        spec = self._service_workspace.spec
        env = self._service_workspace.env | service.env
        settings = self._sidecar_settings(replace(spec, argv=("/bin/sh", "-ec", command)))
        if "PATH" in env:
            image = self._api.inspect_image(settings["image"])  # type: ignore[no-untyped-call]
            declared = image["Config"].get("Env") or ()
            path = next((each[5:] for each in declared if each.startswith("PATH=")), _ENGINE_PATH)
            env["PATH"] = env["PATH"].replace("$PATH", path)
        settings |= {"environment": env, "working_dir": self._service_workspace.cwd}
        container = create_with_overlays(self._api, settings, spec.overlays)
        self._api.start(container)
        return container

    def _sidecar_settings(self, spec: SandboxSpec) -> dict[str, Any]:
        """Return the settings of a new container that shares the job's network namespace."""
        self._containers_made += 1
        settings = self._settings(spec)
        settings["host_config"] |= {"NetworkMode": f"container:{self._job}", "LogConfig": _LOG}
        return settings | {
            "name": f"{self._job}-{self._containers_made}",
            "hostname": None,
            "network_disabled": False,
            "stdin_open": False,
        }

    def _how_it_ended(self, container: str) -> str | None:
        """Say how a container failed. Return None while it runs, and "" if it succeeded."""
        state = self._api.inspect_container(container)["State"]
        if state["Running"]:
            return None
        if state["OOMKilled"]:
            return "for want of memory (limits.memory_mb)"
        return f"with status {state['ExitCode']}" if state["ExitCode"] else ""

    def _failure(self, name: str, cause: str, container: str) -> SandboxError:
        log = self._api.logs(container, tail=_LOG_LINES)[-3000:].decode(errors="replace")
        tail = "".join(f"\n    | {line}" for line in log.strip().splitlines())
        return SandboxError(printable(f"The service {name} {cause}.{tail}"))
