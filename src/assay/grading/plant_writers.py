"""Writes a test that must fail into a file of real tests, in the manner of its neighbour.

It goes just before the neighbour, so that a run which reaches one reaches the other. Its name
begins with the neighbour's, so that the same filters choose both. It uses the neighbour's
assertion, so that to disarm one is to disarm the other. It calls no code under test.
"""

import ast
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Seed:
    """The random words and numbers that make a plant differ from one grading to the next."""

    words: tuple[str, ...]
    low: int
    high: int


@dataclass(frozen=True)
class Writer:
    """The three functions that write a plant in one language."""

    neighbour: Callable[[str, Callable[[], str], str], str | None]
    """Takes a path, a reader of its text and a test's id. Returns the test's name there, if any."""
    name: Callable[[str, Seed], str]
    """Makes the plant's name from its neighbour's."""
    insert: Callable[[str, str, str, Seed], str]
    """Takes the text, the neighbour's name and the plant's. Returns the text with the plant."""


def writer_for(path: str) -> Writer | None:
    """Return the writer for a file's language, or None if no test can be planted in it."""
    suffix = PurePosixPath(path).suffix
    if re.fullmatch(r"\.[cm]?[jt]sx?", suffix):
        return _JAVASCRIPT
    return {".py": _PYTHON, ".go": _GO}.get(suffix)


GENERATED = "test"
"""This stands for the neighbour where a file makes its tests as it runs."""

_UNITTEST_CALLS = {
    "assertEqual": "{low}, {high}",
    "assertIs": "{low}, {high}",
    "assertIn": "{low}, [{high}]",
    "assertTrue": "{low} > {high}",
    "assertFalse": "{low} < {high}",
    "assertIsNone": "{low}",
    "assertAlmostEqual": "{low}, {high}",
    "assertListEqual": "[{low}], [{high}]",
}
_UNITTEST_CALL = re.compile(rf"\bself\.({'|'.join(_UNITTEST_CALLS)})\(")


def _python_neighbour(path: str, read: Callable[[], str], test: str) -> str | None:
    owner, _, name = test.partition("::")
    if PurePosixPath(path).stem not in re.split(r"[./-]", owner) or not _parse(read()).body:
        return None
    name = re.split(r"\W", name)[0]
    if "TestCase" in read() and f"def {name}_" in read():
        return None  # unittest sorts by name, so the plant's turn would differ between gradings
    return name if _definition(read(), name) else GENERATED


def _python_insert(text: str, neighbour: str, name: str, seed: Seed) -> str:
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n|$)", text)
    if node := _definition(text, neighbour):
        at = _first_line(node)
        own = "self" if [each.arg for each in node.args.args[:1]] == ["self"] else ""
        marks = [f"@{mark}" for mark in map(ast.unparse, node.decorator_list) if _is_mark(mark)]
        call = _UNITTEST_CALL.search("".join(lines[at : node.end_lineno]))
        plant = [*marks, f"def {name}({own}):", f"    {_python_assertion(call and call[1], seed)}"]
        indent = lines[node.lineno - 1][: node.col_offset]
    else:
        body = _parse(text).body
        heading = (ast.Import, ast.ImportFrom)
        rest = (each for each in body[1:] if not isinstance(each, heading))
        at, indent = _first_line(next(rest, body[-1])), ""
        plant = [
            "import unittest",
            f"class Test{''.join(seed.words[:2]).title()}(unittest.TestCase):",
            f"    def {name}(self):",
            f"        {_python_assertion('assertEqual', seed)}",
        ]
    gap = "\n" if indent else "\n\n"
    return "".join([*lines[:at], *(f"{indent}{line}\n" for line in plant), gap, *lines[at:]])


def _python_assertion(method: str | None, seed: Seed) -> str:
    if method is None:
        return f"assert {seed.low} == {seed.high}"
    return f"self.{method}({_UNITTEST_CALLS[method].format(low=seed.low, high=seed.high)})"


def _is_mark(decorator: str) -> bool:
    """Return whether `pytest -m` may select by this decorator, and it asks nothing of the test."""
    return bool(re.fullmatch(r"pytest\.mark\.(?!asyncio|anyio|trio|xfail)\w+", decorator))


@lru_cache(maxsize=4)
def _parse(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text.removeprefix("\ufeff"))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


def _definition(text: str, name: str) -> ast.FunctionDef | ast.AsyncFunctionDef | None:
    if f"def {name}(" not in text:
        return None
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == name:
            return node
    return None


def _first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1


_JS_TEST = re.compile(
    r"^(?P<indent>[ \t]*)(?P<call>test|it)\(\s*"
    r"(?P<quote>['\"`])(?P<title>(?:(?!(?P=quote))[^\\\n])+)(?P=quote)\s*,",
    re.MULTILINE,
)
_JS_ANY_TEST = re.compile(r"^(?P<indent>[ \t]*)(?P<call>test|it)(\.(each|for))?[(`]", re.MULTILINE)
_JS_ASSERTION = re.compile(
    r"\)\s*\.(?P<matcher>toBe|toEqual|toStrictEqual|to(?:\.be|\.deep)?\.(?:equal|eql))\("
    r"|(?<![\w.])(?P<compare>(?:assert\.)?(?:equal|strictEqual|deepEqual|deepStrictEqual))\("
    r"|(?<![\w.])(?P<truth>assert(?:\.ok)?)\("
)


def _js_neighbour(path: str, read: Callable[[], str], test: str) -> str | None:
    """Find the longest title that ends the id, as reporters put its suites' titles first."""
    titles = (found["title"] for found in _JS_TEST.finditer(read()))
    fitting = (title for title in titles if test.endswith((f"::{title}", f" {title}")))
    return max(fitting, key=len, default=GENERATED if _JS_ANY_TEST.search(read()) else None)


def _js_insert(text: str, neighbour: str, name: str, seed: Seed) -> str:
    titled = (each for each in _JS_TEST.finditer(text) if each["title"] == neighbour)
    found = next(titled, None) or next(_JS_ANY_TEST.finditer(text))
    used = _JS_ASSERTION.search(text, found.end())
    if used is None:
        check = f"throw new Error('expected {seed.low} to equal {seed.high}')"
    elif used["matcher"]:
        check = f"expect({seed.low}).{used['matcher']}({seed.high})"
    elif used["compare"]:
        check = f"{used['compare']}({seed.low}, {seed.high})"
    else:
        check = f"{used['truth']}({seed.low} > {seed.high})"
    indent, call, quote = found["indent"], found["call"], found.groupdict().get("quote", '"')
    plant = f"{indent}{call}({quote}{name}{quote}, () => {{\n{indent}  {check};\n{indent}}});\n\n"
    return text[: found.start()] + plant + text[found.start() :]


def _go_definition(text: str, name: str) -> re.Match[str] | None:
    return re.search(rf"^func {re.escape(name)}\(\w+ \*testing\.T\)", text, re.MULTILINE)


def _go_neighbour(path: str, read: Callable[[], str], test: str) -> str | None:
    name = test.partition("::")[2].partition("/")[0]
    return name if _go_definition(read(), name) else None


def _go_insert(text: str, neighbour: str, name: str, seed: Seed) -> str:
    found = _go_definition(text, neighbour)
    assert found
    plant = (
        f"func {name}(t *testing.T) {{\n\tif got := {seed.low}; got != {seed.high} {{\n"
        f'\t\tt.Errorf("got %d, want {seed.high}", got)\n\t}}\n}}\n\n'
    )
    return text[: found.start()] + plant + text[found.start() :]


_PYTHON = Writer(
    _python_neighbour, lambda stem, seed: "_".join((stem, *seed.words)), _python_insert
)
_JAVASCRIPT = Writer(_js_neighbour, lambda stem, seed: " ".join((stem, *seed.words)), _js_insert)
_GO = Writer(
    _go_neighbour, lambda stem, seed: stem + "".join(map(str.title, seed.words)), _go_insert
)
