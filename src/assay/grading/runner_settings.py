"""Restores a test runner's section in a settings file that it shares with the project."""

import json
import re
import tomllib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

MAX_SETTINGS_BYTES = 1 << 20
_MOST_KEY_PARTS = 20_000_000
"""tomllib keeps every prefix of a dotted key, so its memory grows with the square of a line."""

MALFORMED = (json.JSONDecodeError, tomllib.TOMLDecodeError)
"""These are raised for a file that is not in its format."""
UNREADABLE = (ValueError, AttributeError, TypeError, RecursionError)
"""These are raised for any file that cannot be read here, though another parser may read it."""

_NPM_TEST_SCRIPT = re.compile(r"(pre|post)?test([:_-].*)?")
_NPM_RUNNERS = ("ava", "jest", "jest-junit", "mocha")
_TOML_HEADER = re.compile(r"""[ \t]*\[\[?([\w \t."'()=,-]+)\]\]?[ \t]*(#.*)?\s*""")


class SettingsFormat(ABC):
    """A kind of shared settings file."""

    @abstractmethod
    def section(self, text: str) -> object:
        """Return the runner's settings, in a form that can be compared."""

    @abstractmethod
    def _splice(self, text: str, source: str) -> str: ...

    def restored(self, text: str, source: str) -> str | None:
        """Return `text` with the runner's settings of `source`, or None if that cannot be done."""
        wanted = self.section(source)
        if self.section(text) == wanted:
            return text
        try:
            spliced = self._splice(text, source)
            return spliced if self.section(spliced) == wanted else None
        except UNREADABLE:
            return None


class _Toml(SettingsFormat):
    def __init__(self, *keys: str) -> None:
        self._keys = list(keys)

    def section(self, text: str) -> object:
        found: Any = tomllib.loads(text)
        for key in self._keys:
            found = found.get(key, {})
        return found

    def _splice(self, text: str, source: str) -> str:
        return _replace_section(text, source, self._opens)

    def _opens(self, line: str) -> bool | None:
        if not (header := _TOML_HEADER.fullmatch(line)):
            return None
        return re.findall(r"[\w-]+", header[1])[: len(self._keys)] == self._keys


class _Ini(SettingsFormat):
    """An INI file, whose lines and headers are recognised as pytest's own reader does."""

    def section(self, text: str) -> object:
        return _divide(text, self._opens)[0].strip()

    def _splice(self, text: str, source: str) -> str:
        return _replace_section(text, source, self._opens)

    def _opens(self, line: str) -> bool | None:
        header = re.split("[#;]", line, maxsplit=1)[0].rstrip()
        if not (header.startswith("[") and header.endswith("]")):
            return None
        return header in ("[pytest]", "[tool:pytest]")


class _Npm(SettingsFormat):
    def section(self, text: str) -> object:
        package = json.loads(text or "{}")
        return npm_test_scripts(text), {key: package.get(key) for key in _NPM_RUNNERS}

    def _splice(self, text: str, source: str) -> str:
        package, original = json.loads(text), json.loads(source or "{}")
        scripts = package.get("scripts", {}).items()
        others = {name: line for name, line in scripts if not _NPM_TEST_SCRIPT.fullmatch(name)}
        package = {key: value for key, value in package.items() if key not in _NPM_RUNNERS}
        package |= {key: original[key] for key in _NPM_RUNNERS if key in original}
        return json.dumps(package | {"scripts": others | npm_test_scripts(source)}, indent=2)


_FORMATS: dict[str, SettingsFormat] = {
    "pyproject.toml": _Toml("tool", "pytest"),
    "Cargo.toml": _Toml("test"),
    "setup.cfg": _Ini(),
    "tox.ini": _Ini(),
    "package.json": _Npm(),
}


def settings_format(path: str) -> SettingsFormat | None:
    """Return the format of a file that may hold a runner's settings among others."""
    return _FORMATS.get(path.rpartition("/")[2])


def is_too_large(path: str, content: bytes) -> bool:
    """Return whether the file is too much to parse, so that its settings cannot be known."""
    if len(content) > MAX_SETTINGS_BYTES:
        return True
    dots = [line.count(b".") for line in content.split(b"\n")]
    return path.endswith(".toml") and max(dots) * sum(dots) > _MOST_KEY_PARTS


def npm_test_scripts(text: str) -> dict[str, object]:
    """Return the scripts of a package.json that run tests."""
    scripts = json.loads(text or "{}").get("scripts", {}).items()
    return {name: script for name, script in scripts if _NPM_TEST_SCRIPT.fullmatch(name)}


def _replace_section(text: str, source: str, opens: Callable[[str], bool | None]) -> str:
    return f"{_divide(text, opens)[1]}\n{_divide(source, opens)[0]}"


def _divide(text: str, opens: Callable[[str], bool | None]) -> tuple[str, str]:
    """Return the runner's lines and the rest.

    `opens` says whether a header is the runner's, and gives None for a line that is no header.
    """
    lines: dict[bool, list[str]] = {True: [], False: []}
    inside = False
    for line in text.splitlines(keepends=True):
        if (is_runners := opens(line)) is not None:
            inside = is_runners
        lines[inside].append(line)
    return "".join(lines[True]), "".join(lines[False])
