"""Finds the names by which code refers to other files. A file that code names is a needed one.

This reads text and resolves nothing, so it errs towards finding a reference.
"""

import re
from pathlib import PurePosixPath

MAX_SCANNED_BYTES = 2 << 20
"""A larger file is data or generated code, and is not read for references."""
LONGEST_CHAIN = 20
"""At most this many references in a row are followed."""

_SUFFIXES = {
    "python": "py pyx",
    "javascript": "js cjs mjs jsx ts cts mts tsx vue svelte",
    "rust": "rs",
    "go": "go",
    "java": "java kt scala",
    "other": "c cc cpp h hpp cs rb php sh swift zig ex exs lua pl pm",
}
_LANGUAGES = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_BUILD_FILE = re.compile(
    r"(^|/)((GNUm|M|m)akefile|CMakeLists\.txt|meson\.build|package\.json|setup\.cfg)$"
    r"|\.(mk|cmake|toml|gradle|kts|in)$"
)
_COMMENT = re.compile(r"^[ \t]*(#(?!include|\[)|//(?!go:embed)|/?\*).*", re.MULTILINE)
_QUOTED = re.compile(r"""(?<=['"`<])[^\s'"`<>]{1,300}(?=['"`>])""")
_IMPORT = re.compile(
    r"^[ \t]*(?:from [\w.]+ import \([^)]{0,2000}"
    r"|(?:from [\w.]+ import|import|use|(?:pub\S* )?mod|source|\.|//go:embed) .*)",
    re.MULTILINE,
)
_PACKAGE_FILES = ("__init__", "index", "mod")


def language_of(path: str) -> str:
    """Return the language of a code file, by its suffix, or "" for any other file."""
    return _LANGUAGES.get(path.rpartition(".")[2], "") if "." in path else ""


def can_refer(path: str) -> bool:
    """Return whether the file is code or a build file. A log or a manual makes no file needed."""
    return bool(language_of(path) or _BUILD_FILE.search(path))


def names_in(path: str, content: bytes, *, bare: bool = False) -> set[str]:
    """Return the parts of the paths and module names that a file imports or quotes.

    Every word of a build file counts. With `bare`, so does every word of code in a language such as
    Java, which uses a class without importing it.
    """
    if len(content) > MAX_SCANNED_BYTES:
        return set()
    text = _COMMENT.sub("", content.decode(errors="surrogateescape"))
    language = language_of(path)
    if path.endswith(".json") or (language and not (bare and language in ("java", "other"))):
        text = " ".join(_QUOTED.findall(text) + _IMPORT.findall(text))
    names = set(re.findall(r"[\w.-]+", text))
    return names | {part for name in names for part in name.split(".") if part}


def is_named(path: str, names: set[str]) -> bool:
    """Return whether one of `names` refers to the file. Code may be named without its suffix."""
    place = PurePosixPath(path)
    if place.name in names:
        return True
    module = place.parent.name if place.stem in _PACKAGE_FILES else place.stem
    return bool(language_of(path) or place.suffix == ".json") and module in names
