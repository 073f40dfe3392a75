"""Tries each candidate once, in parallel, so that no change is in two tasks."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass

from msgspec.structs import replace

from assay.common.terminal import say
from assay.errors import printable
from assay.execution.jobs import Interrupts
from assay.mining.candidates import Candidate, Dropped
from assay.mining.folder import DRAFTED, UNREVIEWED, TaskFolder
from assay.mining.history import History
from assay.mining.messages import draft_prompt
from assay.mining.paths import Language
from assay.mining.projects import test_command
from assay.mining.splitting import Blobs, read_changes, split
from assay.mining.tally import KEPT, Row, Tally
from assay.mining.trial import Draft, Trials

_BATCH = 200
_SIZES = ((10, "small"), (100, "medium"))


@dataclass(frozen=True)
class Brief:
    """What is the same for every task of one mining."""

    family: str
    package: str
    language: Language | None
    environment: str
    test: str | None
    again: bool
    """Whether to try once more those that failed under the same terms."""


class Miner:
    def __init__(
        self,
        history: History,
        brief: Brief,
        trials: Trials,
        tally: Tally,
        mined: dict[str, TaskFolder],
    ) -> None:
        self._history, self._brief, self._trials, self._tally = history, brief, trials, tally
        self._names = {folder.notes.commit: name for name, folder in mined.items()}
        self._names |= {row.commit: row.task for row in tally.rows.values() if row.result == KEPT}
        self._done = self._total = 0

    async def mine(self, candidates: list[Candidate], cores: int, interrupts: Interrupts) -> None:
        """A branch is tried whole only if none of its commits makes a task."""
        slots = asyncio.Semaphore(cores)
        settled = {each.commit.id: asyncio.Event() for each in candidates}
        turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def read(candidate: Candidate, blobs: Blobs) -> Draft | None:
            async with slots:
                interrupts.check()
                return await asyncio.to_thread(self._read, candidate, blobs)

        async def attempt(candidate: Candidate, draft: Draft | None) -> None:
            try:
                for member in candidate.members:
                    if member.id in settled:
                        await settled[member.id].wait()
                if draft:
                    async with turns[draft.change], slots:
                        interrupts.check()
                        await self._try(candidate, draft, interrupts)
            except Exception as error:
                faults.append(error)
                interrupts.fire()
            finally:
                settled[candidate.commit.id].set()

        faults: list[Exception] = []
        drafts: list[Draft | None] = []
        for start in range(0, len(candidates), _BATCH):
            batch = candidates[start : start + _BATCH]
            changes = await asyncio.to_thread(read_changes, self._history, batch)
            drafts += await asyncio.gather(*map(read, batch, changes))
        self._tally.save()
        if total := sum(draft is not None for draft in drafts):
            self._total = total
            say(f"Trying {total} that change code and tests: the gold must pass, the base fail.")
        await asyncio.gather(*map(attempt, candidates, drafts))
        if faults:
            raise faults[0]

    def _read(self, candidate: Candidate, blobs: Blobs) -> Draft | None:
        """None if it is settled without running anything."""
        commit, brief = candidate.commit, self._brief
        earlier = self._tally.rows.get(commit.id)
        if earlier and earlier.result == KEPT:
            return None
        try:
            parts = split(self._history, candidate, blobs, brief.package)
            if commit.id in self._names:  # its row was lost
                self._note(candidate, KEPT, task=self._names[commit.id], change=parts.change)
                return None
            prompt = draft_prompt(candidate)
            command = test_command(parts, brief.package, brief.language, brief.test)
        except Dropped as dropped:
            self._note(candidate, dropped.reason, detail=dropped.detail)
            return None
        labels = {
            "family": brief.family,
            "workload": "repository",
            "size": next((name for most, name in _SIZES if parts.lines <= most), "large"),
            "prompt": DRAFTED,
            "review": UNREVIEWED,
            "white_box": "no",
            "leaks_fix": "no",
        }
        values = {
            "base": parts.base.commit,
            "environment": brief.environment,
            "test": command,
            "published": candidate.day,
            "labels": labels,
        }
        name = f"{brief.family}-{commit.id[:10]}"
        draft = Draft(name, commit.id, parts.change, parts.gold, parts.tests, prompt, values)
        tried = earlier and earlier.terms == self._trials.terms(draft)
        return None if tried and not brief.again else draft

    async def _try(self, candidate: Candidate, draft: Draft, interrupts: Interrupts) -> None:
        change, terms = draft.change, ""
        try:
            self._refuse_overlap(candidate, change)
            terms = self._trials.terms(draft)
            expected = await self._trials.qualify(draft, interrupts)
        except Dropped as dropped:
            if dropped.reason == "setup_fails":  # the network may be back next time
                terms = ""
            row = self._note(candidate, dropped.reason, detail=dropped.detail, terms=terms)
        else:
            self._names[candidate.commit.id] = draft.name
            row = self._note(
                candidate,
                KEPT,
                detail="; ".join(expected.caveats),
                task=draft.name,
                fail_to_pass=str(len(expected.fail_to_pass)),
                pass_to_pass=str(len(expected.pass_to_pass)),
                change=change,
            )
        self._tally.save()
        self._done += 1
        line = f"[{self._done}/{self._total}] {row.commit[:10]} {row.result:14} {row.subject[:60]}"
        say(printable(line))

    def _refuse_overlap(self, candidate: Candidate, change: str) -> None:
        name, branches = candidate.commit.id, self._history.branches
        related = [
            *(member.id for member in candidate.members),
            *(merge for merge in self._names if name in branches.get(merge, ())),
            *(row.commit for row in self._tally.rows.values() if row.change == change),
        ]
        if task := next((self._names[each] for each in related if each in self._names), None):
            raise Dropped("mined_already", f"see {task}.")
        for member in candidate.members:  # its commit may have been picked onto another branch
            if (row := self._tally.rows.get(member.id)) and row.result == "mined_already":
                raise Dropped(row.result, row.detail)

    def _note(self, candidate: Candidate, result: str, **facts: str) -> Row:
        commit = candidate.commit
        row = Row(commit.id, str(candidate.day), printable(commit.subject), result)
        self._tally.rows[commit.id] = row = replace(row, **facts)
        return row
