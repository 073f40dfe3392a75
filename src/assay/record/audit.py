"""Checks a record against the rules that need its plan.

Replay has already enforced the rules that need only the ledger.
"""

from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from assay.errors import AssayError
from assay.record import entries
from assay.record.blobs import damaged
from assay.record.entries import Spend, blob_of
from assay.record.facts import Attempt, Event, Facts
from assay.record.pools import draw_pool
from assay.record.store import Record
from assay.study.cells import Cell
from assay.study.keys import Key
from assay.study.phases import PoolLock
from assay.study.pins import execution_pin
from assay.study.plan import MAX_RETRIES, Plan
from assay.study.prices import Price
from assay.study.tasks import Task

Pricer = Callable[[bytes, dict[str, Price]], Spend]
"""A function that works out a spend from a `calls` blob and a plan's prices."""

_MOST_KEYS = 2_000_000
"""This is far above what a config may plan. A forged plan could ask for more than memory holds."""


def audit(record: Record, *, redacted: bool = False, pricer: Pricer | None = None) -> list[str]:
    """Raise if the record breaks a rule. Return a sentence for each thing left unchecked.

    Set `redacted` if the plans' private text is withheld. With a `pricer`, such as
    `assay.costs.calls.price_calls`, each attempt's `calls` blob is read and priced again.
    """
    redacted = redacted or not all(map(record.is_whole, record.state.plans))
    auditor = _Auditor(record, redacted, pricer)
    try:
        for event in record.state.events:
            auditor.check_attempts(before=event.seq)
            auditor.check_event(event)
        auditor.check_attempts(before=record.ledger.size)
    except (LookupError, ValueError, ArithmeticError, AssertionError, RecursionError):
        raise auditor.violation("it rests on a plan that does not hold together") from None
    return auditor.unchecked()


class _Auditor:
    """Goes through the ledger in order, keeping the plan, pools and verdicts of each moment."""

    plan: Plan

    def __init__(self, record: Record, redacted: bool, pricer: Pricer | None) -> None:
        self._record, self._redacted, self._pricer = record, redacted, pricer
        self._seq = 0
        self._attempts = deque(record.state.attempts.values())
        self._plans = iter(record.plan_history)
        self._interventions = iter(record.state.interventions)
        self._so_far = Facts()
        self._grades: dict[int, entries.Grade] = {}
        self._cells_run: dict[str, Cell] = {}
        self._tasks_run: dict[str, Task] = {}
        self._ran_this_code = False
        self._unpriced = self._priced_otherwise = 0

    def violation(self, rule: str) -> AssayError:
        """Return the error for a rule that the current entry breaks."""
        ledger = self._record.study.show(self._record.ledger.path)
        return damaged(f"{ledger} line {self._seq + 1} breaks a rule: {rule}")

    def check_attempts(self, *, before: int) -> None:
        """Check the start and the finish of each attempt that began before this entry.

        Their finishes can be taken early, since any entry that depends on which attempts are final
        waits for them all.
        """
        final = self._record.state.final
        while self._attempts and self._attempts[0].seq < before:
            attempt = self._attempts.popleft()
            self._seq, key = attempt.seq, attempt.start.key
            self._check_start(attempt)
            if attempt.finish:
                self._check_finish(attempt, attempt.finish)
            if attempt.voided or final.get(key) is attempt:
                self._so_far.final[key] = attempt

    def check_event(self, event: Event) -> None:
        self._seq = event.seq
        match body := event.body:
            case entries.Grade():
                self._check_grade(body)
            case entries.Score():
                self._check_score(body)
            case entries.Freeze():
                self._require(body.max_retries == MAX_RETRIES, f"a key has {MAX_RETRIES} retries")
                self._use_plan(next(self._plans))
                self._require(self.plan.design.study == body.study, "a plan is of the same study")
                self._check_signing_key(body.key)
            case entries.Rekey():
                self._check_signing_key(body.key)
            case entries.Invocation():
                self._ran_this_code = body.code.execution == execution_pin()
            case entries.Seal():
                self._check_seal(body.phase)
            case entries.Pool():
                self._check_pool(event, body)
            case entries.Close():
                self._so_far.closed = True
            case entries.Amend() | entries.Void() | entries.Regrade():
                self._apply_intervention(body)

    def unchecked(self) -> list[str]:
        """Return a sentence for each thing that the audit could not check."""
        design = self.plan.design
        sentences = {
            "The cells' private settings are withheld, so their runs were checked to share a "
            "config hash, but not that it is the plan's.": self._redacted and design.cells,
            f"The spend of {self._unpriced:,} attempt(s) was not checked against their calls.": (
                self._unpriced
            ),
            f"The calls of {self._priced_otherwise:,} attempt(s), which another version of Assay "
            "ran, do not give the spend that it recorded. The tables price the calls.": (
                self._priced_otherwise
            ),
            "Imported runs were made elsewhere, under no rule that can be checked.": design.imports,
        }
        return [sentence for sentence, holds in sentences.items() if holds]

    def _require(self, condition: object, rule: str) -> None:
        if not condition:
            raise self.violation(rule)

    def _use_plan(self, plan: Plan) -> None:
        self.plan = replace(plan, design=replace(plan.design, pools=self._so_far.pools))
        self._require(self.plan.design.count_keys() <= _MOST_KEYS, "its plan has too many runs")
        self._planned: dict[str, set[Key]] = {}
        self._hashes: dict[tuple[str, str], str] = {}
        self._criteria: dict[str, str] = {}

    def _planned_keys(self, phase: str) -> set[Key]:
        if phase not in self._planned:
            design = self.plan.design
            blocks = design.blocks(phase) if phase in design.schedule else ()
            self._planned[phase] = {key for block in blocks for key in design.keys(block)}
        return self._planned[phase]

    def _criteria_of(self, task: str) -> str:
        if task not in self._criteria:
            self._criteria[task] = self.plan.criteria(task)
        return self._criteria[task]

    def _check_signing_key(self, key: str) -> None:
        origin = f"assay/{self.plan.design.study}/{self._record.state.plans[0].sha256[:16]}"
        self._require(key.startswith(f"{origin}+"), "a key is named for the study and its plan")

    def _check_start(self, attempt: Attempt) -> None:
        key, design = attempt.start.key, self.plan.design
        if key.is_check:
            self._require(key.cell in design.cells, "a check is of a planned cell")
            return  # A check runs under limits of its own.
        if key not in self._planned_keys(key.phase) or key.task not in design.tasks:
            raise self.violation("only a planned key is started")
        if not (attempt.finish and attempt.finish.interrupted and not attempt.finish.spend.calls):
            self._cells_run[key.cell] = design.cells[key.cell]
            self._tasks_run[key.task] = design.tasks[key.task]
        cited, place = attempt.start.config_hash, (key.phase, key.cell)
        if place not in self._hashes:
            self._hashes[place] = cited if self._redacted else self.plan.config_hash(key)
        self._require(cited == self._hashes[place], "a start cites the plan's config hash")

    def _check_finish(self, attempt: Attempt, finish: entries.Finish) -> None:
        spend = finish.spend
        self._require(0 <= spend.cost_usd <= spend.charged_usd, "a charge covers a cost")
        if not (calls := blob_of(attempt.files, "calls")):
            self._require(not (spend.calls or spend.charged_usd), "a spend names its calls")
        elif not (self._pricer and self._record.holds(calls)):
            self._unpriced += 1
        elif self._pricer(self._record.blobs.get(calls), self.plan.prices) != spend:
            # A later version may read the same usage better.
            self._require(not self._ran_this_code, "an attempt's spend is the price of its calls")
            self._priced_otherwise += 1

    def _check_seal(self, phase: str) -> None:
        design, so_far = self.plan.design, self._so_far
        self._require(phase in design.schedule, "a seal is of a planned phase")
        left = () if so_far.closed else self._planned_keys(phase) - so_far.final.keys()
        self._require(
            not any(so_far.needs(design, key) for key in left),
            "a seal leaves no planned key unfinished, unless the study is closed",
        )

    def _check_grade(self, grade: entries.Grade) -> None:
        attempt = self._record.state.attempts[grade.start]
        key = attempt.start.key
        if key.part or key not in self._planned_keys(key.phase):
            raise self.violation("a grade is of a planned run with a patch to test")
        if grade.criteria != self._criteria_of(key.task):
            raise self.violation("a grade cites the plan's criteria")
        if grade.score != (grade.verdict == "pass"):
            raise self.violation("a grade's score is 1 for a pass, and otherwise 0")
        if grade.verdict != "apply_error" and not blob_of(attempt.files, "patch"):
            raise self.violation("an attempt with no patch is an apply_error")
        self._grades[grade.start] = grade

    def _check_score(self, score: entries.Score) -> None:
        design, so_far, output = self.plan.design, self._so_far, score.output
        planned = design.has_packets and output.task in design.tasks
        self._require(
            planned and output in design.parts.outputs(output.block), "a score is of an output"
        )
        self._require(score.criteria == self._criteria_of(output.task), "a score cites its gold")
        self._require(score.starts == so_far.basis(design, output), "a score rests on all its runs")
        awaited = any(so_far.awaits(design, key) for key in design.parts.syntheses(output))
        self._require(so_far.closed or not awaited, "no score precedes its synthesis")
        figures = (score.f1_a, score.f1_b, score.instability)
        self._require(all(0 <= each <= 1 for each in figures if each), "an F1 is from 0 to 1")

    def _check_pool(self, event: Event, pool: entries.Pool) -> None:
        design, so_far = self.plan.design, self._so_far
        phase = design.phases.get(pool.phase)
        self._require(phase and phase.pool and phase.source == pool.source, "a pool is planned")
        scores = {}
        for key in so_far.counted_keys(design):
            attempt = so_far.final[key]
            if key.phase == pool.source and attempt.finish and attempt.finish.outcome != "infra":
                grade = self._grades.get(attempt.seq)
                if not grade or grade.criteria != self._criteria_of(key.task):
                    raise self.violation("a pool waits for every verdict of its source")
                scores[key] = grade.score
        lock, blob = draw_pool(design, pool.phase, scores), blob_of(event.files, "pool")
        self._require(pool.tasks == tuple(lock.tasks), "a pool is what its rule gives")
        if blob and self._record.holds(blob):
            self._require(
                self._record.decode(blob, PoolLock) == lock, "a pool agrees with its lock"
            )
        so_far.pools[pool.phase] = pool.tasks
        self._use_plan(self.plan)

    def _apply_intervention(self, body: entries.Amend | entries.Void | entries.Regrade) -> None:
        """Follow an amendment, a void or a regrade. Each unlocks the pools that have no runs."""
        so_far, plan = self._so_far, self.plan
        for phase in so_far.pools.keys() - next(self._interventions).started:
            del so_far.pools[phase]
        if isinstance(body, entries.Amend):
            plan = next(self._plans)
            self._check_identities(plan)
        for seq in () if isinstance(body, entries.Amend) else body.starts:
            self._grades.pop(seq, None)
            if isinstance(body, entries.Void):
                del so_far.final[self._record.state.attempts[seq].start.key]
        self._use_plan(plan)

    def _check_identities(self, plan: Plan) -> None:
        """Check that an amended plan keeps the identity of each cell and task that has runs."""
        fixed = ("harness", "model", *(() if self._redacted else ("command", "predictions")))
        for name, was in self._cells_run.items():
            now = plan.design.cells.get(name, was)
            same = all(getattr(now, setting) == getattr(was, setting) for setting in fixed)
            self._require(same, "a cell with runs keeps its harness and model")
        for name, task in () if self._redacted else self._tasks_run.items():
            after = plan.design.tasks.get(name, task)
            same = (after.source, after.files["prompt.md"]) == (
                task.source,
                task.files["prompt.md"],
            )
            self._require(same, "a task with runs keeps its source and prompt")
