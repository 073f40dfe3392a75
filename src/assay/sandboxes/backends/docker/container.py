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
"""This label, on each container and volume, names the scratch folder that it was made for."""
_FRAME = struct.Struct(">BxxxI")  # how the engine interleaves stdout (1) and stderr (2)
_NEWEST_API = "1.47"
"""Later versions deprecate fields that the client library reads, such as a build's error."""
_STOP_SECONDS = 60
_LATE_EVENT_SECONDS = 2


@contextmanager
def engine_errors(doing: str) -> Iterator[None]:
    """Turn Docker's errors into SandboxError, or into EngineDown if the engine has gone."""
    try:
        yield
    except (DockerException, OSError, StoreError) as error:
        explanation = error.explanation if isinstance(error, APIError) else None
        kind = EngineDown if _hung_up(error) or not engine_answers() else SandboxError
        raise kind(f"Docker could not {doing}: {explanation or error}") from None


def connect(**settings: Any) -> docker.DockerClient:
    """Connect to the engine, with a version of the API that both sides know.

    The version comes from a ping, since the client's own way has the engine start two programs.
    """
    with closing(docker.from_env(version=DEFAULT_DOCKER_API_VERSION)) as client:
        pong = client.api.get(f"{client.api.base_url}/_ping", timeout=_STOP_SECONDS)
    pong.raise_for_status()
    version = pong.headers.get("API-Version")
    if version and version_lt(_NEWEST_API, version):
        version = _NEWEST_API
    return docker.from_env(version=version, **settings)


def engine_answers() -> bool:
    """Return whether the engine accepts a new connection.

    An engine that is shutting down still serves the old ones.
    """
    try:
        connect().close()
    except (DockerException, OSError):
        return False
    return True


def _hung_up(error: BaseException | None) -> bool:
    """Return whether a lost connection caused the error. The client wraps that in others."""
    return error is not None and (isinstance(error, ConnectionError) or _hung_up(error.__context__))


class Container:
    """A `Box` whose streams are those of an attached container."""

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

    async def diagnose(self) -> ExitDiagnosis:
        return await asyncio.to_thread(self._diagnose, thorough=True)

    async def exceeded_limit(self) -> ExceededLimit | None:
        return (await asyncio.to_thread(self._diagnose, thorough=False)).exceeded_limit

    async def destroy(self) -> None:
        self.writer.transport.abort()
        await asyncio.to_thread(self._remove)

    def _diagnose(self, *, thorough: bool) -> ExitDiagnosis:
        stderr = self._stderr.decode(errors="replace")
        try:
            self._api.wait(self._id, timeout=_STOP_SECONDS)
            state = self._api.inspect_container(self._id)["State"]
            if state["OOMKilled"]:
                return ExitDiagnosis("memory", False, stderr)
            if not thorough:
                return ExitDiagnosis()
            actions = self._actions()
            # The engine may hear of a death before it hears that memory was the cause.
            # A relay that lived to the end has looked for itself.
            if state["ExitCode"] and actions & {"die", "kill", "oom"} == {"die"}:
                actions |= self._actions(_LATE_EVENT_SECONDS)
            if "oom" in actions:
                return ExitDiagnosis("memory", False, stderr)
        except (DockerException, OSError) as error:  # removed, cut off, or the engine is gone
            down = _hung_up(error) or not engine_answers()
            return ExitDiagnosis(None, True, stderr or str(error), down)
        # The exit code cannot tell: a job can earn the relay a SIGKILL by lowering its limits.
        down = "die" not in actions or not engine_answers()
        return ExitDiagnosis(None, down or "kill" in actions, stderr, down)

    def _actions(self, wait_seconds: float = 0) -> set[str]:
        """Return the container's events that the engine remembers.

        An engine that has restarted remembers no death at all.
        """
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
