import msgspec
import pytest
from support import toys
from support.toys import FIXED, RUNNER, UNITTEST_TESTS, pytest_task, unittest_task

from assay.grading import plants
from assay.grading.junit import JunitResults, read_results
from assay.grading.plants import Plant
from assay.grading.runner import Expected
from assay.workspaces.changes import Patcher


def counting(work):
    """A runner that notes each of its runs."""
    return f"open({str(work.root / 'runs')!r}, 'a').write('.')\n{RUNNER}"


def test_plant_costs_one_run_of_a_passing_patch_and_is_not_among_the_tasks_tests(work):
    expected = unittest_task(work, runner=counting(work)).qualify()
    own = "tests.test_app.AppTest::test_answer", "tests.test_app.AppTest::test_kind"
    plant = Plant("tests/test_app.py", "test_answer")
    assert expected == Expected(work.base, own[:1], own[1:], True, plant, may_fail=())
    assert expected.caveats == []
    graded = work.grade({"app.py": FIXED})
    assert (work.root / "runs").read_text() == "." * (4 + 2)
    assert (graded.verdict, read_results(graded.report)) == ("pass", JunitResults(set(own)))


def test_plants_name_is_new_each_time_and_avoids_the_commands_filter():
    seeds = [plants.draw_seed("pytest -k 'not Large and not ong'") for _ in range(300)]
    assert len(set(seeds)) > 290
    assert not {"large", "long"} & {word for seed in seeds for word in seed.words}


def test_plant_runs_where_pytest_is_given_node_ids_and_told_to_stop_early(work):
    arguments = "-xq 'tests/test_app.py::test_answer' tests/test_app.py::test_kind"
    pytest_task(work, arguments, base={"pytest.ini": "[pytest]\naddopts = -x\n"})
    assert work.qualify().plant == Plant("tests/test_app.py", "test_answer")


def test_plant_runs_where_unittest_is_given_one_method(work):
    assert unittest_task(work, "tests.test_app.AppTest.test_answer").qualify().plant


def test_plant_runs_among_tests_that_are_generated(work):
    tests = """\
import unittest, app
class AppTest(unittest.TestCase): pass
setattr(AppTest, "test_1", lambda self: self.assertEqual(app.answer(), 42))
"""
    assert unittest_task(work, tests=tests).qualify().plant


def test_task_that_a_plant_would_harm_qualifies_without_one_and_says_so(work):
    tests = f"{UNITTEST_TESTS}    def test_size(self): self.assertEqual(len(self.names()), 3)\n"
    tests += "    def names(self): return unittest.TestLoader().getTestCaseNames(type(self))\n"
    expected = unittest_task(work, tests=tests).qualify()
    assert (expected.plant, expected.dropped, len(expected.pass_to_pass)) == (None, (), 2)
    assert "no test could be planted" in expected.caveats[0]


def test_test_that_fails_by_chance_beside_the_plant_is_dropped(work):
    runs = f"len(open({str(work.root / 'runs')!r}).read())"
    tests = f"{UNITTEST_TESTS}    def test_flaky(self): self.assertNotEqual({runs}, 4)\n"
    expected = unittest_task(work, tests=tests, runner=counting(work)).qualify()
    assert expected.plant
    assert expected.dropped == ("tests.test_app.AppTest::test_flaky",)


def test_task_that_qualified_before_there_were_plants_still_grades(work):
    stored = (
        b'{"base":"b","fail_to_pass":["tests.test_app.AppTest::test_answer"],"pass_to_pass":[]}'
    )
    work.expected = msgspec.json.decode(stored, type=Expected)
    unittest_task(work)
    assert work.verdict({"app.py": FIXED}) == "pass"


JEST = "describe('a', () => {\n  it(\"b c\", () => {\n    expect(f()).toEqual(1);\n  });\n});"
GO = "package a\n\nfunc TestB(t *testing.T) {\n}\n"
MARKED = (
    "import pytest\r\n@pytest.mark.slow\r\n@other(1)\r\nasync def test_b(fixture): assert f()\r\n"
)


def test_plant_is_written_in_the_manner_of_its_neighbour(work):
    files = {"a.test.ts": JEST, "a_test.go": GO, "test_a.py": MARKED}
    work.commit(files).stage()
    patcher = Patcher(work.snapshot, work.new_folder())
    for test, written in [
        ("a b c::a b c", '  it("{}", () => {{\n    expect('),
        ("example/a::TestB/case", "func {}(t *testing.T) {{\n\tif got"),
        ("test_a::test_b[1]", "import pytest\r\n@pytest.mark.slow\ndef {}():\n    assert "),
    ]:
        _, plant = next(plants.plant_sites(patcher, {}, {}, [test]))
        planting = plants.insert_plant(plant, plants.draw_seed(""), patcher, {}, "run")
        text = patcher.read(planting.changes[plant.path].after).decode()
        assert written.format(planting.name) in text
        assert text.endswith(files[plant.path][-25:])


@pytest.mark.parametrize(
    ("command", "kept_going"),
    [
        ("set -x; pytest -vx --maxfail=2 a && rm -f b", "set -x; pytest -v a && rm -f b"),
        ("python -m xmlrunner -f -b a", "python -m xmlrunner -b a"),
        (
            "npx jest --bail=1 --ci; mocha -b a; vitest run --bail 1",
            "npx jest --ci; mocha a; vitest run",
        ),
        ("gotestsum -- -failfast ./...", "gotestsum -- ./..."),
    ],
)
def test_runner_is_not_left_to_stop_at_the_plant(command, kept_going):
    assert plants.keeping_going(command).splitlines()[-1] == kept_going


def test_plant_is_not_put_where_its_name_would_decide_its_turn(work):
    work.commit({"test_a.py": UNITTEST_TESTS.replace("test_kind", "test_answer_kind")}).stage()
    tests = "test_a.AppTest::test_answer", "test_a.AppTest::test_answer_kind"
    found = plants.plant_sites(Patcher(work.snapshot, work.new_folder()), {}, {}, tests)
    assert [test for test, _ in found] == [tests[1]]


def test_plant_runs_among_javascript_tests_that_come_from_a_table(work):
    tests = """\
const test = require("node:test"), assert = require("node:assert"), app = require("../app.js");
for (const wanted of [42]) {
  test(`gives ${wanted}`, () => assert.strictEqual(app.answer(), wanted));
}
"""
    work.commit({"app.js": toys.JS_BROKEN})
    assert (
        work.task({"app.js": toys.JS_FIXED}, {"test/app.test.js": tests}, toys.NODE).qualify().plant
    )
