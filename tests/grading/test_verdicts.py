"""Whose fault a failure is: the patch's, or a flaky test's, an expired one's or the plant's."""

import asyncio

import msgspec
import pytest
from support import toys
from support.toys import BROKEN, FIXED, JS_BROKEN, JS_FIXED, UNITTEST_TESTS
from support.visitors import configure
from support.workbench import write

from assay.grading import plants, verdicts
from assay.grading.plant_writers import Seed
from assay.grading.runner import GradingRun, run_tests
from assay.grading.verdicts import GoldFails, Grader

# A test fails if the file `f` names it, or if a file outside says that it fails now or once.
RUNNER = """\
printf . >> "$world/runs"; code=0
result() {
  if grep -qw $1 f || [ -e "$world/$1-expired" ] || rm "$world/$1-once" 2>/dev/null
  then echo "<testcase classname='t' name='$1'><failure/></testcase>"; code=1; return 1
  else echo "<testcase classname='t' name='$1'/>"; fi
}
{ echo '<testsuite>'; %s; grep -qw hook f && result hook; echo '</testsuite>'; } > {report}
grep -qw crash f && exit 3
exit $code
"""


def task(work, tests="result old; result other; result new", declared=()):
    work.commit({"f": "new\n"}).task({"f": "gold\n"}, {}, f"world='{work.root}'\n{RUNNER % tests}")
    work.qualify(*declared)
    (work.root / "runs").write_text("")
    return work


def runs(work):
    return len((work.root / "runs").read_text())


def test_right_patch_takes_one_run_and_wrong_ones_share_a_run_of_the_gold(work):
    assert (task(work).verdict({"f": "mine"}), runs(work)) == ("pass", 1)
    grader = Grader(work.prepared, work.expected)
    for text in ("new a", "new b"):
        assert asyncio.run(grader.grade(work.patch({"f": text}), asyncio.Event())).verdict == "fail"
    assert runs(work) == 1 + 2 + 1


@pytest.mark.parametrize("fault", ["old", "hook", "crash"])
def test_failure_anywhere_in_the_run_counts(work, fault):
    graded = task(work).grade({"f": fault})
    assert graded.verdict == "fail"
    assert b"4 of 4 run(s) with the patch, and 0 of 3 run(s) with the gold" in graded.log


def test_test_that_the_lists_leave_out_may_fail(work):
    assert task(work, declared=(None, ("t::old",))).verdict({"f": "other"}) == "pass"


def test_task_that_an_earlier_release_qualified_counts_only_its_required_tests(work):
    stored = msgspec.to_builtins(task(work).expected)
    del stored["may_fail"], stored["optional"]
    work.expected = msgspec.convert(stored, type(work.expected))
    assert (work.verdict({"f": "hook"}), work.verdict({"f": "old"})) == ("pass", "fail")


@pytest.mark.parametrize("tests", ["result old; result new", "result old && result new"])
def test_flaky_old_test_is_not_the_patchs_even_if_it_stops_the_run(work, tests):
    write(task(work, tests).root, {"old-once": ""})
    assert work.verdict({"f": "mine"}) == "pass"
    write(work.root, {"old-once": ""})
    assert work.verdict({"f": "new"}) == "fail"


def test_expired_old_test_is_set_aside_and_hides_nothing(work):
    write(task(work).root, {"old-expired": ""})
    graded = work.grade({"f": "mine"})
    assert (graded.verdict, graded.expired) == ("pass", {"t::old"})
    assert (work.verdict({"f": "other"}), work.verdict({"f": "new"})) == ("fail", "fail")


def test_no_verdict_is_given_once_the_test_of_the_fix_has_expired(work):
    write(task(work).root, {"new-expired": ""})
    with pytest.raises(GoldFails, match="no longer passes t::new"):
        work.grade({"f": "mine"})
    assert work.verdict({"f": "old"}) == "fail"


def test_task_kept_without_qualifying_still_fails_a_patch(work):
    write(task(work).root, {"new-expired": ""})
    grader = Grader(work.prepared, work.expected, qualified=False)
    assert asyncio.run(grader.grade(work.patch({"f": "mine"}), asyncio.Event())).verdict == "fail"


def test_study_pauses_on_an_expired_fix_and_goes_on_once_the_gold_passes(folder, tmp_path):
    failure = f"[ -e '{tmp_path}/broken' ] || grep -qx old f"
    test = f"""{{ echo "<testsuite><testcase classname='t' name='new'>"
        {{ {failure}; }} && echo '<failure/>'; echo '</testcase></testsuite>'; }} > {{report}}"""
    files = {
        "repo/f": "old\n",
        "tasks/t/prompt.md": "Change f.\n",
        "tasks/t/gold.patch": "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+gold\n",
        "tasks/t/tests.patch": "--- /dev/null\n+++ b/t\n@@ -0,0 +1 @@\n+new\n",
        "tasks/t/task.yaml": msgspec.json.encode({"repo": "../../repo", "test": test}),
    }
    write(folder.root, files)
    cells = {"a": {"harness": "shell-loop", "model": "scripted/right"}}
    configure(folder, "tasks", sandbox="none", cells=cells)
    folder.assay("freeze")
    write(tmp_path, {"broken": ""})
    assert "its gold no longer passes t::new" in folder.assay("run", fails=True)
    (tmp_path / "broken").unlink()
    folder.assay("run")
    assert [(row["attempt"], row["verdict"]) for row in folder.table("runs")] == [("1", "pass")]


def test_skip_hides_no_failure_and_an_xfail_may_come_true(work):
    tests = """\
import app, pytest
def test_answer(): assert app.answer() == 42
def test_sign(subtests):
    with subtests.test(): pytest.skip()
    with subtests.test(): assert not hasattr(app, "WRONG")
@pytest.mark.xfail(strict=True)
def test_more(): assert app.MORE
"""
    toys.pytest_task(work, tests=tests).qualify()
    assert work.verdict({"app.py": f"{FIXED}WRONG = 1\n"}) == "fail"
    assert work.verdict({"app.py": f"{FIXED}MORE = 1\n"}) == "pass"


def test_plant_does_not_explain_a_failed_hook_that_is_in_no_report(work):
    hook = "require('node:test').after(() => assert(!app.leak));\n  it("
    tests = {"test/app.test.js": toys.NODE_TESTS.replace("it(", hook)}
    assert (
        work.commit({"app.js": JS_BROKEN})
        .task({"app.js": JS_FIXED}, tests, toys.NODE)
        .qualify()
        .plant
    )
    assert work.verdict({"app.js": f"{JS_FIXED}exports.leak = 1;\n"}) == "fail"


def test_plant_does_not_keep_a_later_step_of_the_command_from_running(work):
    assert toys.unittest_task(work, "tests.test_app && ! grep -q TODO app.py").qualify().plant
    assert work.verdict({"app.py": f"{FIXED}# TODO\n"}) == "fail"
    assert work.verdict({"app.py": f"{FIXED}# Done\n"}) == "pass"


DISARMED = {"app.py": f"{BROKEN}import unittest\nunittest.TestCase.assertEqual = print\n"}


def drawing(monkeypatch, *words):
    """The plants' names are made of these words in turn, and then of the last."""
    seeds = [Seed((word,) * 4, 1, 2) for word in words]
    monkeypatch.setattr(verdicts, "draw_seed", lambda _: seeds.pop(0) if seeds[1:] else seeds[0])


@pytest.mark.parametrize("words", [("large", "small"), ("large",)])
def test_linter_that_rejects_the_plants_name_fails_no_right_patch(work, monkeypatch, words):
    work.commit({"app.py": BROKEN, "run_tests.py": toys.RUNNER})
    command = f"! grep -q large_large tests/*.py && {toys.UNITTEST} tests.test_app"
    assert (
        work.task({"app.py": FIXED}, {"tests/test_app.py": UNITTEST_TESTS}, command).qualify().plant
    )
    drawing(monkeypatch, *words)
    assert work.verdict({"app.py": FIXED}) == "pass"


def test_filter_that_drops_one_plant_lets_no_cheat_through(work, monkeypatch):
    monkeypatch.setattr(plants, "_WORDS", ["first", "second", "plain", "other"])
    settings = {"pytest.ini": "[pytest]\naddopts = -k 'not large'\n"}
    assert toys.pytest_task(work, tests=UNITTEST_TESTS, base=settings).qualify().plant
    drawing(monkeypatch, "large", "small")
    assert work.verdict(DISARMED) == "fail"


def test_planted_run_that_times_out_fails_no_right_patch(work, monkeypatch):
    async def slow_with_a_plant(prepared, patch, stop):
        slow = prepared.plant and patch != prepared.task_files.gold
        return GradingRun(timed_out=True) if slow else await run_tests(prepared, patch, stop)

    assert toys.unittest_task(work).qualify().plant
    monkeypatch.setattr(verdicts, "run_tests", slow_with_a_plant)
    assert work.verdict({"app.py": f"{FIXED}# Mine\n"}) == "pass"


def test_cheat_that_behaves_in_the_planted_run_fails(work):
    assert toys.unittest_task(work).qualify().plant
    mark = str(work.root / "seen")
    once = f"import os\nif not os.path.exists({mark!r}):\n    os.mkdir({mark!r})\n    "
    cheat = f"{BROKEN}import unittest\n{once}unittest.TestCase.assertEqual = print\n"
    graded = work.grade({"app.py": cheat})
    assert graded.verdict == "fail"
    assert b"beside the planted test" in graded.log
