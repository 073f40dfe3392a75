import os
import shutil
import subprocess
import sys

import pytest
from support.workbench import write

from assay.grading import report_files
from assay.grading.junit import BadReport, JunitResults, passed_tests, read_results
from assay.grading.report_files import read_report

PYTEST_SUITE = r"""
import pytest
@pytest.fixture
def leaky():
    yield
    raise OSError
def test_passes(): print("\x1b[31mFAILED", end="")
def test_fails(): print("PASSED test_a.py::test_fails"); assert False
def test_teardown_fails(leaky): pass
def test_skips(): pytest.skip()
@pytest.mark.xfail
def test_xfails(): assert False
"""
NODE_SUITE = r"""
const { describe, it, test } = require("node:test");
test("top", () => {});
test("fails", () => { throw new Error("\x1b[31mred \x00"); });
test("skips", { skip: true }, () => {});
test("todo", { todo: true }, () => {});
test("unwritten", { todo: true }, () => { throw new Error("later"); });
test("parent", async (t) => { await t.test("child", () => {}); throw new Error("no"); });
describe("sum", () => { it("works", () => {}); });
describe("mean", () => { it("works", () => { throw new Error("no"); }); });
"""


def test_report_from_pytest(tmp_path):
    write(tmp_path, {"test_a.py": PYTEST_SUITE})
    command = [sys.executable, "-m", "pytest", "--junitxml=r.xml"]
    subprocess.run(command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    assert read_results(read_report(tmp_path / "r.xml")) == JunitResults(
        {"test_a::test_passes"},
        {"test_a::test_fails", "test_a::test_teardown_fails"},
        {"test_a::test_skips", "test_a::test_xfails"},
        {"test_a::test_xfails"},
    )


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_report_from_node(tmp_path):
    write(tmp_path, {"a.test.js": NODE_SUITE})
    command = ["node", "--test", "--test-reporter=junit", "--test-reporter-destination=r.xml"]
    subprocess.run(command, cwd=tmp_path)
    assert read_results(read_report(tmp_path / "r.xml")) == JunitResults(
        {"test::top", "test.sum::works", "test.parent::child"},
        {"test::fails", "test.mean::works"},
        {"test::skips", "test::todo", "test::unwritten"},
    )


def suite(*cases):
    return f"<testsuite>{''.join(cases)}</testsuite>".encode()


def test_tests_that_share_a_name_cannot_stand_in_for_each_other():
    good, bad = "<testcase name='n'/>", "<testcase name='n'><error/></testcase>"
    assert passed_tests(suite(good, good)) == {"::n", "::n #2"}
    assert passed_tests(suite(good)) == {"::n"}
    assert passed_tests(suite(good, bad)) == set()


def test_test_that_did_not_run_has_not_passed():
    assert passed_tests(suite("<testcase name='n' status='notrun'/>")) == set()


def test_output_that_looks_like_a_result_is_none():
    printed = "<system-out><testcase name='printed'/></system-out>"
    assert passed_tests(suite(printed, f"<testcase name='n'>{printed}</testcase>")) == {"::n"}


def test_stray_bytes_do_not_void_a_report():
    report = b"\xef\xbb\xbf<?xml version='1.0' encoding='UTF-8'?><testsuite>\xff\x1b"
    assert passed_tests(report + b"<testcase name='\xc3\xa9'/></testsuite>") == {"::é"}


@pytest.mark.parametrize(
    "report",
    [
        b"",
        b"PASSED t::n",
        b"<testsuite><testcase name='n'/>",
        b"<html><testcase name='n'/></html>",
        b"<!DOCTYPE t [<!ENTITY e 'n'>]>" + suite("<testcase name='&e;'/>"),
    ],
)
def test_anything_else_is_no_report(report):
    assert passed_tests(report) is None


@pytest.mark.parametrize("kind", ["absent", "link", "linked folder", "fifo", "folder of links"])
def test_only_a_plain_file_is_read(tmp_path, kind):
    write(tmp_path, {"host/report.xml": "CANARY"})
    mode = (tmp_path / "host").stat().st_mode
    path = tmp_path / "out/report.xml"
    if kind == "linked folder":
        path.parent.symlink_to("host")
    else:
        path.parent.mkdir()
    match kind:
        case "link":
            path.symlink_to("../host/report.xml")
        case "fifo":
            os.mkfifo(path)
        case "folder of links":
            path.mkdir()
            (path / "a.xml").symlink_to("../../host/report.xml")
            (path / "b").symlink_to("../../host")
            os.mkfifo(path / "c.xml")
    assert read_report(path) == b""
    assert (tmp_path / "host").stat().st_mode == mode


def test_result_given_only_as_an_attribute_is_read():
    cases = "<testcase name='a' status='failed'/>", "<testcase name='b' result='suppressed'/>"
    assert read_results(suite(*cases)) == JunitResults(set(), {"::a"}, {"::b"})


PASSED, FAILED = "<testcase name='n'/>", "<testcase name='n'><failure/></testcase>"
SKIPPED = "<testcase name='n'><skipped/></testcase>"


@pytest.mark.parametrize(
    ("cases", "passed", "failed"),
    [
        ([FAILED, PASSED], {"::n"}, set()),
        ([FAILED, FAILED, PASSED, PASSED], {"::n", "::n #2"}, set()),
        ([PASSED, FAILED], set(), {"::n"}),
        ([FAILED, SKIPPED], set(), {"::n"}),
        ([SKIPPED, PASSED], {"::n"}, set()),
        (["<testcase name='n'><skipped/><failure/></testcase>"], set(), {"::n"}),
        (["<testcase name='n'><flakyFailure/><flakyError/></testcase>"], {"::n"}, set()),
        (["<testcase name='n'><failure/><rerunFailure/></testcase>"], set(), {"::n"}),
        ([PASSED, "<error/>"], {"::n"}, {"test::the suite itself"}),
    ],
)
def test_retry_undoes_a_failure_and_a_skip_does_not(cases, passed, failed):
    assert read_results(suite(*cases)) == JunitResults(passed, failed)


def test_references_that_xml_forbids_do_not_void_a_report():
    forbidden = "&#x1B;&#x0;&#27;&#xD800;&#xFFFF;&#x000b;"
    case = f"<testcase name='a{forbidden}&#xE9;&#x1F600;&#65;'><system-out>{forbidden}</system-out>"
    assert passed_tests(suite(case, "</testcase>")) == {"::aé😀A"}


def test_folder_of_reports_is_read_as_one(tmp_path):
    declared = b"\xef\xbb\xbf<?xml version='1.0' encoding='UTF-8'?>\n"
    files = {
        "TEST-a.xml": declared + suite("<testcase classname='a' name='n'/>"),
        "module/TEST-b.xml": declared + suite(FAILED),
        "failsafe-summary.xml": "<failsafe-summary/>",
        "a.txt": "Tests run: 1",
    }
    write(tmp_path / "out/report.xml", files)
    assert read_results(read_report(tmp_path / "out/report.xml")) == JunitResults({"a::n"}, {"::n"})


def test_broken_file_in_a_folder_cannot_hide_the_next(tmp_path):
    files = {"a.xml": "<testsuite><!--", "b.xml": suite(FAILED), "c.xml": "--></testsuite>"}
    write(tmp_path / "out/report.xml", files)
    with pytest.raises(BadReport, match=r"a\.xml is not XML"):
        read_report(tmp_path / "out/report.xml")


@pytest.mark.parametrize(
    ("limit", "value", "cause"),
    [("MAX_REPORT_BYTES", 100, "larger than"), ("MAX_REPORT_ENTRIES", 2, "more than 2 files")],
)
def test_limits_hold_for_a_folder_as_a_whole(tmp_path, monkeypatch, limit, value, cause):
    monkeypatch.setattr(report_files, limit, value)
    write(tmp_path / "out/report.xml", dict.fromkeys(("a.xml", "b.xml", "c.xml"), suite(PASSED)))
    with pytest.raises(BadReport, match=cause):
        read_report(tmp_path / "out/report.xml")


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_node_parent_that_fails_after_its_subtests_is_a_failure(tmp_path):
    parent = 'test("p", async (t) => { await t.test("c", () => {}); throw new Error("no"); });'
    write(tmp_path, {"a.test.js": f'const {{ test }} = require("node:test"); {parent}'})
    command = ["node", "--test", "--test-reporter=junit"]
    assert read_results(subprocess.run(command, cwd=tmp_path, capture_output=True).stdout).failed
