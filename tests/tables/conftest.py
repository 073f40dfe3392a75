import subprocess
from datetime import datetime
from decimal import Decimal

import msgspec
import pytest
import yaml
from support.provider import FakeProvider
from support.study import Folder

from assay.costs.calls import Call
from assay.execution.result import AttemptResult, finish_attempt
from assay.gateway.journal import Journal
from assay.gateway.scripted.wire import Reply, anthropic_body
from assay.lifecycle.freezing import amend, freeze
from assay.record.entries import Grade, Seal, Start
from assay.record.imports import Imported, save_import
from assay.study.keys import Key
from assay.tables.data.analysis import Analysis
from assay.tables.frames import build_table

RATES = {"input": 5, "output": 25, "cache_read": 0.5, "cache_write": 6.25, "cache_write_1h": 10}
DOUBLED = {kind: 2 * rate for kind, rate in RATES.items()}


@pytest.fixture
def imported(folder):
    def make(runs, labels=None, **config):
        folder.write("config/config.yaml", yaml.safe_dump({"study": "s", **config}))
        save_import(folder.root, "a", Imported(1, "csv", "a", tuple(runs), labels or {}), {})
        return freeze(folder.root, 1).record

    return make


@pytest.fixture
def provider():
    with FakeProvider() as server:
        yield server


class Books:
    """A frozen study whose record a test writes by hand, call by call."""

    def __init__(self, folder):
        self.folder, self.record = folder, folder.record()

    @staticmethod
    def call(usage, at="2026-08-02T12:00Z", model="scripted/m", **fields):
        """With no usage it was cut, and cost $2 at the most."""
        raw = usage and anthropic_body(Reply(1, "m", usage))["usage"]
        usual = {"result": "served" if usage else "cut", "seconds": 1.0, "usage": raw}
        started = datetime.fromisoformat(at).timestamp()
        return Call(0, "anthropic", model, started, Decimal(2), **usual | fields)

    def attempt(self, cell, task, *calls, phase="main", report=None, outcome="completed"):
        key = Key(phase, task, cell, 1)
        number = len(self.record.state.by_key.get(key, ())) + 1
        seq = self.record.ledger.append(Start(key, number, "hash"))
        self.record.journal_path(seq).mkdir(parents=True)
        for number, call in enumerate(calls, 1):
            call = msgspec.structs.replace(call, number=number)
            Journal(self.record.journal_path(seq)).write_call(call)
        files = {"report": msgspec.json.encode(report)} if report else {}
        finish_attempt(self.record, seq, AttemptResult(outcome, files=files))
        return seq

    def pass_all(self):
        state = self.record.state
        self.record.ledger.append(Seal("main", state.count_attempts("main")))
        for attempt in list(state.final.values()):
            self.record.ledger.append(Grade(attempt.seq, "pass", 1, "criteria", "code"))

    def amend(self, **accounting):
        self.folder.configure(accounting=accounting)
        self.record = amend(self.folder.root, "The books", 1)[0].record

    def table(self, name):
        return build_table(Analysis(self.record), name).to_dict("records")


@pytest.fixture(scope="session")
def frozen_once(tmp_path_factory):
    cell = {"harness": "shell-loop", "model": "scripted/m"}
    study = Folder(tmp_path_factory.mktemp("books") / "study").make(
        tasks=2,
        cells={"a": cell | {"other_models": ["small"]}, "b": cell},
        prices={
            "scripted/m": RATES | {"above": {200_000: DOUBLED}},
            "scripted/small": {"input": 1, "output": 2},
        },
    )
    freeze(study.root, 1)
    return study


@pytest.fixture
def books(frozen_once, folder):
    """Cells `a` and `b`, on tasks t0 and t1. Rates double above 200,000 tokens of input."""
    subprocess.run(["cp", "-a", frozen_once.root, folder.root], check=True)
    return Books(folder)
