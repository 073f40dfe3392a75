"""Chooses among a provider's credentials, in their order. Only their names are ever recorded."""

import asyncio
import os
import re
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from assay.common.files import write_atomically
from assay.common.secret_matcher import SecretMatcher
from assay.gateway.traffic import Stop
from assay.study.providers import Provider

COMMAND = "key_command"
"""The name of the credential that the provider's `key_command` prints."""
TOKEN_SECONDS = 300
"""How long a command's token is used before the command is run again."""
COMMAND_SECONDS = 60


class AwsKeys(msgspec.Struct, frozen=True, rename="pascal"):
    """AWS credentials, in the form that a `credential_process` prints."""

    access_key_id: str
    secret_access_key: str
    session_token: str | None = None


@dataclass(frozen=True)
class Credential:
    """One key or set of AWS keys, with the name under which calls record it."""

    name: str | None
    """Its variable's name, or `COMMAND`. It is None for a provider that takes no key."""
    key: str | None = field(default=None, repr=False)
    aws: AwsKeys | None = field(default=None, repr=False)

    @property
    def secrets(self) -> tuple[str | None, ...]:
        return msgspec.structs.astuple(self.aws) if self.aws else (self.key,)


@dataclass(frozen=True)
class DeadList:
    """Tells the other workers of an invocation which credentials have been refused."""

    folder: Path
    invocation_seq: int

    def __contains__(self, name: str) -> bool:
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text() == str(self.invocation_seq)
        return False

    def add(self, name: str) -> None:
        write_atomically(self.folder / name, str(self.invocation_seq).encode())

    def discard(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)


class _Unusable(Exception):
    """Raised when the key command gives no token."""


class Keyring:
    """One attempt's view of a provider's credentials, and of which have been refused."""

    def __init__(
        self,
        provider: Provider,
        dead_list: DeadList,
        command_folder: Path,
        environ: Mapping[str, str] = os.environ,
    ) -> None:
        self.redactor = SecretMatcher()
        self.headers = {
            header: environ.get(name, "").strip() for header, name in provider.header_env.items()
        }
        self._provider = provider
        self._dead_list = dead_list
        self._command_folder = command_folder
        self._names = (*provider.key_env, COMMAND) if provider.key_command else provider.key_env
        self._ready: dict[str, Credential] = {}
        self._dead: dict[str, str] = {}
        self._dead_elsewhere: set[str] = set()
        self._token_expires = 0.0
        self._one_command = asyncio.Lock()
        for name in provider.key_env:
            if unset := provider.unset_for(name, environ):
                self._dead[name] = f"{unset} is not set."
                continue
            values = [environ.get(each, "").strip() for each in provider.variables_of(name)]
            aws = AwsKeys(*values) if values[1:] else None
            self._keep(Credential(name, None if aws else values[0], aws))
            if not all(map(str.isprintable, values)):
                self._dead[name] = f"{name} holds a line break or a control character."
        for value in self.headers.values():
            self.redactor.add(value)

    async def choose(self) -> Credential:
        """Returns the first credential that has not been refused, or raises Stop.

        One that only another worker found dead comes last, since to be refused again costs nothing.
        """
        if not self._names:
            return Credential(None)
        while alive := [name for name in self._names if name not in self._dead]:
            self._dead_elsewhere.update(name for name in alive if name in self._dead_list)
            name = min(alive, key=self._dead_elsewhere.__contains__)
            try:
                return await self._token() if name == COMMAND else self._ready[name]
            except _Unusable as error:
                self._dead[name] = f"{COMMAND} {error}. Run it yourself to see why."
        reasons = "".join(f"\n  {self._dead[name]}" for name in self._names)
        raise Stop("account", f"No credential is left.{reasons}")

    def refused(self, credential: Credential, said: str, *, may_renew: bool) -> None:
        """Notes that the provider refused a credential.

        With `may_renew`, a command's token is fetched again and not given up.
        """
        if credential.name is None:
            note = f"The provider wants a credential, and has no key_env or {COMMAND}: {said}"
            raise Stop("account", note)
        if credential.name == COMMAND and may_renew:
            if self._ready[COMMAND] is credential:  # If not, another call has renewed it.
                self._token_expires = 0.0
            return
        self._dead[credential.name] = f"{credential.name} was refused: {said}"
        self._dead_list.add(credential.name)

    def worked(self, credential: Credential) -> None:
        """Notes that a credential paid for a call, which takes it off the dead list."""
        if credential.name in self._dead_elsewhere and credential.name not in self._dead:
            self._dead_elsewhere.remove(credential.name)
            self._dead_list.discard(credential.name)

    async def _token(self) -> Credential:
        async with self._one_command:
            if time.monotonic() >= self._token_expires:
                self._keep(self._read_token(await self._run_command()))
                self._token_expires = time.monotonic() + TOKEN_SECONDS
        return self._ready[COMMAND]

    async def _run_command(self) -> bytes:
        """Runs the key command. Its output is never shown, since any part may be a secret."""
        try:
            process = await asyncio.create_subprocess_exec(
                *self._provider.key_command,
                cwd=self._command_folder,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise _Unusable(f"could not be started: {error.strerror}") from None
        try:
            output, _ = await asyncio.wait_for(process.communicate(), COMMAND_SECONDS)
        except TimeoutError:
            raise _Unusable(f"did not end within {COMMAND_SECONDS} s") from None
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            raise _Unusable(f"ended with status {process.returncode}")
        return output.strip()

    def _read_token(self, output: bytes) -> Credential:
        if self._provider.platform == "bedrock":
            with suppress(msgspec.DecodeError, UnicodeDecodeError):
                return Credential(COMMAND, aws=msgspec.json.decode(output, type=AwsKeys))
        if not re.fullmatch(rb"(?!\{)[!-~]+", output):
            raise _Unusable("did not print a token and nothing else")
        return Credential(COMMAND, output.decode())

    def _keep(self, credential: Credential) -> None:
        assert credential.name
        for secret in credential.secrets:
            self.redactor.add(secret)
        self._ready[credential.name] = credential
