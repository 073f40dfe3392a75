"""What sets a packet's or a synthesis's attempt apart: its prompt, its files and its script."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from assay.execution.corpus_server import PATH
from assay.gateway.scripted.script import draw, write_commands
from assay.record.store import Record
from assay.sandboxes.interpreter import python_for
from assay.sandboxes.jobs import INBOX, WORKSPACE, Job
from assay.sandboxes.relay import GATEWAY
from assay.study.design import Script
from assay.study.keys import Key
from assay.study.parts import is_synthesis, number_of, output_of
from assay.tasks.evidence import prompts
from assay.tasks.evidence.answers import Record as Citation
from assay.tasks.evidence.citing import cite
from assay.tasks.evidence.corpus import Documents
from assay.tasks.evidence.pooling import blind_evidence
from assay.tasks.evidence.serving import URL_VARIABLE, client_program
from assay.tasks.evidence.stored import evidence_of
from assay.tasks.evidence.task import EvidenceTask
from assay.tasks.suite import Suite

_OUTPUT = {"ASSAY_OUTPUT": f"{WORKSPACE}/{prompts.ANSWER_FILE}"}
_EXTEND_PATH = f'export PATH={INBOX}/bin:"$PATH"'
_PROFILES = (".profile", ".zprofile")
_BEFORE_PROFILE = (".bash_profile", ".bash_login")
"""If a cell adds one of these, bash reads it instead."""


@dataclass(frozen=True)
class EvidenceInputs:
    prompt: bytes
    env: dict[str, str]
    stage: Callable[[Path], None]
    """Adds its files to the attempt's scratch folder."""
    play: Callable[[Script], tuple[str, ...]]
    """A scripted model's commands."""
    corpus: Documents | None = None

    def adapt(self, job: Job) -> Job:
        job = replace(job, env=job.env | self.env)
        if self.corpus is None:
            return job
        # Only a shell inside knows the image's own PATH.
        return replace(job, argv=("/bin/sh", "-c", f'{_EXTEND_PATH}; exec "$@"', "sh", *job.argv))


def evidence_inputs_for(record: Record, suite: Suite, key: Key) -> EvidenceInputs:
    make = _for_synthesizer if is_synthesis(key) else _for_worker
    return make(record, EvidenceTask(suite, key.task), key)


def _for_worker(record: Record, evidence_task: EvidenceTask, key: Key) -> EvidenceInputs:
    output, seed = output_of(key), record.plan.design.seed
    packets, place = evidence_task.decompositions[output.part].packets, number_of(key) - 1
    python, _ = python_for(record.plan.pinned_environment(key.task))

    def stage(scratch: Path) -> None:
        program, home = scratch / "in/bin/corpus", scratch / "home"
        program.parent.mkdir(parents=True)
        program.write_bytes(client_program(python))
        program.chmod(0o755)
        home.mkdir(exist_ok=True)
        # A login shell starts its PATH afresh.
        for name in (*_PROFILES, *(each for each in _BEFORE_PROFILE if (home / each).exists())):
            with (home / name).open("a") as profile:
                profile.write(f"\n{_EXTEND_PATH}\n")

    def play(script: Script) -> tuple[str, ...]:
        """The packets share the gold's pairs out, and each finds a seeded share of its own."""
        shared = draw(seed, "by task", str(output)) < (script.by_task or 0)
        luck = key.task if shared else str(output)
        found = (
            cite(evidence_task.gold, evidence_task.corpus, entry)
            for entry in evidence_task.gold.entries[place :: len(packets)]
            if draw(seed, "solves", luck, *entry.pair) < script.solves
        )
        return _answer(list(filter(None, found)), "corpus list")

    prompt = prompts.for_worker(evidence_task.prompt, packets[place])
    return EvidenceInputs(
        prompt, _OUTPUT | {URL_VARIABLE: GATEWAY + PATH}, stage, play, evidence_task.corpus
    )


def _for_synthesizer(record: Record, evidence_task: EvidenceTask, key: Key) -> EvidenceInputs:
    output, seed = output_of(key), record.plan.design.seed
    evidence = evidence_of(record, output)
    assert evidence.status == "pooled"

    def stage(scratch: Path) -> None:
        (scratch / "workspace" / prompts.EVIDENCE_FILE).write_bytes(blind_evidence(evidence))

    def play(script: Script) -> tuple[str, ...]:
        """It is not handed the gold: it keeps a seeded share of the evidence."""
        kept = [
            each
            for number, each in enumerate(evidence.records)
            if draw(seed, "keeps", str(key), str(number)) < script.solves
        ]
        return _answer(kept, 'head -c 2000 "$ASSAY_EVIDENCE"')

    prompt = prompts.for_synthesizer(
        evidence_task.prompt, evidence_task.decompositions[output.part].synthesis
    )
    env = _OUTPUT | {"ASSAY_EVIDENCE": f"{WORKSPACE}/{prompts.EVIDENCE_FILE}"}
    return EvidenceInputs(prompt, env, stage, play)


def _answer(records: list[Citation], look: str) -> tuple[str, ...]:
    """Only if `look` works, so that a rehearsal shows whether a real model could have."""
    return write_commands(msgspec.json.encode(records), f'{look} && {{decode}} > "$ASSAY_OUTPUT"')
