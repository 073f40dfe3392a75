import time

from tasks.workbench import Workbench

from assay.sandboxes import suspensions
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
