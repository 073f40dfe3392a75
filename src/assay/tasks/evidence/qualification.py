"""Refuses a gold key on which a perfect score is impossible or ambiguous."""

from collections import defaultdict
from collections.abc import Iterator

from assay.errors import AssayError
from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.gold import Gold, Pair
from assay.tasks.evidence.text import composed, holds_name, name_key


def qualify(gold: Gold, corpus: Documents, instructions: str) -> None:
    """Raise one error that names every fault. `instructions` is all that workers are told."""
    faults = [
        *(f"{gold.shown}: {fault}." for fault in _ambiguities(gold)),
        *(f"{gold.shown}: {fault}." for fault in _untold_criteria(gold, name_key(instructions))),
        *_unsupported(gold, corpus),
    ]
    if faults:
        raise AssayError("\n".join(faults))


def _ambiguities(gold: Gold) -> Iterator[str]:
    owners, spellings = defaultdict(list), defaultdict(set)
    for entity, keys in gold.names.items():
        for key in sorted(keys):
            owners[key].append(entity)
    for key, entities in owners.items():
        if len(entities) > 1:
            yield f"the name {key!r} is shared by {' and '.join(map(repr, entities))}"
    first: dict[Pair, int] = {}
    for number, entry in enumerate(gold.entries, 1):
        spellings[name_key(entry.criterion)].add(entry.criterion)
        if first.setdefault(entry.pair, number) != number:
            yield f"entry {number} repeats the pair of entry {first[entry.pair]}; merge them"
    for spelled in spellings.values():
        if len(spelled) > 1:
            yield f"one criterion is spelled {' and '.join(map(repr, sorted(spelled)))}"


def _untold_criteria(gold: Gold, instructions: str) -> Iterator[str]:
    """Name each criterion that workers must give, but that no prompt tells them."""
    needed = {key for bound in gold.bindings.values() if len(bound) > 1 for key in bound}
    for key in sorted(needed):
        if not holds_name(instructions, key):
            yield (
                f"workers must name the criterion {key!r}, as a document shows it and another for "
                "one entity, but no prompt gives that name"
            )


def _unsupported(gold: Gold, corpus: Documents) -> Iterator[str]:
    """Name each listed document that cannot earn its pair. Citing any one of them must be right."""
    citing = defaultdict(list)
    for number, entry in enumerate(gold.entries, 1):
        place = f"{gold.shown}: entry {number} ({entry.entity!r}, {entry.criterion!r})"
        for document in map(composed, entry.documents):
            citing[document].append((place, entry.entity))
            if document not in corpus:
                yield f"{place}: the corpus has no document {document!r}."
    for document in corpus:  # all of them, since an agent may read any
        try:
            text = corpus[document]
        except AssayError as error:
            yield str(error)
            continue
        folded = name_key(text) if document in citing else ""
        for place, entity in citing[document]:
            if not any(holds_name(folded, name) for name in gold.names[entity]):
                yield (
                    f"{place}: no excerpt of {document!r} can earn it, as neither the entity nor "
                    "an alias stands there as a whole word."
                )
