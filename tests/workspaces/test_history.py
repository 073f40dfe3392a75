"""A cell's `remove_files` holds in the workspace's git history."""

from support.workbench import contents, sh

from assay.workspaces.cell_files import apply_cell_files
from assay.workspaces.patches import LeftOut, take_patch

HISTORY = """
commit() { git add -A; git commit -qm "$1"; }
seq 100 | sed 's/^/SECRET /' > rules.txt; echo one > app.py; : > empty; commit First
git mv rules.txt CLAUDE.md; echo 'SECRET 2' >> CLAUDE.md; commit Rename
git checkout -qb side; mkdir 'é "'; echo 'SECRET 3' > 'é "/CLAUDE.md'; cp CLAUDE.md copy
commit Side
git checkout -q -; echo two > app.py; commit Second
git merge -q --no-commit side; echo 'SECRET 4' >> CLAUDE.md; rm -r copy é*; commit Merge
mkdir .claude; : > .claude/empty; echo shared | tee .claude/a > AGENTS.md; git add -A
"""


def furnished(work, removed):
    workspace = work.stage()
    return workspace, apply_cell_files(work.snapshot, workspace, work.new_folder(), {}, removed)


def test_no_object_gives_a_removed_file_back_and_the_rest_keeps_its_history(work):
    work.commit({}, HISTORY)
    everything = "git cat-file --batch-all-objects --batch"
    assert b"SECRET" in sh(work.stage(), everything)
    for _ in ("rewritten", "from the cache"):
        workspace, touched = furnished(work, ["**/CLAUDE.md", ".claude"])
        assert b"SECRET" not in sh(workspace, everything)
        assert sh(workspace, "git fsck --no-progress 2>&1; git status --short") == b""
    assert contents(workspace).keys() == {"app.py", "empty", "AGENTS.md"}
    assert not (workspace / ".claude").exists()
    for log in ("git log --topo-order --format='%an %at %s'", "git log -p --format=%s app.py"):
        assert sh(workspace, log) == sh(work.repo, log)

    sh(workspace, "echo three > app.py; git commit -qam Fix")
    patch = take_patch(work.snapshot, workspace, work.new_folder(), LeftOut(touched))
    assert patch == work.patch("echo three > app.py")


def test_history_that_never_had_the_file_is_left_as_it_is(work):
    workspace, _ = furnished(work.commit({"app.py": ""}), ["CLAUDE.md"])
    assert sh(workspace, "git rev-parse HEAD").decode().strip() == work.base


def test_file_is_removed_from_a_history_that_git_cannot_write_again(work):
    work.commit({"app.py": "", "CLAUDE.md": "SECRET"})
    malformed = "git cat-file commit HEAD | sed 's/^author [^>]*>/author <a> <b>/'"
    store = "git hash-object -t commit -w --literally --stdin"
    work.base = sh(work.repo, f"{malformed} | {store}").decode().strip()
    workspace, _ = furnished(work, ["CLAUDE.md"])
    assert b"SECRET" not in sh(workspace, "git cat-file --batch-all-objects --batch")
    assert sh(workspace, "git status --short; git ls-files") == b"app.py\n"
