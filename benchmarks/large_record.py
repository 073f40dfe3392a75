"""Builds a finished, scripted study of any size, by repeating one real run under every key.

Each copy has its own seven blobs, and a verdict drawn from a fixed seed.
Usage: uv run python benchmarks/large_record.py FOLDER TASKS REPEATS    (10 cells)
"""

import gzip
import random
import sys
import tempfile
from decimal import Decimal
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.study import Folder

from assay.common.files import sha256
from assay.lifecycle import freezing
from assay.lifecycle.invocation import log_invocation
from assay.lifecycle.qualifying import Qualified
from assay.record.blobs import GZIPPED
from assay.record.entries import Blob, Reserve, Seal
from assay.record.integrity import anchor
from assay.record.store import Record
from assay.study.keys import MAIN

CELLS = 10


def write_study(root: Path, tasks: int, repeats: int, cells: int) -> Folder:
    return Folder(root).make(
        tasks=tasks,
        repeats=repeats,
        cells={f"c{n}": {"harness": "shell-loop", "model": "scripted/right"} for n in range(cells)},
        prices={"scripted/right": {"input": 5, "output": 25}},
        limits={"run_usd": 1, "stop_loss_usd": 100_000},
    )


def build(root: Path, tasks: int, repeats: int) -> Folder:
    folder = write_study(root, tasks, repeats, CELLS)
    with tempfile.TemporaryDirectory() as scratch:
        small = write_study(Path(scratch), 1, 1, 1)
        small.assay("run")
        model = small.record()
        tests = model.blobs.get(Blob("tests", model.plan.tests["t0"]))
        tests = tests.replace(small.base.encode(), folder.base.encode())

        async def qualify_as_the_first(suite, wanted, *_):
            return Qualified(dict.fromkeys(wanted, tests), {})

        with mock.patch.object(freezing, "qualify_all", qualify_as_the_first):
            study_state = freezing.freeze(root, 1)
        log_invocation(study_state, 1, to_call=False)
        with mock.patch("os.fsync"), study_state.record.ledger.writing():
            repeat_run(model, study_state.record)
    anchor(study_state.record)
    return folder


def repeat_run(model: Record, record: Record) -> None:
    (run,) = model.state.attempts.values()
    contents = {blob.kind: model.blobs.get(blob) for blob in (*run.files, *run.grade_files)}
    contents["test_log"] = b"1 passed\n"

    def own(kind: str, seq: int) -> Blob:
        if kind in GZIPPED:
            stored = gzip.compress(contents[kind], 1, mtime=seq)
        else:
            blanks = f"{seq:b}".replace("0", " ").replace("1", "\t")
            stored = contents[kind].removesuffix(b"\n") + blanks.encode() + b"\n"
        return record.blobs.put_packed(Blob(kind, sha256(stored)), stored)

    plan, ledger, draw = record.plan, record.ledger, random.Random(1)
    for block in plan.design.blocks():
        ledger.append(Reserve(block, Decimal(2 * CELLS)))
        for key in plan.design.running_order(block):
            seq = record.start(key)
            ledger.append(replace(run.finish, start=seq), *(own(it.kind, seq) for it in run.files))
        ledger.append(Reserve(block, Decimal(0)))
    ledger.append(Seal(MAIN, len(record.state.attempts)))
    for seq, attempt in record.state.attempts.items():
        key = attempt.start.key
        passed = draw.random() < 0.3 + int(key.cell[1:]) / 25
        grade = replace(
            run.grade,
            start=seq,
            verdict="pass" if passed else "fail",
            score=float(passed),
            criteria=plan.criteria(key.task),
        )
        ledger.append(grade, own("test_report", seq), own("test_log", seq))


if __name__ == "__main__":
    build(Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3]))
