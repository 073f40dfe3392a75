"""Why an output scored as it did, in a form that needs neither the corpus nor the gold to read.

These structs are the `marks` blob. Add fields with defaults; never rename or reinterpret one.
"""

from collections import Counter

from msgspec import Struct

from assay.record.entries import Outcome, ZeroCause
from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.metric import in_context
from assay.tasks.evidence.pooling import AnswerPool, ScoredPool

MOST_IN_CONTEXT = 2_000
"""How many records of one output are stored with their surroundings."""


class Mark(Struct, frozen=True, omit_defaults=True, gc=False):
    """One record of an answer, with the reason that it was or was not credited."""

    entity: str
    document: str
    excerpt: str
    reason: str
    criterion: str = ""
    """The criterion, as the agent gave it."""
    context: tuple[str, str, str] | None = None
    """The document's text before the excerpt, the excerpt, and the text after it."""


class Exclusion(Struct, frozen=True):
    """A packet or a synthesis whose answer was left out of the pool."""

    part: str
    outcome: Outcome | None


class Marked(Struct, frozen=True):
    """The score of Output A or Output B, with a mark for each record."""

    f1: float | None
    zero_cause: ZeroCause | None
    excluded: tuple[Exclusion, ...]
    true_positives: int | None = None
    false_positives: int | None = None
    false_negatives: int | None = None
    reasons: dict[str, int] = {}
    records: tuple[Mark, ...] = ()


class Marks(Struct, frozen=True):
    """The marks of a worker's pooled evidence (`a`) and of its synthesis (`b`)."""

    a: Marked
    b: Marked | None
    """This is None if the study has no synthesis."""
    variance_f1: tuple[float | None, ...] = ()
    """The F1 of each extra synthesis. These count towards no result but instability."""


def mark(corpus: Documents, pooled: AnswerPool, output: ScoredPool) -> Marked:
    """Turn a pool's score into the form that is stored."""
    excluded = tuple(Exclusion(packet.name, packet.outcome) for packet in pooled.excluded)
    if (score := output.score) is None:
        return Marked(output.f1, output.zero_cause, excluded)
    places = (each.place for each in score.judgements[:MOST_IN_CONTEXT] if each.place)
    shown = in_context(corpus, places)
    records = tuple(
        Mark(
            each.record.entity,
            each.record.document,
            each.record.excerpt,
            each.reason,
            each.record.criterion,
            shown.get(each.place) if each.place else None,
        )
        for each in score.judgements
    )
    counts = len(score.credited), len(score.false_claims), len(score.missed)
    reasons = dict(sorted(Counter(each.reason for each in records).items()))
    return Marked(output.f1, output.zero_cause, excluded, *counts, reasons, records)
