"""One task on disk, staged, edited and graded within the test's own process."""

import asyncio
import os
import stat
import subprocess
import tempfile
from pathlib import Path

from assay.grading.qualification import DeclaredTests, qualify
from assay.grading.runner import PreparedTask, run_tests
from assay.grading.verdicts import Grader
from assay.sandboxes import load_sandbox
from assay.sandboxes.jobs import RuntimeEnvironment
from assay.study.cells import Limits
from assay.study.environments import Environment
from assay.study.layout import Study
from assay.study.tasks import Commit
from assay.tasks.checkouts import check_out
from assay.workspaces.changes import Patcher
from assay.workspaces.patches import take_patch

PYTEST = "python3 -m pytest -q -p no:cacheprovider --junitxml={report}"
QUICK_PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTEST}"
_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
for _role in ("AUTHOR", "COMMITTER"):
    _ENV |= {f"GIT_{_role}_NAME": "Test", f"GIT_{_role}_EMAIL": "test@invalid"}


def sh(folder, script):
    done = subprocess.run(["sh", "-ec", script], cwd=folder, env=_ENV, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def write(folder, files):
    """A value is the content, or (kind, content) where kind is file, executable or link."""
    for name, value in files.items():
        kind, content = value if isinstance(value, tuple) else ("file", value)
        content = content.encode() if isinstance(content, str) else content
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if kind == "link":
            path.symlink_to(os.fsdecode(content))
        else:
            path.write_bytes(content)
            path.chmod(0o755 if kind == "executable" else 0o644)


def contents(folder):
    found = {}
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(parent, name) for name in (*folders, *files) if name != ".git"):
            name, mode = str(path.relative_to(folder)), path.lstat().st_mode
            if stat.S_ISLNK(mode):
                found[name] = "link", os.fsencode(path.readlink())
            elif stat.S_ISREG(mode):
                found[name] = "executable" if mode & 0o100 else "file", path.read_bytes()
    return found


class Workbench:
    def __init__(self, root):
        self.root = root
        self.study = Study(root / "a study", "s")
        self.repo = root / "source repo"
        self.repo.mkdir(parents=True)
        self.study.root.mkdir()

    def commit(self, files, then=":"):
        """Make the base: these files, byte for byte. `then` may stage more."""
        write(self.repo, files)
        self.base = (
            sh(
                self.repo,
                "git init -q --template=; mkdir -p .git/info\n"
                "echo '* -text -filter -ident !eol !working-tree-encoding' > .git/info/attributes\n"
                f"git -c core.protectNTFS=false add -Af; {then}\n"
                "git -c core.protectNTFS=false commit -qm Base --allow-empty; git rev-parse HEAD",
            )
            .decode()
            .strip()
        )
        return self

    def task_files(self, gold=b"", tests=b"", repo=None, base=None):
        files = {"gold.patch": gold, "tests.patch": tests}
        source, repo = Commit(base or self.base), str(repo or self.repo)
        return check_out(self.study, source, repo, files.__getitem__)

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.root))

    def stage(self):
        if not hasattr(self, "snapshot"):
            self.snapshot = self.task_files().snapshot
        workspace = self.new_folder() / "workspace"
        self.snapshot.stage(workspace)
        return workspace

    def take(self, workspace):
        return take_patch(self.snapshot, workspace, self.new_folder())

    def patch(self, edit):
        """What an agent leaves by running a script, or by writing files."""
        workspace = self.stage()
        (sh if isinstance(edit, str) else write)(workspace, edit)
        return self.take(workspace)

    def applied(self, patch):
        workspace = self.stage()
        patcher = Patcher(self.snapshot, self.new_folder())
        patcher.write(patcher.changes(patch), workspace)
        return contents(workspace)

    def task(self, gold, tests, command, sandbox="none", **limits):
        box = load_sandbox(sandbox)
        pinned_environment = box.provide(Environment(image="local/base:1", host=True), None)
        task_files = self.task_files(self.patch(gold), self.patch(tests))
        self.prepared = PreparedTask(
            task_files, command, RuntimeEnvironment(box, pinned_environment, ()), Limits(**limits)
        )
        return self

    def qualify(self, fail_to_pass=None, pass_to_pass=None):
        declared = DeclaredTests(fail_to_pass, pass_to_pass)
        self.expected = asyncio.run(qualify(self.prepared, declared, asyncio.Event()))
        return self.expected

    def run_tests(self, patch):
        return asyncio.run(run_tests(self.prepared, patch, asyncio.Event()))

    def grade(self, edit):
        grader = Grader(self.prepared, self.expected)
        return asyncio.run(grader.grade(self.patch(edit), asyncio.Event()))

    def verdict(self, edit):
        return self.grade(edit).verdict
