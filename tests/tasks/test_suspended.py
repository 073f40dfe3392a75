import time
from dataclasses import replace

from tasks.equipped import attempt, bench_for
from tasks.workbench import Workbench

from assay.sandboxes import suspensions
from assay.sandboxes.lookout import Lookout
from assay.tasks import grading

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
    assert work.examine(work.patch({"app.py": "2\n"})).exit_code == 0


def test_a_setup_that_fails_on_waking_is_run_again(work, bubblewrap, monkeypatch):
    run_job, wall_time = Lookout.run_job, time.time

    async def sleep_and_fail(lookout, venue, scratch, job):
        monkeypatch.setattr(Lookout, "run_job", run_job)
        with suspensions.watching():
            monkeypatch.setattr(time, "time", lambda: wall_time() + 3600)
            return await run_job(lookout, venue, scratch, replace(job, argv=("false",)))

    monkeypatch.setattr(Lookout, "run_job", sleep_and_fail)
    bench = bench_for(work.commit({"app.py": ""}), bubblewrap, setup="echo built > out")
    assert attempt(bench, "cat out")[0] == "built\n"
