"""Whether a cell's runs were made under the conditions that the plan in force states.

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
    """The place in `plan_history` of the plan under which the attempt was made."""
    return bisect(record.state.amendments, attempt.seq, key=lambda amendment: amendment.seq)


def mixed_cells(record: Record) -> list[str]:
    """The cells with a counted run that was made under other conditions than the plan's."""
    plan = record.plan.for_hashing
    return sorted({key.cell for key, then in _made(record) if then != conditions_of(plan, key)})


def count_configurations(record: Record, cell: str, phase: str) -> int:
    """How many configurations its runs had. Tasks whose environments differ are not two."""
    settings, by_environment = set(), defaultdict(set)
    for key, then in _made(record, (cell, phase)):
        settings.add(fingerprint(then.setup, then.limits))
        by_environment[record.plan.design.tasks[key.task].environment].add(fingerprint(then))
    return max(1, len(settings), *map(len, by_environment.values()))


def _made(record: Record, only: tuple[str, str] | None = None) -> Iterator[tuple[Key, Conditions]]:
    """One counted run of each kind, with its conditions. With no amendment, none can differ."""
    state, plans, seen = record.state, [each.for_hashing for each in record.plan_history], set()
    for key in state.counted_keys(record.plan.design) if state.amendments else ():
        if only in (None, (key.cell, key.phase)) and (attempt := state.final[key]).gradable:
            plan = plans[index := plan_index(record, attempt)]
            names = (each.design.tasks[key.task].environment for each in (plan, plans[-1]))
            if (kind := (index, key.phase, key.cell, *names)) not in seen:
                seen.add(kind)
                yield key, conditions_of(plan, key)
