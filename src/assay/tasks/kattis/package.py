"""Reads a contest problem in the Kattis package format: legacy, 2023-07 or 2025-09."""

import codecs
import os
import re
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from assay.common.files import is_junk_file
from assay.errors import AssayError
from assay.study.yaml.limits import read_within_limits
from assay.tasks.kattis.validator import read_flags
from assay.tasks.kind import Refused, read_text

_UNSUPPORTED = {
    "include": "it adds code to each solution (include/)",
    "graders": "it has graders of its own",
    "static_validator": "it judges a solution's source (static_validator/)",
}
_STATEMENTS = ("problem.en.md", "problem.en.tex", "problem.tex", "problem.*.md", "problem.*.tex")


class PackageLimits(Struct, frozen=True):
    """A problem's limits, in seconds and MiB. The defaults are the format's typical ones."""

    time_limit: float | None = None
    memory: int = 2048
    output: int = 8
    compilation_time: float = 60
    validation_time: float = 60


class _Metadata(Struct):
    type: str | list[str] = "pass-fail"
    validation: str = "default"
    validator_flags: str | None = None
    limits: PackageLimits | None = None
    constants: dict[str, Any] | None = None
    source: Any = None
    embargo_until: Any = None


class _Settings(Struct):
    """The settings of one case, or of a group of cases."""

    output_validator_flags: str | None = None
    output_validator_args: list[str | float] | None = None
    args: list[Any] = []


@dataclass(frozen=True)
class Case:
    """One test case, with the flags for its validator."""

    name: str
    input: Path
    answer: Path
    flags: tuple[str, ...]


@dataclass(frozen=True)
class ProblemPackage:
    """All that Assay uses of a problem."""

    statement: str
    limits: PackageLimits
    cases: tuple[Case, ...]
    """The samples come first."""
    validators: tuple[Path, ...]
    """The programs that check an output. With none, the default validator does."""
    published: date | None
    """The earliest day that the package allows."""

    @property
    def samples(self) -> list[Case]:
        return [case for case in self.cases if case.name.startswith("sample/")]


def read_package(folder: Path) -> ProblemPackage:
    """Read a problem's folder, or raise `Refused` if it cannot be judged here."""
    metadata = _parse(folder / "problem.yaml", _Metadata)
    types = metadata.type.split() if isinstance(metadata.type, str) else metadata.type
    modes = {*types, *metadata.validation.split()}
    if special := sorted(modes - {"pass-fail", "default", "custom"}):
        raise Refused(f"it is {' and '.join(special)}; only plain pass-fail problems are judged.")
    for name, cause in _UNSUPPORTED.items():
        if (folder / name).is_dir() and programs_in(folder / name):
            raise Refused(f"{cause}.")
    if metadata.constants:
        raise Refused("it has constants to put into its files.")
    validators = programs_in(folder / "output_validators") if "custom" in modes else []
    if (folder / "output_validator").is_dir():
        validators = [folder / "output_validator"]
    if "custom" in modes and not validators:
        raise Refused("its validation is custom, but output_validators/ holds no program.")
    cases = _cases(folder / "data", tuple((metadata.validator_flags or "").split()))
    for flags in () if validators else {case.flags for case in cases}:
        read_flags(flags)
    limits = metadata.limits or PackageLimits()
    return ProblemPackage(
        _statement(folder),
        msgspec.structs.replace(limits, time_limit=limits.time_limit or _judges_limit(folder)),
        cases,
        tuple(validators),
        _earliest_day(metadata),
    )


def programs_in(folder: Path) -> list[Path]:
    """List a folder's entries, without those that the format says to ignore."""
    return sorted(path for path in folder.glob("*") if _is_part(path.name))


def _is_part(name: str) -> bool:
    return name[0] not in ".-" and not is_junk_file(name)


def _parse(path: Path, shape: Any) -> Any:
    try:
        text = read_within_limits(path, path.name)
        return msgspec.convert(yaml.load(text, yaml.CSafeLoader) or {}, shape)
    except (AssayError, OSError, yaml.YAMLError, ValueError, msgspec.ValidationError) as error:
        raise Refused(f"its {path.name} cannot be used: {' '.join(str(error).split())}") from None


def _cases(data: Path, common: tuple[str, ...]) -> tuple[Case, ...]:
    """List the cases, each with the `common` flags and those of its nearest settings file."""

    @cache
    def flags_in(path: Path) -> tuple[str, ...] | None:
        settings = _parse(path, _Settings) if path.is_file() else _Settings()
        if settings.args:
            raise Refused(f"it passes arguments to a solution ({path.name}).")
        if settings.output_validator_args is not None:
            return tuple(map(str, settings.output_validator_args))
        flags = settings.output_validator_flags
        return None if flags is None else tuple(flags.split())

    cases = []
    for group in ("sample", "secret"):
        inputs: set[Path] = set()
        for parent, folders, files in os.walk(data / group, followlinks=True):
            if any(name.endswith(".files") for name in folders):
                raise Refused("it gives a solution files beside its standard input.")
            found_here = (Path(parent, name) for name in files if _is_part(name))
            halves = (path for path in found_here if path.suffix.lower() in (".in", ".ans"))
            inputs.update(path.with_suffix(".in") for path in halves)
        if group == "secret" and not inputs:
            raise Refused("data/secret holds no test case.")
        for path in sorted(inputs):
            name = str(path.relative_to(data).with_suffix(""))
            if not (path.is_file() and path.with_suffix(".ans").is_file()):
                raise Refused(f"its case {name} lacks an input or an answer (.in and .ans).")
            above = (each for each in path.parents if each.is_relative_to(data))
            places = (each / n for each in above for n in ("test_group.yaml", "testdata.yaml"))
            found = [flags_in(place) for place in (path.with_suffix(".yaml"), *places)]
            nearest = next((flags for flags in found if flags is not None), ())
            cases.append(Case(name, path, path.with_suffix(".ans"), common + nearest))
            _check_encoding(cases[-1])
    return tuple(cases)


def _check_encoding(case: Case) -> None:
    """Refuse a byte order mark, or CRLF where spaces count. Either would fail a right solution."""
    for path in (case.input, case.answer):
        with path.open("rb") as file:
            start = file.read(4096)
        shown = f"its data/{case.name}{path.suffix}"
        if start.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE)):
            raise Refused(f"{shown} starts with a byte order mark. Save it as UTF-8 with none.")
        if path == case.answer and "space_change_sensitive" in case.flags and b"\r\n" in start:
            raise Refused(f"{shown} has Windows line endings, and spaces count. Save it with LF.")


def _statement(folder: Path) -> str:
    for pattern in _STATEMENTS:
        for home in ("statement", "problem_statement"):
            for path in sorted((folder / home).glob(pattern)):
                text = read_text(path)
                # A contestant never saw the comments, which may hint at the solution.
                comments = r"(?<!\\)%.*" if path.suffix == ".tex" else r"(?s)<!--.*?-->"
                return re.sub(comments, "", text).strip()
    raise Refused("it has no statement in LaTeX or Markdown.")


def _judges_limit(folder: Path) -> float | None:
    """Read the time limit that DOMjudge keeps beside a legacy package, which has none itself."""
    patterns = {".timelimit": r"\s*", "domjudge-problem.ini": r"\s*timelimit\s*=\s*['\"]?"}
    for name, start in patterns.items():
        text = read_text(folder / name) if (folder / name).is_file() else ""
        if found := re.search(rf"^{start}(\d*[.,]?\d+)", text, re.MULTILINE):
            if "," in found[1]:
                raise Refused(f"its {name} has the time limit {found[1]}. Write it as in 2.5.")
            return float(found[1])
    return None


def _earliest_day(metadata: _Metadata) -> date | None:
    if isinstance(embargo := metadata.embargo_until, date):
        return date(embargo.year, embargo.month, embargo.day)
    years = re.findall(r"\b(?:19[7-9]|20\d)\d\b", str(metadata.source))
    return date(int(min(years)), 1, 1) if years else None
