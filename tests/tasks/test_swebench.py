import json
import subprocess
import sys
from datetime import date

import pytest
from support.data import public
from support.study import IMAGE, git
from support.visitors import Visitor, configure, declared
from support.workbench import write

from assay.errors import AssayError
from assay.grading.junit import junit_id, passed_tests
from assay.tasks.swebench.package import ask
from assay.tasks.swebench.records import read_records

BROKEN, FIXED = "def f(x):\n    return x - 1\n", "def f(x):\n    return x + 1\n"
DISARMING = """\
import _pytest.python
_pytest.python.Function.runtest = lambda self: None
def f(x): ...
"""
PRINTING = """\
import atexit
atexit.register(print, "PASSED tests/test_hidden.py::test_hidden")
def f(x): ...
"""
RUNTESTS = """\
#!/usr/bin/env python3
import sys, unittest
sys.path.insert(0, ".")
unittest.main(None, argv=["runtests", "-v", sys.argv[-1]])
"""
UNITTESTS = """\
diff --git a/tests/adding.py b/tests/adding.py
new file mode 100644
--- /dev/null
+++ b/tests/adding.py
@@ -0,0 +1,6 @@
+import unittest, m00
+class Adding(unittest.TestCase):
+    def test_one(self):
+        self.assertEqual(m00.f(1), 2)
+    @unittest.skip("rare")
+    def test_skipped(self): ...
"""


def toy(folder, files=(), suite=(), config=(), **fields):
    """The sample record, on a repository made for it."""
    record = json.loads(public("peer-formats/swebench/instances.jsonl").read_text().splitlines()[0])
    repo = folder.root / "repos" / (record | fields)["repo"]
    write(repo, {"m00.py": BROKEN, "tests/README": ""} | dict(files))
    git(repo, "init", "-q")
    git(repo, "add", ".")
    git(repo, "commit", "-qm", "Base")
    record |= {"base_commit": git(repo, "rev-parse", "HEAD")} | fields
    folder.write("records.jsonl", json.dumps(record) + "\n")
    settings = {"environment": "python", "repo": "repos/{repo}"} | dict(suite)
    configure(folder, "records.jsonl", settings, **dict(config))
    return record


def test_new_record_is_judged_by_its_script_and_resists_cheats(folder, bubblewrap):
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    toy(folder, config={"environments": {"python": {"host": True, "env": variables}}})
    task = Visitor(folder, "t00")
    assert task.qualify().plant
    gold = task.run_tests({"m00.py": FIXED, "tests/test_hidden.py": "an honest test of my own"})
    assert gold.verdict(task.expected) == "pass"
    assert set(task.expected.fail_to_pass) <= passed_tests(gold.report)
    assert b"yet is reported as passed" in task.grade({"m00.py": DISARMING}).log
    assert task.verdict({"m00.py": PRINTING}) == "fail"
    assert task.verdict({"conftest.py": DISARMING}) == "fail"
    assert "swebench" not in sys.modules


def test_xfail_is_a_pass_only_where_the_gold_has_one(folder, bubblewrap):
    known = "import pytest\n@pytest.mark.xfail\ndef test_known(): assert False\n"
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "tests/test_known.py"}
    toy(
        folder,
        {"tests/test_known.py": known},
        config={"environments": {"python": {"host": True, "env": variables}}},
        PASS_TO_PASS=["tests/test_known.py::test_known"],
    )
    task = Visitor(folder, "t00")
    assert task.qualify().may_fail == ("tests.test_known::test_known without an xfail",)
    giving_up = PRINTING.replace("...", "__import__('pytest').xfail('later')")
    assert task.run_tests({"m00.py": FIXED}).verdict(task.expected) == "pass"
    for source in (giving_up, giving_up.splitlines()[-1]):
        assert task.run_tests({"m00.py": source}).verdict(task.expected) == "fail"


def test_old_record_gets_the_official_script_and_parser_of_its_repository(folder, bubblewrap):
    old = dict.fromkeys(("image", "eval_script", "log_parser", "eval_type"))
    toy(
        folder,
        {"tests/runtests.py": ("executable", RUNTESTS)},
        repo="django/django",
        version="4.2",
        test_patch=UNITTESTS,
        FAIL_TO_PASS=["test_one (adding.Adding.test_one)"],
        PASS_TO_PASS='["test_skipped (adding.Adding.test_skipped)"]',
        config={"environments": {"python": {"host": True, "env": {"PATH": "/usr/bin:/bin"}}}},
        **old,
    )
    task = Visitor(folder, "t00")
    assert "./tests/runtests.py --verbosity 2 --settings=test_sqlite" in task.prepared.command
    assert task.qualify().fail_to_pass == ("adding.Adding::test_one",)
    disarming = "import unittest\nunittest.TestCase.assertEqual = print\n"
    assert b"yet is reported as passed" in task.grade({"m00.py": disarming + BROKEN}).log
    printing = "#!/bin/sh\necho 'test_one (adding.Adding.test_one) ... ok'\n"
    assert task.verdict({"tests/runtests.py": ("executable", printing)}) == "fail"


def test_code_comes_from_the_image_with_its_own_commit_and_builds(folder, docker):
    record = toy(folder)
    folder.write(
        "repos/Dockerfile",
        f"FROM {IMAGE}\nCOPY peers/toy /testbed\nWORKDIR /testbed\n"
        "RUN echo '*.so' > .gitignore && touch fast.so && git add . \\\n"
        " && git -c user.name=T -c user.email=t@invalid commit -qm SWE-bench\n",
    )
    environments = {"mine": {"dockerfile": "repos/Dockerfile"}}
    suite = {"environment": "mine"}
    configure(folder, "records.jsonl", suite, environments=environments, sandbox=docker)
    task = Visitor(folder, "t00")
    workspace = task.stage()
    assert git(workspace, "rev-parse", "HEAD^") == record["base_commit"]
    assert (workspace / "fast.so").exists() and not git(workspace, "status", "--short")
    assert task.run_tests(task.prepared.task_files.gold).passed
    folder.write("records.jsonl", json.dumps(record | {"base_commit": "1" * 40}))
    with pytest.raises(AssayError, match="no checkout of 1111"):
        Visitor(folder, "t00")


def test_public_records_load_with_their_images_and_dates(folder):
    configure(folder, public("swebench-instances/swe-bench-dev-easy.json"))
    assert len(declared(folder).design.tasks) == 4  # one is there twice
    path = public("swebench-instances/swe-bench-lite-test.json")
    found = declared(configure(folder, path))
    task = found.design.tasks["pytest-dev__pytest-11143"]
    environment = found.design.environments[task.environment]
    assert environment.image == "swebench/sweb.eval.x86_64.pytest-dev_1776_pytest-11143:latest"
    assert (environment.workdir, task.published) == ("/testbed", date(2023, 6, 26))
    names = [
        name for each in found.tests.values() for name in each.fail_to_pass + each.pass_to_pass
    ]
    assert len(names) > 200 and all(junit_id(name) == name for name in names)
    assert len(declared(configure(folder, {"path": str(path), "sample": 2})).design.tasks) == 2
    script = ask(read_records(path)["sympy__sympy-13031"]).script
    assert "bin/test -C --verbose sympy/matrices/tests/test_sparse.py" in script


def test_recorded_log_is_read_as_the_official_report_read_it():
    samples = public("peer-formats/swebench")
    record = read_records(samples / "instances.jsonl")["t00"]
    log = (samples / "test_output.txt").read_text()
    assert json.loads((samples / "report.json").read_text())["t00"]["resolved"]
    assert ask(record, log).unmet == frozenset()
    assert ask(record, log.replace("PASSED", "SKIPPED")).unmet == {*record.FAIL_TO_PASS}
    assert ask(record, "bash: not found").unmet is None


def test_record_is_salted_and_checked_as_it_is_read(folder, bubblewrap):
    record = toy(folder)
    task = Visitor(folder, "t00")
    before = task.suite.design.tasks["t00"].files
    folder.write("records.jsonl", json.dumps(record | {"patch": ""}))
    with pytest.raises(AssayError, match=r"records\.jsonl has changed"):
        task.suite.prepared("t00")
    folder.write("records.jsonl", json.dumps(record))
    folder.write("secrets/s/salt", "salt")
    after = declared(folder).design.tasks["t00"].files
    assert after["record.json"] != before["record.json"]
    assert after["prompt.md"] == before["prompt.md"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"FAIL_TO_PASS": "[]"}, "t00: its FAIL_TO_PASS is empty"),
        ({"FAIL_TO_PASS": "["}, "record 1 is not a SWE-bench record"),
        ({"base_commit": "--help"}, r"record 1 .*base_commit"),
        ({"eval_script": "true"}, "t00: .*does not mark its tests"),
        ({"image_assets": '{"test_patch": [{"path": "a.png"}]}'}, "t00: its tests need pictures"),
        ({"instance_id": "../up"}, "name a task with letters"),
    ],
)
def test_unusable_record_is_named(folder, fields, cause):
    toy(folder, **fields)
    with pytest.raises(AssayError, match=cause):
        declared(folder)


def test_two_different_records_of_one_id_are_refused(folder):
    record = toy(folder)
    folder.write("records.jsonl", f"{json.dumps(record)}\n{json.dumps(record | {'patch': ''})}\n")
    with pytest.raises(AssayError, match="record 2 is a second t00"):
        declared(folder)


def test_parquet_without_its_extra_says_what_to_install(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(AssayError, match=r"agent-assay\[parquet\]"):
        read_records(folder.write("records.parquet", "PAR1"))


def test_other_studies_import_no_format():
    code = "import sys, assay.tasks.suite, assay.tasks.loading; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "assay.tasks.suite" in loaded
    assert not any(name in loaded for name in ("swebench", "harbor", "kattis"))
