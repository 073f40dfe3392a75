"""Renders the schemas as the reference of settings, in Markdown.

The manual holds this page, and `assay init` gives a new study its own copy.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from assay.study.yaml.file import Schema, as_tuple, load_schema

_INTRODUCTION = """\
# Settings

This page is generated from Assay's schemas. An unknown or duplicate key is an error. In a
setting's path, `NAME` stands for a name that you choose, and `[]` for each item of a list.
"""
_TYPE_NAMES = {
    "object": "mapping",
    "array": "list",
    "string": "text",
    "integer": "integer",
    "number": "number",
    "boolean": "true or false",
}


@dataclass(frozen=True)
class Setting:
    """One key of a YAML file, at the place where the page lists it."""

    section: str
    parent: str
    """The path from the section to the mapping that holds the key, such as `pool.`."""
    key: str
    schema: Schema
    required: bool

    @property
    def path(self) -> str:
        return self.parent + self.key


@dataclass(frozen=True)
class _Section:
    level: int
    title: str
    schema: Schema
    settings: list[Setting]


def settings_page() -> str:
    """Return the whole page. A setting that several places take is described at only one."""
    sections = list(_sections())
    homes: dict[tuple[str, int], Setting] = {}
    for setting in sorted(all_settings(), key=lambda each: each.parent.count(".")):
        homes.setdefault(_identity(setting), setting)
    headings = {section.title for section in sections}
    blocks = [_INTRODUCTION.strip()]
    for section in sections:
        blocks += [f"{'#' * section.level} {section.title}", section.schema["description"]]
        if section.settings:
            rows = _rows(section.settings, homes, headings if section.level == 2 else set())
            blocks.append(
                "\n".join(["| Setting | Type | Default | Meaning |", "|---" * 4 + "|", *rows])
            )
    return "\n\n".join(blocks) + "\n"


def all_settings() -> list[Setting]:
    """Return every key of every file that users write."""
    return [setting for section in _sections() for setting in section.settings]


def _sections() -> Iterator[_Section]:
    config, task = load_schema("config"), load_schema("task")
    top = [it for it in _settings(config["title"], config, "") if not it.parent]
    yield _Section(2, config["title"], config, top)
    for key, schema in config["properties"].items():
        if settings := list(_settings(key, _holder(schema)[1], "")):
            yield _Section(3, key, schema, settings)
    yield _Section(2, task["title"], task, [])
    for choice in task["oneOf"]:
        kind = choice["$ref"].rpartition("/")[2]
        title, schema = f"kind: {kind}", task["$defs"][kind]
        yield _Section(3, title, schema, list(_settings(title, schema, "")))
    suite = task["$defs"]["suite"]
    yield _Section(2, suite["title"], suite, list(_settings(suite["title"], suite, "")))


def _settings(section: str, holder: Schema, parent: str) -> Iterator[Setting]:
    """Yield a mapping's keys, each followed by the keys within it."""
    for key, schema in holder.get("properties", {}).items():
        yield Setting(section, parent, key, schema, key in holder.get("required", ()))
        steps, inner = _holder(schema)
        yield from _settings(section, inner, f"{parent}{key}{steps}.")


def _holder(schema: Schema) -> tuple[str, Schema]:
    """Find the mapping with fixed keys inside lists and named entries, and the path to it."""
    if "properties" not in schema:
        for step, keyword in ((".NAME", "additionalProperties"), ("[]", "items")):
            if isinstance(inner := schema.get(keyword), dict):
                steps, holder = _holder(inner)
                return step + steps, holder
    return "", schema


def _identity(setting: Setting) -> tuple[str, int]:
    """Places that share a setting through a YAML alias share its schema object too."""
    return setting.key, id(setting.schema)


def _rows(
    settings: list[Setting], homes: dict[tuple[str, int], Setting], headings: set[str]
) -> Iterator[str]:
    """Yield a row for each setting, or one for a run of settings that are described elsewhere."""

    def place(setting: Setting) -> tuple[str, str, str] | None:
        home = homes[_identity(setting)]
        return None if home == setting else (setting.parent, home.section, home.parent)

    shared = [f"{it.path}{_holder(it.schema)[0]}." for it in settings if place(it)]
    listed = (it for it in settings if not it.parent.startswith(tuple(shared)))
    for elsewhere, run in groupby(listed, place):
        if elsewhere:
            parent, section, home_parent = elsewhere
            keys = ", ".join(f"`{setting.key}`" for setting in run)
            keys = f"Under `{parent[:-1]}`: {keys}" if parent else keys
            home = f"`{home_parent[:-1]}` in " if home_parent else ""
            yield f"| {keys} | | | As under {home}{_link(section)}. |"
            continue
        for setting in run:
            schema = setting.schema
            in_section = setting.key in headings and setting.section == "config/config.yaml"
            meaning = f"See {_link(setting.key)}." if in_section else schema["description"]
            yield f"| `{setting.path}` | {_type(schema)} | {_default(setting)} | {meaning} |"


def _link(title: str) -> str:
    return f"[{title}](#{re.sub(r'[^a-z_ ]', '', title).replace(' ', '-')})"


def _type(schema: Schema) -> str:
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    return " or ".join(_TYPE_NAMES[name] for name in as_tuple(schema.get("type", "string")))


def _default(setting: Setting) -> str:
    if "default" in setting.schema:
        return "`" + json.dumps(setting.schema["default"]).replace('"', "") + "`"
    return "required" if setting.required else ""
