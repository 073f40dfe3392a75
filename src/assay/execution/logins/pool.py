"""A login's credentials, and those that are set aside: for every worker, until the leg ends."""

import time
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from assay.common.files import sha256, write_atomically
from assay.execution.logins.vendors.base import Credential, Subscription, Unusable
from assay.gateway.traffic import Stop
from assay.record.store import Record

_LEAST_SECONDS = 60
"""Or a limit that outlasts its own reset time would be tried again without end."""
_MOST_SECONDS = 366 * 86400


class _Aside(Struct):
    said: str
    until: float | None = None


class Pool:
    def __init__(self, record: Record, name: str, vendor: Subscription) -> None:
        self.sources = record.operations.logins[name].sources
        self._record = record
        self._name = name
        self._vendor = vendor

    def label(self, source: str) -> str:
        """For the record, which should hold no path from the user's home."""
        return f"login {self._name} {self.sources.index(source) + 1}"

    def read(self, source: str) -> Credential:
        return self._vendor.read(source, self._record.study.root)

    def next_source(self) -> str | None:
        return next((source for source in self.sources if not self._obstacle(source)), None)

    def set_aside(self, credential: Credential, said: str, resets_at: float | None = None) -> None:
        now = time.time()
        until = resets_at and min(max(resets_at, now + _LEAST_SECONDS), now + _MOST_SECONDS)
        write_atomically(self._sign(credential), msgspec.json.encode(_Aside(said, until)))

    def stop(self, said: str = "") -> Stop:
        """Of an attempt whose credential has been set aside, or that has found none."""
        if self.next_source():
            return Stop("next_login", said)
        obstacles = "".join(f"\n  {source}: {self._obstacle(source)}" for source in self.sources)
        note = f"Login {self._name} has no credential left.{obstacles}"
        return Stop("login", note)

    def _obstacle(self, source: str) -> str | None:
        try:
            sign = self._sign(self.read(source))
        except Unusable as error:
            return str(error)
        if not sign.exists():
            return None
        aside = msgspec.json.decode(sign.read_bytes(), type=_Aside)
        if not aside.until:
            return aside.said
        resets = f"{datetime.fromtimestamp(aside.until, UTC):%Y-%m-%d %H:%M} UTC"
        return f"its limit resets at {resets}." if time.time() < aside.until else None

    def _sign(self, credential: Credential) -> Path:
        """By token, so that a new one in the same place is used at once."""
        name = f"{self._record.state.invocation_seq}-{sha256(credential.tokens[0].encode())[:12]}"
        return self._record.study.record / "locks" / "logins" / name
