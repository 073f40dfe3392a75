"""A running Docker container, and whether the engine behind it is still there."""

import asyncio
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from typing import Any

import docker
from docker.constants import DEFAULT_DOCKER_API_VERSION
from docker.credentials.errors import StoreError
from docker.errors import APIError, DockerException, NotFound
from docker.utils import version_lt

from assay.sandboxes.base import EngineDown, ExceededLimit, ExitDiagnosis, SandboxError

LABEL = "assay.scratch"
"""On each container and volume: the folder of the job that it was made for."""
_FRAME = struct.Struct(">BxxxI")  # how the engine interleaves stdout (1) and stderr (2)
_NEWEST_API = "1.47"
"""Later versions deprecate fields that the client library reads, such as a build's error."""
_STOP_SECONDS = 60
_LATE_NEWS_SECONDS = 2


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except (DockerException, OSError, StoreError) as error:
        said = error.explanation if isinstance(error, APIError) else None
        kind = EngineDown if _hung_up(error) or not engine_answers() else SandboxError
        raise kind(f"Docker could not {doing}: {said or error}") from None


def connect(**settings: Any) -> docker.DockerClient:
    """The client's own way to learn the version has the engine start two programs."""
    with closing(docker.from_env(version=DEFAULT_DOCKER_API_VERSION)) as client:
        pong = client.api.get(f"{client.api.base_url}/_ping", timeout=_STOP_SECONDS)
    pong.raise_for_status()
    version = pong.headers.get("API-Version")
    if version and version_lt(_NEWEST_API, version):
        version = _NEWEST_API
    return docker.from_env(version=version, **settings)


def engine_answers() -> bool:
    """On a new connection: an engine that is shutting down still serves the old ones."""
    try:
        connect().close()
    except (DockerException, OSError):
        return False
    return True


def _hung_up(error: BaseException | None) -> bool:
    """The client wraps the socket's own error in several others."""
    return error is not None and (isinstance(error, ConnectionError) or _hung_up(error.__context__))


class Container:
    def __init__(
        self,
        api: docker.APIClient,
        container: str,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.writer = writer
        self._api = api
        self._id = container
        self._reader = reader
        self._stdout = bytearray()
        self._stderr = b""

    async def read(self, size: int) -> bytes:
        while len(self._stdout) < size:
            stream, length = _FRAME.unpack(await self._reader.readexactly(_FRAME.size))
            data = await self._reader.readexactly(length)
            if stream == 1:
                self._stdout += data
            else:
                self._stderr = (self._stderr + data)[-4096:]
        data = bytes(self._stdout[:size])
        del self._stdout[:size]
        return data

    async def examine(self) -> ExitDiagnosis:
        return await asyncio.to_thread(self._examine, thorough=True)

    async def exceeded_limit(self) -> ExceededLimit | None:
        return (await asyncio.to_thread(self._examine, thorough=False)).exceeded_limit

    async def destroy(self) -> None:
        self.writer.transport.abort()
        await asyncio.to_thread(self._remove)

    def _examine(self, *, thorough: bool) -> ExitDiagnosis:
        complaint = self._stderr.decode(errors="replace")
        try:
            self._api.wait(self._id, timeout=_STOP_SECONDS)
            state = self._api.inspect_container(self._id)["State"]
            if state["OOMKilled"]:
                return ExitDiagnosis("memory", False, complaint)
            if not thorough:
                return ExitDiagnosis()
            actions = self._actions()
            # The engine may hear of a death before it hears that memory was the cause.
            # A relay that lived to the end has looked for itself.
            if state["ExitCode"] and actions & {"die", "kill", "oom"} == {"die"}:
                actions |= self._actions(_LATE_NEWS_SECONDS)
            if "oom" in actions:
                return ExitDiagnosis("memory", False, complaint)
        except (DockerException, OSError) as error:  # removed, cut off, or the engine is gone
            down = _hung_up(error) or not engine_answers()
            return ExitDiagnosis(None, True, complaint or str(error), down)
        # The exit code cannot tell: a job can earn the relay a SIGKILL by lowering its limits.
        down = "die" not in actions or not engine_answers()
        return ExitDiagnosis(None, down or "kill" in actions, complaint, down)

    def _actions(self, wait_seconds: float = 0) -> set[str]:
        """What the engine remembers of it. One that has restarted remembers no death at all."""
        now = datetime.fromisoformat(self._api.info()["SystemTime"])  # a VM has its own clock
        span: dict[str, Any] = {"since": 1, "until": f"{now.timestamp() + wait_seconds:.6f}"}
        events = self._api.events(**span, filters={"container": self._id}, decode=True)
        return {event["Action"] for event in events}

    def _remove(self) -> None:
        with engine_errors("stop a container"), suppress(NotFound):
            try:
                self._api.remove_container(self._id, v=True, force=True)
            except APIError:  # it may have been slow to die
                self._api.wait(self._id, timeout=_STOP_SECONDS)
                # A dead container that will not go is no reason to lose its job. `reap` gets it.
                with suppress(APIError):
                    self._api.remove_container(self._id, v=True, force=True)
