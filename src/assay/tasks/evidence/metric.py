"""The one pair metric, for a worker's evidence and for its synthesis alike."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from statistics import fmean
from typing import Literal

from msgspec import Struct

from assay.tasks.evidence.answers import AnswerRecord
from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.gold import Gold, Pair
from assay.tasks.evidence.scanning import scan
from assay.tasks.evidence.text import composed, fold, holds_name, name_key, tidy

MAX_EXCERPT_CHARACTERS = 2_000
_NEIGHBOUR_BYTES = 8  # two characters, which is as far as a word boundary looks

Reason = Literal[
    "credited",
    "duplicate",
    "incomplete",
    "unknown_document",
    "excerpt_too_long",
    "not_verbatim",
    "unknown_entity",
    "entity_not_in_excerpt",
    "wrong_document",
    "criterion_needed",
    "wrong_criterion",
]
Claim = tuple[str, ...]
"""What a record asserts. Records that make one claim count once."""


class ExcerptSpan(Struct, frozen=True, gc=False):
    """Where an excerpt is, in bytes of its document's tidied text. `in_context` shows it."""

    document: str
    start: int
    end: int


class Judgement(Struct, frozen=True, gc=False):
    """What the metric made of one record."""

    record: AnswerRecord
    reason: Reason
    pair: Pair | None
    """The gold pair that the record is about, whether or not it earned it."""
    place: ExcerptSpan | None


class PairScore(Struct, frozen=True):
    """The pairs that some records earn and miss, and their false claims."""

    judgements: tuple[Judgement, ...]
    """There is one for each record, in their order."""
    credited: frozenset[Pair]
    missed: frozenset[Pair]
    false_claims: frozenset[Claim]

    @property
    def f1(self) -> float:
        twice = 2 * len(self.credited)
        return twice / (twice + len(self.false_claims) + len(self.missed))


class _Citation(Struct, gc=False):
    """A record while it is being judged."""

    record: AnswerRecord
    key: str
    entity: str | None
    document: str
    excerpt: str
    start: int | None = None
    named: bool = False


def _cite(record: AnswerRecord, gold: Gold) -> _Citation:
    key, document = name_key(record.entity), composed(record.document.strip())
    return _Citation(record, key, gold.entities.get(key), document, tidy(record.excerpt))


def score(gold: Gold, corpus: Documents, records: Iterable[AnswerRecord]) -> PairScore:
    """Judge each record against the gold key and the corpus."""
    citations = [_cite(record, gold) for record in records]
    by_document = defaultdict(list)
    for citation in citations:
        if 0 < len(citation.excerpt) <= MAX_EXCERPT_CHARACTERS and citation.document in corpus:
            by_document[citation.document].append(citation)
    for document, citing in by_document.items():
        _locate(tidy(corpus[document]).encode(), citing, gold)
    judgements, claims = [], set()
    credited: set[Pair] = set()
    for citation in citations:
        claim, pair, mismatch = _bind(citation, gold)
        reason = _fault(citation, corpus) or mismatch or "credited"
        if pair and reason == "credited":
            reason = "duplicate" if pair in credited else reason
            credited.add(pair)
        claims.add(claim)
        judgements.append(Judgement(citation.record, reason, pair, _place(citation)))
    false_claims = frozenset(claims - {("pair", *pair) for pair in credited})
    return PairScore(tuple(judgements), frozenset(credited), gold.pairs - credited, false_claims)


def _locate(text: bytes, citations: list[_Citation], gold: Gold) -> None:
    """Finds each excerpt's first place, or the first at which its entity stands whole.

    The boundary is judged in the document, or an excerpt could cut GPL out of LGPL.
    """
    waiting = defaultdict(list)
    for citation in citations:
        waiting[citation.excerpt.encode()].append(citation)

    def visit(excerpt: bytes, start: int) -> bool:
        before, after = map(fold, _around(text, start, start + len(excerpt), _NEIGHBOUR_BYTES))
        folded, cut = fold(excerpt.decode()), []
        for citation in waiting[excerpt]:
            names = gold.names[citation.entity] if citation.entity else ()
            citation.named = any(holds_name(folded, name, before, after) for name in names)
            if citation.named or citation.start is None:
                citation.start = start
            if not citation.named and any(holds_name(folded, name) for name in names):
                cut.append(citation)
        waiting[excerpt] = cut
        return not cut

    scan(text, list(waiting), visit)


def _fault(citation: _Citation, corpus: Documents) -> Reason | None:
    """Return what is wrong with a record's excerpt, if anything."""
    if not citation.record.complete:
        return "incomplete"
    if citation.document not in corpus:
        return "unknown_document"
    if len(citation.excerpt) > MAX_EXCERPT_CHARACTERS:
        return "excerpt_too_long"
    if citation.start is None:
        return "not_verbatim"
    return "entity_not_in_excerpt" if citation.entity and not citation.named else None


def _bind(citation: _Citation, gold: Gold) -> tuple[Claim, Pair | None, Reason | None]:
    """Return the record's claim, with the one pair that it can earn or else why there is none."""
    entity = citation.entity
    if entity is None:
        return ("entity", citation.key), None, "unknown_entity"
    bound = gold.bindings.get((entity, citation.document))
    if not bound:
        return ("document", entity, citation.document), None, "wrong_document"
    label = name_key(citation.record.criterion) if len(bound) > 1 else next(iter(bound))
    if pair := bound.get(label):
        return ("pair", *pair), pair, None
    return ("criterion", entity, label), None, "wrong_criterion" if label else "criterion_needed"


def _place(citation: _Citation) -> ExcerptSpan | None:
    if citation.start is None:
        return None
    return ExcerptSpan(
        citation.document, citation.start, citation.start + len(citation.excerpt.encode())
    )


def _around(text: bytes, start: int, end: int, margin: int) -> tuple[str, str]:
    before, after = text[max(0, start - margin) : start], text[end : end + margin]
    return before.decode(errors="ignore"), after.decode(errors="ignore")


def in_context(
    corpus: Documents, places: Iterable[ExcerptSpan], margin_bytes: int = 200
) -> dict[ExcerptSpan, tuple[str, str, str]]:
    """Return, for each place, the text before it, the excerpt, and the text after it."""
    by_document = defaultdict(list)
    for place in places:
        by_document[place.document].append(place)
    shown = {}
    for document, within in by_document.items():
        text = tidy(corpus[document]).encode()
        for place in within:
            before, after = _around(text, place.start, place.end, margin_bytes)
            shown[place] = before, text[place.start : place.end].decode(), after
    return shown


def instability(syntheses: Sequence[PairScore]) -> float | None:
    """Return the mean Jaccard distance between their sets of claims, or None for fewer than two."""
    answers = [
        {("credited", *pair) for pair in each.credited} | each.false_claims for each in syntheses
    ]
    distances = [len(a ^ b) / (len(a | b) or 1) for a, b in combinations(answers, 2)]
    return fmean(distances) if distances else None
