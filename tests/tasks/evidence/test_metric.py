import random

import pytest

from assay.tasks.evidence.answers import AnswerRecord
from assay.tasks.evidence.gold import Gold, GoldEntry
from assay.tasks.evidence.metric import in_context, instability, score
from assay.tasks.evidence.scanning import scan
from assay.tasks.evidence.text import tidy

CORPUS = {"a": "Ax is red and round. Bo is red. Zed is blue.", "b": "Ax, Bo and Zed are sold."}
GOLD = Gold(
    [
        GoldEntry("Ax", "red", ("a",)),
        GoldEntry("Ax", "round", ("a",)),
        GoldEntry("Bo", "red", ("a",), ("B1",)),
    ]
)
BO = AnswerRecord("Bo", "a", "Bo is red")


def judge(name, text, excerpt):
    gold = Gold([GoldEntry(name, "c", ("d",))])
    return score(gold, {"d": text}, [AnswerRecord(name, "d", excerpt)]).judgements[0]


@pytest.mark.parametrize(
    ("name", "text", "whole"),
    [
        ("C++", "in C++.", True),
        ("C++", "in C, only", False),
        ("C", "in C++ or C# or Objective-C", False),
        ("C", "in C++ and C.", True),
        (".NET", "ASP.NET", False),
        ("GPL-2.0", "LGPL-2.0, GPL-2.0.1, GPL-2.0+, GPL-2.0-only", False),
        ("GPL-2.0", "(gpl\u20112.0).", True),
        ("Orvex", "Orvex\u2122 pumps", True),
        ("Cafe", "Cafe\u0301", False),
        ("Caf\xe9", "CAFE\u0301", True),
        ("Stra\xdfe", "STRASSE", True),
        ("Big Pump", "a Big\r\n   Pump's", True),
        ("東京", "私は東\n京に行く", True),
        ("Rust", "私はRustが好き", True),
        ("राम", "रामायण", False),
    ],
)
def test_name_must_stand_whole(name, text, whole):
    assert judge(name, text, text).reason == ("credited" if whole else "entity_not_in_excerpt")


def test_excerpt_cannot_cut_a_name_out_of_a_longer_one():
    assert judge("GPL", "the LGPL applies", "GPL applies").reason == "entity_not_in_excerpt"
    later = judge("GPL", "LGPL applies; GPL applies", "GPL applies")
    assert (later.reason, later.place.start) == ("credited", 14)


def test_excerpt_is_shown_in_its_document():
    text = "\xc9t\xe9:\n  Ax\xa0is\n red. End"
    place = judge("Ax", text, "Ax is  red").place
    assert in_context({"d": text}, [place]) == {place: ("\xc9t\xe9: ", "Ax is red", ". End")}


@pytest.mark.parametrize(
    ("record", "reason"),
    [
        (AnswerRecord(" b1 ", "a", "Bo is red", "any label"), "credited"),
        (AnswerRecord("Ax", "a", "Ax is", "ROUND"), "credited"),
        (AnswerRecord("Bo", "a", " "), "incomplete"),
        (AnswerRecord("Bo", "c", "Bo is red"), "unknown_document"),
        (AnswerRecord("Bo", "a", "Bo" * 1001), "excerpt_too_long"),
        (AnswerRecord("Bo", "a", "bo is red"), "not_verbatim"),
        (AnswerRecord("Zed", "a", "Zed is blue"), "unknown_entity"),
        (AnswerRecord("Bo", "a", "is red"), "entity_not_in_excerpt"),
        (AnswerRecord("Bo", "b", "Bo and Zed"), "wrong_document"),
        (AnswerRecord("Ax", "a", CORPUS["a"]), "criterion_needed"),
        (AnswerRecord("Ax", "a", "Ax is", "blue"), "wrong_criterion"),
    ],
)
def test_record_earns_one_pair_or_is_a_false_positive(record, reason):
    result = score(GOLD, CORPUS, [record])
    assert result.judgements[0].reason == reason
    assert (result.f1, len(result.false_claims)) == ((0.5, 0) if reason == "credited" else (0, 1))


def test_repeating_a_claim_neither_pays_nor_costs():
    zed = [AnswerRecord("Zed", "a", "Zed"), AnswerRecord("ZED", "b", "Zed")]
    result = score(
        GOLD, CORPUS, [BO, AnswerRecord("B1", "a", "Bo"), AnswerRecord("Bo", "a", "typo"), *zed]
    )
    assert result.judgements[1].reason == "duplicate"
    assert (len(result.credited), len(result.false_claims), len(result.missed)) == (1, 1, 2)


def test_spraying_documents_or_criteria_costs():
    labels = [AnswerRecord("Ax", "a", "Ax", label) for label in ("red", "round", "blue", "flat")]
    result = score(GOLD, CORPUS, [BO, AnswerRecord("Bo", "b", "Bo"), *labels])
    assert (len(result.credited), len(result.false_claims), len(result.missed)) == (3, 3, 0)


def test_instability_is_the_mean_distance_between_answers():
    one, two, none = (score(GOLD, CORPUS, r) for r in ([BO], [BO, AnswerRecord("Z", "a", "Z")], []))
    assert instability([one]) is None
    assert instability([one, one]) == instability([none, none]) == 0
    assert instability([one, two, none]) == pytest.approx((1 / 2 + 1 + 1) / 3)


def test_scanning_by_hash_finds_what_a_plain_search_finds():
    draw = random.Random(0)
    text = bytes(draw.choices(b"ab \0", k=140_000))
    starts = [0, 65_530, 65_535, 65_536, 131_071, 139_990, *draw.sample(range(140_000), 30)]
    hits = {text[start : start + n] for start in starts for n in (1, 3, 8, 15, 16, 100, 8000)}
    excerpts = hits | {each[:-1] + b"!" for each in hits}
    found = {}
    scan(text, excerpts, lambda excerpt, start: found.setdefault(excerpt, start) >= 0)
    assert found == {each: text.find(each) for each in hits}
    last = {}
    longer = [each for each in excerpts if len(each) >= 8]
    scan(text, longer, lambda excerpt, start: bool(last.update({excerpt: start})))
    assert last == {each: text.rfind(each) for each in hits if len(each) >= 8}


def test_long_text_is_tidied_as_short_text_is():
    spaces = [each for each in map(chr, range(0x10000)) if each.isspace()]
    text = "".join(f"{space * 5}w" for space in spaces) + "\n"
    assert tidy(text * 20) == " ".join([tidy(text)] * 20) == " ".join("w" * 20 * len(spaces))
