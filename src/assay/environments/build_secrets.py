"""The secrets that a setup is given, and that must not outlast it."""

import os
from collections.abc import Iterable
from pathlib import Path

from assay.common.secret_matcher import SHORTEST, SecretMatcher
from assay.sandboxes.base import SandboxError


class BuildSecrets:
    """Reads a setup's secrets from the user's variables, and finds them in what it leaves.

    A password in the address of one of the `indexes` is a secret too.
    """

    def __init__(self, names: Iterable[str], indexes: dict[str, str]) -> None:
        self.variables = {name: os.environ.get(name, "") for name in names}
        for name, value in self.variables.items():
            if not value:
                raise SandboxError(f"The environment's setup needs the secret {name}. Export it.")
            if len(value) < SHORTEST:
                raise SandboxError(
                    f"The secret {name} has fewer than {SHORTEST} characters, too few to be "
                    "sought in what the setup leaves. If it is no secret, put it under `env`."
                )
        self._known = SecretMatcher()
        for name, address in indexes.items():
            self._known.add_logins(address, name)
        for name, value in self.variables.items():
            self._known.add(value, name)

    def redact(self, log: bytes) -> bytes:
        return self._known.redact(log)

    def found_in(self, path: Path) -> str | None:
        """Return the name of a secret that is in this file or link, or in its path."""
        if not self._known:
            return None
        if name := self._known.find(os.fsencode(path)):
            return name
        if path.is_symlink():
            return self._known.find(os.fsencode(path.readlink()))
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return self._known.find_in_stream(file)
