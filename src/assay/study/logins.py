"""Subscriptions: where a user's own logins are. All of it is operational.

These structs are stored in the record. Add fields with defaults; never rename or reinterpret one.
"""

from typing import Any

from msgspec import Struct

from assay.study.cells import Cell
from assay.study.yaml.file import YamlFile, as_tuple


class Login(Struct, frozen=True):
    """Its credentials, in the order in which they are used. The tokens are never stored."""

    token_env: tuple[str, ...] = ()
    """Names of variables that hold a token from `claude setup-token`."""
    auth_file: tuple[str, ...] = ()
    """Paths of Codex's auth.json files, from the study's folder."""

    @property
    def sources(self) -> tuple[str, ...]:
        return self.token_env or self.auth_file


def read_logins(
    file: YamlFile, declared: dict[str, Any], cells: dict[str, Cell]
) -> dict[str, Login]:
    """Those that a cell uses."""
    logins = {}
    for name, cell in cells.items():
        if cell.login:
            file.require(cell.login, declared, "under logins:", ("cells", name, "login"))
            values = declared[cell.login]
            if len(values) != 1:
                raise file.error(("logins", cell.login), "give either token_env or auth_file.")
            logins[cell.login] = Login(**{kind: as_tuple(each) for kind, each in values.items()})
    return logins
