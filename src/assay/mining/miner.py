"""Tries the candidates in parallel, and sees that no change ends up in two tasks."""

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
from assay.mining.splitting import ChangedBlobs, read_changes, split
from assay.mining.tally import KEPT, MiningTally, TallyRow
from assay.mining.trial import Qualifier, TaskDraft

_BATCH = 200
_SIZES = ((10, "small"), (100, "medium"))


@dataclass(frozen=True)
class MinerSettings:
    """The settings that all tasks of one `assay mine` share."""

    family: str
    package: str
    language: Language | None
    environment: str
    test: str | None
    again: bool
    """True to retry candidates that failed under the same command, environment and limits."""


class Miner:
    """Turns candidates into tasks, and writes what became of each in the tally."""

    def __init__(
        self,
        history: History,
        settings: MinerSettings,
        qualifier: Qualifier,
        tally: MiningTally,
        mined: dict[str, TaskFolder],
    ) -> None:
        self._history, self._settings, self._qualifier, self._tally = (
            history,
            settings,
            qualifier,
            tally,
        )
        self._names = {folder.notes.commit: name for name, folder in mined.items()}
        self._names |= {row.commit: row.task for row in tally.rows.values() if row.result == KEPT}
        self._done = self._total = 0

    async def mine(self, candidates: list[Candidate], cores: int, interrupts: Interrupts) -> None:
        """Draft and qualify each candidate. A branch is tried only if no commit of it is a task."""
        slots = asyncio.Semaphore(cores)
        settled = {each.commit.id: asyncio.Event() for each in candidates}
        locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def read(candidate: Candidate, blobs: ChangedBlobs) -> TaskDraft | None:
            async with slots:
                interrupts.check()
                return await asyncio.to_thread(self._draft_task, candidate, blobs)

        async def attempt(candidate: Candidate, draft: TaskDraft | None) -> None:
            try:
                for member in candidate.members:
                    if member.id in settled:
                        await settled[member.id].wait()
                if draft:
                    async with locks[draft.change], slots:
                        interrupts.check()
                        await self._qualify(candidate, draft, interrupts)
            except Exception as error:
                faults.append(error)
                interrupts.fire()
            finally:
                settled[candidate.commit.id].set()

        faults: list[Exception] = []
        drafts: list[TaskDraft | None] = []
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

    def _draft_task(self, candidate: Candidate, blobs: ChangedBlobs) -> TaskDraft | None:
        """Draft a candidate's task, or return None if it is settled without running anything."""
        commit, settings = candidate.commit, self._settings
        earlier = self._tally.rows.get(commit.id)
        if earlier and earlier.result == KEPT:
            return None
        try:
            parts = split(self._history, candidate, blobs, settings.package)
            if commit.id in self._names:  # It has a task, but its row was lost.
                self._add_row(candidate, KEPT, task=self._names[commit.id], change=parts.change)
                return None
            prompt = draft_prompt(candidate)
            command = test_command(parts, settings.package, settings.language, settings.test)
        except Dropped as dropped:
            self._add_row(candidate, dropped.reason, detail=dropped.detail)
            return None
        labels = {
            "family": settings.family,
            "workload": "repository",
            "size": next((name for most, name in _SIZES if parts.lines <= most), "large"),
            "prompt": DRAFTED,
            "review": UNREVIEWED,
            "white_box": "no",
            "leaks_fix": "no",
        }
        values = {
            "base": parts.base.commit,
            "environment": settings.environment,
            "test": command,
            "published": candidate.day,
            "labels": labels,
        }
        name = f"{settings.family}-{commit.id[:10]}"
        draft = TaskDraft(name, commit.id, parts.change, parts.gold, parts.tests, prompt, values)
        tried = earlier and earlier.terms == self._qualifier.terms(draft)
        return None if tried and not settings.again else draft

    async def _qualify(
        self, candidate: Candidate, draft: TaskDraft, interrupts: Interrupts
    ) -> None:
        change, terms = draft.change, ""
        try:
            self._refuse_overlap(candidate, change)
            terms = self._qualifier.terms(draft)
            expected = await self._qualifier.qualify(draft, interrupts)
        except Dropped as dropped:
            if dropped.reason == "setup_fails":  # The network may be back next time.
                terms = ""
            row = self._add_row(candidate, dropped.reason, detail=dropped.detail, terms=terms)
        else:
            self._names[candidate.commit.id] = draft.name
            row = self._add_row(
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
        """Raise Dropped if a task already has this change, or a part of it."""
        name, branches = candidate.commit.id, self._history.branches
        related = [
            *(member.id for member in candidate.members),
            *(merge for merge in self._names if name in branches.get(merge, ())),
            *(row.commit for row in self._tally.rows.values() if row.change == change),
        ]
        if task := next((self._names[each] for each in related if each in self._names), None):
            raise Dropped("mined_already", f"see {task}.")
        for member in candidate.members:  # It may have been picked onto another branch.
            if (row := self._tally.rows.get(member.id)) and row.result == "mined_already":
                raise Dropped(row.result, row.detail)

    def _add_row(self, candidate: Candidate, result: str, **facts: str) -> TallyRow:
        commit = candidate.commit
        row = TallyRow(commit.id, str(candidate.day), printable(commit.subject), result)
        self._tally.rows[commit.id] = row = replace(row, **facts)
        return row
