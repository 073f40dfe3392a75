"""Subscription logins: where a user's credentials are. Every setting is operational.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from msgspec import Struct


class Login(Struct, frozen=True):
    """A login's credentials, in the order of their use. The tokens are never stored."""

    token_env: tuple[str, ...] = ()
    """Names of variables that hold a token from `claude setup-token`."""
    auth_file: tuple[str, ...] = ()
    """Paths of Codex's auth.json files, from the study's folder."""

    @property
    def sources(self) -> tuple[str, ...]:
        return self.token_env or self.auth_file
