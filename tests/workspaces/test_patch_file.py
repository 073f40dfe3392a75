import codecs

import pytest
from support.workbench import Workbench, contents, sh

from assay.errors import AssayError

BASE = {"src/m.py": "a\nb\n\n\n", "top.py": "1\n", "dos.txt": "a\r\nb\r\n"}
EDIT = r"printf 'a\nc\n\n\n' > src/m.py"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("app")).commit(BASE)


def as_windows(patch):
    return patch.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")


SAVED = {
    "with a BOM": lambda patch: codecs.BOM_UTF8 + patch,
    "as CRLF": as_windows,
    "with no last newline": lambda patch: patch[:-1],
    "stripped": bytes.strip,
    "by Notepad": lambda patch: codecs.BOM_UTF8 + as_windows(patch)[:-2],
    "by PowerShell": lambda p: codecs.BOM_UTF16_LE + as_windows(p).decode().encode("utf-16-le"),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("edit", [EDIT, r"printf 'a\r\nc\r\n' > dos.txt", r"printf '\0\1' > bin"])
def test_patch_survives_an_editor(app, edit, how):
    patch = app.patch(edit)
    if how == "stripped" and "dos.txt" in edit:
        patch = app.patch(f"{edit}; echo 2 > top.py")  # or its last CR is lost beyond repair
    assert app.task_files(gold=SAVED[how](patch)).gold == patch


def test_crlf_line_that_looks_like_a_header_is_kept(app):
    patch = app.patch({"dos.txt": "a\r\n++ b/x\r\n"})
    assert app.task_files(gold=patch).gold == patch


@pytest.mark.parametrize(
    "script",
    [
        "git mv src/m.py 'src/new name.py'; git diff --cached -M",
        "cp src/m.py copy.py; git add .; git diff --cached -C -C",
        f"{EDIT}; git commit -qam Fix; git format-patch -1 --stdout",
        f"{EDIT}; git diff --no-prefix",
        f"{EDIT}; git -c diff.mnemonicPrefix=true diff",
        "echo n > src/new.py; git add .; git diff --cached --no-prefix",
        f"cp src/m.py src/m.py.orig; {EDIT}; diff -u src/m.py.orig src/m.py || rm src/m.py.orig",
        "cp top.py top.py~; echo 2 > top.py; diff -u top.py~ top.py || rm top.py~",
        "echo n > src/new.py; diff -u /dev/null src/new.py || :",
        "mkdir tests; echo n > tests/t.py; diff -u /dev/null tests/t.py || :",
        f"mkdir -p lib/src; echo n > lib/src/n; {EDIT}; git add .; git diff --cached --no-prefix",
        "echo n > src/new.py; cd ..; diff -u /dev/null workspace/src/new.py || :",
        f"cp -R . ../old; {EDIT}; rm top.py; echo n > n; cd ..; diff -ruNx .git old workspace || :",
    ],
)
def test_any_usual_way_to_make_a_patch_will_do(app, script):
    workspace = app.stage()
    gold = app.task_files(gold=sh(workspace, script)).gold
    assert app.applied(gold) == contents(workspace) != contents(app.repo)


@pytest.mark.parametrize(
    ("part", "saved", "message"),
    [
        ("gold", b"Fix it by hand.\n", "its gold does not apply.*No valid patches"),
        ("gold", b"--- a/top.py\n+++ b/top.py\n@@ -1 +1 @@\n-7\n+8\n", "gold.patch.*top.py:1"),
        ("tests", b"--- a/no.py\n+++ b/no.py\n@@ -1 +1 @@\n-7\n+8\n", "hidden tests do not.*no.py"),
    ],
)
def test_patch_that_does_not_apply_is_named(app, part, saved, message):
    with pytest.raises(AssayError, match=message):
        app.task_files(**{part: saved})
