"""Keeps a plan's private text apart from it, so that the plan itself can be published.

The stored plan has a salted commitment in place of each text. The texts and their salts go in
blobs of their own, one for each topic. A salted plan treats each digest of private content in
the same way, since that would confirm a guess.

`Texts` is stored in the record: never reinterpret it.
"""

import hmac
import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import fields, replace

from assay.common.files import sha256
from assay.errors import AssayError
from assay.study.cells import Cell, McpServer
from assay.study.design import Script
from assay.study.environments import Environment, Service, is_sif
from assay.study.plan import Plan
from assay.study.secrets import PROMPT
from assay.study.tasks import Commit, ExternalSource, Folder, Release, Releases, Task

SETTINGS, COMMANDS, REFUSALS, RELEASES = TOPICS = (
    "plan_settings",
    "plan_commands",
    "plan_refusals",
    "plan_releases",
)
"""The topics of private text. Each is a kind of blob."""
PROMPTS, SOURCES, ENVIRONMENTS, SETUP, BLOB_SALT = (
    "plan_prompts",
    "plan_sources",
    "plan_environments",
    "plan_setup",
    "plan_salt",
)
"""The topics of a salted plan's `digests`."""
MAX_PLAN_BYTES = 256 << 20

Texts = list[tuple[str, str]]
"""Pairs of a salt and its text."""

# A field of text that is not named here is private, and so is any that is added later.
_PUBLIC: dict[type, tuple[str, str]] = {
    Cell: (
        SETTINGS,
        "harness model effort version tools add_files other_models served_as backend login "
        "predictions",
    ),
    McpServer: (SETTINGS, ""),
    Script: (SETTINGS, ""),
    Environment: (SETTINGS, "image dockerfile workdir secrets runtime"),
    Service: (SETTINGS, "name image"),
    Task: (COMMANDS, "kind environment files labels canaries"),
    Releases: (RELEASES, ""),
    Release: (RELEASES, ""),
}
_SOURCE_DIGESTS: dict[type, tuple[str, ...]] = {
    Commit: ("base",),
    Folder: ("digest",),
    ExternalSource: ("base",),
}
_TEXT_TYPES = (str, str | None, tuple[str, ...], tuple[str, ...] | None, dict[str, str])
_COMMITMENT = re.compile(rb'"withheld:([0-9a-f]{64})"')


def split_plan(plan: Plan, seed: bytes | None, earlier: Texts) -> dict[str, bytes]:
    """Return a plan's blobs by kind, `plan` first.

    A text keeps its salt from `earlier`, so that two plans can be compared.
    """
    salts = {text: salt for salt, text in earlier}
    key = seed or secrets.token_bytes(32)
    found: dict[str, dict[str, str]] = defaultdict(dict)

    def withhold(topic: str, text: str, salt: str) -> str:
        found[topic][salt] = text
        return f"withheld:{_commitment(salt, text)}"

    def commit(topic: str, text: str) -> str:
        return withhold(topic, text, salts.get(text) or _derive(key, f"plan text {text}"))

    def commit_digest(topic: str, digest: str) -> str:
        return withhold(topic, digest, _derive(plan.salt.encode(), f"plan digest {digest}"))

    public = replace(plan, hashed=UNSET)
    if plan.salt:
        public = _rewrite_digests(public, commit_digest)
        salt = commit(SETTINGS, _derive(plan.salt.encode(), "config hashes"))
        public = _with_config_salt(public, salt)
    public = _rewrite_plan(public, commit)
    blobs = {topic: msgspec.json.encode(list(texts.items())) for topic, texts in found.items()}
    texts = {topic: sha256(content) for topic, content in blobs.items() if topic in TOPICS}
    digests = {topic: sha256(content) for topic, content in blobs.items() if topic not in TOPICS}
    return {"plan": msgspec.json.encode(replace(public, texts=texts, digests=digests)), **blobs}


def join_plan(stored: bytes, texts: Texts, digests: Iterable[tuple[str, str]] = ()) -> Plan:
    """Put a stored plan's texts back. A commitment whose text is not given stays as it is."""
    whole = _open(stored, texts)
    if not whole.salt:
        return replace(whole, hashed=UNSET)
    plan = _with_config_salt(_open(stored, [*texts, *digests]), UNSET)
    return replace(plan, hashed=replace(whole, hashed=UNSET))


def _open(stored: bytes, texts: Texts) -> Plan:
    quoted = {_commitment(salt, text).encode(): msgspec.json.encode(text) for salt, text in texts}
    if sum(len(quoted.get(each, b"")) for each in _COMMITMENT.findall(stored)) > MAX_PLAN_BYTES:
        raise AssayError(f"The plan, with its text, is larger than {MAX_PLAN_BYTES >> 20} MB.")
    whole = _COMMITMENT.sub(lambda found: quoted.get(found[1], found[0]), stored)
    return replace(msgspec.json.decode(whole, type=Plan), texts={}, digests={})


def _with_config_salt(plan: Plan, salt: str | UnsetType) -> Plan:
    """Salt every config hash, by salting the environments that they all cover."""
    salted = {name: replace(each, salt=salt) for name, each in plan.environments.items()}
    return replace(plan, environments=salted)


def _derive(key: bytes, purpose: str) -> str:
    return hmac.digest(key, purpose.encode(), "sha256").hex()


def bare_topics(stored: Plan) -> set[str]:
    """Return the topics whose text a stored plan holds in the open, as an early release's does."""
    bare: dict[str, str] = {}
    _rewrite_plan(stored, lambda topic, text: bare.setdefault(topic, text))
    return bare.keys() - stored.texts


def _commitment(salt: str, text: str) -> str:
    return sha256(f"{salt}\n{text}".encode())


def _rewrite_plan(plan: Plan, change: Callable[[str, str], str]) -> Plan:
    """Apply `change(topic, text)` to each private text of a plan."""
    design = plan.design
    parts = {
        name: _rewrite(getattr(design, name), None, change)
        for name in ("environments", "scripted", "cells", "tasks")
    }
    refusals = _rewrite(design.refusals, REFUSALS, change)
    return replace(plan, design=replace(design, refusals=refusals, **parts))


def _rewrite_digests(plan: Plan, change: Callable[[str, str], str]) -> Plan:
    """Apply `change` to the digests that have no salt of their own, which `_rewrite` skips."""

    def fields_of(value: Any, topic: str, *names: str) -> Any:
        return replace(value, **{it: _rewrite(getattr(value, it), topic, change) for it in names})

    def task(spec: Task) -> Task:
        names = _SOURCE_DIGESTS.get(type(spec.source), ())
        files = spec.files | {PROMPT: change(PROMPTS, spec.files[PROMPT])}
        return replace(spec, source=fields_of(spec.source, SOURCES, *names), files=files)

    design = plan.design
    cells = {
        name: fields_of(cell, SETUP, "add_files", "predictions")
        for name, cell in design.cells.items()
    }
    environments = {
        name: fields_of(each, ENVIRONMENTS, "dockerfile")
        for name, each in design.environments.items()
    }
    # A pinned environment's digest holds fingerprints of its variables, setup and services.
    topics = {
        name: ENVIRONMENTS if _is_private(each) else SOURCES
        for name, each in design.environments.items()
    }
    pinned_environments = {
        name: fields_of(each, topics[name], "digest", "contents")
        for name, each in plan.environments.items()
    }
    tasks = {name: task(spec) for name, spec in design.tasks.items()}
    design = replace(design, cells=cells, environments=environments, tasks=tasks)
    setup_blobs, salt = _rewrite(plan.setup_blobs, SETUP, change), change(BLOB_SALT, plan.salt)
    return replace(
        plan, design=design, environments=pinned_environments, setup_blobs=setup_blobs, salt=salt
    )


def _is_private(environment: Environment) -> bool:
    return bool(_rewrite(environment, None, lambda *_: "") != environment)


def _rewrite(value: Any, topic: str | None, change: Callable[[str, str], str]) -> Any:
    """Apply `change` to the private texts in a value. `topic` is None outside a private field."""
    if isinstance(value, str):
        return change(topic, value) if topic and value else value
    if isinstance(value, tuple):
        return tuple(_rewrite(each, topic, change) for each in value)
    if isinstance(value, dict):
        return {name: _rewrite(each, topic, change) for name, each in value.items()}
    if type(value) in _PUBLIC:
        topics = _topics(value.__class__)
        if isinstance(value, Environment) and is_sif(value.image):  # a path on the author's machine
            topics = topics | {"image": SETTINGS}
        own = {name: _rewrite(getattr(value, name), its, change) for name, its in topics.items()}
        return replace(value, **own)
    return value


@cache
def _topics(struct: type[Struct]) -> dict[str, str | None]:
    """Return the topic of each private field of a struct, or None if the field is not text."""
    topic, public = _PUBLIC[struct]
    return {
        field.name: topic if field.type in _TEXT_TYPES else None
        for field in fields(struct)
        if field.name not in public.split()
    }
