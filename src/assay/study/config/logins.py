"""Reads `logins:`."""

from typing import Any

from assay.study.cells import Cell
from assay.study.logins import Login
from assay.study.yaml.file import YamlFile, as_tuple


def read_logins(
    file: YamlFile, declared: dict[str, Any], cells: dict[str, Cell]
) -> dict[str, Login]:
    """Return the logins that the cells use, by name."""
    logins = {}
    for name, cell in cells.items():
        if cell.login:
            file.require(cell.login, declared, "under logins:", ("cells", name, "login"))
            values = declared[cell.login]
            if len(values) != 1:
                raise file.error(("logins", cell.login), "give either token_env or auth_file.")
            logins[cell.login] = Login(**{kind: as_tuple(each) for kind, each in values.items()})
    return logins
