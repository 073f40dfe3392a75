"""A ChatGPT subscription, through the auth.json that `codex login` writes."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct

from assay.costs.usage import RawUsage, input_tokens
from assay.execution.logins.vendors.base import (
    CallFailure,
    LoggedCall,
    LoginCredential,
    RunWithoutAgent,
    Subscription,
)
from assay.execution.logins.vendors.chatgpt_auth import AUTH_HOST, IN_HOME, AuthFile
from assay.harnesses.codex.report import usage_of
from assay.harnesses.parsing import lines_as
from assay.record.entries import Usage
from assay.sandboxes.jobs import Job

_PROVIDER = "model_providers.assay"
_FOR_THE_GATEWAY = re.compile(
    rf"(--config=)?{_PROVIDER}\.(base_url|env_key|stream_idle_timeout_ms)="
)
_OVERRIDES = (
    f"{_PROVIDER}.requires_openai_auth=true",
    'cli_auth_credentials_store="file"',
    # These run on the vendor's side, with the account's mail, repositories and so on.
    *(f"features.{name}=false" for name in ("apps", "plugins", "image_generation")),
    "features.unbounded_connection_retries=false",  # the tunnel waits, off the agent's clock
)
_LIMITED = re.compile(r"hit your (usage limit|spend cap)|out of credits|Quota exceeded")
_RESETS = re.compile(r"again at (?:(\w+ \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)")
_STATUS = re.compile(r"(?:status:? |\()([45]\d\d)\b")
_REQUEST = re.compile(r"context window|invalid_\w+|\"detail\"|flagged|Invalid prompt")
_CUT = "stream disconnected"


class _Payload(Struct):
    type: str = ""
    response_id: str | None = None
    model: str | None = None
    usage: dict[str, Any] | None = None
    thread_token_usage: dict[str, Any] | None = None


class _Line(Struct):
    """One line of a rollout, which is Codex's log of a session."""

    type: str
    payload: _Payload


class _Error(Struct, rename="camel"):
    message: str = ""
    additional_details: str | None = None


class _Params(Struct):
    error: _Error | None = None


class _Event(Struct):
    """One line of the output of Codex or its SDK."""

    type: str = ""
    message: str = ""
    method: str = ""
    params: _Params | None = None

    @property
    def error(self) -> str | None:
        if self.method == "error" and self.params and (error := self.params.error):
            return f"{error.message} {error.additional_details or ''}".strip()
        return self.message if self.type == "error" else None

    @property
    def is_progress(self) -> bool:
        usage = "thread/tokenUsage/updated"
        return self.type in ("item.started", "turn.completed") or self.method == usage


class ChatGpt(Subscription):
    provider = "openai"
    dialect = "responses"
    setting = "auth_file"
    hosts = ("chatgpt.com", "us.chatgpt.com", "eu.chatgpt.com")  # a workspace may have a region
    most_output_tokens = 128_000
    certificates_variable = "CODEX_CA_CERTIFICATE"
    reserved = Subscription.reserved | {"CODEX_HOME", "CODEX_API_KEY", f"~/{IN_HOME}"}

    def read(self, source: str, root: Path) -> LoginCredential:
        return AuthFile(source, root).credential()

    async def renew(
        self, source: str, root: Path, job: Job, run_without_agent: RunWithoutAgent
    ) -> None:
        await AuthFile(source, root).renew(job, run_without_agent)

    def adapt(self, job: Job) -> Job:
        """Keeps Assay's provider entry, so that Codex makes plain requests, as with a key."""
        argv = tuple(word for word in job.argv if not _FOR_THE_GATEWAY.match(word))
        env = {name: value for name, value in job.env.items() if name != "OPENAI_API_KEY"}
        return _override(replace(job, argv=argv, env=env), _OVERRIDES)

    def without_retries(self, job: Job) -> Job:
        none = (f"{_PROVIDER}.{kind}_max_retries=0" for kind in ("request", "stream"))
        return _override(replace(job, env=job.env | {"TZ": "UTC"}), tuple(none))

    def calls(self, stdout: bytes, logs: dict[str, bytes]) -> list[LoggedCall]:
        calls = []
        for rollout in logs.values():
            tool_calls = 0
            for line in lines_as(_Line, rollout):
                said = line.payload
                tool_calls += said.type in ("function_call", "custom_tool_call")
                if line.type == "token_usage_record":
                    name = f"{said.response_id} {said.thread_token_usage}"
                    calls.append(LoggedCall(name, said.model, usage_of(said.usage), tool_calls))
                    tool_calls = 0
        cuts = sum(_CUT in (event.error or "") for event in lines_as(_Event, stdout))
        return [*calls, *(LoggedCall(f"cut {number}") for number in range(cuts))]

    def failure(self, stdout: bytes) -> CallFailure | None:
        said = None
        for event in lines_as(_Event, stdout):
            said = None if event.is_progress else event.error or said
        if not said:
            return None
        if _LIMITED.search(said):
            return CallFailure(429, said, limited=True, resets_at=_resets_at(said))
        # It answers a 401 by asking for a new token, which a sandbox cannot get.
        if AUTH_HOST in said or "could not be refreshed" in said:
            return CallFailure(401, "It does not take the access token.")
        return CallFailure(_status_in(said) or (400 if _REQUEST.search(said) else 500), said)

    def retries(self, stdout: bytes) -> list[int | None]:
        errors = (event.error for event in lines_as(_Event, stdout))
        return [_status_in(said) for said in errors if said]

    def raw_usage(self, usage: Usage) -> RawUsage:
        return {
            "input_tokens": input_tokens(usage),
            "input_tokens_details": {
                "cached_tokens": usage.cache_read_tokens,
                "cache_write_tokens": usage.cache_write_tokens,
            },
            "output_tokens": usage.output_tokens,
        }


def _status_in(said: str) -> int | None:
    """Finds the HTTP status in an error. A rate limit within a stream has none, and is 429."""
    if found := _STATUS.search(said):
        return int(found[1])
    return 429 if "Rate limit reached" in said else None


def _override(job: Job, overrides: tuple[str, ...]) -> Job:
    """Adds settings beside the harness's own, in the same form. Only the CLI has a flag."""
    at = next(at for at, word in enumerate(job.argv) if f"{_PROVIDER}.name=" in word)
    flag = job.argv[at].partition(_PROVIDER)[0]
    return replace(job, argv=(*job.argv[:at], *(flag + it for it in overrides), *job.argv[at:]))


def _resets_at(said: str) -> float | None:
    """Reads when a limit resets. Codex gives it to the minute, and omits today's date."""
    if found := _RESETS.search(said):
        day = found[1] + found[2] if found[1] else f"{datetime.now(UTC):%b %d, %Y}"
        with suppress(ValueError):
            return (
                datetime.strptime(f"{day} {found[3]} Z", "%b %d, %Y %I:%M %p %z").timestamp() + 60
            )
    return None
