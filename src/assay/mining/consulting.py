"""Asks a study's cells to write or review prompts. A recorded answer is never bought again."""

import re
from collections.abc import Callable

from assay.common.files import fingerprint
from assay.costs.calls import read_calls
from assay.errors import AssayError
from assay.execution.jobs import Interrupts
from assay.execution.model_probe import REJECTED, Answer, Query, ask
from assay.execution.recovery import recover_all
from assay.gateway.conversation import turns_of
from assay.lifecycle.invocation import commit_plan, log_invocation
from assay.record.checks import Finding
from assay.record.entries import blob_of
from assay.record.store import Record
from assay.study.config.reader import Config

WRITE, REVIEW = "_write", "_review"
"""The phases under which the two kinds of question are recorded."""
MOST_OUTPUT_TOKENS = 8192

_STAMP = re.compile(r"\(Question ([0-9a-f]{16})\)\s*\Z")


class Consultant:
    """Asks questions as checks of the study, and reuses the answers that its record holds.

    Each question ends with a stamp, a digest of its text and its model, by which it is found again.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        self.record = Record(config.study)
        self.bought = 0
        self._is_open = False
        if self.record.frozen:
            recover_all(self.record)
        self._answers = dict(self._recorded())

    def has(self, cell: str, question: str) -> bool:
        """Returns whether the answer to a question is already recorded."""
        return self._stamp(cell, question) in self._answers

    def open(self) -> None:
        """Readies the study for spending. Call it before `ask`, and outside any event loop.

        A free study that is not yet frozen freezes itself here.
        """
        if self._is_open:
            return
        study_state = commit_plan(
            self._config.study, 1, then="Prompts can still change after that."
        )
        if study_state.record.state.closed:
            raise AssayError("The study is closed, so nothing more can be bought in it.")
        log_invocation(study_state, 1, to_call=True)
        self.record, self._is_open = study_state.record, True

    async def ask(
        self,
        phase: str,
        cell: str,
        question: str,
        usable: Callable[[str], object],
        interrupts: Interrupts,
    ) -> str:
        """Returns a cell's answer, which is empty if the provider will not take the question."""
        stamp, model = self._stamp(cell, question), self._config.cells[cell].model or ""
        if stamp in self._answers:
            return self._answers[stamp]

        def judge(answer: Answer) -> Finding:
            return Finding("passed" if usable(answer.text) else "inconclusive", model)

        query = Query(phase, cell, model, f"{question}\n(Question {stamp})", MOST_OUTPUT_TOKENS)
        answer, _ = await ask(self.record, query, judge, interrupts)
        if answer.result.cause not in (None, REJECTED):
            raise AssayError(
                f"Cell {cell} gave no answer. {answer.result.note}\nNo prompt was changed. "
                "Put that right, and run the same command: earlier answers are kept."
            )
        self.bought += not answer.result.cause
        self._answers[stamp] = answer.text
        return answer.text

    def _stamp(self, cell: str, question: str) -> str:
        return fingerprint(self._config.cells[cell].model, question)[:16]

    def _recorded(self) -> list[tuple[str, str]]:
        """Returns each recorded answer with its stamp.

        They are read from transcripts, which hold an answer even if its worker died before it
        finished.
        """
        found = []
        for attempt in self.record.state.attempts.values():
            transcript, calls = (blob_of(attempt.files, kind) for kind in ("transcript", "calls"))
            if attempt.start.key.phase not in (WRITE, REVIEW) or not (transcript and calls):
                continue
            turns = list(turns_of(self.record.blobs.get(transcript)))
            said = [turn.text for turn in turns if turn.role == "assistant"]
            stamp = _STAMP.search(turns[0].text)
            sound = not any(call.drifted for call in read_calls(self.record.blobs.get(calls)))
            whole = attempt.finish and attempt.finish.outcome == "completed"
            if stamp and sound and (said or whole):
                found.append((stamp[1], "\n".join(said)))
        return found
