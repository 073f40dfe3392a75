"""Reads a YAML file against a JSON Schema, and names the line of any mistake."""

import difflib
import math
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from assay.errors import ConfigError
from assay.study.yaml.limits import MAX_BYTES as MAX_BYTES
from assay.study.yaml.limits import MAX_DEPTH, read_within_limits

if TYPE_CHECKING:
    from jsonschema import ValidationError

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""
Schema = dict[str, Any]

_TYPE_WORDS = {
    "object": "a mapping of names to values",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a phrase that offers the nearest known name, or else lists the choices."""
    by_folded = {choice.casefold(): choice for choice in known}
    if nearest := difflib.get_close_matches(name[:200].casefold(), by_folded, n=1):
        return f"did you mean {by_folded[nearest[0]]!r}?"
    choices = list(by_folded.values())
    listed = ", ".join([*choices[:20], "..."] if len(choices) > 20 else choices)
    return f"the choices are {listed}" if choices else "there are none"


def as_tuple(value: str | Iterable[str]) -> tuple[str, ...]:
    """Return the value of a setting that takes one name or a list of them."""
    return (value,) if isinstance(value, str) else tuple(value)


class _SchemaLoader(yaml.CSafeLoader):
    """Reads a schema, in which `!include NAME` stands for `load_schema(NAME)`."""


@cache
def load_schema(name: str) -> Schema:
    """Load a file of schemas/, or with `FILE#PART`, one of that file's `$defs`."""
    file, _, part = name.partition("#")
    path = Path(__file__).with_name("schemas") / f"{file}.schema.yaml"
    schema: Schema = (
        load_schema(file)["$defs"][part] if part else yaml.load(path.read_bytes(), _SchemaLoader)
    )
    return schema


_SchemaLoader.add_constructor("!include", lambda _, node: load_schema(node.value))


class YamlFile:
    """A YAML file whose errors name the file, the line and the setting."""

    def __init__(self, path: Path, shown: str, *, may_be_empty: bool = False) -> None:
        self._shown = shown
        self._lines: dict[Place, int] = {}
        if not path.is_file():
            raise ConfigError(f"{shown} is missing.")
        try:
            root = yaml.compose(read_within_limits(path, shown), yaml.CSafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = " ".join(filter(None, (error.problem, error.context)))
            raise ConfigError(f"{shown}:{line}: this is not YAML: {cause}.") from None
        except yaml.YAMLError as error:
            line = path.read_bytes().count(b"\n", 0, getattr(error, "position", 0)) + 1
            cause = str(error).partition("\n")[0]
            raise ConfigError(f"{shown}:{line}: this is not UTF-8 text: {cause}.") from None
        if root is None and not may_be_empty:
            raise ConfigError(f"{shown} is empty.")
        self._root: yaml.Node = root or yaml.MappingNode("", [], yaml.Mark(shown, 0, 0, 0, None, 0))

    def read(self, schema: Schema) -> dict[str, Any]:
        """Return the file's values, or raise the first mistake that the schema finds."""
        from jsonschema import Draft202012Validator  # It is slow to import, and workers need none.

        value: dict[str, Any] = self._convert(self._root, schema, ())
        mistakes = Draft202012Validator(schema).iter_errors(value)
        if mistake := next(iter(mistakes), None):
            raise self.error(tuple(mistake.absolute_path), _explain(mistake))
        return value

    def error(self, place: Place, cause: str) -> ConfigError:
        """Return an error at this place, or at its nearest parent that the file has."""
        known = (place[:length] for length in range(len(place), -1, -1))
        line = next(self._lines[prefix] for prefix in known if prefix in self._lines)
        path = ".".join(f"{part!s:.200}" for part in place)
        return ConfigError(f"{self._shown}:{line}: {path + ': ' if path else ''}{cause}")

    def require(self, name: str, known: Collection[str], what: str, place: Place) -> None:
        """Raise an error with a suggestion, unless `name` is among those known."""
        if name not in known:
            raise self.error(place, f"{name!r:.200} is not {what}; {suggest(name, known)}")

    def selection(
        self, place: Place, values: dict[str, Any], known: dict[str, list[str]]
    ) -> dict[str, tuple[str, ...]]:
        """Read a `where`: for each label, the values that are chosen."""
        selection = {label: as_tuple(chosen) for label, chosen in values.items()}
        for label, chosen in selection.items():
            self.require(label, known, "a label", place)
            for value in chosen:
                self.require(value, known[label], f"a value of {label}", place)
        return selection

    def _convert(self, node: yaml.Node, schema: Schema, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        if len(place) > MAX_DEPTH:
            raise self.error(place, f"through aliases, this is nested more than {MAX_DEPTH} deep.")
        if isinstance(node, yaml.MappingNode):
            return {
                name: self._convert(value, self._field(schema, name, place), (*place, name))
                for name, value in self._pairs(node, place).items()
            }
        if isinstance(node, yaml.SequenceNode):
            items = schema.get("items", {})
            return [self._convert(item, items, (*place, n)) for n, item in enumerate(node.value)]
        if node.value == "" and not node.style:  # type: ignore[attr-defined]
            return None
        return _scalar(node.value, schema.get("type", "string"))

    def _pairs(self, node: yaml.Node, place: Place, merges: int = 0) -> dict[str, yaml.Node]:
        """Return a mapping's nodes by key, with `<<` merged and duplicate keys refused."""
        if not isinstance(node, yaml.MappingNode) or merges > 3:
            raise self.error(place, "'<<' takes mappings, merged at most three deep.")
        inherited: dict[str, yaml.Node] = {}
        own: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(place, "a key must be a plain name.")
            if key.value == "<<":
                for parent in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self._pairs(parent, place, merges + 1) | inherited
                continue
            here = (*place, key.value)
            first_line, self._lines[here] = self._lines.get(here), key.start_mark.line + 1
            if key.value in own:
                raise self.error(here, f"duplicate key, first on line {first_line}; keep one.")
            own[key.value] = value
        return inherited | own

    def _field(self, schema: Schema, name: str, place: Place) -> Schema:
        known = schema.get("properties", {})
        field: Schema | bool = known.get(name, schema.get("additionalProperties", {}))
        if isinstance(field, bool):
            raise self.error((*place, name), f"unknown key; {suggest(name, known)}")
        return field


def _scalar(text: str, wanted: str | list[str]) -> object:
    """Convert text to the type that the schema wants.

    YAML's own guesses would make 1.1 of 1.10, False of no, and 8 of 010.
    """
    if wanted == "boolean":
        return yaml.constructor.SafeConstructor.bool_values.get(text.lower(), text)
    if wanted in ("integer", "number"):
        with suppress(ValueError):
            if math.isfinite(number := float(text)):
                return int(number) if number.is_integer() else number
    return text


def _explain(mistake: "ValidationError") -> str:
    schema: Any = mistake.schema
    value: Any = mistake.instance
    match mistake.validator:
        case "enum":
            return f"{value!r:.200} is not known; {suggest(str(value), schema['enum'])}"
        case "type":
            types = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
            found = "nothing" if value is None else f"{value!r:.60}"
            return f"expected {' or '.join(_TYPE_WORDS[name] for name in types)}, found {found}."
        case "required":
            missing = next(name for name in schema["required"] if name not in value)
            return f"{missing!r} is missing."
        case "uniqueItems":
            return "an item is listed twice."
        case "pattern":
            # What fails here may be a key, or an address with a password.
            shown = "this" if schema.get("writeOnly") or "@" in value else f"{value!r:.60}"
            return f"{shown} is not {schema['title']}."
    return f"{mistake.message}."
