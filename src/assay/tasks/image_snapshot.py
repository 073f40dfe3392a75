"""Makes the snapshot of a task whose code is whatever its image has in the working directory."""

import asyncio
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from assay.common.git import git
from assay.environments.setup_outputs import tidy
from assay.errors import AssayError, printable
from assay.grading.runner import run_test_job
from assay.sandboxes.base import Mount, SandboxError
from assay.sandboxes.jobs import OUTBOX, WORKSPACE, Job
from assay.sandboxes.pinning import image_of
from assay.sandboxes.scratch import new_scratch
from assay.tasks.suite import OpenTask
from assay.workspaces.snapshot import Snapshot, ignore_junk_files, make_snapshot

T = TypeVar("T")
_UPLOADS = "/assay/uploads"
_SECONDS = 1800
_SETUP_COMMITS = 2
"""SWE-bench's images commit their own changes on top of the base."""
# The image's own git packs what its HEAD can reach. Later commits and its settings stay behind.
_COPY = f"""
for source in "$0" {_UPLOADS}; do
  [ -d "$source" ] || continue
  tar -C "$source" --exclude=.git -cf {OUTBOX}/files.tar . && tar -xof {OUTBOX}/files.tar || exit
done
git config --global safe.directory '*'
[ -d "$0/.git" ] && git -C "$0" rev-parse --verify -q HEAD > {OUTBOX}/head || exit 0
git -C "$0" pack-objects -q --revs --stdout < {OUTBOX}/head > {OUTBOX}/history.pack || exit
[ ! -f "$0/.git/shallow" ] || cat "$0/.git/shallow" > {OUTBOX}/shallow
"""


def in_own_thread(work: Callable[[], T]) -> T:
    """Run work that starts an event loop, since the caller's thread may have one running."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(work).result()


def snapshot_of_image(
    task: OpenTask, base: str | None = None, advice: str = "", uploads: Path | None = None
) -> Snapshot:
    """Return the files of the image's working directory that git would track.

    The environment supplies the rest, such as compiled extensions. If the image has no checkout of
    `base`, the error ends with `advice`. The files of `uploads` are copied over the image's own.
    """
    workdir = task.environment.workdir or WORKSPACE

    def fill(tree: Path) -> str:
        with new_scratch() as scratch:
            in_own_thread(partial(_copy, task, workdir, uploads, scratch))
            head = _take_history(scratch / "out", tree)
            if base and not (head and _is_near(tree, head, base)):
                raise AssayError(
                    f"its environment has no checkout of {base} at {workdir}. {advice}"
                )
            return _commit(scratch / "workspace", tree, head)

    added = task.hidden.digest if uploads and task.hidden else None
    return make_snapshot(
        task.study, (image_of(task.runtime_env.pinned_environment), workdir, base, added), fill
    )


def _copy(task: OpenTask, workdir: str, uploads: Path | None, scratch: Path) -> None:
    mounts = (Mount(uploads, _UPLOADS),) if uploads else ()
    job = Job(("/bin/sh", "-c", _COPY, workdir), task.limits, _SECONDS, mounts=mounts)
    uncovered = replace(task.runtime_env, workdirs=("/assay/copy",))
    ending = asyncio.run(run_test_job(uncovered, scratch, job, asyncio.Event()))
    if ending.exit_code != 0:
        said = printable(ending.stderr[-500:].decode(errors="replace").strip())
        raise SandboxError(f"The image's {workdir} cannot be copied: {said}")
    tidy(scratch / "workspace")


def _take_history(out: Path, tree: Path) -> str | None:
    """Move the image's git history into `tree`, and return its HEAD if it had one."""
    if not (out / "history.pack").exists():
        return None
    pack = shutil.move(out / "history.pack", tree / ".git/objects/pack/pack-image.pack")
    git(tree, "index-pack", Path(pack).absolute())
    if (out / "shallow").exists():
        shutil.move(out / "shallow", tree / ".git/shallow")
    return (out / "head").read_text().strip()


def _is_near(tree: Path, head: str, base: str) -> bool:
    """Say whether `head` is the base, or only an image's setup commits beyond it."""
    recent = git(tree, "rev-list", "--first-parent", f"-{_SETUP_COMMITS + 1}", head)
    return any(commit.startswith(base) for commit in recent.decode().split())


def _commit(files: Path, tree: Path, head: str | None) -> str:
    """Commit the copied files on top of `head`, or return `head` if it holds just those."""
    ignore_junk_files(tree)
    in_files = partial(git, files, f"--git-dir={tree.absolute()}/.git", "--work-tree=.")
    if head:
        git(tree, "read-tree", head)
        entries = git(tree, "ls-files", "--stage", "-z").split(b"\0")
        links = (each.partition(b"\t")[2] for each in entries if each.startswith(b"160000"))
        # A submodule's files become the base's own.
        in_files("update-index", "--force-remove", "-z", "--stdin", stdin=b"\0".join(links))
    in_files("add", "--all")
    root = git(tree, "write-tree").decode().strip()
    if head and git(tree, "rev-parse", f"{head}^{{tree}}").decode().strip() == root:
        return head
    parent = ("-p", head) if head else ()
    return git(tree, "commit-tree", "-m", "Base", *parent, root).decode().strip()
