"""Writes the manual's page of tables and columns from their declarations."""

import ast
import inspect
from decimal import Decimal
from itertools import pairwise

from assay.tables import TABLES, columns
from assay.tables.columns import (
    RowType,
    TableRow,
    columns_of,
    costs,
    evidence,
    history,
    runs,
    scores,
    shared,
)

_SECTIONS = {
    "Rates and differences": scores,
    "Runs": runs,
    "Costs": costs,
    "Plan and checks": history,
    "Evidence studies": evidence,
}
_TYPES = {str: "text", bool: "true/false", int: "integer", float: "number", Decimal: "dollars"}
_INTRODUCTION = """\
# Tables and columns

<!-- This page is generated from src/assay/tables/columns/. Edit the declarations there. -->

Each table is `results/tables/NAME.csv`, with `.md` and `.tex` beside it for people to read. A table
is always built, unless its section says when. One that was edited by hand is rebuilt by the next
invocation, which says so. [Statistics](statistics.md) has the methods.

- An empty value is unknown, not estimable or does not apply. It is never zero.
- Rates and differences are fractions, and a difference is the first cell less the second.
- A column of type dollars is exact. Other numbers have twelve significant digits.
- The primary phase is `main`, or the first phase if none has that name.
- Text that a spreadsheet would run as a formula gets a leading `'`.

Every row of a CSV table ends with these columns:
"""


def columns_page() -> str:
    """Return the text of `docs/reference/columns.md`."""
    meanings = _read_meanings()
    tables = {name: table.row_type for name, table in TABLES.items()}
    tables["calls.csv"] = costs.CallsRow
    index, sections = ["| Subject | Tables |", "|---|---|"], []
    for title, module in _SECTIONS.items():
        names = [name for name, row in tables.items() if row.__module__ == module.__name__]
        links = ", ".join(f"[`{name}`](#{name.replace('.', '')})" for name in names)
        index.append(f"| {title} | {links} |")
        sections += [f"## {title}", inspect.getdoc(module) or ""]
        for name in names:
            row = tables[name]
            sections += [f"### {name}", inspect.getdoc(row) or "", _listing(row, meanings)]
    closing = _listing(TableRow, meanings)
    return "\n\n".join([_INTRODUCTION.rstrip(), closing, "\n".join(index), *sections]) + "\n"


def _listing(row_type: RowType, meanings: dict[str, dict[str, str]]) -> str:
    """List a table's columns, without those that every table ends with."""
    own, closing = meanings[row_type.__name__], meanings[TableRow.__name__]
    lines = [
        f"| `{column.name}` | {_TYPES[column.type]} | {own[column.key]} |"
        for column in columns_of(row_type)
        if row_type is TableRow or own[column.key] != closing.get(column.key)
    ]
    return "\n".join(["| Column | Type | Meaning |", "|---|---|---|", *lines])


def _read_meanings() -> dict[str, dict[str, str]]:
    """Return the meaning of each field of each declared class, inherited ones included.

    Python keeps no docstring of a field or an alias, so they are read from the source.
    """
    aliases: dict[str, str] = {}
    classes: dict[str, dict[str, str]] = {"TypedDict": {}}
    for module in (columns, shared, *_SECTIONS.values()):
        body = ast.parse(inspect.getsource(module)).body
        aliases |= _docstrings(body)
        for node in body:
            if isinstance(node, ast.ClassDef) and node.bases:
                fields = classes.setdefault(node.name, {})
                for base in node.bases:
                    fields |= classes[ast.unparse(base)]
                own = _docstrings(node.body)
                for field in node.body:
                    if isinstance(field, ast.AnnAssign):
                        key, alias = ast.unparse(field.target), ast.unparse(field.annotation)
                        fields[key] = own.get(key) or aliases[alias.removeprefix("shared.")]
    return classes


def _docstrings(body: list[ast.stmt]) -> dict[str, str]:
    """Return the docstring that follows each assignment or annotation, on one line."""
    found = {}
    for statement, following in pairwise(body):
        match statement, following:
            case (
                ast.Assign(targets=[ast.Name(name)]) | ast.AnnAssign(target=ast.Name(name)),
                ast.Expr(ast.Constant(str(text))),
            ):
                found[name] = " ".join(text.split())
    return found
