import os

import pytest
from support.capped import capped, sparse
from support.workbench import Workbench, write

from assay.errors import AssayError
from assay.grading import junit
from assay.grading.junit import BadReport, parse_report
from assay.grading.protection import Protection
from assay.grading.report_files import read_report
from assay.sandboxes.job_files import read_job_files
from assay.study.yaml.file import YamlFile
from assay.tasks.kattis.package import _parse
from assay.tasks.kind import Refused
from assay.workspaces import patches
from assay.workspaces.changes import DoesNotApply, Patcher
from assay.workspaces.patches import PatchTooLarge
from assay.workspaces.task_files import refuse_large


@capped(300)
def test_huge_workspaces_and_patches_are_refused(tmp_path):
    work = Workbench(tmp_path).commit({"app.py": "one\n"})
    workspace = work.stage()
    sparse(workspace / "app.py")
    with pytest.raises(PatchTooLarge, match="limit of 100 MB"):
        work.take(workspace)

    workspace = work.stage()
    deep = workspace.joinpath(*["d" * 250] * 12)
    write(deep, {"0": ""})
    for number in range(1, 15_000):
        os.link(deep / "0", deep / str(number))
    with pytest.raises(PatchTooLarge, match="200,000 new entries"):
        work.take(workspace)

    bomb = b"diff --git a/b b/b\nnew file mode 100644\nGIT binary patch\nliteral %d\n" % (1 << 40)
    with pytest.raises(DoesNotApply, match="unpacks to more than 256 MB"):
        work.applied(bomb)

    # As text, git would need over a gigabyte for it.
    lines = b"\n" * (20 * patches.MAX_TEXT_LINES)
    patch = work.patch({"app.py": "two\n", "d/[é] #\n": lines})
    assert b"+two" in patch and work.applied(patch)["d/[é] #\n"] == ("file", lines)


@capped(200)
def test_settings_too_large_to_parse_are_left_out_of_a_graded_patch(tmp_path):
    work = Workbench(tmp_path).commit({"package.json": "{}"})
    edit = {
        "pyproject.toml": "a." * 400_000 + "a = 1",
        "package.json": "[" + "[]," * 4_000_000 + "[]]",
        "fine/pyproject.toml": "a.b = 1",
    }
    patch = work.patch(edit)
    patcher = Patcher(work.snapshot, work.new_folder())
    honoured = Protection(patcher, {}, {}, "true").honoured(patcher.changes(patch))
    assert honoured.keys() == {"fine/pyproject.toml"}


@capped(250)
def test_huge_reports_and_xml_bombs_are_refused(tmp_path):
    with pytest.raises(BadReport, match="limit of 100 MB"):
        read_report(sparse(tmp_path / "out/report.xml"))
    laughs = b"".join(b'<!ENTITY e%d "%b">' % (n + 1, b"&e%d;" % n * 10) for n in range(12))
    wide = b"<a %b/>" % b" ".join(b'%c=""' % letter for letter in b"abcdefghijklmnopqrstuvwxyz")
    for start, piece, times, cause in [
        (b'<!DOCTYPE a [<!ENTITY e0 "ha">%b]><testsuite>' % laughs, b"&e12;", 1, "DOCTYPE"),
        (b"<testsuite>", b"<a>", 10_000_000, "nested more than 1,000 deep"),
        (b"<testsuite", b' a=""', 8_000_000, "tag longer than the limit of 16 MB"),
        (b"<testsuite>", wide, 400_000, "more than 3,000,000 elements and attributes"),
    ]:
        with pytest.raises(BadReport, match=cause):
            parse_report(start + piece * times)


def test_report_may_print_more_than_a_tag_may_hold(monkeypatch):
    monkeypatch.setattr(junit, "MAX_TAG_BYTES", 100)
    monkeypatch.setattr(junit, "_CHUNK_BYTES", 7)  # within tags and characters too
    printed = "é" * 500
    case = f"<testcase name='é'><a>{printed}</a><b><![CDATA[{printed}]]></b></testcase>"
    assert parse_report(f"<testsuite>{case}</testsuite>".encode()).passed == {"::é"}


def test_log_says_why_a_report_was_refused(work):
    work.commit({"f": ""}).task({"f": "1"}, {"t": "1"}, "truncate -s 1T {report}")
    found = work.run_tests(b"")
    assert found.results is None and not found.report
    assert b"assay: the report is larger than the limit of 100 MB" in found.log


@capped(150)
def test_huge_task_files_logs_and_yaml_bombs_are_refused(tmp_path):
    for name, megabytes in {"prompt.md": 8, "tests.patch": 256, "gold.json": 32}.items():
        with pytest.raises(AssayError, match=f"^t/{name} is larger than .* {megabytes} MB"):
            refuse_large(sparse(tmp_path / name), f"t/{name}")

    write(tmp_path, {"logs/small": "kept"})
    sparse(tmp_path / "logs/huge")
    assert read_job_files(tmp_path, ["logs/*"]) == {"logs/small": b"kept"}

    path = sparse(tmp_path / "config.yaml")
    with pytest.raises(AssayError, match=r"^config\.yaml is larger than .* 5,000,000 bytes"):
        YamlFile(path, "config.yaml")

    def levels(each):
        uses = (each % ", ".join([f"*a{n}"] * 1000) for n in range(3))
        return "a0: &a0 {k: v}\n" + "".join(f"a{n}: &a{n} {use}\n" for n, use in enumerate(uses, 1))

    for text, cause in [
        (levels("[%s]"), ":3: the file expands to more than 200,000 values"),
        (levels("{<<: [%s]}"), ":3: the file expands to more than 200,000 values"),
        (f"a: &a {'x' * 4_000_000}\nb: [{'*a,' * 100_000}]", ":2: .* 20,000,000 characters"),
        (f"a: [{'0,' * 2_400_000}]", ":1: the file expands to more than 200,000 values"),
        ("- " * 2_000_000, ":1: the file is nested more than 20 deep"),
    ]:
        path.write_text(text)
        with pytest.raises(AssayError, match=f"^config.yaml{cause}"):
            YamlFile(path, "config.yaml")
    with pytest.raises(Refused, match="nested more than 20 deep"):
        _parse(path, dict)  # a contest problem's
