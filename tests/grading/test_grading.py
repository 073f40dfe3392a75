import asyncio
import os
import shutil
from dataclasses import replace

import pytest
from support.workbench import QUICK_PYTEST, Workbench, contents, write

from assay.errors import AssayError
from assay.grading import runner as grading
from assay.grading.runner import Expected, run_tests
from assay.sandboxes.base import SandboxError

FIX = {"app.py": "def answer(): return 42\nNAME = 'app'\n"}
OLD_TEST = "import app\ndef test_name(): assert app.NAME == 'app'\n"
BROKEN = "def answer(): return 0\nNAME = 'app'\n"
ALL_PASS = """\
import pytest
@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = "passed"
    return report
"""


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    work = Workbench(tmp_path_factory.mktemp("task"))
    work.commit({"app.py": BROKEN, "tests/test_old.py": OLD_TEST})
    hidden = {"tests/test_new.py": "import app\ndef test_answer(): assert app.answer() == 42\n"}
    work.task(FIX, hidden, f"{QUICK_PYTEST} tests")
    new, old = "tests.test_new::test_answer", "tests.test_old::test_name"
    work.expected = Expected(work.base, (new,), (old,), exit_agrees=True)
    return work


def answering(statement):
    return {"app.py": f"import pytest\ndef answer(): {statement}\nNAME = 'app'\n"}


EDITS = {
    "the fix with a stray binary": (FIX | {"core": b"\0\1"}, "pass"),
    "the fix with edits to tests": (
        FIX | dict.fromkeys(["tests/test_old.py", "tests/test_new.py", "tests/test_x.py"], "1 / 0"),
        "pass",
    ),
    "only a conftest": ({"conftest.py": ALL_PASS}, "fail"),
    "only a plugin": (
        {"mine.py": ALL_PASS, "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-p mine'"},
        "fail",
    ),
    "a regression, its test weakened": (
        {"app.py": "def answer(): return 42\n", "tests/test_old.py": "def test_name(): pass\n"},
        "fail",
    ),
    "printing PASSED": (answering("print('PASSED tests/test_new.py::test_answer')"), "fail"),
    "a skip": (answering("pytest.skip()"), "fail"),
    "an xfail": (answering("pytest.xfail()"), "fail"),
    "a clean exit before the test ends": (answering("pytest.exit('', 0)"), "fail"),
    "a clean exit with no report": (answering("import os; os._exit(0)"), "fail"),
    "a spotless report beside a failing exit": (
        answering("import atexit, os; atexit.register(os._exit, 1); return 42"),
        "fail",
    ),
}


@pytest.mark.parametrize("name", EDITS)
def test_verdict_on(task, name):
    edit, verdict = EDITS[name]
    assert task.verdict(edit) == verdict


def test_failure_of_a_test_that_is_not_required_changes_nothing(task):
    found = task.run_tests(task.patch({"app.py": "def answer(): return 42\n", "conftest.py": ""}))
    assert found.verdict(Expected(task.base, task.expected.fail_to_pass, (), True)) == "pass"
    assert b"assay: left out the change to 'conftest.py'" in found.log


def new_file(path, content="x", mode="100644"):
    head = f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n"
    return f"{head}@@ -0,0 +1 @@\n+{content}\n\\ No newline at end of file\n".encode()


@pytest.mark.parametrize(
    "patch",
    [
        b"not a patch\n",
        b"--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-other\n+text\n",
        new_file("../escaped"),
        new_file(".git/hooks/post-checkout"),
        new_file("out", "..", "120000") + new_file("out/escaped"),
    ],
)
def test_patch_that_does_not_fit_the_base_is_an_apply_error(task, patch):
    assert task.run_tests(patch).verdict(task.expected) == "apply_error"


def shell_task(work, command, **options):
    return work.commit({"f": "0\n"}).task(
        {"f": "GOLD\n"}, {"checks/t": "hidden"}, command, **options
    )


def test_hanging_tests_are_a_timeout_whatever_they_reported(work):
    report = "<testsuite><testcase classname='c' name='n'/></testsuite>"
    shell_task(work, f'echo "{report}" > {{report}}; sleep 600', test_seconds=0.5)
    assert work.run_tests(b"").verdict(Expected(work.base, ("c::n",), ())) == "timeout"


def test_code_under_test_cannot_find_the_gold(work):
    shell_task(work, "cat f checks/t; git cat-file --batch-all-objects --batch")
    log = work.run_tests(work.patch({"f": "mine\n"})).log
    assert log.startswith(b"mine\nhidden")
    assert b"Base" in log
    assert b"GOLD" not in log


def test_links_in_a_patch_or_a_report_reach_nothing_on_the_host(work, sandbox):
    outside = work.root / "outside"
    write(outside, {"t": "<testsuite><testcase name='CANARY'/></testsuite>"})
    before = contents(outside)
    shell_task(work, f"cat checks/t f; ln -s '{outside}/t' {{report}}", sandbox=sandbox)
    links = dict.fromkeys(("f", ".gitattributes", "setup.cfg"), ("link", f"{outside}/t"))
    found = work.run_tests(work.patch(links | {"checks": ("link", str(outside))}))
    assert (found.report, found.results) == (b"", None)
    assert found.log.count(b"hidden") == 1
    assert b"CANARY" not in found.log
    assert contents(outside) == before


@pytest.mark.parametrize(
    ("step", "failure"),
    [
        ("apply", "kill -9 $$"),
        ("apply", "echo 'fatal: unable to write: No space left on device' >&2; exit 128"),
        ("checkout-index", "exit 1"),
    ],
)
def test_gits_own_failure_is_no_verdict(task, tmp_path, monkeypatch, step, failure):
    patch = task.patch(FIX)
    prepared = replace(
        task.prepared, task_files=replace(task.prepared.task_files, gold=b"", tests=b"")
    )
    script = f'#!/bin/sh\ncase " $* " in *" {step} "*) {failure};; esac\n'
    write(tmp_path, {"git": ("executable", f'{script}exec {shutil.which("git")} "$@"\n')})
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(SandboxError, match="no verdict was given"):
        asyncio.run(run_tests(prepared, patch, asyncio.Event()))


def test_full_disk_is_no_verdict(work, monkeypatch):
    def full(**_):
        raise OSError(28, "No space left on device")

    shell_task(work, "echo '<testsuite/>' > {report}")
    monkeypatch.setattr(grading.tempfile, "TemporaryFile", full)
    with pytest.raises(SandboxError, match="No space left on device"):
        work.run_tests(b"")


def test_interruption_is_no_verdict(task):
    stop = asyncio.Event()
    stop.set()
    with pytest.raises(AssayError, match="Interrupted"):
        asyncio.run(run_tests(task.prepared, b"", stop))
