"""The interface of a subscription, which is all that Assay knows of one vendor's logins."""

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

RunWithoutAgent = Callable[[Job, tuple[str, ...]], Awaitable[JobResult]]
"""Runs a job in a sandbox that no agent has touched, and that can reach only the given hosts."""


class Unusable(AssayError):
    """Raised for a credential that the user must put right. The message never quotes it."""


@dataclass(frozen=True)
class LoginCredential:
    """One login's secrets, and the form in which a sandbox is given them."""

    tokens: tuple[str, ...] = field(repr=False)
    """Every secret that it holds. The first is the one that calls are made with."""
    env: dict[str, str] = field(default_factory=dict, repr=False)
    home: dict[str, bytes] = field(default_factory=dict, repr=False)
    """The files to put in the agent's home."""


@dataclass(frozen=True)
class LoggedCall:
    """One call to a model, as the program's own log tells it."""

    id: str
    model: str | None = None
    usage: Usage | None = None
    """It is None if the call was cut short, or has not ended."""
    tool_calls: int = 0


@dataclass(frozen=True)
class CallFailure:
    """A failed call that is the last thing that the program reported."""

    status: int | None
    """The HTTP status, or None if no whole answer came."""
    said: str
    limited: bool = False
    """Whether the subscription has no more to give for now."""
    resets_at: float | None = None


class Subscription(ABC):
    """How one vendor's programs log in, and how to read their calls and failures."""

    provider: str
    dialect: str
    setting: str
    """The field of a login's settings that names this vendor's credentials."""
    hosts: tuple[str, ...]
    most_output_tokens: int
    certificates_variable: str
    reserved: frozenset[str] = frozenset(_PROXY)
    """The variables and the added files that a cell may not set."""

    @abstractmethod
    def read(self, source: str, root: Path) -> LoginCredential:
        """Reads the credential that a variable or a file holds. Raises Unusable."""

    async def renew(  # noqa: B027
        self, source: str, root: Path, job: Job, run_without_agent: RunWithoutAgent
    ) -> None:
        """Renews the credential if it would not outlast the job's time limit. Raises Unusable.

        `job` is a trial job, which may be run to make the program renew it.
        """

    @abstractmethod
    def adapt(self, job: Job) -> Job:
        """Changes a job that was meant for the gateway, so that it calls the vendor instead."""

    @abstractmethod
    def without_retries(self, job: Job) -> Job: ...

    @abstractmethod
    def calls(self, stdout: bytes, logs: dict[str, bytes]) -> list[LoggedCall]:
        """Reads the calls from the program's output and logs, both of which the agent can forge.

        While the program runs, `stdout` is empty.
        """

    @abstractmethod
    def failure(self, stdout: bytes) -> CallFailure | None:
        """Returns the failed call that the program's output ends on, if any."""

    @abstractmethod
    def retries(self, stdout: bytes) -> list[int | None]:
        """Returns the status, where one is given, of each call that the program tried again."""

    @abstractmethod
    def raw_usage(self, usage: Usage) -> RawUsage:
        """Builds usage in the vendor's dialect afresh, so no text from a log reaches the record."""

    def through_tunnel(self, job: Job, certificates: bytes) -> Job:
        """Returns the job set up to reach the vendor through the tunnel, and to trust it."""
        job = self.adapt(job)
        trust = {self.certificates_variable: f"{INBOX}/{_CERTIFICATES}"} if certificates else {}
        files = job.files | {_CERTIFICATES: certificates}
        return replace(job, env=trust | job.env | _PROXY, files=files)
