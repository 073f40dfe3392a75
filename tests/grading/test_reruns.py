"""The exact chance that a patch passes, found by following every course that reruns can take."""

from functools import cache

import pytest

from assay.grading.reruns import next_step

CLEAN, FAILED = frozenset(), frozenset({"old"})


def chance_of_passing(patch_rate, gold_rate):
    def runs(total, failures):
        return [FAILED] * failures + [CLEAN] * (total - failures)

    @cache
    def excused(patch, gold):
        step = next_step(runs(*patch), runs(*gold), CLEAN)
        if step == "run_patch":
            failing, passing = (excused((patch[0] + 1, patch[1] + n), gold) for n in (1, 0))
            return patch_rate * failing + (1 - patch_rate) * passing
        if step == "run_gold":
            failing, passing = (excused(patch, (gold[0] + 1, gold[1] + n)) for n in (1, 0))
            return gold_rate * failing + (1 - gold_rate) * passing
        return step == "excuse"

    return 1 - patch_rate + patch_rate * excused((1, 1), (0, 0))


@pytest.mark.parametrize(
    ("patch_rate", "gold_rate", "percent"),
    [
        (0.1, 0.1, 99.95),
        (0.3, 0.3, 98.54),
        (1, 1, 100),
        (1, 0, 0),
        (1, 0.1, 0),
        (0.9, 0, 10.09),
        (0.5, 0, 57.98),
        (0.1, 0, 99.84),
    ],
)
def test_chance_of_passing_is_as_the_manual_states(patch_rate, gold_rate, percent):
    assert round(100 * chance_of_passing(patch_rate, gold_rate), 2) == percent


def test_patch_that_breaks_another_test_each_time_is_blamed():
    patch = [frozenset({name}) for name in "abcd"]
    assert next_step(patch, [CLEAN] * 3, CLEAN) == "blame"


def test_expired_test_does_not_cover_for_a_regression():
    assert next_step([frozenset({"old", "other"})] * 4, [FAILED] * 5, CLEAN) == "blame"


def test_missing_fix_gets_no_second_try():
    assert next_step([FAILED], [CLEAN], fixes=FAILED) == "blame"
