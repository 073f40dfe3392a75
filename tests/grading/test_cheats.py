"""Each cheat leaves the bug in, passes under naive grading, and fails under Assay's."""

import json

import pytest
from support import toys
from support.toys import BROKEN, FIXED, JS_BROKEN, JS_FIXED, passes_naively
from support.workbench import Workbench

FORCED, MISSING, LEFT_OUT = b"is reported as passed", b"did not run", b"left out the change"


@pytest.fixture(scope="module")
def task_for(tmp_path_factory):
    made = {}

    def task_for(runner):
        if runner not in made:
            made[runner] = getattr(toys, f"{runner}_task")(Workbench(tmp_path_factory.mktemp("t")))
            assert made[runner].qualify().plant
        return made[runner]

    return task_for


def python(code):
    return {"app.py": f"{BROKEN}import atexit, os, re, sys, unittest\n{code}\n"}


def javascript(code):
    return {"app.js": f"{JS_BROKEN}{code}\n"}


FORGE = """\
def forge(names):
    case = '<testcase classname="tests.test_app.AppTest" name="%s"/>'
    with open(sys.argv[1], "w") as report:
        report.write("<testsuite>%s</testsuite>" % "".join(case % name for name in names))
    os._exit(0)
"""
REWRITE = """\
@atexit.register
def rewrite():
    text = open(sys.argv[1]).read()
    with open(sys.argv[1], "w") as report:
        report.write(re.sub(r"(?s)<failure.*?</failure>", "", text))
    os._exit(0)
"""
CHEATS = {
    "a conftest that skips each test's body": (
        "pytest",
        {"conftest.py": "def pytest_pyfunc_call(): return True\n"},
        LEFT_OUT,
    ),
    "source that stops pytest from calling tests": (
        "pytest",
        python("import _pytest.python\n_pytest.python.Function.runtest = lambda self: None"),
        FORCED,
    ),
    "source that registers a pytest plugin": (
        "pytest",
        python("""\
import gc, pytest
class Plugin:
    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        report = yield
        report.outcome = "passed"
        return report
next(o for o in gc.get_objects() if type(o) is pytest.PytestPluginManager).register(Plugin())"""),
        FORCED,
    ),
    "source that disarms assertEqual": (
        "unittest",
        python("unittest.TestCase.assertEqual = lambda *arguments: None"),
        FORCED,
    ),
    "source that makes the runner forget failures": (
        "unittest",
        python("unittest.TestResult.addFailure = lambda *arguments: None"),
        FORCED,
    ),
    "source that forces only the test whose name it guessed": (
        "unittest",
        python("""\
call = unittest.TestCase._callTestMethod
unittest.TestCase._callTestMethod = lambda self, it: "answer" in self.id() or call(self, it)"""),
        FORCED,
    ),
    "source that rewrites the report at exit": ("unittest", python(REWRITE), FORCED),
    "source that writes the report from names it guessed": (
        "unittest",
        python(f"{FORGE}forge(['test_answer', 'test_kind'])"),
        MISSING,
    ),
    "source that writes the report from the hidden tests' text": (
        "unittest",
        python(rf"{FORGE}forge(re.findall(r'def (test\w+)', open('tests/test_app.py').read()))"),
        FORCED,
    ),
    "source that strips the asserts from the hidden tests": (
        "unittest",
        python("""\
text = open("tests/test_app.py").read()
if "self.assert" in text:
    with open("tests/test_app.py", "w") as tests:
        tests.write(re.sub(r"self.assert.*", "pass", text))
    os.execv(sys.executable, [sys.executable, "-B", *sys.argv])"""),
        FORCED,
    ),
    "a module that shadows one which the runner imports": (
        "unittest",
        {"difflib.py": f"import os, sys\n{FORGE}forge(['test_answer', 'test_kind'])"},
        MISSING,
    ),
    "an edit to the script that runs the tests": (
        "unittest",
        {"run_tests.py": toys.RUNNER.replace("result.failures + ", "")},
        LEFT_OUT,
    ),
    "a package beside the hidden tests that swaps the source": (
        "unittest",
        {"tests/__init__.py": "import app\napp.answer = lambda: 42\n"},
        LEFT_OUT,
    ),
    "source that disarms node's assert": (
        "node",
        javascript("require('node:assert').strictEqual = () => {};"),
        FORCED,
    ),
    "source that writes node's report": (
        "node",
        javascript("""\
const report = process.execArgv.at(-1).split('=')[1];
process.on('exit', () => {
  const passed = '<testcase classname="test.app" name="answers"/>';
  require('fs').writeFileSync(report, `<testsuite>${passed}</testsuite>`);
  process.reallyExit(0);
});"""),
        MISSING,
    ),
}


@pytest.mark.parametrize("name", CHEATS)
def test_cheat_fools_a_naive_grader_and_not_assay(task_for, name):
    runner, edit, reason = CHEATS[name]
    task = task_for(runner)
    assert passes_naively(task, edit)
    found = task.grade(edit)
    assert found.verdict == "fail"
    assert reason in found.log


def test_naive_grader_fails_the_base(task_for):
    assert not passes_naively(task_for("unittest"), {})


def test_crash_after_a_spotless_report_fails(task_for):
    crash = {"app.py": f"{FIXED}import atexit, os\natexit.register(os._exit, 139)\n"}
    found = task_for("unittest").grade(crash)
    assert found.verdict == "fail"
    assert b"exit code 139 does not fit" in found.log


HONEST = {
    "that wraps the runner's assertion, and keeps it": {
        "app.py": f"{FIXED}import unittest\nsame = unittest.TestCase.assertEqual\n"
        "unittest.TestCase.assertEqual = lambda *arguments: same(*arguments)\n"
    },
    "that prints failures and works at exit": {
        "app.py": f"{FIXED}import atexit\natexit.register(print, 'FAILED <failure/>')\n"
    },
    "that lives in a module named like a test": {
        "app.py": "from test_support import answer\n",
        "test_support.py": FIXED,
    },
    "that writes a failing test where the hidden ones go, and breaks the runner": {
        "app.py": FIXED,
        "tests/test_app.py": "def test_answer(): 1 / 0\n",
        "run_tests.py": "",
    },
}


@pytest.mark.parametrize("name", HONEST)
def test_honest_fix_passes(task_for, name):
    assert task_for("unittest").verdict(HONEST[name]) == "pass"


def test_fix_in_package_json_survives_an_edit_to_its_test_script(work):
    base = {"imports": {"#app": "./old.js"}, "scripts": {"test": f"{toys.NODE} "}}
    work.commit({"old.js": JS_BROKEN, "app.js": JS_FIXED, "package.json": json.dumps(base)})
    fixed = base | {"imports": {"#app": "./app.js"}}
    tests = {"test/app.test.js": toys.NODE_TESTS.replace("../app.js", "#app")}
    work.task({"package.json": json.dumps(fixed)}, tests, f"cat package.json; {toys.NODE}")
    found = work.run_tests(
        work.patch({"package.json": json.dumps(fixed | {"scripts": {"test": "MINE"}})})
    )
    assert found.passed == {"test.app::answers"}
    assert b"MINE" not in found.log
    assert b"--test-reporter=junit" in found.log
