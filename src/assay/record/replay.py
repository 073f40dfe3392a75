"""Applies entries to the state, and enforces the rules that need only the ledger."""

from decimal import Decimal
from itertools import takewhile

from assay.record import entries
from assay.record.entries import Body, Entry, blob_of
from assay.record.facts import Attempt, Event, Facts, Intervention, Reanalysis, Scored, timing_of
from assay.study.keys import MAIN, Key
from assay.study.parts import SYNTHESIS, is_synthesis, output_of

_NOTHING = Decimal(0)


class BrokenRule(Exception):
    """An entry may not follow those before it. The message states the rule."""


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise BrokenRule(rule)


class State(Facts):
    """The facts of a ledger, together with the rules by which each entry changes them."""

    def apply(self, entry: Entry, body: Body) -> None:
        """Take in the next entry, or raise BrokenRule."""
        _require((type(body) is entries.Freeze) == (entry.seq == 0), "only a freeze comes first")
        if type(body) is entries.Start:
            self._start(entry, body)
        elif type(body) is entries.Finish:
            self._finish(entry, body)
        elif type(body) is entries.Reserve:
            self._reserve(body)
        else:
            self._apply_event(entry, body)
            self.events.append(Event(entry.seq, body, entry.files))
        self.files += entry.files

    def reset(self) -> None:
        """Return to the state of an empty ledger, in place, since callers hold this object."""
        self.pools.clear()
        super().__init__(pools=self.pools)

    def _apply_event(self, entry: Entry, body: Body) -> None:
        match body:
            case entries.Grade():
                self._grade(entry, body)
            case entries.Score():
                self._score(entry, body)
            case entries.Freeze():
                self._add_plan(entry)
                _require(entry.prev == self.plans[0].sha256, "the chain starts at the plan hash")
                self.freeze, self.signing_keys[0] = body, body.key
            case entries.Amend():
                self._intervene(entry, body)
                self._add_plan(entry)
                self.sealed.clear()
            case entries.Void():
                self._void(entry, body)
            case entries.Regrade():
                self._regrade(entry, body)
            case entries.Pool():
                self._lock_pool(entry, body)
            case entries.Reanalyse(code):
                timing = timing_of(self.started, self.scored)
                self.reanalyses.append(Reanalysis(entry.seq, code, entry.files, timing))
            case entries.Rekey(key):
                self.signing_keys[entry.seq] = key
            case entries.Invocation():
                self.invocation_seq, self.halt = entry.seq, None
                self.operations = blob_of(entry.files, "operations")
            case entries.Halt():
                self.halt = body
            case entries.Seal(phase, attempts):
                _require(not self.running, "a seal waits for every attempt")
                _require(attempts == self.count_attempts(phase), "a seal counts every attempt")
                self.sealed.add(phase)
            case entries.Close():
                _require(not self.running, "a close waits for every attempt")
                self.closed = True

    def _reserve(self, reserve: entries.Reserve) -> None:
        if reserve.usd:
            self.holds[reserve.block] = reserve.usd
        else:
            self.holds.pop(reserve.block, None)

    def _add_plan(self, entry: Entry) -> None:
        plans = [blob for blob in entry.files if blob.kind == "plan"]
        _require(len(plans) == 1, "a freeze or an amendment names one plan")
        self.plans += plans

    def _intervene(
        self, entry: Entry, body: entries.Amend | entries.Void | entries.Regrade
    ) -> None:
        _require(not self.running, "an amendment, a void or a regrade waits for every attempt")
        self._finished_ranks = 0
        started, scored = frozenset(self.started), frozenset(self.scored)
        self.interventions.append(Intervention(entry.seq, body, entry.files, started, scored))
        # The rule is applied again to whatever has changed, unless runs already rest on its pool.
        for phase in self.pools.keys() - started:
            del self.pools[phase], self.locks[phase]

    def _final_attempts(self, starts: tuple[int, ...]) -> list[Attempt]:
        named = [self.attempts[seq] for seq in set(starts) & self.attempts.keys()]
        final = [attempt for attempt in named if self.final.get(attempt.start.key) is attempt]
        _require(
            0 < len(final) == len(starts), "a void or a regrade names final attempts, once each"
        )
        return final

    def _void(self, entry: Entry, void: entries.Void) -> None:
        attempts = self._final_attempts(void.starts)
        _require(not any(map(self.is_locked, attempts)), "a synthesis locks itself and its packets")
        self._intervene(entry, void)
        for attempt in attempts:
            self.n_gradable -= attempt.gradable
            self.n_graded -= attempt.grade is not None
            attempt.voided = True
            del self.final[attempt.start.key]
            self.sealed.discard(attempt.start.key.phase)
            if attempt.start.key.part:
                self.sealed.discard(SYNTHESIS)

    def _regrade(self, entry: Entry, regrade: entries.Regrade) -> None:
        attempts = self._final_attempts(regrade.starts)
        _require(all(attempt.grade for attempt in attempts), "a regrade follows a grade")
        self._intervene(entry, regrade)
        for attempt in attempts:
            assert attempt.grade
            self.n_graded -= 1
            attempt.set_aside += (attempt.grade,)
            attempt.grade, attempt.grade_files = None, ()

    def _lock_pool(self, entry: Entry, pool: entries.Pool) -> None:
        blob = blob_of(entry.files, "pool")
        _require(pool.source in self.sealed, "a pool is drawn from a sealed phase")
        _require(pool.phase not in self.started | self.pools.keys(), "a pool is locked once, first")
        _require(blob, "a pool names its lock")
        assert blob
        self._finished_ranks = 0
        self.pools[pool.phase], self.locks[pool.phase] = pool.tasks, blob

    def _start(self, entry: Entry, start: entries.Start) -> None:
        key = start.key
        _require(not self.closed, "nothing starts after a close")
        _require(key.phase not in self.sealed, "nothing starts in a sealed phase")
        _require(key not in self.running, "a key has one attempt at a time")
        _require(
            key not in self.final, "only infrastructure failures are retried, within the limit"
        )
        _require(MAIN in self.sealed or not is_synthesis(key), "a synthesis reads sealed evidence")
        pool = self.pools.get(key.phase)
        _require(pool is None or key.task in pool, "a phase keeps to its pool")
        earlier = self.by_key.setdefault(key, [])
        _require(start.attempt == len(earlier) + 1, "attempts are numbered in turn")
        attempt = self.attempts[entry.seq] = self.running[key] = Attempt(entry.seq, start)
        earlier.append(attempt)
        if key.is_check:
            self.checks.append(attempt)
        else:
            self.started.add(key.phase)
        self.by_task[key.task].append(attempt)

    def _finish(self, entry: Entry, finish: entries.Finish) -> None:
        _require(finish.start in self.attempts, "a finish follows a start")
        attempt = self.attempts[finish.start]
        _require(attempt.finish is None, "an attempt finishes once")
        _require(finish.outcome == "infra" or not finish.interrupted, "an interruption is infra")
        attempt.finish, attempt.files = finish, entry.files
        key = attempt.start.key
        del self.running[key]
        if attempt.gradable:
            self.final[key] = attempt
            self.n_gradable += 1
            if is_synthesis(key):
                self.synthesized.add(output_of(key))
        elif not key.is_check and self._out_of_retries(key):
            self.final[key] = attempt
        self.unknown_calls += finish.spend.unknown_calls
        self.charged_usd += finish.spend.charged_usd
        if self.holds and (held := self.holds.get(block := key.block)):
            self.holds[block] = max(_NOTHING, held - finish.spend.charged_usd)
        if finish.largest_call_usd > self.largest_call_usd[key.cell]:
            self.largest_call_usd[key.cell] = finish.largest_call_usd

    def _out_of_retries(self, key: Key) -> bool:
        """Return whether the key has used up its tries since it was last voided."""
        assert self.freeze
        since_void = takewhile(lambda tried: not tried.voided, reversed(self.by_key[key]))
        tries = sum(not tried.finish.interrupted for tried in since_void if tried.finish)
        return tries > self.freeze.max_retries

    def _score(self, entry: Entry, score: entries.Score) -> None:
        final = (self.attempts.get(seq) for seq in score.starts)
        _require(
            score.starts and all(each and self.final.get(each.start.key) is each for each in final),
            "a score rests on final attempts",
        )
        phases = {self.attempts[seq].start.key.phase for seq in score.starts}
        _require(phases <= self.sealed, "a seal comes before its scores")
        was = self.scores[score.output].score if score.output in self.scores else None
        again = was and (was.starts, was.criteria) == (score.starts, score.criteria)
        _require(not again, "an output is scored once under the same criteria")
        self.scores[score.output] = Scored(score, entry.files)
        self.scored |= phases

    def _grade(self, entry: Entry, grade: entries.Grade) -> None:
        _require(grade.start in self.attempts, "a grade follows a start")
        attempt = self.attempts[grade.start]
        _require(attempt.gradable, "an infrastructure failure is never graded")
        _require(attempt.start.key.phase in self.sealed, "a seal comes before its scores")
        again = attempt.grade and attempt.grade.criteria == grade.criteria
        _require(not again, "an attempt is graded once under the same criteria")
        self.n_graded += attempt.grade is None
        attempt.grade, attempt.grade_files = grade, entry.files
        self.scored.add(attempt.start.key.phase)
