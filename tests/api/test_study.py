"""The Python API, as a notebook uses it."""

import asyncio
import dataclasses
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pandas as pd
import psutil
import pytest
from support.provider import USAGE_USD, reply
from support.study import wait_until

import assay
from assay.lifecycle.freezing import freeze


def process_state():
    handlers = [signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]
    return os.getcwd(), list(sys.argv), dict(os.environ), handlers  # noqa: PTH109


def test_importing_assay_imports_nothing_else():
    code = "import sys; had = {*sys.modules}; import assay; print(*sys.modules.keys() - had)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "assay\n"


def test_every_exported_name_is_there_and_no_other():
    assert sorted(assay._MODULES) == sorted(assay.__all__) == dir(assay)
    assert all(getattr(assay, name) for name in assay.__all__)
    assert assay.SNAKEFILE.is_file()
    assert not hasattr(assay, "opne")


def test_a_study_runs_and_is_read_inside_an_event_loop_and_leaves_its_caller_alone(folder, capsys):
    async def notebook():
        before = process_state()
        study = assay.open(folder.make(2).root)
        assert study.status().stage == "not_frozen"
        with pytest.raises(assay.Unfinished):
            study.table("rates")
        assert not (folder.root / "record").exists()
        status = study.run(cores=1)
        assert (status.stage, status.final_runs, status.planned_runs) == ("complete", 2, 2)
        assert (await asyncio.to_thread(study.table, "rates")).rate.tolist() == [1]
        assert study.transcript("main/t0") and len(study.runs()) == 2
        assert process_state() == before

    asyncio.run(notebook())
    assert "Results are in" in capsys.readouterr().err


def test_tables_are_typed_and_match_the_files_without_needing_them(finished):
    study = assay.open(finished.root)
    files = {name: finished.table(name) for name in study.tables()}
    finished.write("results/tables/rates.csv", "cell,rate\nwrong,1\n")
    record = finished.files("record")
    for name in ("runs", "rates", "contrasts", "costs"):
        assert list(study.table(name)) == list(files[name][0])
    assert study.table("rates").set_index("cell").rate.to_dict() == {"right": 1, "wrong": 0}
    runs = study.runs()
    assert runs.key.tolist()[:2] == ["main/t0/right/1", "main/t0/wrong/1"]
    assert runs.score.tolist() == [1, 0, 1, 0]
    assert runs.cost_usd.tolist() == [float(row["cost_usd"]) for row in files["runs"]]
    assert pd.api.types.is_integer_dtype(runs.calls) and pd.api.types.is_bool_dtype(runs.voided)
    assert runs.cause.isna().all()
    assert finished.files("record") == record


def test_imported_text_stays_text_and_an_unknown_cost_stays_unknown(folder):
    folder.write("runs.csv", "task,cell,score,cost_usd\n007,a,1,\nNA,a,0,0.5\n")
    folder.assay("import", "runs.csv", "--into", "study", "--label", "=guess")
    study = assay.open(folder.root / "study")
    assert study.run(quiet=True).imported_cells == ("a",)
    runs = study.table("runs").set_index("task")
    assert pd.isna(runs.cost_usd["007"]) and runs.cost_usd["NA"] == 0.5
    assert runs.label["NA"].startswith("=guess")
    with pytest.raises(assay.NotFound, match="no transcript"):
        study.transcript("main/007/a/1")


def test_status_is_frozen_all_through(finished):
    status = assay.open(finished.root).status()
    assert [(cell.name, cell.final_runs) for cell in status.cells] == [("right", 2), ("wrong", 2)]
    assert status.spending.cost_usd == finished.record().state.charged_usd > 0
    assert hash(status) == hash(assay.open(finished.root).status())
    with pytest.raises(dataclasses.FrozenInstanceError):
        status.stage = "halted"


def test_a_transcript_is_named_as_for_void(finished):
    study = assay.open(finished.root)
    messages = study.transcript("main/t1/right/1")
    assert any("This is t1." in each.text for each in messages if each.role == "user")
    assert any(each.tool_calls for each in messages if each.role == "assistant")
    assert study.transcript("*/t1/r*", attempt=1) == messages
    for key, attempt in (("main/t1", None), ("main/t9", None), ("main/t1/right", 2)):
        with pytest.raises(assay.NotFound):
            study.transcript(key, attempt=attempt)


def test_no_table_outlives_an_edit_a_void_or_damage(finished):
    study = assay.open(finished.root)
    with pytest.raises(assay.NotFound, match="rates"):
        study.table("rats")

    prompt = (finished.root / "tasks/t0/prompt.md").read_text()
    finished.write("tasks/t0/prompt.md", "Another prompt.")
    assert study.status().stage == "edited"
    with pytest.raises(assay.ConfigError):
        study.table("rates")
    finished.write("tasks/t0/prompt.md", prompt)

    finished.assay("void", "main/t0/wrong", "-m", "Leaked")
    with pytest.raises(assay.Unfinished):
        study.table("rates")
    assert study.runs()[["verdict", "score"]].isna().all(axis=None)

    record = finished.record()
    blob = record.blobs.path(next(each for each in record.state.files if each.kind == "patch"))
    blob.unlink()
    for read in (study.status, study.runs, lambda: study.table("rates"), study.run):
        with pytest.raises(assay.IntegrityError):
            read()


def test_a_folder_with_no_valid_config_does_not_open(folder):
    with pytest.raises(assay.ConfigError):
        assay.open(folder.root)
    folder.write("config/config.yaml", "study: s\ncels: {}\n")
    with pytest.raises(assay.ConfigError, match="cels"):
        assay.open(folder.root)


def test_only_run_spends_and_it_stops_at_the_stop_loss(paid, provider):
    study = assay.open(paid(limits={"run_usd": 5, "stop_loss_usd": 1}).root)
    with pytest.raises(assay.AssayError, match="assay freeze") as refused:
        study.run(quiet=True)
    assert type(refused.value) is assay.AssayError
    freeze(study.root, 1)
    with pytest.raises(assay.Unfinished):
        study.table("runs")
    assert study.runs().empty and provider.requests == []
    with pytest.raises(assay.Halted, match="raise limits"):
        study.run(quiet=True)
    status = study.status()
    assert status.stage == "halted" and status.halt.needed_stop_loss_usd > Decimal(10)
    with pytest.raises(assay.AssayError, match="no-such-flag") as refused:
        study.run("--no-such-flag", quiet=True)
    assert type(refused.value) is assay.AssayError, "the halt is an earlier invocation's"


@pytest.fixture
def stuck(paid, provider):
    """A frozen study whose first run finishes, and whose second runs a command without end."""
    provider.will(reply(), reply(), reply(tool="shell", arguments={"command": "sleep 600"}))
    folder = paid(3)
    freeze(folder.root, 1)
    return folder


def wait_for_the_second_run(provider):
    wait_until(lambda: len(provider.requests) == 3)  # The first is the drift gate's.


def assert_stopped_as_by_ctrl_c(folder):
    first, second = folder.record().state.runs()
    assert (first.finish.outcome, second.finish.cause) == ("completed", "interrupted")


def test_an_interrupt_stops_the_study_and_no_score_shows_meanwhile(stuck, provider):
    study = assay.open(stuck.root)

    def watch():
        try:
            wait_for_the_second_run(provider)
            runs = study.runs()
            return study.status(), runs, study.transcript(runs.key[0])
        finally:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    with ThreadPoolExecutor() as threads:
        watching = threads.submit(watch)
        with pytest.raises(KeyboardInterrupt):
            study.run(cores=1, quiet=True)
    assert_stopped_as_by_ctrl_c(stuck)
    status, runs, transcript = watching.result()
    assert (status.stage, status.final_runs) == ("to_run", 1) and transcript
    assert runs.cost_usd.tolist() == [float(USAGE_USD)] and runs.score.isna().all()


CALLER = """
import signal, sys, assay
from concurrent.futures import ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.SIG_IGN)  # An idle Jupyter kernel does this.
study = assay.open(sys.argv[1])
print(type(ThreadPoolExecutor().submit(study.run, cores=1).exception()).__name__)
"""


@pytest.mark.parametrize("ending", ["interrupted", "killed"])
def test_a_study_in_a_thread_stops_with_its_caller(stuck, provider, ending):
    command = [sys.executable, "-c", CALLER, stuck.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as caller:
        wait_for_the_second_run(provider)
        started = psutil.Process(caller.pid).children()
        if ending == "interrupted":
            os.killpg(caller.pid, signal.SIGINT)
            assert caller.stdout.read() == b"Interrupted\n"
        else:
            caller.kill()
    wait_until(lambda: not any(map(is_alive, started)))
    assert_stopped_as_by_ctrl_c(stuck)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
