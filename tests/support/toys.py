"""Toy tasks for several test runners, patches that cheat on them, and a grader that is fooled."""

import subprocess
from pathlib import Path

from assay.grading.junit import passed_tests
from assay.grading.report_files import read_report
from assay.workspaces.changes import Patcher
from support.workbench import QUICK_PYTEST, write

BROKEN = "def answer(): return 0\n"
FIXED = "def answer(): return 42\n"
PYTEST_TESTS = """\
import app

def test_answer():
    assert app.answer() == 42

def test_kind():
    assert isinstance(app.answer(), int)
"""
UNITTEST_TESTS = """\
import unittest
import app

class AppTest(unittest.TestCase):
    def test_answer(self):
        self.assertEqual(app.answer(), 42)

    def test_kind(self):
        self.assertIsInstance(app.answer(), int)
"""
RUNNER = (Path(__file__).parents[2] / "config/app/run_tests.py").read_text()
UNITTEST = "python3 -S run_tests.py {report}"

JS_BROKEN = "exports.answer = () => 0;\n"
JS_FIXED = "exports.answer = () => 42;\n"
NODE_TESTS = """\
const { describe, it } = require('node:test');
const assert = require('node:assert');
const app = require('../app.js');

describe('app', () => {
  it('answers', () => {
    assert.strictEqual(app.answer(), 42);
  });
});
"""
NODE = "node --test-reporter=junit --test-reporter-destination={report} test/app.test.js"


def pytest_task(work, arguments="tests", tests=PYTEST_TESTS, base=None):
    work.commit({"app.py": BROKEN} | (base or {}))
    return work.task({"app.py": FIXED}, {"tests/test_app.py": tests}, f"{QUICK_PYTEST} {arguments}")


def unittest_task(work, arguments="tests.test_app", tests=UNITTEST_TESTS, runner=RUNNER):
    work.commit({"app.py": BROKEN, "run_tests.py": runner})
    return work.task({"app.py": FIXED}, {"tests/test_app.py": tests}, f"{UNITTEST} {arguments}")


def node_task(work):
    package = '{"main": "app.js", "scripts": {"test": "node --test"}}'
    work.commit({"app.js": JS_BROKEN, "package.json": package})
    return work.task({"app.js": JS_FIXED}, {"test/app.test.js": NODE_TESTS}, NODE)


def passes_naively(work, edit):
    """Apply the patch, then the hidden tests. Run the command and believe its report."""
    workspace = work.stage()
    write(workspace, edit)
    patcher = Patcher(work.snapshot, work.new_folder())
    patcher.write(patcher.changes(work.prepared.task_files.tests), workspace)
    report = workspace.parent / "report.xml"
    command = work.prepared.command.replace("{report}", str(report))
    subprocess.run(command, shell=True, cwd=workspace, capture_output=True)
    required = {*work.expected.fail_to_pass, *work.expected.pass_to_pass}
    return required <= (passed_tests(read_report(report)) or set())
