"""Makes right answers from the gold key, for scripted workers."""

from collections.abc import Iterator
from itertools import islice

from assay.tasks.evidence.answers import AnswerRecord
from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.gold import Gold, GoldEntry
from assay.tasks.evidence.metric import score
from assay.tasks.evidence.text import composed, query_pattern

_MARGIN_CHARACTERS = 80
_MOST_TRIES = 200


def cite(gold: Gold, corpus: Documents, entry: GoldEntry) -> AnswerRecord | None:
    """Return a record that earns the entry's pair, if one can be found."""
    for record in islice(_candidates(gold, corpus, entry), _MOST_TRIES):
        if entry.pair in score(gold, corpus, [record]).credited:
            return record
    return None


def _candidates(gold: Gold, corpus: Documents, entry: GoldEntry) -> Iterator[AnswerRecord]:
    """Yield a record for each mention of the entity, with the nearby part of its line."""
    for document in map(composed, entry.documents):
        text = corpus[document]
        for name in sorted(gold.names[entry.entity]):
            for found in query_pattern(name).finditer(text):
                before = text[max(0, found.start() - _MARGIN_CHARACTERS) : found.start()]
                after = text[found.end() : found.end() + _MARGIN_CHARACTERS]
                excerpt = before.rpartition("\n")[2] + found[0] + after.partition("\n")[0]
                yield AnswerRecord(entry.entity, document, excerpt, entry.criterion)
