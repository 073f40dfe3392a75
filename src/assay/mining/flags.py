"""Flags a prompt that gives the fix away, or that omits names which the hidden tests need.

Both checks go by words, in any language, so each can be wrong either way.
"""

import builtins
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath

from assay.common.git import git
from assay.mining.messages import LINK
from assay.mining.paths import is_code
from assay.workspaces.task_files import TaskFiles

_RUN_TOKENS = 6
_FILE = re.compile(r'^diff --git "?a/.* "?b/(.*?)"?$', re.MULTILINE)
_NAME = re.compile(r"(?<![\w\\])[A-Za-z_]\w{2,}", re.ASCII)
_TOKEN = re.compile(r"\w+|[^\w\s`]")
_SPAN = re.compile(r"`([^`\n]{5,})`(?!\w)")
_OPERATOR = re.compile(r"[(\[{][^)\]}]|[=!<>]=| [-+*/%<>=] ")
_COMPOUND = re.compile(r"_|[a-z][A-Z]")
_PROSE = re.compile(
    r'"""[\s\S]*?"""|\'\'\'[\s\S]*?\'\'\'|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])*\'|`[^`]*`'
    r"|/\*[\s\S]*?\*/|(?<!\S)(?:#(?!\w)|//).*|^[ \t]*\*[ /].*",
    re.MULTILINE,
)
_DEFINITION = re.compile(
    r"\b(?:def|class|function|const|let|var|for|as|lambda|type|interface) +(\w+)"
    r"|^[ \t]*(\w+)(?:: [^=\n]+)? = ",
    re.MULTILINE,
)
_INTERFACE = re.compile(r"\s*(?:(?:export|async|pub) )*(?:def|class|function|fn|func|import|from) ")
_DIFF = re.compile(r"^(diff --git |@@ -\d+(,\d+)? \+\d)", re.MULTILINE)
_COMMON = frozenset({*sys.stdlib_module_names, *dir(builtins)})


class PromptChecker:
    """Checks any prompt against one task's patches."""

    def __init__(self, task_files: TaskFiles) -> None:
        self._gold = dict(_files(task_files.gold, is_code))
        tests = [_hunk_lines(section, "+") for _, section in _files(task_files.tests, is_code)]
        self._tests = "\n".join(tests)
        modules = " ".join(PurePosixPath(path).stem for path in self._gold)
        written = _names(modules).union(*(_names(_hunk_lines(s, "+")) for s in self._gold.values()))
        new = written - _COMMON - _names_in_base(task_files, written)
        used = set().union(*map(_names, tests))
        own = {name for names in _DEFINITION.findall(self._tests) for name in names}
        imported = re.findall(r"\b(?:const|let|var) +(\w+) = (?:require|await import)", self._tests)
        self.needed = sorted(new & used - (own - set(imported)))
        """The names that the gold brings in and the tests use."""
        self._private = {name for name in new - used if _COMPOUND.search(name)}

    def untold(self, prompt: str) -> list[str]:
        """Return the needed names that the prompt does not mention."""
        words = _NAME.findall(prompt)
        told = {*words, *map(str.lower, words), *map(str.upper, words)}
        return [name for name in self.needed if name not in told]

    def leaks(self, prompt: str) -> list[str]:
        """Return what the prompt has of the fix, beyond the interface that the tests call for."""
        found = sorted(self._private.intersection(_NAME.findall(prompt)))
        found += LINK.findall(prompt)
        if _DIFF.search(prompt):
            found.append("a diff")
        quoted = _token_runs(prompt) - _token_runs(self._tests)
        spans = [span for span in _SPAN.findall(prompt) if span not in self._tests]
        for section in self._gold.values():
            old = _hunk_lines(section, "- ")
            runs = set(filter(_is_code, quoted - _token_runs(old)))
            pieces = [span for span in spans if span not in old and _OPERATOR.search(span)]
            for code in _PROSE.sub(_keep_strings, _hunk_lines(section, "+")).splitlines():
                has = runs & _token_runs(code) or any(piece in code for piece in pieces)
                if has and not _INTERFACE.match(code):
                    found.append(code.strip())
        return list(dict.fromkeys(found))


def _files(patch: bytes, wanted: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    _, *parts = _FILE.split(patch.decode(errors="replace"))
    return (each for each in zip(parts[::2], parts[1::2], strict=True) if wanted(each[0]))


def _hunk_lines(section: str, marks: str) -> str:
    """Return the lines of one file's diff that start with any of `marks`, without the mark."""
    hunks = section.partition("\n@@")[2].split("\n")[1:]
    return "\n".join(line[1:] for line in hunks if line and line[0] in marks)


def _names(code: str) -> set[str]:
    """Return the names outside comments and sentences. A one-word string may name a flag or key."""
    bare = _PROSE.sub(lambda found: "" if re.search(r"\s", found[0]) else found[0], code)
    return set(_NAME.findall(bare))


def _keep_strings(found: re.Match[str]) -> str:
    is_string = found[0][0] in "\"'`" and found[0][:3] not in ('"""', "'''")
    return found[0] if is_string else ""


def _names_in_base(task_files: TaskFiles, names: set[str]) -> set[str]:
    if not names:
        return set()
    tree, wanted = task_files.snapshot.tree, "\n".join(names).encode() + b"\n"
    search = ("grep", "-I", "-h", "--only-matching", "--word-regexp", "--fixed-strings", "-f", "-")
    found = git(tree, *search, stdin=wanted, accept=(0, 1)) + git(tree, "ls-files")
    return names.intersection(_NAME.findall(found.decode(errors="replace")))


def _token_runs(text: str) -> set[tuple[str, ...]]:
    tokens = _TOKEN.findall(text.replace('"', "'"))
    return {tuple(tokens[at : at + _RUN_TOKENS]) for at in range(len(tokens) - _RUN_TOKENS + 1)}


def _is_code(run: tuple[str, ...]) -> bool:
    words = sum(token[0].isalnum() or token[0] == "_" for token in run)
    return words >= 2 and any(token in "()[]{}=<>+*/%" for token in run)
