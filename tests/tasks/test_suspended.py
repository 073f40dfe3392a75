import time
from dataclasses import replace

from support.equipped import attempt, prepare_task
from support.workbench import Workbench

from assay.grading import runner as grading
from assay.sandboxes import suspensions
from assay.sandboxes.interrupt_watcher import InterruptWatcher

REPORT = "echo \"<testsuite><testcase classname='t' name='a'/></testsuite>\" > {report}"


def test_tests_that_a_sleeping_machine_spoiled_are_run_again(tmp_path, monkeypatch):
    work, woken = Workbench(tmp_path), tmp_path / "woken"
    work.commit({"app.py": "1\n"})
    work.task({"app.py": "2\n"}, {"tests/a.py": "\n"}, f"test -e '{woken}' && {REPORT}")
    run_job, wall_time = grading.run_job, time.time

    async def sleep_during_the_first(*arguments):
        with suspensions.watching():
            ending = await run_job(*arguments)
            if not woken.exists():
                woken.touch()
                monkeypatch.setattr(time, "time", lambda: wall_time() + 3600)
        return ending

    monkeypatch.setattr(grading, "run_job", sleep_during_the_first)
    assert work.run_tests(work.patch({"app.py": "2\n"})).exit_code == 0


def test_a_setup_that_fails_on_waking_is_run_again(work, bubblewrap, monkeypatch):
    run_job, wall_time = InterruptWatcher.run_job, time.time

    async def sleep_and_fail(lookout, runtime_env, scratch, job):
        monkeypatch.setattr(InterruptWatcher, "run_job", run_job)
        with suspensions.watching():
            monkeypatch.setattr(time, "time", lambda: wall_time() + 3600)
            return await run_job(lookout, runtime_env, scratch, replace(job, argv=("false",)))

    monkeypatch.setattr(InterruptWatcher, "run_job", sleep_and_fail)
    prepared = prepare_task(work.commit({"app.py": ""}), bubblewrap, setup="echo built > out")
    assert attempt(prepared, "cat out")[0] == "built\n"
