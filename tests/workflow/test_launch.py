import signal
import subprocess
import sys

import pytest

from assay.errors import Interrupted
from assay.execution.jobs import JOB_LOG

CTRL_C = "import signal; signal.raise_signal(signal.SIGINT)"


@pytest.fixture
def launch(tmp_path):
    def launch(script):
        (tmp_path / "script.py").write_text(script)
        return subprocess.run(
            [sys.executable, "-m", "assay.common.launch", "script.py", "s"],
            cwd=tmp_path,
            capture_output=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return launch


def test_ctrl_c_while_a_worker_starts_ends_it_in_silence(launch):
    done = launch(CTRL_C)
    assert (done.returncode, done.stderr) == (-signal.SIGINT, b"")


def test_ctrl_c_within_a_job_is_explained(launch):
    done = launch(
        f"import sys; from assay.execution.jobs import job\nwith job(sys.argv[1]): {CTRL_C}"
    )
    assert (done.returncode, done.stderr.decode()) == (1, f"{Interrupted()}\n")


@pytest.mark.parametrize("under_controller", [True, False])
def test_a_log_holds_all_that_a_job_and_its_children_print(
    launch, tmp_path, monkeypatch, under_controller
):
    monkeypatch.setenv(JOB_LOG, "job.log")
    if under_controller:
        monkeypatch.setenv("ASSAY_INVOCATION", "i")
    done = launch(
        "import os, sys; from assay.execution.jobs import AssayError, job, say\n"
        "with job('s'):\n"
        "    say('Progress.'); print('Warning.', file=sys.stderr)\n"
        "    os.system('echo a; echo b >&2')\n"
        "    raise AssayError('Failure.')"
    )
    assert (tmp_path / "job.log").read_text() == "Progress.\nWarning.\na\nb\nFailure.\n"
    left = [path.read_text() for path in tmp_path.glob(".assay/failures/*/*")]
    assert (done.returncode, done.stderr, left) == (
        (1, b"Progress.\nWarning.\n", ["Failure."])
        if under_controller
        else (1, b"Progress.\nWarning.\nFailure.\n", [])
    )


def test_a_crash_shows_its_traceback_in_the_log_and_on_the_terminal(launch, tmp_path, monkeypatch):
    monkeypatch.setenv(JOB_LOG, "job.log")
    done = launch("from assay.execution.jobs import job\nwith job('s'): 1 / 0")
    assert b"ZeroDivisionError" in done.stderr
    assert (tmp_path / "job.log").read_bytes() == done.stderr
