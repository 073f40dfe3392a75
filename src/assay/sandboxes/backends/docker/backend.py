"""Docker: one container per job, with no network and no capabilities."""

import asyncio
import os
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import docker
from docker.errors import APIError, DockerException
from docker.models.images import Image
from docker.types import LogConfig, Mount, Ulimit
from msgspec.structs import replace

from assay.sandboxes.backends.docker import dockerfiles, images
from assay.sandboxes.backends.docker.container import (
    LABEL,
    Container,
    connect,
    engine_answers,
    engine_errors,
)
from assay.sandboxes.backends.docker.sidecars import DockerSidecars
from assay.sandboxes.backends.docker.volumes import create_with_overlays
from assay.sandboxes.backends.identity import HOSTNAME, identity_mounts
from assay.sandboxes.backends.probe import pin_image, probe_command
from assay.sandboxes.base import (
    Box,
    Sandbox,
    SandboxError,
    SandboxSpec,
    ServiceWorkspace,
    Sidecars,
    process_cap,
)
from assay.sandboxes.host import lacks_an_image
from assay.sandboxes.pinning import image_contents, image_of, parse_digest, with_ids
from assay.sandboxes.scratch import is_abandoned, new_scratch, scratch_root
from assay.study.environments import MACHINES, Environment, is_sif
from assay.study.plan import PinnedEnvironment

_PROBED_SCRATCH = "/assay/probe"


class Docker(Sandbox):
    """Runs each job in a container of a local Docker engine."""

    @cached_property
    def _client(self) -> docker.DockerClient:
        return connect(timeout=300, max_pool_size=64)

    @cached_property
    def _local(self) -> dict[PinnedEnvironment, PinnedEnvironment]:
        """The results of `_with_local_ids` so far."""
        return {}

    @cached_property
    def _user(self) -> str:
        """The container's user that maps to this one, so that files come back removable."""
        rootless = os.getuid() and "name=rootless" in self._client.info()["SecurityOptions"]
        return "0:0" if rootless else f"{os.getuid()}:{os.getgid()}"

    def obstacle(self, environments: dict[str, Environment]) -> str | None:
        if reason := lacks_an_image(environments):
            return reason
        for name, environment in environments.items():
            if is_sif(environment.image):
                return f"the image of environment {name!r} is a .sif file, which is Apptainer's"
        if not engine_answers():
            return "no engine answers (install Docker, start it, and check `docker info`)"
        if self._client.api.base_url != "http+docker://localhost":
            return "its engine is not on a local socket, so it cannot mount workspaces"
        for name, environment in environments.items():
            if environment.runtime and environment.runtime not in self._client.info()["Runtimes"]:
                return (
                    f"its engine lacks the runtime {environment.runtime} of environment {name!r} "
                    "(add it to `runtimes` in the engine's daemon.json)"
                )
        return None

    def provide(self, environment: Environment, dockerfile: Path | None) -> PinnedEnvironment:
        return self._provide(environment, dockerfile, None)

    def provide_again(
        self, environment: Environment, dockerfile: Path | None, pinned: PinnedEnvironment
    ) -> PinnedEnvironment:
        """Do as `provide` does, but an image with a pinned one's contents keeps the pinned id."""
        found = self._provide(environment, dockerfile, pinned)
        if not pinned.contents:
            return pinned if found.digest == pinned.digest else found
        pinned_ids = {contents: name for name, contents in image_contents(pinned).items()}
        ids = {}
        for name, contents in image_contents(found).items():
            if (pinned_id := pinned_ids.get(contents, name)) != name:
                with engine_errors(f"tag the image {name}"):
                    images.keep_as(self._client.images.get(name), pinned_id)
                ids[name] = pinned_id
        return with_ids(found, ids)

    def has(self, pinned_environment: PinnedEnvironment) -> bool:
        return all(
            images.find(self._client, *each) for each in image_contents(pinned_environment).items()
        )

    def image_id(self, name: str) -> str | None:
        """Return the id of an image, if the engine has it already."""
        image = images.find(self._client, name)
        return image.id if image else None

    def build(
        self, dockerfile: Path, platform: str | None = None, pinned: PinnedEnvironment | None = None
    ) -> Image:
        """Build a Dockerfile, or return the pinned image if nothing in its context has changed."""
        kept = images.find(self._client, image_of(self._with_local_ids(pinned))) if pinned else None
        return dockerfiles.build(self._client, dockerfile, platform, kept)

    async def start(self, spec: SandboxSpec) -> Box:
        container, stream = await asyncio.to_thread(self._start, spec)
        return Container(self._client.api, container, *await asyncio.open_connection(sock=stream))

    def sidecars(self, spec: SandboxSpec, service_workspace: ServiceWorkspace | None) -> Sidecars:
        return DockerSidecars(
            self._client.api, self._settings, self._with_local_ids, spec, service_workspace
        )

    async def bytes_elsewhere(self, spec: SandboxSpec) -> int:
        named = {"name": f"{spec.scratch.name}$"}
        with suppress(DockerException, OSError):  # the relay's stream tells of a lost engine
            found = await asyncio.to_thread(self._client.api.containers, size=True, filters=named)
            return sum(container.get("SizeRw", 0) for container in found)
        return 0

    async def clear(self, spec: SandboxSpec) -> None:
        if spec.overlays or spec.services:
            await asyncio.to_thread(self._remove, lambda scratch: scratch == spec.scratch)

    def reap(self) -> None:
        self._remove(lambda scratch: scratch.parent == scratch_root() and is_abandoned(scratch))

    def _provide(
        self, environment: Environment, dockerfile: Path | None, pinned: PinnedEnvironment | None
    ) -> PinnedEnvironment:
        name, platform = str(dockerfile or environment.image), environment.platform or None
        if dockerfile:
            image = self.build(dockerfile, platform, pinned)
        else:
            image = images.fetch(self._client, name, platform)
        with engine_errors(f"run /bin/sh in {name}"):
            probed = self._probe(image, environment)
            engine = self._client.info()
        if not (engine.get("MemoryLimit") and engine.get("PidsLimit")):
            print(
                "Warning: this Docker engine cannot limit memory and processes. "
                "A rootless one needs cgroup v2 and systemd for that.",
                file=sys.stderr,
            )
        architecture = (platform or image.attrs["Architecture"]).removeprefix("linux/")
        machine = MACHINES.get(architecture, architecture)
        services = {
            it.name: images.fetch(self._client, it.image) for it in environment.services if it.image
        }
        ids = {service: str(each.id) for service, each in services.items()}
        pinned_environment = pin_image(environment, name, str(image.id), machine, probed, ids)
        contents = tuple(map(images.contents_of, (image, *services.values())))
        return replace(pinned_environment, contents=contents)

    def _probe(self, image: Image, environment: Environment) -> bytes:
        """Run the probe in the image, and return what it printed.

        This mounts a scratch folder as a job does, since an engine in a VM may not see it.
        """
        with new_scratch() as scratch:
            try:
                probe = self._client.containers.create(
                    image,
                    entrypoint=probe_command(environment),
                    runtime=environment.runtime or None,
                    platform=environment.platform or None,
                    network_mode="none",
                    user=self._user,
                    userns_mode="host",
                    mounts=[Mount(_PROBED_SCRATCH, str(scratch), "bind", read_only=True)],
                    labels={LABEL: str(scratch)},
                    log_config=LogConfig(type=LogConfig.types.JSON),
                )
                try:
                    probe.start()
                    status = probe.wait()["StatusCode"]
                    # Only now, since a log that is being followed can lose its last lines.
                    probed = probe.logs(stdout=not status, stderr=bool(status))
                finally:
                    probe.remove(v=True, force=True)
            except APIError as error:
                if scratch.name not in str(error.explanation):
                    raise
                raise SandboxError(
                    f"Docker cannot mount {scratch.parent}, where workspaces are made. Set TMPDIR "
                    "to a folder that its engine sees. Colima shares only your home folder. "
                    f"It said: {error.explanation}"
                ) from None
        if status:
            raise DockerException(f"status {status}: {probed[-500:]!r}")
        return probed

    def _with_local_ids(self, pinned_environment: PinnedEnvironment) -> PinnedEnvironment:
        """Return the pinned environment with this engine's ids for its images."""
        if pinned_environment.contents and pinned_environment not in self._local:
            pinned = image_contents(pinned_environment)
            found = {name: images.find(self._client, name, it) for name, it in pinned.items()}
            local = with_ids(
                pinned_environment, {name: str(it.id) for name, it in found.items() if it}
            )
            if not all(found.values()):
                return local
            self._local[pinned_environment] = local
        return self._local.get(pinned_environment, pinned_environment)

    def _remove(self, chosen: Callable[[Path], bool]) -> None:
        """Remove the containers, and then the volumes, of the chosen scratch folders."""
        with engine_errors("list containers"):
            api = self._client.api
            for container in api.containers(all=True, filters={"label": LABEL}):
                if chosen(Path(container["Labels"][LABEL])):
                    with suppress(APIError):  # another sweep has it
                        api.remove_container(container["Id"], v=True, force=True)
            for volume in api.volumes({"label": LABEL})["Volumes"] or ():
                if chosen(Path(volume["Labels"][LABEL])):
                    with suppress(APIError):
                        api.remove_volume(volume["Name"])

    def _start(self, spec: SandboxSpec) -> tuple[str, socket.socket]:
        with engine_errors("start a container"):
            api = self._client.api
            container = self._create(spec)
            try:
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                attached: Any = api.attach_socket(container, streams)
                stream = socket.socket(fileno=os.dup(attached.fileno()))
                attached._response.close()
                api.start(container)
            except BaseException:
                api.remove_container(container, v=True, force=True)
                raise
        return container, stream

    def _create(self, spec: SandboxSpec) -> str:
        api, settings = self._client.api, self._settings(spec)
        try:
            return create_with_overlays(api, settings, spec.overlays)
        except APIError:
            # A start that the engine's restart cut short may have left one of this name.
            if not (leftovers := api.containers(all=True, filters={"name": settings["name"]})):
                raise
        for leftover in leftovers:
            api.remove_container(leftover["Id"], v=True, force=True)
        return create_with_overlays(api, settings, spec.overlays)

    def _settings(self, spec: SandboxSpec) -> dict[str, Any]:
        """Return the arguments with which to create the sandbox's container."""
        memory = spec.limits.memory_mb << 20
        names = (service.name for service in spec.services)
        pinned = parse_digest(self._with_local_ids(spec.pinned_environment))
        runtime, processes = pinned.runtime, process_cap(spec.limits)
        host = self._client.api.create_host_config(
            runtime=runtime,
            network_mode="none",
            cap_drop=["ALL"],
            security_opt=["no-new-privileges", "label=disable"],  # SELinux would bar the mounts
            userns_mode="host",
            init=False,
            mem_limit=memory,
            memswap_limit=memory,
            shm_size=memory,
            # gVisor takes several of the host's threads for each of the job's.
            pids_limit=4 * processes + 512 if runtime else processes,
            # It crashes when the host refuses it one, so its own kernel must refuse the job first.
            # The host's kernel would count all of this user's processes against such a limit.
            ulimits=[Ulimit(name="nproc", soft=processes, hard=processes)]
            if self._is_gvisor(runtime)
            else None,
            log_config=LogConfig(type=LogConfig.types.NONE),
            mounts=[
                Mount(mount.target, str(mount.source), "bind", read_only=not mount.writable)
                for mount in (*spec.mounts, *identity_mounts(spec.scratch, names))
            ],
        )
        return {
            "name": spec.scratch.name,
            "image": pinned.image,
            "platform": pinned.platform,
            "entrypoint": list(spec.argv),
            "user": self._user,
            "hostname": HOSTNAME,
            # The same empty namespace, without the engine's hook, which doubles a start's cost.
            # Another runtime may count on that hook to bring up the loopback.
            "network_disabled": not (spec.services or runtime),
            "working_dir": "/",
            "stdin_open": True,  # it closes when the worker dies, which ends the relay
            "healthcheck": {"test": ["NONE"]},
            "labels": {LABEL: str(spec.scratch)},
            "use_config_proxy": False,  # a proxy's address can hold a password
            "host_config": host,
        }

    def _is_gvisor(self, runtime: str | None) -> bool:
        """Recognise gVisor by its name or its program, since an engine may call it anything."""
        if not runtime:
            return False
        return "runsc" in runtime or "runsc" in str(self._client.info()["Runtimes"].get(runtime))
