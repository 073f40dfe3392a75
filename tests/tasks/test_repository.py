import pytest
from support.workbench import Workbench, contents, sh, write

from assay.errors import AssayError
from assay.study.digests import Digests
from assay.tasks import load_kind
from assay.tasks.checkouts import check_out
from assay.tasks.kind import FoundTask

KIND = load_kind("repository")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A parent, the base, and a fix that every kind of ref can reach."""
    work = Workbench(tmp_path_factory.mktemp("history")).commit({"f": "parent\n"})
    work.commit({"f": "base\n"})
    sh(
        work.repo,
        "git tag -am Old v1; echo FIX > f; git commit -qam FIX; git tag -am FIX v2\n"
        f"git tag {work.base[:8]}; git notes add -m FIX HEAD~; echo FIX2 > f; git stash -q\n"
        "git gc -q; git clone -q --bare . ../bare.git; git worktree add -q ../linked\n"
        'git clone -q --shared . ../shared; git clone -q --depth 2 "file://$PWD" ../shallow\n'
        'git replace HEAD~ "$(git commit-tree -m FIX HEAD^{tree})"',
    )
    return work


def objects(folder):
    return set(sh(folder, "git cat-file --batch-all-objects --batch-check='%(objectname)'").split())


@pytest.mark.parametrize("digits", [40, 8])
@pytest.mark.parametrize(
    "repo",
    ["source repo", "bare.git", "linked", "shared", "shallow", "url:bare.git", "url:shallow"],
)
def test_workspace_holds_only_the_bases_ancestors(history, tmp_path, repo, digits):
    place = history.root / repo.removeprefix("url:")
    location = place.as_uri() if repo.startswith("url:") else place
    workspace = tmp_path / "workspace"
    history.task_files(repo=location, base=history.base[:digits]).snapshot.stage(workspace)
    commits = 1 if "shallow" in repo else 2
    listing = f"git --no-replace-objects rev-list --objects --no-object-names -{commits} "
    assert objects(workspace) == set(sh(history.repo, listing + history.base).split())
    assert sh(workspace, "git show-ref").decode() == f"{history.base} refs/heads/main\n"
    assert sh(workspace, "git reflog --all; git remote; git status -s; git fsck 2>&1") == b""
    assert sh(workspace, "git log --format=%s") == b"Base\n" * commits
    assert contents(workspace) == {"f": ("file", b"base\n")}
    for _, content in contents(workspace / ".git").values():
        assert bytes(history.root) not in content


def test_edits_to_one_workspace_do_not_reach_the_next(work):
    sh(work.commit({"f": "base"}).stage(), "echo more >> f; git commit -qam More")
    assert sh(work.stage(), "cat f; git log --format=%s") == b"baseBase\n"


def test_remote_is_fetched_again_for_a_newer_base(work):
    work.commit({"f": "1"}).task_files(repo=work.repo.as_uri())
    newer = work.commit({"f": "2"}).task_files(repo=work.repo.as_uri())
    assert contents(newer.snapshot.tree) == {"f": ("file", b"2")}


@pytest.mark.parametrize("as_url", [False, True])
def test_users_git_settings_change_nothing(work, monkeypatch, as_url):
    work.commit({"f": "a\nb\n", "g": "$Id$\n"})
    sh(work.repo, "echo FIX > f; git commit -qam FIX; git tag v2")
    edit = r"printf 'a\nc \r\n' > f; echo x > new.txt; chmod +x g"
    expected = work.patch(edit), objects(work.stage()), contents(work.stage())
    home = work.root / "home"
    trap = f"#!/bin/sh\ntouch '{home}/sprung'\n"
    config = f"""
        [core]
        autocrlf = true
        fileMode = false
        fsmonitor = {home}/hooks/reference-transaction
        hooksPath = {home}/hooks
        [clone]
        defaultRemoteName = upstream
        [diff]
        noprefix = true
        context = 0
        [apply]
        whitespace = error
        [safe]
        bareRepository = explicit
        [protocol]
        version = 0
        [init]
        templateDir = {home}
    """
    write(home, {".gitconfig": config, "hooks/reference-transaction": ("executable", trap)})
    write(home, {"git/ignore": "*.txt", "git/attributes": "* ident eol=crlf"})
    variables = {"HOME": home, "XDG_CONFIG_HOME": home, "GIT_DIFF_OPTS": "-u0"}
    variables |= {"GIT_DEFAULT_HASH": "sha256", "GIT_NAMESPACE": "n", "GIT_LITERAL_PATHSPECS": 1}
    variables |= {"GIT_ALTERNATE_OBJECT_DIRECTORIES": work.repo / ".git/objects"}
    for name in ("DIR", "COMMON_DIR", "WORK_TREE", "INDEX_FILE", "QUARANTINE_PATH", "SHALLOW_FILE"):
        variables[f"GIT_{name}"] = home / "elsewhere"
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    other = Workbench(work.root / "other")
    repo = work.repo.as_uri() if as_url else work.repo
    other.snapshot = other.task_files(repo=repo, base=work.base).snapshot
    assert (other.patch(edit), objects(other.stage()), contents(other.stage())) == expected
    assert other.applied(expected[0])["f"] == ("file", b"a\nc \r\n")
    assert not (home / "sprung").exists()


@pytest.mark.parametrize(
    ("repo", "base", "message"),
    [
        ("{repo}", "1234567", "has no commit 1234567"),
        ("file://{repo}", "1" * 40, f"has no commit {'1' * 40}"),
        ("{repo}/pkg", None, "not the top folder of a git repository"),
        ("{repo}/gone", None, "there is no folder"),
        ("file://{repo}/gone", None, "could not be fetched"),
    ],
)
def test_wrong_source_is_named_even_if_another_task_has_that_base(work, repo, base, message):
    work.commit({"pkg/f": "1"}).task_files()
    with pytest.raises(AssayError, match=message):
        work.task_files(repo=repo.format(repo=work.repo), base=base)


def test_sha256_repository_is_refused(work):
    sh(work.repo, "git init -q --object-format=sha256")
    with pytest.raises(AssayError, match="uses SHA-256 ids"):
        work.commit({"f": "1"}).task_files(base=work.base[:12])


@pytest.mark.parametrize("part", ["gold", "tests"])
def test_patch_file_that_the_history_holds_is_refused(work, part):
    saved = b"--- a/f\r\n+++ b/f\r\n@@ -1 +1 @@\r\n-1\r\n+2\r\n"
    work.commit({"f": "1\n", "notes": saved}).commit({"notes": "gone"})
    with pytest.raises(AssayError, match=rf"its {part}\.patch is in the history of its base"):
        work.task_files(**{part: saved})


def folder_source(work):
    return KIND.describe(
        FoundTask("t", work.study.root, {"repo": str(work.repo), "test": ""}, Digests())
    ).source


def folder_snapshot(work, source):
    return check_out(work.study, source, str(work.repo), lambda name: b"").snapshot


def test_plain_folder_is_the_same_commit_everywhere(tmp_path):
    files = {"run": ("executable", "a\r\n"), "l": ("link", "run"), ".gitattributes": "* text"}
    files[".gitignore"] = ".env"
    one, two = Workbench(tmp_path / "one"), Workbench(tmp_path / "two")
    write(one.repo, files)
    write(two.repo, files | {"__pycache__/x.pyc": "", ".DS_Store": ""})
    assert folder_source(one) == folder_source(two)
    write(two.repo, {".env": "KEY=1"})
    one.snapshot, two.snapshot = (folder_snapshot(each, folder_source(each)) for each in (one, two))
    assert one.snapshot.commit == two.snapshot.commit
    assert contents(two.stage()) == contents(one.repo)
    assert two.patch({"pkg/__pycache__/m.pyc": "litter"}) == b""


@pytest.mark.parametrize("edit", ["echo 2 > f", "chmod +x f", "mv f g", "ln -s f l"])
def test_plain_folder_that_changed_after_the_plan_is_refused(work, edit):
    write(work.repo, {"f": "1\n"})
    source = folder_source(work)
    sh(work.repo, edit)
    with pytest.raises(AssayError, match="has changed since the plan was made"):
        folder_snapshot(work, source)
