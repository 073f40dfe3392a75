import pytest
from support.toys import BROKEN, FIXED
from support.workbench import QUICK_PYTEST, Workbench

from assay.grading.gold_tests import GoldTests
from assay.grading.junit import JunitResults
from assay.grading.qualification import Unqualified
from assay.grading.runner import GradingRun

GOLD = """\
def _helper():
    '''
    >>> _helper()
    42
    '''
    return 42
def answer():
    '''
    >>> answer()
    42
    '''
    return _helper()
"""
TESTS = """\
import app, pytest
def test_answer(): assert app.answer() == 42
@pytest.mark.parametrize("name", [name for name in vars(app) if name[:2] != "__"])
def test_callable(name): assert callable(getattr(app, name))
"""


def task(work, tests):
    command = f"{QUICK_PYTEST} --doctest-modules app.py tests"
    return work.commit({"app.py": BROKEN}).task(
        {"app.py": GOLD}, {"tests/test_a.py": tests}, command
    )


def test_doctests_and_cases_that_the_gold_creates_are_not_required_but_may_not_fail(work):
    expected = task(work, TESTS).qualify()
    assert expected.fail_to_pass == ("tests.test_a::test_answer",)
    assert len(expected.optional) == 3
    assert work.verdict({"app.py": FIXED}) == "pass"
    assert (
        work.run_tests(work.patch({"app.py": f"{FIXED}_helper = 1\n"})).verdict(expected) == "fail"
    )


def test_task_that_only_the_golds_own_tests_would_judge_is_refused(work):
    with pytest.raises(Unqualified, match="only through the gold's own code: app::app"):
        task(work, "def test_nothing(): pass\n").qualify()


def run(passed="", failed="", skipped="", exit_code=0):
    outcomes = (frozenset(filter(None, each.split(";"))) for each in (passed, failed, skipped))
    return GradingRun(results=JunitResults(*outcomes), exit_code=exit_code)


NO_REPORT = GradingRun(exit_code=1)


@pytest.mark.parametrize(
    ("test", "base", "own"),
    [
        ("t::test_hidden", NO_REPORT, False),
        ("t::test_hidden", run(failed="::t"), False),
        ("t::test_hidden", run(skipped="::t"), False),
        ("t::test_hidden", run("t::other"), False),
        ("t::test_old", run(failed="::t"), False),
        ("t::each[common]", run(failed="::t"), False),
        ("t::common works", run("t::other", "t::before hook"), False),
        ("t::common works", run("t::other", exit_code=1), False),
        ("t::common works", run("t::other"), True),
        ("t::each[common]", run(failed="t::each[other]"), True),
        ("t::each[common]", run(skipped="t::each[NOTSET]", failed="t::other"), True),
        ("t::each[novel]", NO_REPORT, True),
        ("crate::tests::novel", NO_REPORT, True),
        ("src.app::ruff", NO_REPORT, True),
        ("t::src/lib.rs - f (line 9)", run("t::src/lib.rs - f (line 9)"), True),
    ],
)
def test_absence_from_the_base_is_not_enough_to_make_a_test_the_golds(spelling, test, base, own):
    assert (test in spelling.made_by_gold(run(f"{test};t::other"), [base])) == own


@pytest.mark.parametrize(
    ("gold", "excused"),
    [
        (run("t::a"), {"t::removed", "src.app::app.doctest"}),
        (run(failed="t::a"), {"t::removed", "src.app::app.doctest", "t::hook"}),
    ],
)
def test_tests_that_the_gold_removes_or_never_reaches_may_fail(spelling, gold, excused):
    base = run("t::a;t::removed", "src.app::app.doctest;t::hook")
    assert spelling.absent_from_gold(gold, base) == excused


@pytest.fixture(scope="module")
def spelling(tmp_path_factory):
    work = Workbench(tmp_path_factory.mktemp("task"))
    work.commit({"src/app.py": "common\n", "t_old.py": "test_old\n"})
    gold = {"src/app.py": "common novel test_old test_hidden\n"}
    return GoldTests(work.task_files(work.patch(gold), work.patch({"t.py": "test_hidden each\n"})))


def test_doctest_of_an_old_private_helper_may_go_with_the_helper_but_may_not_fail(work):
    base = GOLD.replace("return _helper()", "return 0")
    hidden = {"tests/test_a.py": "import app\ndef test_answer(): assert app.answer() == 42\n"}
    command = f"{QUICK_PYTEST} --doctest-modules app.py tests"
    expected = work.commit({"app.py": base}).task({"app.py": GOLD}, hidden, command).qualify()
    assert expected.optional == ("app::app._helper",)
    renamed = GOLD.replace("_helper", "_compute")
    broken = GOLD.replace("return 42", "return 41").replace("return _helper()", "return 42")
    runs = (work.run_tests(work.patch({"app.py": text})) for text in (renamed, broken))
    assert [run.verdict(expected) for run in runs] == ["pass", "fail"]
