"""A Claude subscription, through a token from `claude setup-token`."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from assay.costs.usage import RawUsage, read_usage
from assay.execution.logins.vendors.base import (
    CallFailure,
    LoggedCall,
    LoginCredential,
    Subscription,
    Unusable,
)
from assay.harnesses.parsing import lines_as
from assay.record.entries import Usage
from assay.sandboxes.jobs import Job

_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_FOR_KEYS = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY")
_NO_CONNECTORS = {"ENABLE_CLAUDEAI_MCP_SERVERS": "false"}  # the account's mail, drives and so on
_NOT_FROM_A_MODEL = "<synthetic>"
_ANSWERS = ("assistant", "AssistantMessage")


class _Block(Struct):
    type: str = ""
    id: str = ""


class _Message(Struct):
    id: str
    model: str
    content: list[_Block] = []
    stop_reason: str | None = None
    usage: dict[str, Any] | None = None


class _Error(Struct):
    status: int | None = None


class _Line(Struct):
    """One line of a session file."""

    type: str = ""
    id: str = ""
    uuid: str = ""
    source: str = field(default="", name="querySource")
    subtype: str = ""
    message: _Message | None = None
    error: _Error | str | None = None


class _Limit(Struct):
    status: str
    resets_at: float | None = field(default=None, name="resetsAt")
    resets_at_in_sdk: float | None = field(default=None, name="resets_at")


class _Retry(Struct):
    error_status: int | None = None


class _Event(Struct):
    """One line of the output of Claude Code or its SDK."""

    type: str = ""
    kind_in_sdk: str = field(default="", name="_class")
    subtype: str = ""
    is_error: bool | None = None
    result: str | None = None
    api_error_status: int | None = None
    terminal_reason: str | None = None
    error_status: int | None = None
    data: _Retry | None = None
    rate_limit_info: _Limit | None = None


class Claude(Subscription):
    provider = dialect = "anthropic"
    setting = "token_env"
    hosts = ("api.anthropic.com",)
    most_output_tokens = 64_000
    certificates_variable = "NODE_EXTRA_CA_CERTS"
    reserved = Subscription.reserved | {
        *(_TOKEN, "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CONFIG_DIR", "~/.claude/.credentials.json"),
        *_NO_CONNECTORS,
    }

    def read(self, source: str, root: Path) -> LoginCredential:
        token = os.environ.get(source, "").strip()
        if not token:
            raise Unusable(f"{source} is not set; `claude setup-token` makes a token.")
        if not re.fullmatch(r"[!-~]{32,}", token) or token.startswith("sk-ant-api"):
            raise Unusable(f"{source} does not hold a token from `claude setup-token`.")
        return LoginCredential((token,), {_TOKEN: token})

    def adapt(self, job: Job) -> Job:
        env = {name: value for name, value in job.env.items() if name not in _FOR_KEYS}
        return replace(job, env=env | _NO_CONNECTORS)

    def without_retries(self, job: Job) -> Job:
        return replace(job, env=job.env | {"CLAUDE_CODE_MAX_RETRIES": "0"})

    def calls(self, stdout: bytes, logs: dict[str, bytes]) -> list[LoggedCall]:
        """Counts each message once. The logs repeat it for each block, and again in each fork."""
        calls: dict[str, LoggedCall] = {}
        tools: dict[str, set[str]] = {}
        sessions = [
            list(lines_as(_Line, text)) for name, text in logs.items() if name.endswith(".jsonl")
        ]
        for line in chain(*sessions):
            if line.subtype == "api_error" and line.error == _Error(status=None):
                calls[line.uuid] = LoggedCall(line.uuid)
            elif (message := line.message) and message.model != _NOT_FROM_A_MODEL:
                used = tools.setdefault(message.id, set())
                used |= {block.id for block in message.content if block.type == "tool_use"}
                # Until it has stopped, its output count is a placeholder.
                usage = read_usage(self.dialect, message.usage) if message.stop_reason else None
                usage = usage or calls.get(message.id, LoggedCall("")).usage
                calls[message.id] = LoggedCall(message.id, message.model, usage, len(used))
        return [*calls.values(), *(cut for each in sessions for cut in _abandoned(each))]

    def failure(self, stdout: bytes) -> CallFailure | None:
        failure, limit = None, None
        for event in lines_as(_Event, stdout):
            if event.rate_limit_info:
                limit = event.rate_limit_info
            elif event.subtype == "api_retry":
                status = (event.data or event).error_status
                failure = CallFailure(status, f"status {status}" if status else "no whole answer")
            elif event.api_error_status or event.terminal_reason == "api_error":
                failure = CallFailure(event.api_error_status, event.result or "")
            elif event.is_error is not None or (event.type or event.kind_in_sdk) in _ANSWERS:
                failure = None
        if failure and failure.status == 429 and limit and limit.status == "rejected":
            resets_at = limit.resets_at or limit.resets_at_in_sdk
            return replace(failure, limited=True, resets_at=resets_at)
        return failure

    def retries(self, stdout: bytes) -> list[int | None]:
        retried = (event for event in lines_as(_Event, stdout) if event.subtype == "api_retry")
        return [(event.data or event).error_status for event in retried]

    def raw_usage(self, usage: Usage) -> RawUsage:
        return {
            "input_tokens": usage.uncached_input_tokens,
            "cache_read_input_tokens": usage.cache_read_tokens,
            "cache_creation_input_tokens": usage.cache_write_tokens + usage.cache_write_1h_tokens,
            "cache_creation": {"ephemeral_1h_input_tokens": usage.cache_write_1h_tokens},
            "output_tokens": usage.output_tokens,
        }


def _abandoned(session: list[_Line]) -> Iterator[LoggedCall]:
    """Yields the requests that were dropped with no error in the log.

    After a stream that is cut early, Claude Code asks again without streaming.
    """
    waiting: dict[str, str] = {}
    for line in session:
        if line.type == "api-request":
            if line.source in waiting:
                yield LoggedCall(waiting[line.source])
            waiting[line.source] = line.id
        elif line.message or line.error:
            waiting.clear()
