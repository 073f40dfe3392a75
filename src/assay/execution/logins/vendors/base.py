"""What Assay must know of a subscription."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from assay.costs.usage import RawUsage
from assay.errors import AssayError
from assay.record.entries import Usage
from assay.sandboxes.jobs import INBOX, Job, JobResult
from assay.sandboxes.relay import GATEWAY

_LOOPBACK = "localhost,127.0.0.1,::1"  # a task's own servers
_PROXY = {"HTTPS_PROXY": GATEWAY, "https_proxy": GATEWAY} | dict.fromkeys(
    ("NO_PROXY", "no_proxy"), _LOOPBACK
)
_CERTIFICATES = "certificates.pem"

Errand = Callable[[Job, tuple[str, ...]], Awaitable[JobResult]]
"""Runs a job in a sandbox that no agent has touched, and that can reach only these hosts."""


class Unusable(AssayError):
    """A credential that the user must put right. The message never quotes it."""


@dataclass(frozen=True)
class Credential:
    tokens: tuple[str, ...] = field(repr=False)
    """All that it holds. The first is the one that calls are made with."""
    env: dict[str, str] = field(default_factory=dict, repr=False)
    home: dict[str, bytes] = field(default_factory=dict, repr=False)
    """Files for the agent's home."""


@dataclass(frozen=True)
class Logged:
    """One call to a model, on the program's word."""

    id: str
    model: str | None = None
    usage: Usage | None = None
    """None if it was cut short, or has not ended."""
    tool_calls: int = 0


@dataclass(frozen=True)
class Failure:
    """The program's last word, where that is about a call that failed."""

    status: int | None
    """None if no answer was whole."""
    said: str
    limited: bool = False
    """Whether the subscription has no more to give for now."""
    resets_at: float | None = None


class Subscription(ABC):
    provider: str
    dialect: str
    setting: str
    """The field of a login that it takes."""
    hosts: tuple[str, ...]
    most_output_tokens: int
    certificates_variable: str
    reserved: frozenset[str] = frozenset(_PROXY)
    """The variables and the added files that a cell may not set."""

    @abstractmethod
    def read(self, source: str, root: Path) -> Credential:
        """Raises Unusable."""

    async def renew(self, source: str, root: Path, job: Job, errand: Errand) -> None:  # noqa: B027
        """See that the credential outlasts `job`, a trial. Raises Unusable."""

    @abstractmethod
    def adapt(self, job: Job) -> Job:
        """A job that was meant for the gateway, to call the vendor instead."""

    @abstractmethod
    def without_retries(self, job: Job) -> Job: ...

    @abstractmethod
    def calls(self, stdout: bytes, logs: dict[str, bytes]) -> list[Logged]:
        """The agent can write to both. While it runs, there is no `stdout`."""

    @abstractmethod
    def failure(self, stdout: bytes) -> Failure | None: ...

    @abstractmethod
    def retries(self, stdout: bytes) -> list[int | None]:
        """The status, where it gives one, of each call that it says it tried again."""

    @abstractmethod
    def raw_usage(self, usage: Usage) -> RawUsage:
        """In its dialect. Built afresh, so that no text from a log reaches the record."""

    def through_tunnel(self, job: Job, certificates: bytes) -> Job:
        job = self.adapt(job)
        trust = {self.certificates_variable: f"{INBOX}/{_CERTIFICATES}"} if certificates else {}
        files = job.files | {_CERTIFICATES: certificates}
        return replace(job, env=trust | job.env | _PROXY, files=files)
