"""Small evidence studies, and the workflow's steps taken in this process, which is quicker."""

import json
import shlex

import yaml

from assay.execution.block import run_block
from assay.execution.grade_block import grade_block
from assay.lifecycle.invocation import prepare_invocation
from assay.lifecycle.sealing import checksum, seal
from assay.record.integrity import anchor
from assay.study.config.reader import Config
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table
from assay.tasks.evidence.gold import GoldEntry
from assay.tasks.evidence.synthetic import write_task
from support.study import IMAGE, shell_cell

NAMES = ("Alder", "Birch", "Cedar", "Damson")
DOCUMENTS = {
    f"{name}.txt": f"Of these trees, {name} is hardy. It grows slowly.\n" for name in NAMES
}
CRITERION = "hardy-zq7"
"""It is in the gold, and nowhere else."""
COPY = 'cp "$ASSAY_EVIDENCE" "$ASSAY_OUTPUT"'


def found(*names):
    return [
        {"entity": name, "document": f"{name}.txt", "excerpt": f"{name} is hardy"} for name in names
    ]


def writes(answer):
    text = answer if isinstance(answer, str) else json.dumps(answer)
    return f'printf %s {shlex.quote(text)} > "$ASSAY_OUTPUT"'


def by_packet(*scripts):
    """A cell that runs the nth script on the nth packet."""
    cases = "".join(f'*"Packet {n}."*) {script};;' for n, script in enumerate(scripts, 1))
    return shell_cell(f'case "$(cat "$ASSAY_PROMPT")" in {cases} esac')


def add_task(folder, name, **packets):
    gold = [GoldEntry(each, CRITERION, (f"{each}.txt",)) for each in NAMES]
    plans = {plan: [f"Packet {n + 1}." for n in range(count)] for plan, count in packets.items()}
    write_task(folder.root / "tasks" / name, "Find the hardy trees.", DOCUMENTS, gold, plans)


def make(folder, sandbox, cells, synthesis=COPY, packets=1, **config):
    """With the one task t0, unless `packets` is 0. `synthesis` may be a script, a cell or None."""
    if packets:
        add_task(folder, "t0", D1=packets)
    if isinstance(synthesis, str):
        synthesis = shell_cell(synthesis, variance={"cells": 0})
    settings = {
        "study": "s",
        "tasks": "tasks",
        "sandbox": sandbox,
        "environments": {"python": {"image": IMAGE, "host": True}},
        "cells": cells,
        **({"synthesis": synthesis} if synthesis else {}),
    }
    folder.write("config/config.yaml", yaml.safe_dump(settings | config, sort_keys=False))
    return folder


def run_phase(folder, phase):
    study = Config(folder.root).study
    for block in folder.record().plan.design.blocks(phase):
        run_block(study, block)
    seal(study, phase)
    anchor(folder.record())


def finish(folder):
    study = Config(folder.root).study
    design = prepare_invocation(study, 1).record.plan.design
    for phase in design.schedule:
        run_phase(folder, phase)
    for block in design.blocks("main"):
        grade_block(study, block)
    anchor(folder.record())
    return checksum(study)


def table(record, name, *columns, **where):
    rows = build_table(Analysis(record), name).to_dict("records")
    chosen = (row for row in rows if all(row[column] == where[column] for column in where))
    return [tuple(row[column] for column in columns) for row in chosen]


def stored(record, attempt, kind):
    return b"".join(record.blobs.get(blob) for blob in attempt.files if blob.kind == kind).decode()
