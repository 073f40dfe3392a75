"""Decides whose fault a failed test run is, from further runs of the patch and of the gold.

Each run is given as the set of tests that count against it. A test that fails in every run, the
gold's too, has expired, and is ignored. Otherwise a patch must make up for each failed run with
three clean ones, unless the gold's runs fail as often. So one lucky rerun clears no patch.
"""

from collections.abc import Sequence
from typing import Literal

Faults = frozenset[str]
"""The tests that count against a patch in one run, as `GradingRun.faults` gives them."""
Step = Literal["run_gold", "run_patch", "excuse", "blame"]
"""The next run to make, or the decision: `blame` keeps the failure, and `excuse` sets it aside."""

_RUNS_TO_EXPIRE = 5
"""A test has expired once the gold has failed it in this many runs, and passed it in none."""
_CLEAN_RUNS_PER_FAILURE = 3
_FAILURES_TO_BLAME = 4
"""This many failed runs blame the patch, if neither made up for nor matched by the gold's."""
_SCATTERED_FAILURES_TO_BLAME = 6
"""If the gold has had no failed run, this many blame the patch, whatever lies between them."""
_MOST_PATCH_RUNS = 21


def next_step(patch: Sequence[Faults], gold: Sequence[Faults], fixes: Faults) -> Step:
    """Say what to run next, or what the runs so far show.

    `fixes` holds the fail-to-pass tests that the patch's first run missed. If the gold always
    passes one of them, the patch is blamed with no rerun. A patch that fails only tests that
    passed before is run again, since those may be flaky.
    """
    if not gold:
        return "run_gold"
    if fixes.difference(*gold):
        return "blame"
    lost = expired(patch, gold)
    if lost and len(gold) < _RUNS_TO_EXPIRE:
        return "run_gold"
    failures, gold_failures = (sum(bool(run - lost) for run in runs) for runs in (patch, gold))
    clean_runs = len(patch) - failures
    owed = _CLEAN_RUNS_PER_FAILURE * (failures - gold_failures) - clean_runs
    never_passed = frozenset.intersection(*patch) - lost
    if owed <= 0 and not never_passed:
        return "excuse"
    if owed >= _CLEAN_RUNS_PER_FAILURE * _FAILURES_TO_BLAME:
        return "blame"
    if failures >= _SCATTERED_FAILURES_TO_BLAME and not gold_failures:
        return "blame"
    if len(patch) >= _MOST_PATCH_RUNS:
        return "blame" if never_passed else "excuse"
    return "run_gold" if len(gold) < len(patch) else "run_patch"


def expired(patch: Sequence[Faults], gold: Sequence[Faults]) -> Faults:
    """Return the faults that every run has had, the gold's as well as the patch's."""
    return frozenset.intersection(*patch, *gold)
