"""How a contest's solutions and validators are built and run."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from assay.tasks.kattis.package import programs_in
from assay.tasks.kind import Refused

PROGRAM = "/assay/program"
"""Where a built program is, read-only, as it runs."""


@dataclass(frozen=True)
class Language:
    """A language that solutions and validators may be written in."""

    title: str
    file: str
    """The name that a solution in it must have."""
    suffixes: tuple[str, ...]
    compiler: str | None = None

    def build(self, *sources: str) -> str | None:
        return self.compiler and self.compiler.format(shlex.join(sources))

    def run(self, main: str) -> str:
        if self.compiler:
            return f"{PROGRAM}/program"
        return f"python3 {PROGRAM}/{shlex.quote(main)}"


LANGUAGES = {
    "cpp": Language(
        "C++",
        "solution.cpp",
        (".cpp", ".cc", ".cxx", ".c++", ".C"),
        "g++ -O2 -std=gnu++20 -o program {}",
    ),
    "c": Language("C", "solution.c", (".c",), "gcc -O2 -std=gnu17 -o program {} -lm"),
    "python": Language("Python 3", "solution.py", (".py", ".py3")),
}


def accepted_solution(folder: Path, languages: tuple[str, ...]) -> tuple[str, bytes] | None:
    """Return the new name and the text of the jury's first one-file solution in these languages."""
    for language in (LANGUAGES[name] for name in languages):
        for path in programs_in(folder / "submissions/accepted"):
            files = programs_in(path) if path.is_dir() else [path]
            if len(files) == 1 and files[0].suffix in language.suffixes and files[0].is_file():
                text = files[0].read_bytes()
                if b"python2" not in text.partition(b"\n")[0]:
                    return language.file, text
    return None


def validator_commands(program: Path) -> tuple[str, str]:
    """Return the commands that build a validator, in a folder of its files, and that run it."""
    names = [path.name for path in programs_in(program)] if program.is_dir() else [program.name]
    if {"build", "run"} & {*names}:
        build = "chmod +x build && ./build && " if "build" in names else ""
        return f"{build}chmod +x run", f"{PROGRAM}/run"
    for language in LANGUAGES.values():
        sources = [name for name in names if Path(name).suffix in language.suffixes]
        mains = [name for name in sources if name in ("main.py", "__main__.py")] or sources
        if sources and (language.compiler or len(mains) == 1):
            return language.build(*sources) or "true", language.run(mains[0])
    raise Refused(f"its validator {program.name} is not C, C++, Python or a `run` script.")
