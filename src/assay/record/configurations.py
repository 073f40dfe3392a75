"""Finds whether a cell's runs were made under the conditions that the plan in force states.

A config hash cannot tell, since it covers the environments of every task and not the run's own.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator

from assay.common.files import fingerprint
from assay.record.facts import Attempt
from assay.record.store import Record
from assay.study.conditions import Conditions, conditions_of
from assay.study.keys import Key


def plan_index(record: Record, attempt: Attempt) -> int:
    """Return the index in `plan_history` of the plan under which the attempt was made."""
    return bisect(record.state.amendments, attempt.seq, key=lambda amendment: amendment.seq)


def mixed_cells(record: Record) -> list[str]:
    """Return the cells with a counted run that was made under other conditions than the plan's."""
    plan = record.plan.for_hashing
    return sorted(
        {
            key.cell
            for key, conditions in _distinct_runs(record)
            if conditions != conditions_of(plan, key)
        }
    )


def superseded_attempts(record: Record) -> list[Attempt]:
    """Return the attempts that were voided and made again under other conditions.

    Their cost belongs to a set-up that the plan no longer has. So does that of their failed tries.
    """
    state, found = record.state, list[Attempt]()
    if not state.amendments:
        return found
    plans = [each.for_hashing for each in record.plan_history]
    for key in dict.fromkeys(each.start.key for each in state.runs() if each.voided):
        if (final := state.final.get(key)) is None:
            continue
        now, attempts = conditions_of(plans[plan_index(record, final)], key), state.by_key[key]
        outdated = (
            number
            for number, each in enumerate(attempts, 1)
            if each.voided and conditions_of(plans[plan_index(record, each)], key) != now
        )
        found += attempts[: max(outdated, default=0)]
    return found


def count_configurations(record: Record, cell: str, phase: str) -> int:
    """Count the configurations that a cell's runs had. Each task may have its own environment."""
    settings, by_environment = set(), defaultdict(set)
    for key, conditions in _distinct_runs(record, (cell, phase)):
        settings.add(fingerprint(conditions.setup, conditions.limits))
        by_environment[record.plan.design.tasks[key.task].environment].add(fingerprint(conditions))
    return max(1, len(settings), *map(len, by_environment.values()))


def _distinct_runs(
    record: Record, only: tuple[str, str] | None = None
) -> Iterator[tuple[Key, Conditions]]:
    """Yield one counted run for each plan, phase, cell and environment, with its conditions.

    With no amendment none can differ, so nothing is yielded.
    """
    state, plans, seen = record.state, [each.for_hashing for each in record.plan_history], set()
    for key in state.counted_keys(record.plan.design) if state.amendments else ():
        if only in (None, (key.cell, key.phase)) and (attempt := state.final[key]).gradable:
            plan = plans[index := plan_index(record, attempt)]
            names = (each.design.tasks[key.task].environment for each in (plan, plans[-1]))
            if (kind := (index, key.phase, key.cell, *names)) not in seen:
                seen.add(kind)
                yield key, conditions_of(plan, key)
