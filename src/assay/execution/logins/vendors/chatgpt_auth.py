"""Reads and renews the user's auth.json. Its refresh token works once, so no agent ever gets it.

Codex itself renews it, under a lock, in a sandbox that can reach no model and so has no agent.
"""

import asyncio
import base64
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import asdict

from assay.common.files import locked, remove_tree, sha256, sync_folder, write_atomically
from assay.errors import AssayError
from assay.execution.logins.vendors.base import LoginCredential, RunWithoutAgent, Unusable
from assay.sandboxes.base import Mount
from assay.sandboxes.job_files import read_job_files
from assay.sandboxes.jobs import Job

AUTH_HOST = "auth.openai.com"
IN_HOME = ".codex/auth.json"
_NAME = "auth.json"
_RENEWING_HOME = "/assay/login"
_SPARE_SECONDS = 900
_EXPIRED = "e30.eyJleHAiOjF9.e30"
"""A token that ran out in 1970, which makes Codex renew it."""


class _Tokens(Struct):
    access_token: str
    id_token: str
    refresh_token: str
    account_id: str | None = None


class _Auth(Struct):
    tokens: _Tokens
    auth_mode: str = "chatgpt"
    last_refresh: str = "1970-01-01T00:00:00Z"


class _Account(Struct):
    chatgpt_account_id: str | None = None


class _Claims(Struct):
    exp: float
    account: _Account | None = field(default=None, name="https://api.openai.com/auth")


class AuthFile:
    def __init__(self, source: str, root: Path) -> None:
        self._shown = source
        self._path = (root / Path(source).expanduser()).resolve()

    def credential(self) -> LoginCredential:
        """Returns the login for an agent's sandbox, whose copy of the file has no refresh token."""
        tokens = self._read()
        for_sandbox = _Auth(msgspec.structs.replace(tokens, refresh_token=""), last_refresh=_now())
        secrets = tokens.access_token, tokens.id_token, tokens.refresh_token
        return LoginCredential(secrets, home={IN_HOME: msgspec.json.encode(for_sandbox)})

    async def renew(self, job: Job, run_without_agent: RunWithoutAgent) -> None:
        """Renews the tokens if they would not outlast the job, in one worker at a time."""
        while self._is_due(job):
            with locked(self._path.with_name(f".{self._path.name}.lock"), wait=False) as alone:
                if alone:
                    if self._is_due(job):
                        await self._renew(job, run_without_agent)
                    return
            await asyncio.sleep(0.1)

    def _is_due(self, job: Job) -> bool:
        left = _claims(self._read().access_token).exp - time.time()
        return left < job.limits.wall_seconds + _SPARE_SECONDS

    async def _renew(self, job: Job, run_without_agent: RunWithoutAgent) -> None:
        old = self._read()
        # The folder is named for the token, so a later worker finds what a killed one got.
        name = f".{self._path.name}.renewing-{sha256(old.refresh_token.encode())[:12]}"
        folder = self._path.with_name(name)
        if self._take_new_tokens(folder, old):
            return
        remove_tree(folder)
        folder.mkdir(0o700)
        stale = _Auth(msgspec.structs.replace(old, access_token=_EXPIRED))
        write_atomically(folder / _NAME, msgspec.json.encode(stale))
        mounts = (*job.mounts, Mount(folder, _RENEWING_HOME, writable=True))
        job = replace(job, env=job.env | {"CODEX_HOME": _RENEWING_HOME}, mounts=mounts)
        result = await run_without_agent(job, (AUTH_HOST,))
        if self._take_new_tokens(folder, old):
            return
        remove_tree(folder)
        if b"could not be refreshed" in result.stdout + result.stderr:
            raise Unusable(f"{self._shown} has expired or was revoked; run `codex login` again.")
        raise AssayError(f"Codex could not renew the login in {self._shown} at {AUTH_HOST}.")

    def _take_new_tokens(self, folder: Path, old: _Tokens) -> bool:
        """Moves renewed tokens into the user's file, and returns whether there were any.

        A sandbox wrote them, so only three tokens are taken, and only for the same account.
        """
        new = _parse(read_job_files(folder, [_NAME]).get(_NAME, b""))
        if not new or not new.refresh_token or _claims(new.access_token).exp < time.time():
            return False
        if _claims(new.id_token).account != _claims(old.id_token).account:
            return False
        auth = msgspec.json.decode(self._path.read_bytes(), type=dict[str, Any])
        auth["tokens"] |= asdict(new) | {"account_id": old.account_id}
        draft = folder.with_name(f"{folder.name}.draft")
        draft.mkdir(0o700, exist_ok=True)
        content = msgspec.json.encode(auth | {"last_refresh": _now()})
        write_atomically(draft / _NAME, msgspec.json.format(content), durable=True)
        (draft / _NAME).chmod(0o600)
        (draft / _NAME).replace(self._path)
        sync_folder(self._path.parent)
        remove_tree(draft)
        remove_tree(folder)
        return True

    def _read(self) -> _Tokens:
        try:
            tokens = _parse(self._path.read_bytes())
        except OSError as error:
            raise Unusable(f"{self._shown} cannot be read: {error.strerror}.") from None
        if not tokens:
            raise Unusable(f"{self._shown} holds no ChatGPT login; `codex login` writes one.")
        return tokens


def _parse(content: bytes) -> _Tokens | None:
    with suppress(ValueError, IndexError, RecursionError, msgspec.DecodeError):
        tokens = msgspec.json.decode(content, type=_Auth).tokens
        _claims(tokens.access_token), _claims(tokens.id_token)
        return tokens
    return None


def _claims(jwt: str) -> _Claims:
    return msgspec.json.decode(base64.urlsafe_b64decode(jwt.split(".")[1] + "=="), type=_Claims)


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
