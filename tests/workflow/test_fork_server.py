import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from assay.common.hand_over import ADDRESS
from assay.common.launch import HAND_OVER

CONTROLLER = f"""
import os, sys
from assay.workflow.fork_server import start_fork_server
start_fork_server(lambda: setattr(sys, "prepared", getattr(sys, "prepared", 0) + 1))
print(os.environ["{ADDRESS}"], flush=True)
sys.stdin.read()
"""
PREPARED = "print(getattr(sys, 'prepared', 0), flush=True)"
WAIT = "print(os.getpid(), flush=True); sys.stdin.read()"


def start(*argv, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen(argv, text=True, **pipes, **options)


@pytest.fixture
def controller():
    with start(sys.executable, "-c", CONTROLLER) as process:
        process.address = process.stdout.readline().strip()
        yield process


@pytest.fixture
def job(controller, tmp_path):
    def job(script, *arguments, **env):
        (tmp_path / "script.py").write_text(f"import os, signal, sys\n{script}")
        env = os.environ | {ADDRESS: controller.address} | env
        return start(*HAND_OVER, "script.py", *arguments, cwd=tmp_path, env=env)

    return job


def test_a_job_has_its_own_arguments_folder_variables_and_streams(job, tmp_path):
    script = "print(sys.argv[1:], os.getcwd(), os.environ['X'], input()); sys.exit('No.')"
    process = job(script, "a b", "", X="x")
    assert process.communicate("in\n") == (f"['a b', ''] {tmp_path} x in\n", "No.\n")
    assert process.returncode == 1


def test_a_job_inherits_what_was_prepared_and_nothing_of_other_jobs(job):
    seen = [job(f"{PREPARED}; sys.prepared = 99").communicate()[0] for _ in range(2)]
    assert seen == ["1\n", "2\n"]


@pytest.mark.parametrize("script", ["1 / 0", "os.kill(os.getpid(), signal.SIGKILL)", "os._exit(0)"])
def test_a_job_that_does_not_reach_its_end_fails(job, script):
    process = job(script)
    process.communicate()
    assert process.returncode == 1


def test_a_job_starts_afresh_if_the_controller_is_gone(controller, job):
    controller.communicate()
    assert job(PREPARED).communicate() == ("0\n", "")


def test_a_job_outlives_the_controller_and_is_not_named_for_it(controller, job):
    process = job(f"{WAIT}; print('done')", "s")
    worker = psutil.Process(int(process.stdout.readline()))
    assert " ".join(worker.cmdline()).strip() == "assay script s"
    controller.kill()
    controller.communicate()
    assert (process.communicate(), process.returncode) == (("done\n", ""), 0)


def test_a_job_is_told_when_its_command_is_terminated(job):
    process = job(f"signal.signal(signal.SIGTERM, lambda *_: sys.exit('Told.')); {WAIT}")
    process.stdout.readline()
    process.send_signal(signal.SIGTERM)
    assert process.stderr.readline() == "Told.\n"
    process.communicate()


def test_python_counts_one_thread_in_the_fork_server(controller, job):
    """Before each fork it splits this file at spaces, and reads the twentieth field."""
    job(PREPARED).communicate()
    (server,) = psutil.Process(controller.pid).children()
    assert Path(f"/proc/{server.pid}/stat").read_text().split()[19] == "1"
