"""Keeps runs that were made under different settings in different cells.

A format states what its source says of each run. Cells whose settings conflict get a suffix from
the settings that tell them apart, within one source and across a study's imports.
"""

import hmac
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, count
from typing import Any

from assay.common.files import sha256
from assay.common.secret_matcher import is_secret_name, looks_secret
from assay.errors import AssayError
from assay.record.imports import Settings

EVERY_TASK = ""
"""The scope of a setting that holds for all of a cell's runs."""
JOB = "job"
"""A made-up setting, which keeps jobs apart where the source does not record enough to."""
MAX_VARIANTS = 1000

_LEVELS_NAMED = 4
_DIGEST, _KEYED = "sha256:", "hmac:"
_SELF_EXPLAINING = re.compile(
    r"(model|provider|harness|agent)(_name|_id)?|(\w+_)?(version|effort)|score"
)
"""The settings whose values may be shown, and make a suffix without the setting's name."""
_WORD = re.compile(r"[\w.:@/+ -]{1,60}")
_VARIABLES = re.compile(r"(^|[._])(env|variables|headers)([._]|$)")


@dataclass(frozen=True)
class Variant:
    """An agent under one choice of settings."""

    name: str
    """The cell's name, unless another variant of that name has conflicting settings."""
    settings: Settings
    hints: Mapping[str, str] = field(default_factory=dict)
    """A better suffix than the value, for some settings. Hints are not stored."""
    example: str = ""
    """A file that holds one of its runs."""

    def without(self, names: Collection[str]) -> "Variant":
        """Drop these settings, and those under them: `env` also stands for `env.HOME`."""
        prefixes = tuple(f"{name}." for name in names)
        settings = {
            scope: {
                name: value
                for name, value in values.items()
                if name not in names and not name.startswith(prefixes)
            }
            for scope, values in self.settings.items()
        }
        return replace(self, settings=settings)

    def keyed(self, key: bytes) -> "Variant":
        """Replace each digest by one that nobody without `key` can test a guess against."""

        def hide(value: str) -> str:
            if not value.startswith(_DIGEST):
                return value
            return _KEYED + hmac.digest(key, value.encode(), "sha256").hex()[:32]

        settings = {
            scope: {name: hide(value) for name, value in values.items()}
            for scope, values in self.settings.items()
        }
        return replace(self, settings=settings)

    @property
    def identity(self) -> str:
        return sha256(json.dumps([self.name, self.settings], sort_keys=True).encode())

    @property
    def has_digests(self) -> bool:
        return any(_is_digest(value) for each in self.settings.values() for value in each.values())

    def differences(self, other: "Variant") -> list[tuple[str, str]]:
        """Return the scope and name of each conflict. A scope that only one has is no conflict."""
        return [
            (scope, name)
            for scope, ours in self.settings.items()
            if (theirs := other.settings.get(scope, ours)) != ours
            for name in ours | theirs
            if ours.get(name) != theirs.get(name)
        ]

    def joined(self, other: "Variant") -> "Variant":
        """Add the other variant's scopes to this one's."""
        return replace(self, settings=self.settings | other.settings)


def stated(values: Mapping[str, Any]) -> dict[str, str]:
    """Turn a source's settings into text, with the keys of mappings joined by dots.

    Numbers, switches and the names of models and versions are kept. All other values, and those of
    all variables, become digests. A setting that is empty is taken not to have been made.
    """
    texts: dict[str, str] = {}
    for name, value in values.items():
        if isinstance(value, dict) and name.count(".") < _LEVELS_NAMED:
            texts |= stated({f"{name}.{key}": each for key, each in value.items()})
        elif value is not None and value != []:
            texts[name] = _text(name, value)
    return texts


def is_variable(name: str) -> bool:
    """Return whether a setting holds variables or headers, whose values may be secret."""
    return bool(_VARIABLES.search(name))


def _text(name: str, value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    written = json.dumps(value, sort_keys=True, default=str)
    if not (is_variable(name) or is_secret_name(name)):
        if isinstance(value, int | float):
            return written
        is_word = isinstance(value, str) and _WORD.fullmatch(value) and not _is_digest(value)
        if is_word and _explains_itself(name) and not looks_secret(name, value):
            return str(value)
    return _DIGEST + sha256(written.encode())


def name_apart(new: Mapping[str, Variant], taken: dict[str, Variant]) -> dict[str, str]:
    """Give each of `new` a cell whose settings do not conflict with its own.

    `taken` has the cells that exist, and is brought up to date.
    """
    namesakes, cells = defaultdict(list), defaultdict(list)
    for variant in {each.identity: each for each in chain(taken.values(), new.values())}.values():
        namesakes[variant.name].append(variant)
    for cell, variant in taken.items():
        cells[variant.name].append(cell)
    for variants in namesakes.values():
        _check_count(variants)
    reserved = {variant.name for variant in new.values()}
    names = {}
    for key, variant in new.items():
        rivals = [each for each in namesakes[variant.name] if variant.differences(each)]
        proposed = "+".join([variant.name, *_suffixes(variant, rivals)])
        reusable = (
            cell
            for cell in cells[variant.name]
            if rivals or taken[cell].settings == variant.settings
        )
        for cell in chain(reusable, [proposed], (f"{proposed}+{n}" for n in count(2))):
            if cell in taken:
                if taken[cell].name == variant.name and not variant.differences(taken[cell]):
                    taken[cell] = taken[cell].joined(variant)
                    break
            elif cell == variant.name or cell not in reserved:
                taken[cell] = variant
                break
        names[key] = cell
    return names


def differing(variant: Variant, others: Iterable[Variant]) -> list[str]:
    """Return the names of the settings in which a variant conflicts with any of the others."""
    return list(dict.fromkeys(name for each in others for _, name in variant.differences(each)))


def _suffixes(variant: Variant, rivals: list[Variant]) -> list[str]:
    """Return up to four suffixes that tell a variant from its rivals, in the format's order."""
    suffixes: list[str] = []
    for scope, values in variant.settings.items():
        for name, value in values.items():
            left = [it for it in rivals if it.settings.get(scope, values).get(name) == value]
            if len(left) < len(rivals):
                suffixes.append(slug(variant.hints.get(name) or _suffix(name, value))[:50])
            rivals = left
    return list(filter(None, suffixes))[:4]


def _suffix(name: str, value: str) -> str:
    if _is_digest(value):
        return name.removeprefix("kwargs.")
    return value if _explains_itself(name) else f"{_last(name)}-{value}"


def _check_count(variants: list[Variant]) -> None:
    if len(variants) > MAX_VARIANTS:
        names = ", ".join(differing(variants[0], variants)[:5]) or "their tasks"
        raise AssayError(
            f"Runs of {variants[0].name} were made under more than {MAX_VARIANTS:,} different "
            f"settings. They differ in {names}. If one makes no difference, name it with --pool."
        )


def _is_digest(value: str) -> bool:
    return value.startswith((_DIGEST, _KEYED))


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def _explains_itself(name: str) -> bool:
    return bool(_SELF_EXPLAINING.fullmatch(_last(name)))


def slug(name: str) -> str:
    """Make a name safe for a file or a cell."""
    return re.sub(r"[^\w.+-]+", "-", name).strip("-._+")
