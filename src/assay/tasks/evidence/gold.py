"""The gold key: which entities meet which criteria, and which documents show it."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Annotated, NamedTuple

import msgspec

from assay.common.files import decode_text
from assay.errors import AssayError
from assay.tasks.evidence.text import composed, name_key
from assay.workspaces.task_files import MAX_GOLD_BYTES

_Text = Annotated[str, msgspec.Meta(min_length=1, max_length=500)]


class Pair(NamedTuple):
    """An entity and a criterion that it meets. An answer is scored by the pairs that it earns."""

    entity: str
    criterion: str


class GoldEntry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One item of gold.json: a pair, the documents that show it, and the entity's other names."""

    entity: _Text
    criterion: _Text
    documents: Annotated[tuple[_Text, ...], msgspec.Meta(min_length=1)]
    aliases: tuple[_Text, ...] = ()

    @property
    def pair(self) -> Pair:
        return Pair(self.entity, self.criterion)


class Gold:
    """The entries, indexed. An alias belongs to its entity, whichever entry gives it."""

    def __init__(self, entries: Iterable[GoldEntry], shown: str = "gold.json") -> None:
        self.entries = tuple(entries)
        self.shown = shown
        self.pairs = frozenset(entry.pair for entry in self.entries)
        self.names: dict[str, set[str]] = defaultdict(set)
        """The keys of each entity's name and aliases."""
        self.bindings: dict[tuple[str, str], dict[str, Pair]] = defaultdict(dict)
        """The pairs that a document shows for an entity, by their criterion's key."""
        for entry in self.entries:
            self.names[entry.entity].update(map(name_key, (entry.entity, *entry.aliases)))
            for document in entry.documents:
                bound = self.bindings[entry.entity, composed(document)]
                bound[name_key(entry.criterion)] = entry.pair
        self.entities = {key: entity for entity, keys in self.names.items() for key in keys}


def read_gold(data: bytes, shown: str) -> Gold:
    """Read gold.json. One error names every faulty entry."""
    if len(data) > MAX_GOLD_BYTES:
        raise AssayError(f"{shown} is larger than the limit of {MAX_GOLD_BYTES:,} bytes.")
    try:
        items = json.loads(decode_text(data), object_pairs_hook=_Object, parse_int=float)
    except UnicodeDecodeError as error:
        raise AssayError(f"{shown} is not UTF-8 text, at byte {error.start:,}.") from None
    except json.JSONDecodeError as error:
        raise AssayError(f"{shown}:{error.lineno}: this is not JSON: {error.msg}.") from None
    except RecursionError:
        raise AssayError(f"{shown} is nested too deeply to be a gold key.") from None
    if not isinstance(items, list) or not items:
        form = "{entity, aliases, criterion, documents}"
        raise AssayError(f"{shown} must be a list of at least one {form}.")
    entries, faults = [], []
    for number, item in enumerate(items, 1):
        try:
            entries.append(_entry(item))
        except (msgspec.ValidationError, ValueError) as error:
            faults.append(f"{shown}: entry {number}: {error}.")
    if faults:
        raise AssayError("\n".join(faults))
    return Gold(entries, shown)


class _Object(dict[str, object]):
    """A JSON object that notes a repeated field, of which `json` would silently keep the last."""

    def __init__(self, fields: list[tuple[str, object]]) -> None:
        super().__init__(fields)
        self.repeats = len(fields) > len(self)


def _entry(item: object) -> GoldEntry:
    if isinstance(item, _Object) and item.repeats:
        raise ValueError("a field is given twice; keep one")
    entry = msgspec.convert(item, GoldEntry)
    for text in (entry.entity, entry.criterion, *entry.aliases, *entry.documents):
        if not text.encode().strip() or not name_key(text):  # encoding refuses a lone surrogate
            raise ValueError("a name, criterion or document is blank")
    return entry
