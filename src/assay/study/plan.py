"""The plan: a design with everything that it left open resolved and pinned."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from assay.common.files import fingerprint
from assay.study.design import Design
from assay.study.keys import Key
from assay.study.parts import SYNTHESIS
from assay.study.prices import Price

MAX_RETRIES = 2


class PinnedEnvironment(Struct, frozen=True):
    """An environment as a sandbox provides it."""

    digest: str
    platform: str
    """What an agent program must be built for, such as `x86_64` or `aarch64-musl`."""
    has_python: bool = True
    salt: str | UnsetType = UNSET
    """A salt that keeps a config hash from confirming a guess. It is set only in `Plan.hashed`."""
    contents: tuple[str, ...] | UnsetType = UNSET
    """A digest of the layers and settings of each Docker image in `digest`.

    Unlike an image's id, that is the same in every engine. It is unset by default, to keep older
    config hashes.
    """


class Program(Struct, frozen=True):
    """The agent program that a cell's harness installs."""

    version: str
    digests: dict[str, str]
    """The digest of the installed build, by platform."""


class Plan(Struct, frozen=True, dict=True):
    """A design, with its sandbox, images, programs, prices and required tests pinned."""

    design: Design
    sandbox: str
    environments: dict[str, PinnedEnvironment]
    prices: dict[str, Price]
    price_sources: dict[str, str]
    programs: dict[str, Program]
    """Each cell's agent program."""
    tests: dict[str, str]
    """Each task's blob of required tests, or of an evidence task's commitments."""
    texts: dict[str, str] = {}
    """The blobs that hold a stored plan's private text, by kind. It is empty once opened."""
    clients: dict[str, str] = {}
    """How each cell's harness talks to the provider, unless it does so in the generic way."""
    salt: str = ""
    """The key from which its private blobs' salts are derived. Plans up to 0.3.0 have none."""
    digests: dict[str, str] = {}
    """The blobs that hold the digests of private content that a salted plan withholds, by kind."""
    setup_blobs: dict[str, str] = {}
    """The digest by which cells name each salted `setup` blob's content, by the blob's name."""
    hashed: "Plan | UnsetType" = UNSET
    """A salted plan with its texts, but with commitments for its digests. It is never stored."""

    @property
    def for_hashing(self) -> "Plan":
        """The plan that docs/record.md calls "whole". No hash of it can confirm a guess."""
        return self if self.hashed is UNSET else self.hashed

    def without_salts(self) -> "Plan":
        """Return what the plan says of the study, less how the record keeps that private."""
        return replace(self, salt="", setup_blobs={}, hashed=UNSET)

    def setup_blob(self, digest: str) -> str:
        """Return the name of the blob that holds a file which a cell adds, or its predictions."""
        return self._setup_names.get(digest, digest)

    @cached_property
    def _setup_names(self) -> dict[str, str]:
        return {digest: name for name, digest in self.setup_blobs.items()}

    def config_hash(self, key: Key) -> str:
        """Return a hash that is equal for two attempts of a cell under the same settings."""
        plan = self.for_hashing
        settings = plan.design.cell_of(key)
        return fingerprint(
            settings.for_hashing(),
            plan.design.scripted.get(settings.model or ""),
            plan.programs.get(key.cell),
            plan.sandbox,
            plan.environments,
        )[:16]

    def criteria(self, task: str) -> str:
        """Return a hash of everything that a verdict depends on, but the patch. Grades cite it."""
        plan = self.for_hashing
        # Whether there is an Output B matters even where no synthesis was needed.
        synthesis = [SYNTHESIS] if plan.design.synthesizes else []
        return fingerprint(
            *synthesis,
            plan.design.tasks[task].files,
            plan.tests[task],
            plan.pinned_environment(task).digest,
            plan.design.limits.for_tests,
        )

    def pinned_environment(self, task: str) -> PinnedEnvironment:
        return self.environments[self.design.tasks[task].environment]


class SettingChange(Struct, frozen=True):
    """One value that differs between two plans, or other structs."""

    path: tuple[str, ...]
    before: Any
    after: Any

    def __str__(self) -> str:
        place = ".".join(self.path)
        if isinstance(self.before, dict) or isinstance(self.after, dict):
            return f"{place} was {'added' if self.before is None else 'removed'}"
        before, after = (msgspec.json.encode(value).decode() for value in (self.before, self.after))
        return (
            f"{place}: {before} -> {after}" if len(before + after) < 200 else f"{place} has changed"
        )


def changes(before: Struct, after: Struct) -> list[SettingChange]:
    """List the values that differ between two structs. A plan's salts do not count."""
    declared = (
        each.without_salts() if isinstance(each, Plan) else each for each in (before, after)
    )
    was, now = map(msgspec.to_builtins, declared)
    return list(_changes(was, now, ()))


def _changes(before: Any, after: Any, path: tuple[str, ...]) -> Iterator[SettingChange]:
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for name in before | after:
            yield from _changes(before.get(name), after.get(name), (*path, str(name)))
    else:
        yield SettingChange(path, before, after)
