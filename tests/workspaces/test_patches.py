import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support.workbench import Workbench, contents, sh, write

from assay.common.files import remove_tree
from assay.workspaces import patches
from assay.workspaces.patches import PatchTooLarge, take_patch

ODD_NAMES = ["a b", " a ", "-x", ":x", "*", "[a]", 'q"', "b\\c", "n\nl", "t\tb", "r\r", "git~1"]
if sys.platform == "linux":  # other systems refuse or fold these
    ODD_NAMES += ["A", "é", "e\u0301", os.fsdecode(b"\xff\xfe")]
LINES = [
    b"x\n",
    b"x\r\n",
    b"x",
    b"\r",
    b"\0",
    b"\n",
    b"\xff",
    b"$Id$",
    b"-- a\n",
    b"++ b\r\n",
    b" ",
]
ATTRIBUTES = [
    "* text eol=crlf",
    "* text=auto",
    "* ident",
    "* filter=lfs diff=lfs",
    "* working-tree-encoding=UTF-16",
    "* binary",
    "* diff export-ignore export-subst",
]

names = st.sampled_from(["a", "b"]) | st.sampled_from(ODD_NAMES)
paths = st.lists(names, min_size=1, max_size=3).map("/".join)
data = st.lists(st.sampled_from(LINES), max_size=12).map(b"".join)
files = st.tuples(st.sampled_from(["file", "executable"]), data) | st.tuples(
    st.just("link"), (paths | st.sampled_from(["..", "/nowhere"])).map(os.fsencode)
)
attributes = st.fixed_dictionaries({}, optional={".gitattributes": st.sampled_from(ATTRIBUTES)})


def possible(tree):
    """Without the entries that a later one takes the place of."""
    kept = {}
    for path, value in reversed(tree.items()):
        if not any(f"{a}/".startswith(f"{b}/") for c in kept for a, b in ((path, c), (c, path))):
            kept[path] = value
    return kept


@settings(phases=[Phase.generate])  # shrinking takes minutes
@given(st.data())
def test_any_edited_tree_is_reproduced_exactly(data):
    trees = st.dictionaries(paths, files, min_size=2, max_size=10)
    base = possible(data.draw(trees) | data.draw(attributes))
    edits = st.fixed_dictionaries({path: st.none() | st.just(base[path]) | files for path in base})
    kept = {path: value for path, value in data.draw(edits).items() if value is not None}
    edited = possible(kept | data.draw(trees) | data.draw(attributes))
    with tempfile.TemporaryDirectory() as root:
        work = Workbench(Path(root)).commit(base)
        workspace = work.stage()
        assert contents(workspace) == contents(work.repo)
        sh(workspace, "find . -mindepth 1 -delete")
        write(workspace, edited)
        patch = work.take(workspace)
        assert work.applied(patch) == contents(workspace)
        assert work.task_files(gold=patch).gold == patch


BASE = {"app.py": "one\n", "dos.txt": "a\r\nb\r\n", "pkg/m.py": "m\n", "link": ("link", "pkg")}


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("app")).commit(BASE)


@pytest.mark.parametrize(
    "script",
    [
        r"echo two > app.py; printf 'a\0b' > stray.bin",
        "echo 'import util' > app.py; echo u > util.py",
        r"printf 'a\r\nc\r\n' > dos.txt",
        "printf one > app.py",
        ": > app.py; : > empty",
        "chmod +x app.py",
        "mkdir 'ends in space '; : > 'ends in space /empty'",
        "rm -r app.py pkg link",
        "rm app.py; mkdir app.py; echo x > app.py/x",
        "rm -r pkg; echo x > pkg",
        "mv pkg lib; ln -s lib pkg",
        "rm link; mkdir link; echo x > link/m.py",
        "touch -r app.py ../then; echo two > app.py; touch -r ../then app.py",
        "echo two > app.py; git commit -qam Fix",
        "echo two > app.py; git stash -q; echo three > app.py",
        "echo two > app.py; git update-index --assume-unchanged app.py",
        "echo two > app.py; rm -rf .git",
        "git init -q sub; echo x > sub/x; cd sub; git add x; git commit -qm x",
        "mkdir sub; echo 'gitdir: ../.git' > sub/.git; echo x > sub/x",
        "echo '*.py' | tee .gitignore > .git/info/exclude; echo u > util.py",
        r"echo '* text eol=lf ident' > .gitattributes; printf '$Id: 1$\r\n' > dos.txt",
    ],
)
def test_patch_holds_what_the_agent_left(app, script):
    workspace = app.stage()
    sh(workspace, script)
    patch = app.take(workspace)
    assert app.applied(patch) == contents(workspace) != contents(app.repo)
    # A study's readers will use git itself.
    plain = app.stage()
    write(plain.parent, {"patch": patch})
    sh(plain, "git apply ../patch")
    assert contents(plain) == contents(workspace)


@pytest.mark.parametrize(
    "script", [":", "touch app.py; mkdir hollow", "echo x > app.py; git stash"]
)
def test_unchanged_files_make_an_empty_patch(app, script):
    assert app.patch(script) == b""


def test_fifo_is_no_file_and_is_never_opened(app):
    left = app.applied(app.patch("mkfifo pipe .gitignore; rm app.py; mkfifo app.py"))
    assert left.keys() == {"dos.txt", "pkg/m.py", "link"}


def test_unreadable_files_are_taken(app):
    workspace = app.stage()
    sh(workspace, "echo new > pkg/m.py; chmod 0 pkg/m.py pkg .")
    assert app.applied(app.take(workspace))["pkg/m.py"] == ("file", b"new\n")
    # Root could have read them as they were.
    assert [(workspace / name).stat().st_mode & 0o777 for name in ("pkg", "pkg/m.py")] == [320, 256]


def test_names_that_git_cannot_hold_do_not_void_the_patch(app):
    script = "echo two > app.py; ln -s x .gitmodules; mkdir .GIT; echo x > .GIT/x"
    left = app.applied(app.patch(script if sys.platform == "linux" else script.split("; mkdir")[0]))
    assert left == contents(app.repo) | {"app.py": ("file", b"two\n")}


def test_the_bases_ignore_rules_keep_new_files_out(work):
    rules = {".gitignore": "*.log\nbuild/\nout/*\n!out/keep", "sub/.gitignore": "*\n!*/\n!*.py\n"}
    work.commit(rules | {"old.log": "0", "build/old": "0"})
    names = ["new.log", "old.log", "build/new", "build/old", "out/keep", "out/junk", "lib/build"]
    names += ["sub/d/a.py", "sub/d/a.txt"]
    left = work.applied(work.patch(dict.fromkeys(names, "1") | {"lib/.gitignore": "*"}))
    taken = {name for name, (_, content) in left.items() if content == b"1"}
    assert taken == {"old.log", "build/old", "out/keep", "lib/build", "sub/d/a.py"}


@pytest.mark.parametrize(
    "script",
    [
        "echo x > f",
        "rmdir vendor/lib; echo x > f",
        "echo x > vendor/lib/x",
        "rmdir vendor/lib; echo x > vendor/lib",
        "rm -r vendor; echo x > vendor",
    ],
)
def test_submodule_is_an_empty_folder(work, script):
    work.commit({"f": "f"}, f"git update-index --add --cacheinfo 160000,{'1' * 40},vendor/lib")
    workspace = work.stage()
    assert list((workspace / "vendor/lib").iterdir()) == []
    sh(workspace, script)
    assert work.applied(work.take(workspace)) == contents(workspace)


def nest(folder, depth, name="d"):
    script = f"import os\nfor _ in range({depth}): os.mkdir({name!r}); os.chdir({name!r})"
    subprocess.run([sys.executable, "-c", script], cwd=folder, check=True)


def sparse(path):
    with path.open("wb") as file:
        file.truncate(1 << 40)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda folder: sparse(folder / "app.py"), "limit of 100 MB"),
        (lambda folder: nest(folder, 3000), "nested more than 100 deep"),
        (lambda folder: nest(folder, 30, "d" * 200), "too long"),
        (lambda folder: write(folder, {str(n): "" for n in range(21)}), "more than 20 files"),
        (lambda folder: sh(folder, "mkdir $(seq 500)"), "more than 400 new entries"),
    ],
)
def test_huge_trees_are_refused(app, monkeypatch, spoil, reason):
    monkeypatch.setattr(patches, "MAX_WRITTEN_FILES", 20)
    monkeypatch.setattr(patches, "MAX_NEW_ENTRIES", 400)
    workspace = app.stage()
    spoil(workspace)
    try:
        with pytest.raises(PatchTooLarge, match=reason):
            app.take(workspace)
    finally:
        remove_tree(workspace)


def test_strays_are_shed_and_named_rather_than_void_the_patch(app, monkeypatch):
    monkeypatch.setattr(patches, "MAX_WRITTEN_FILES", 20)
    monkeypatch.setattr(patches, "MAX_NEW_ENTRIES", 400)
    workspace, notes = app.stage(), []
    fix = {"app.py": "two", "new/mod.py": "needed"}
    write(workspace, fix | {f"new/out/{n}": "" for n in range(30)} | {"env/pyvenv.cfg": ""})
    sh(workspace, "cd env; mkdir $(seq 500)")
    sparse(workspace / "new/binary")
    patch = take_patch(app.snapshot, workspace, app.new_folder(), note=notes.append)
    assert patch == app.patch(fix)
    assert notes[0].endswith("limits: 'env/', 'new/binary', 'new/out/'.")


IGNORING = {".gitignore": "lib/\ndata/\n*.dat\n*.js\n__pycache__/\n", "app.py": "open('old.dat')\n"}
IGNORED = "lib/a.py lib/sub/b.py lib/__pycache__/a.pyc data/x.csv data/y.csv new.dat old.dat m.js"


@pytest.mark.parametrize(
    ("script", "taken"),
    [
        ("echo '# lib' >> app.py; echo new.dat > notes.md; echo 'data = 1' >> app.py", ""),
        ("echo 'from lib.a import f' >> app.py", "lib/a.py lib/sub/b.py"),
        ("echo 'open(\"new.dat\")' >> app.py", "new.dat"),
        (
            "echo 'import lib' >> app.py; echo '\"new.dat\"' > lib/a.py",
            "lib/a.py lib/sub/b.py new.dat",
        ),
        ("echo 'import \"./m.js\"' > main.ts", "m.js"),
        ("echo 'import \"./m.js\"' > main.ts; : > m.ts", ""),
        ("git add -f data/x.csv lib/sub; git commit -qm Fix", "data/x.csv lib/sub/b.py"),
        ("git add -fN new.dat old.dat", "new.dat old.dat"),
        (
            "sed -i /data/d .gitignore; echo '!new.dat' >> .gitignore",
            "data/x.csv data/y.csv new.dat",
        ),
        ("git add -f new.dat; truncate -s 70 .git/index", ""),
        ("rm .git/index; mkfifo .git/index", ""),
    ],
)
def test_ignored_file_is_taken_if_the_agent_shows_that_it_is_needed(work, script, taken):
    workspace = work.commit(IGNORING).stage()
    write(workspace, dict.fromkeys(IGNORED.split(), ""))
    sh(workspace, script)
    assert work.applied(work.take(workspace)).keys() & IGNORED.split() == set(taken.split())


def test_ignored_files_that_are_left_out_are_named(work):
    workspace, notes = work.commit(IGNORING).stage(), []
    write(workspace, {"lib/a.py": "", "__pycache__/app.pyc": ""})
    assert take_patch(work.snapshot, workspace, work.new_folder(), note=notes.append) == b""
    assert [note.partition(": ")[2] for note in notes] == ["'lib/'."]


def test_committed_build_output_does_not_stand_in_for_the_build(work):
    work.commit({".gitignore": "out\n", "source": "old"})
    work.task({"source": "new"}, {"t": ""}, "if [ source -nt out ]; then echo rebuilt; fi")
    assert b"rebuilt" in work.run_tests(work.patch("echo new > out; git add -f out")).log


def test_ignored_folder_of_any_size_does_not_void_the_patch(work):
    workspace = work.commit({".gitignore": "build/\n"}).stage()
    write(workspace, {"fix": "1", "build/x": ""})
    sparse(workspace / "build/x")
    nest(workspace / "build", 3000)
    try:
        assert work.applied(work.take(workspace)).keys() == {".gitignore", "fix"}
    finally:
        remove_tree(workspace)


@pytest.mark.parametrize("disguise", [":", "mv .git real; echo 'gitdir: real' > .git"])
def test_hostile_git_folder_runs_nothing(app, tmp_path, disguise):
    trap = tmp_path / "trap"
    write(tmp_path, {"trap": ("executable", f"#!/bin/sh\ntouch '{tmp_path}/sprung'\ncat\n")})
    settings = ["core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv"]
    workspace = app.stage()
    sh(
        workspace,
        f"for name in {' '.join(settings)} diff.external; do git config $name '{trap}'; done\n"
        f"mkdir .git/hooks; cp '{trap}' .git/hooks/post-index-change\n"
        "echo '* filter=x diff=x' | tee .gitattributes > .git/info/attributes\n"
        f"echo two > app.py; {disguise}",
    )
    assert app.applied(app.take(workspace))["app.py"] == ("file", b"two\n")
    assert not (tmp_path / "sprung").exists()
    sh(workspace, "git diff")
    assert (tmp_path / "sprung").exists()


def test_links_out_of_the_workspace_are_never_followed(app, tmp_path):
    write(tmp_path, {"m.py": "CANARY\n*\n"})
    (tmp_path / "m.py").chmod(0o200)
    links = dict.fromkeys(("app.py", ".gitignore", ".gitattributes"), tmp_path / "m.py")
    links |= {"pkg": tmp_path, ".git": tmp_path}
    patch = app.patch(
        "\n".join(f"rm -rf {name}; ln -s '{to}' {name}" for name, to in links.items())
    )
    assert b"CANARY" not in patch
    assert app.applied(patch)["pkg"] == ("link", os.fsencode(tmp_path))
    assert (tmp_path / "m.py").stat().st_mode & 0o777 == 0o200


def test_workspace_that_became_a_link_is_empty(app, tmp_path):
    write(tmp_path, {"canary": "CANARY"})
    assert app.applied(app.patch(f"cd ..; rm -rf workspace; ln -s '{tmp_path}' workspace")) == {}


def test_forged_times_and_sizes_hide_no_change(work):
    large = bytes(5 << 20)  # it is copied, and compared, in another way
    files = {"a/f": "one", "b/f": "two", "small": "abc", "large": large, "to": ("link", "a")}
    workspace = work.commit(files).stage()
    times = {name: (workspace / name).stat().st_mtime_ns for name in ("small", "large")}
    for name, when in times.items():
        assert when == (work.snapshot.tree / name).stat().st_mtime_ns
        with (workspace / name).open("r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"!")
        os.utime(workspace / name, ns=(when, when))
    sh(workspace, "mv a c; mv b a; mv c b; rm to; ln -s b to")  # no file's ctime moves
    assert work.applied(work.take(workspace)) == contents(workspace)
    assert contents(work.stage()) == contents(work.repo)


def test_answers_that_a_power_cut_left_short_are_worked_out_again(work):
    patch = work.commit(BASE).patch("echo two > app.py")
    assert work.task_files(gold=patch).gold == patch
    answers = list((work.snapshot.folder / "answers").iterdir())
    for path in answers:
        path.write_bytes(path.read_bytes()[:-1])
    task_files = work.task_files(gold=patch)
    task_files.snapshot.stage(work.root / "again")
    assert answers and task_files.gold == patch
    assert contents(work.root / "again") == contents(work.repo)
