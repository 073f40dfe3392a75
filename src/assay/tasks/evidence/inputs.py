"""What the agent of a packet or a synthesis is given: its prompt, its files and the corpus."""

from functools import partial
from pathlib import Path

import msgspec

from assay.gateway.scripted.script import draw, write_commands
from assay.record.store import Record
from assay.sandboxes.interpreter import python_for
from assay.sandboxes.jobs import INBOX, WORKSPACE
from assay.sandboxes.relay import GATEWAY
from assay.study.design import Script
from assay.study.keys import Key
from assay.study.parts import number_of, output_of
from assay.tasks.agent_io import AgentInputs
from assay.tasks.evidence import prompts
from assay.tasks.evidence.answers import AnswerRecord
from assay.tasks.evidence.citing import cite
from assay.tasks.evidence.corpus_server import PATH, CorpusServer
from assay.tasks.evidence.pooling import blind_evidence
from assay.tasks.evidence.serving import URL_VARIABLE, client_program
from assay.tasks.evidence.stored import evidence_of
from assay.tasks.evidence.task import EvidenceTask

_OUTPUT = {"ASSAY_OUTPUT": f"{WORKSPACE}/{prompts.ANSWER_FILE}"}
_EXTEND_PATH = f'export PATH={INBOX}/bin:"$PATH"'
# Only a shell in the sandbox knows the image's own PATH.
_WITH_PATH = ("/bin/sh", "-c", f'{_EXTEND_PATH}; exec "$@"', "sh")
_PROFILES = (".profile", ".zprofile")
_BEFORE_PROFILE = (".bash_profile", ".bash_login")
"""If a cell adds one of these, bash reads it instead."""


def packet_inputs(record: Record, task: EvidenceTask, key: Key) -> AgentInputs:
    """Give a worker its packet's prompt, and the `corpus` command with its server."""
    output, seed = output_of(key), record.plan.design.seed
    packets, place = task.decompositions[output.part].packets, number_of(key) - 1
    python, _ = python_for(record.plan.pinned_environment(key.task))

    def add_files(scratch: Path) -> None:
        program, home = scratch / "in/bin/corpus", scratch / "home"
        program.parent.mkdir(parents=True)
        program.write_bytes(client_program(python))
        program.chmod(0o755)
        home.mkdir(exist_ok=True)
        # A login shell starts its PATH afresh.
        for name in (*_PROFILES, *(each for each in _BEFORE_PROFILE if (home / each).exists())):
            with (home / name).open("a") as profile:
                profile.write(f"\n{_EXTEND_PATH}\n")

    def scripted_commands(script: Script) -> tuple[str, ...]:
        """The gold's pairs are dealt out to the packets, and each finds a seeded share."""
        shared = draw(seed, "by task", str(output)) < (script.by_task or 0)
        luck = key.task if shared else str(output)
        found = (
            cite(task.gold, task.corpus, entry)
            for entry in task.gold.entries[place :: len(packets)]
            if draw(seed, "solves", luck, *entry.pair) < script.solves
        )
        return _answer(list(filter(None, found)), "corpus list")

    prompt = prompts.for_worker(task.prompt, packets[place])
    env, server = _OUTPUT | {URL_VARIABLE: GATEWAY + PATH}, partial(CorpusServer, task.corpus)
    return AgentInputs(prompt, env, _WITH_PATH, add_files, scripted_commands, server)


def synthesis_inputs(record: Record, task: EvidenceTask, key: Key) -> AgentInputs:
    """Give the synthesizer one output's pooled evidence, and no corpus."""
    output, seed = output_of(key), record.plan.design.seed
    evidence = evidence_of(record, output)
    assert evidence.status == "pooled"

    def add_files(scratch: Path) -> None:
        (scratch / "workspace" / prompts.EVIDENCE_FILE).write_bytes(blind_evidence(evidence))

    def scripted_commands(script: Script) -> tuple[str, ...]:
        """A scripted synthesizer keeps a seeded share of the evidence. It is not told the gold."""
        kept = [
            each
            for number, each in enumerate(evidence.records)
            if draw(seed, "keeps", str(key), str(number)) < script.solves
        ]
        return _answer(kept, 'head -c 2000 "$ASSAY_EVIDENCE"')

    prompt = prompts.for_synthesizer(task.prompt, task.decompositions[output.part].synthesis)
    env = _OUTPUT | {"ASSAY_EVIDENCE": f"{WORKSPACE}/{prompts.EVIDENCE_FILE}"}
    return AgentInputs(prompt, env, add_files=add_files, scripted_commands=scripted_commands)


def _answer(records: list[AnswerRecord], look: str) -> tuple[str, ...]:
    """Return commands that answer only if `look` works, so that a rehearsal tests that too."""
    return write_commands(msgspec.json.encode(records), f'{look} && {{decode}} > "$ASSAY_OUTPUT"')
