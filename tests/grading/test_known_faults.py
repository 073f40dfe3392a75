"""Patches and tests that other graders are reported to get wrong."""

import pytest
from support.toys import BROKEN, FIXED, RUNNER, UNITTEST, UNITTEST_TESTS
from support.workbench import Workbench

NOISY = UNITTEST_TESTS.replace("self.assertEqual", "print('... FAIL', end=''); self.assertEqual")


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    work = Workbench(tmp_path_factory.mktemp("faults"))
    base = {"app.py": BROKEN.replace("\n", "\r\n"), "run_tests.py": RUNNER}
    work.commit(base | {"tests/test_old.py": UNITTEST_TESTS.replace("42", "app.answer()")})
    command = f"{UNITTEST} tests.test_app tests.test_old"
    work.task({"app.py": FIXED}, {"tests/test_app.py": NOISY}, command).qualify()
    return work


def test_noise_in_the_middle_of_a_line_does_not_hide_a_pass(task):
    assert task.expected.fail_to_pass == ("tests.test_app.AppTest::test_answer",)
    assert task.expected.dropped == ()


def test_committed_fix_to_a_crlf_file_that_imports_an_untracked_one_passes(task):
    script = "printf 'from util import answer\\r\\n' > app.py; git commit -qam Fix"
    assert task.verdict(f"{script}; echo '{FIXED}' > util.py") == "pass"


def test_weakened_tests_are_not_restored_from_the_agents_commit(task):
    script = """
        echo 'def answer(): return 42.0' > app.py
        echo 'import unittest; unittest.TestCase.assertIsInstance = print' >> tests/test_old.py
        git commit -qam Fix
    """
    found = task.run_tests(task.patch(script))
    assert found.verdict(task.expected) == "fail"
    assert len(found.failed) == 2


def test_stub_for_a_binary_file_is_an_apply_error_whatever_the_image_holds(task):
    stub = b"diff --git a/b b/b\nnew file mode 100644\nindex 0000000..1234567\n"
    stub += b"Binary files /dev/null and b/b differ\n"
    assert (
        task.run_tests(task.prepared.task_files.gold + stub).verdict(task.expected) == "apply_error"
    )
