"""Separates the tests inside a source file from its code, and puts other tests in their place.

The text may be an agent's, so it is only scanned for its top-level items, in one pass.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

Module = tuple[str, ...]
"""The names of the Rust modules around a place in a file. It is empty at the top."""

_RUST_TOKEN = re.compile(
    r"""//.*|/\*|[bc]?r(\#{0,255})"|"(?:\\[\s\S]|[^"\\])*+"?|'(?:\\.[^'\n]{0,8}|[^\\'])'|\w+|\S"""
)
_RUST_COMMENT_MARK = re.compile(r"/\*|\*/")
_RUST_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case|quickcheck)[\](]")
_RUST_ONLY_IN_TESTS = re.compile(r"#\[cfg\((all\(([^()]{0,200},)?)?test[,)]")
_PYTHON_TOKEN = re.compile(
    r"""\#.*|\\\r?\n|[()\[\]{}]|(?P<start>^(?=[^\s\#]))"""
    r"""|(?P<long>"{3}|'{3})(?:\\[\s\S]|(?!(?P=long))[^\\])*+(?P=long)?"""
    r"""|(?P<short>["'])(?:\\[\s\S]|(?!(?P=short))[^\\\n])*+(?P=short)?""",
    re.MULTILINE,
)
_PYTHON_DEFINITION = re.compile(r"^(?:async +)?(def|class) +(\w+)", re.MULTILINE)
_PYTHON_TEST_METHOD = re.compile(r"^[ \t]+(async +)?def test", re.MULTILINE)


@dataclass
class SplitFile:
    """A source file, divided into its code and each module's tests."""

    code: str = ""
    tests: dict[Module, str] = field(default_factory=dict)
    ends: dict[Module, int] = field(default_factory=dict)
    """The offset in `code` at which each module's tests belong."""

    def with_tests(self, tests: dict[Module, str]) -> str:
        """Return the code with these tests. Those of a module that it no longer has are lost."""
        text = self.code
        for module in sorted(tests.keys() & self.ends.keys(), key=self.ends.__getitem__)[::-1]:
            end = self.ends[module]
            text = f"{text[:end]}\n{tests[module]}{text[end:]}"
        return text


def split(path: str, text: str, reported: Collection[str] = ()) -> SplitFile:
    """Take a file apart. In a language other than Rust and Python, all of it counts as code.

    `reported` names the functions and classes that the runner is known to collect from it.
    """
    spans: Iterator[tuple[Module, int, int]] = iter(())
    if path.endswith(".rs"):
        spans = _rust_spans(text)
    elif path.endswith(".py"):
        spans = _python_spans(text, reported)
    code, ends, done, removed = [], {}, 0, 0
    tests: dict[Module, list[str]] = {}
    for module, start, end in spans:
        if start == end:
            ends[module] = start - removed
        else:
            code.append(text[done:start])
            tests.setdefault(module, []).append(f"{text[start:end].rstrip()}\n")
            done, removed = end, removed + end - start
    joined = {module: "\n".join(items) for module, items in tests.items()}
    return SplitFile("".join(code) + text[done:], joined, ends)


def _python_spans(text: str, reported: Collection[str]) -> Iterator[tuple[Module, int, int]]:
    """Yield the span of each test function and class, and an empty span where tests belong."""
    starts, depth, decorated, continued = [], 0, False, -1
    for token in _PYTHON_TOKEN.finditer(text):
        if token["start"] is not None and depth == 0 and token.start() != continued:
            if not decorated:
                starts.append(token.start())
            decorated = text[token.start()] == "@"
        elif token[0].startswith("\\"):
            continued = token.end()
        elif token[0] in ("(", "[", "{", ")", "]", "}"):
            depth += 1 if token[0] in "([{" else -1
    placed = False
    for start, end in zip(starts, [*starts[1:], len(text)], strict=False):
        block = text[start:end]
        if block.startswith(("@", "def", "class", "async")):
            if (found := _PYTHON_DEFINITION.search(block)) and _is_python_test(found, reported):
                yield (), start, end
        elif block.startswith("if __name__") and not placed:
            placed = True
            yield (), start, start
    if not placed:
        yield (), len(text), len(text)


def _is_python_test(definition: re.Match[str], reported: Collection[str]) -> bool:
    kind, name = definition.groups()
    if kind == "def":
        return name.startswith("test") or name in reported
    heading = definition.string[definition.start() :].partition("\n")[0]
    has_tests = "Test" in heading and bool(_PYTHON_TEST_METHOD.search(definition.string))
    return has_tests or name in reported


def _rust_spans(text: str) -> Iterator[tuple[Module, int, int]]:
    """Yield the span of each test and module of tests, and an empty span where tests belong.

    An item that is unfinished at its module's end counts as a test, so that it is removed. It would
    otherwise lend its attributes to the tests that are put after it.
    """
    module: Module = ()
    heading: list[str] = []
    start, depth, in_body = None, 0, False
    for token, at in _rust_tokens(text):
        if depth == 0 and token in ("}", ""):
            if start is not None:
                yield module, start, at
            yield module, at, at
            module, heading, start = module[:-1], [], None
            continue
        start = at if start is None else start
        if depth == 0 and token == "{":
            if heading[-2:-1] == ["mod"] and len(module) < 20 and not _is_only_for_tests(heading):
                module, heading, start = (*module, heading[-1]), [], None
                continue
            in_body = True
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if not in_body and token != ";" and not token.startswith(("//", "/*")):
            heading.append(token)
        if depth == 0 and (token in (";", "}") or (token == "]" and heading[:2] == ["#", "!"])):
            if _is_rust_test(heading, text[start:at]):
                yield module, start, at + 1
            heading, start, in_body = [], None, False


def _is_rust_test(heading: list[str], item: str) -> bool:
    """Return whether an item is a test, or a module of tests.

    A module of helpers for tests counts as code, since other code for tests may use it.
    """
    if heading[-2:-1] != ["mod"]:
        return bool(_RUST_TEST.search("".join(heading)))
    is_named_so = heading[-1].rpartition("_")[2] in ("test", "tests")
    return _is_only_for_tests(heading) and (is_named_so or bool(_RUST_TEST.search(item)))


def _is_only_for_tests(heading: list[str]) -> bool:
    return bool(_RUST_ONLY_IN_TESTS.search("".join(heading)))


def _rust_tokens(text: str) -> Iterator[tuple[str, int]]:
    """Yield each token with its offset, and then an empty one.

    Of the comments, only an item's own doc comments are tokens.
    """
    at = 0
    while found := _RUST_TOKEN.search(text, at):
        token, at = found[0], found.end()
        if found[1] is not None:
            closing = text.find(f'"{found[1]}', at)
            at = len(text) if closing < 0 else closing + 1 + len(found[1])
        elif token == "/*":
            nested = 1
            while nested and (mark := _RUST_COMMENT_MARK.search(text, at)):
                nested, at = nested + (1 if mark[0] == "/*" else -1), mark.end()
        opening = text[found.start() : found.start() + 4]
        is_doc = opening[:3] in ("///", "/**") and opening not in ("////", "/***", "/**/")
        if is_doc or not token.startswith(("//", "/*")):
            yield token, found.start()
    yield "", len(text)
