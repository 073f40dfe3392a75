"""Chooses among a login's credentials. One that is set aside is so for every worker.

That lasts until its limit resets, or until the invocation ends.
"""

import time
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from assay.common.files import sha256, write_atomically
from assay.execution.logins.vendors.base import LoginCredential, Subscription, Unusable
from assay.gateway.traffic import Stop
from assay.record.store import Record

_LEAST_SECONDS = 60
"""The shortest rest, or a limit that outlasts its reset time would be retried without end."""
_MOST_SECONDS = 366 * 86400


class _SetAside(Struct):
    said: str
    until: float | None = None


class LoginPool:
    """The credentials of one login. Each has a source, which is a variable or a file."""

    def __init__(self, record: Record, name: str, vendor: Subscription) -> None:
        self.sources = record.operations.logins[name].sources
        self._record = record
        self._name = name
        self._vendor = vendor

    def label(self, source: str) -> str:
        """Returns a source's name for the record, which must hold no path from the user's home."""
        return f"login {self._name} {self.sources.index(source) + 1}"

    def read(self, source: str) -> LoginCredential:
        return self._vendor.read(source, self._record.study.root)

    def next_source(self) -> str | None:
        return next((source for source in self.sources if not self._obstacle(source)), None)

    def set_aside(
        self, credential: LoginCredential, said: str, resets_at: float | None = None
    ) -> None:
        now = time.time()
        until = resets_at and min(max(resets_at, now + _LEAST_SECONDS), now + _MOST_SECONDS)
        write_atomically(self._marker(credential), msgspec.json.encode(_SetAside(said, until)))

    def stop(self, said: str = "") -> Stop:
        """Returns how an attempt ends when its credential is set aside, or when it finds none."""
        if self.next_source():
            return Stop("next_login", said)
        obstacles = "".join(f"\n  {source}: {self._obstacle(source)}" for source in self.sources)
        note = f"Login {self._name} has no credential left.{obstacles}"
        return Stop("login", note)

    def _obstacle(self, source: str) -> str | None:
        """Returns why a source cannot be used now, or None if it can."""
        try:
            marker = self._marker(self.read(source))
        except Unusable as error:
            return str(error)
        if not marker.exists():
            return None
        aside = msgspec.json.decode(marker.read_bytes(), type=_SetAside)
        if not aside.until:
            return aside.said
        resets = f"{datetime.fromtimestamp(aside.until, UTC):%Y-%m-%d %H:%M} UTC"
        return f"its limit resets at {resets}." if time.time() < aside.until else None

    def _marker(self, credential: LoginCredential) -> Path:
        """Returns the file that sets a credential aside.

        It is named by the token, so that a new token from the same source is used at once.
        """
        name = f"{self._record.state.invocation_seq}-{sha256(credential.tokens[0].encode())[:12]}"
        return self._record.study.record / "locks" / "logins" / name
