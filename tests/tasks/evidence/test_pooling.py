import json
import random
from itertools import product
from typing import get_args

from assay.record.entries import Outcome
from assay.tasks.evidence.gold import Gold, GoldEntry
from assay.tasks.evidence.pooling import (
    blind_evidence,
    pool,
    pool_synthesis,
    read_packet,
    score_pool,
)

CORPUS = {"a": "Ax is red and round. Bo is red.", "b": "Ax, Bo and Zed."}
GOLD = Gold(
    [
        GoldEntry("Ax", "red", ("a",)),
        GoldEntry("Ax", "round", ("a",)),
        GoldEntry("Bo", "red", ("a",)),
    ]
)
BO = {"entity": "Bo", "document": "a", "excerpt": "Bo is red"}


def packet(outcome, *records, name="p"):
    return read_packet(name, outcome, json.dumps(records).encode())


def result(pooled):
    output = score_pool(GOLD, CORPUS, pooled)
    return output.f1, output.zero_cause


def some_records(draw):
    return [
        {
            "entity": draw.choice(["Ax", "ax", "Bo", "Zed", "\ud800", None]),
            "document": draw.choice("aaabc"),
            "excerpt": draw.choice([CORPUS["a"], "Ax", "Bo  is\nred", "\n```\n", 7]),
            "criterion": draw.choice(["red", "round", "blue", None]),
            "confidence": draw.random(),
        }
        for _ in range(draw.randrange(6))
    ]


def test_copying_synthesizer_scores_output_a_under_any_pattern_of_exclusions():
    draw, seen = random.Random(0), set()
    for outcomes in [*product([*get_args(Outcome), None], repeat=3)] * 3:
        evidence = pool(packet(outcome, *some_records(draw)) for outcome in outcomes)
        copy = read_packet("synthesis", "completed", blind_evidence(evidence), evidence.survivors)
        output_a = result(evidence)
        assert result(pool_synthesis(evidence, copy if evidence.survivors else None)) == output_a
        assert (output_a[0] is None) == bool({None, "infra"} & set(outcomes))
        seen.add(output_a)
    assert len(seen) > 8


def test_order_duplicates_and_division_into_packets_change_nothing():
    draw = random.Random(1)
    for _ in range(100):
        records = some_records(draw) + some_records(draw)
        again = draw.sample(records * 2, 2 * len(records))
        one = pool([packet("completed", BO, *records)])
        two = pool([packet("completed", *again[:3], BO), packet("completed", *again[3:], BO)])
        assert (blind_evidence(one), result(one)) == (blind_evidence(two), result(two))


def test_excluded_packets_keep_their_reasons_and_lose_their_records():
    capped = packet("ceiling_tool_calls", BO | {"entity": "Zed"}, name="1")
    pooled = pool([read_packet("2", "completed", b"{"), capped, packet("completed", BO)])
    assert [each.outcome for each in pooled.excluded] == ["ceiling_tool_calls", "parse_failure"]
    assert "not JSON" in pooled.excluded[1].detail
    assert result(pooled) == (0.5, None)


def test_zeros_are_told_apart_from_each_other_and_from_missing():
    good = pool([packet("completed", BO)])
    assert result(pool([packet("agent_error", BO)])) == (0, "no_survivors")
    assert result(pool([packet("completed")])) == (0, "miss")
    assert result(pool_synthesis(good, packet("agent_error", BO))) == (0, "synthesis_failed")
    assert result(pool_synthesis(good, packet("infra"))) == (None, None)
    assert result(pool_synthesis(good, None)) == (None, None)


def test_decomposition_that_a_task_lacks_is_missing_not_zero():
    assert result(pool([])) == (None, None)


def test_blind_evidence_holds_only_the_citation():
    signed = packet("completed", BO | {"confidence": 1, "model": "m1"}, name="m1")
    assert json.loads(blind_evidence(pool([signed]))) == [BO]
