from dataclasses import replace

import pytest
from support.workbench import QUICK_PYTEST

from assay.errors import AssayError
from assay.grading.qualification import Unqualified
from assay.grading.runner import Expected


def checking(work, gold=None, before=":", after=":", **checks):
    """A task whose tests are shell conditions. Its gold writes 42 in f."""
    lines = [before, "{ echo '<testsuite>'"]
    for name, condition in checks.items():
        lines.append(f"echo \"<testcase classname='t' name='{name}'>\"")
        lines.append(f"{condition} || echo '<failure/>'; echo '</testcase>'")
    lines += ["echo '</testsuite>'; } > {report}", after]
    work.commit({"f": "0\n"})
    return work.task(gold or {"f": "42\n"}, {}, "\n".join(lines), test_seconds=60)


FIXED = "grep -q 42 f"


def test_lists_are_derived_from_the_gold_and_the_base(work):
    checking(work, new=FIXED, old="true", never="false")
    assert work.qualify() == Expected(
        work.base, ("t::new",), ("t::old",), True, may_fail=("t::never",)
    )


def test_exit_code_counts_only_if_it_agreed_on_the_gold(work):
    checking(work, after="exit 3", new=FIXED).qualify()
    assert work.verdict({"f": "42!\n"}) == "pass"


def test_base_that_leaves_no_report_has_failed(work):
    checking(work, before=f"{FIXED} || exit 1", new="true")
    assert work.qualify().fail_to_pass == ("t::new",)


@pytest.mark.parametrize(
    ("checks", "declared", "message", "code"),
    [
        ({"a": "true"}, (), "its base already passes t::a", "base_passes"),
        ({"a": "true", "b": "false"}, (), "its gold does not pass t::b", "gold_fails"),
        (
            {"a": "true", "b": FIXED},
            (("t::a", "t::b"),),
            r"its base already passes t::a\.",
            "base_passes",
        ),
        (
            {"a": FIXED, "b": f"! {FIXED}"},
            (None, ("t::b",)),
            "its gold does not pass t::b",
            "gold_fails",
        ),
        (
            {"a": FIXED},
            (("t::typo",),),
            "t::typo: skipped, or not in the report. It passes t::a",
            "not_in_report",
        ),
        ({}, (), "ran no test", "no_tests"),
        (
            {"before": "echo no such runner; exit 127"},
            (),
            r"wrote no JUnit XML.*\n.*no such runner",
            "no_report",
        ),
    ],
)
def test_bad_task_is_named(work, checks, declared, message, code):
    with pytest.raises(Unqualified, match=message) as refusal:
        checking(work, **checks).qualify(*declared)
    assert refusal.value.code == code


def second_time(work, where=FIXED):
    return f"{{ {where} && ! mkdir '{work.root}/seen' 2>/dev/null; }}"


@pytest.mark.parametrize("on", ["gold", "base"])
def test_flaky_test_is_dropped(work, on):
    flaky = second_time(work) if on == "gold" else f"{{ {FIXED} || {second_time(work, 'true')}; }}"
    expected = checking(work, flaky=flaky, new=FIXED, old="true").qualify()
    assert (expected.fail_to_pass, expected.pass_to_pass) == (("t::new",), ("t::old",))
    assert expected.dropped == expected.may_fail == ("t::flaky",)
    assert "1 test id(s) dropped" in expected.caveats[0]


def test_test_whose_id_changes_is_dropped(work):
    count = f"echo >> '{work.root}/runs'; run=$(wc -l < '{work.root}/runs')"
    expected = checking(work, before=count, new=FIXED, **{"at$((run))": "true"}).qualify()
    assert (expected.fail_to_pass, expected.pass_to_pass) == (("t::new",), ())
    assert expected.dropped == ("t::at1", "t::at6")


@pytest.mark.parametrize(
    ("others", "declared"),
    [({}, ()), ({"new": FIXED}, (("t::flaky",),))],
)
def test_task_that_needs_a_flaky_test_is_refused(work, others, declared):
    with pytest.raises(Unqualified, match="two runs disagree on t::flaky") as refusal:
        checking(work, flaky=second_time(work), **others).qualify(*declared)
    assert refusal.value.code == "flaky"


def failing_in(work, *runs):
    """A command that counts the test runs, and a test that fails in those that are named."""
    count = f"echo >> '{work.root}/runs'; run=$(wc -l < '{work.root}/runs')"
    return count, f"! echo {' '.join(map(str, runs))} | grep -qw $run"


@pytest.mark.parametrize("runs", [(1,), (1, 4), (2,), (4,)])
def test_declared_old_test_that_is_flaky_stays_required(work, runs):
    count, flaky = failing_in(work, *runs)
    expected = checking(work, before=count, new=FIXED, old=flaky).qualify(("t::new",), ("t::old",))
    assert (expected.pass_to_pass, expected.may_fail) == (("t::old",), ())


def test_old_test_that_fails_twice_on_the_base_by_chance_is_not_taken_for_a_fix(work):
    count, flaky = failing_in(work, 2, 3)
    expected = checking(work, before=count, new=FIXED, old=flaky).qualify()
    assert (expected.fail_to_pass, expected.dropped) == (("t::new",), ("t::old",))


@pytest.mark.parametrize("unlucky_run", [0, 3])
def test_flaky_test_that_stops_a_run_early_does_not_lose_the_task(work, unlucky_run):
    tests = f"""\
import app
def test_flaky():
    with open({str(work.root / "runs")!r}, "a") as runs:
        before = runs.tell()
        runs.write(".")
    assert before != {unlucky_run}
def test_new(): assert app.X
def test_old(): pass
"""
    work.commit({"app.py": "X = 0"})
    work.task({"app.py": "X = 1"}, {"t.txt": tests}, f"cp t.txt t.py; {QUICK_PYTEST} -x t.py")
    expected = work.qualify()
    assert (expected.fail_to_pass, expected.pass_to_pass) == (("t::test_new",), ("t::test_old",))


def test_flaky_test_can_be_left_out_of_the_lists(work):
    checking(work, new=FIXED, flaky=f"mkdir '{work.root}/seen' 2>/dev/null")
    assert work.qualify(("t::new",), ()).fail_to_pass == ("t::new",)


def test_gold_that_times_out_is_named(work):
    work.commit({"f": "0"}).task({"f": "1"}, {}, "sleep 600", test_seconds=0.2)
    with pytest.raises(AssayError, match=r"longer than limits\.test_seconds \(0\.2\)"):
        work.qualify()


def test_gold_that_no_agent_could_hand_in_is_named(work):
    work.commit({".gitignore": "build/"}).task({}, {}, ":")
    gold = b"--- /dev/null\n+++ b/build/table.py\n@@ -0,0 +1 @@\n+x\n"
    work.prepared = replace(work.prepared, task_files=work.task_files(gold))
    with pytest.raises(AssayError, match=r"its gold adds build/table\.py, which the base's ignore"):
        work.qualify()


def test_lists_may_use_pytests_spelling(work):
    tests = """\
import app, pytest
class TestA:
    @pytest.mark.parametrize("text", ["a/b.py::c[0]"])
    def test_new(self, text): assert app.X
def test_old(): pass
def test_unlisted(): assert app.X
"""
    work.commit({"app.py": "X = 0"}).task(
        {"app.py": "X = 1"}, {"tests/test_a.py": tests}, QUICK_PYTEST
    )
    expected = work.qualify(
        ("tests/test_a.py::TestA::test_new[a/b.py::c[0]]",), ("./tests/test_a.py::test_old",)
    )
    assert expected.fail_to_pass == ("tests.test_a.TestA::test_new[a/b.py::c[0]]",)
    assert expected.pass_to_pass == ("tests.test_a::test_old",)
