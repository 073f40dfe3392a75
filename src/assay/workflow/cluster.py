"""Jobs on other machines: what their controller does for them, and how each one begins."""

import atexit
import os
import secrets
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError

from assay.common.files import remove_tree
from assay.common.terminal import say, show_on
from assay.errors import AssayError
from assay.execution.jobs import open_suite
from assay.lifecycle.machine import make_ready
from assay.record.locking import hold_controller_lock, require_controller_lock, require_shared_locks
from assay.record.store import Record
from assay.sandboxes import allocation
from assay.study.layout import Study

_CONTROLLER = "ASSAY_CONTROLLER"
_POLL_SECONDS = 2


class Controller:
    """Holds a lock that a cluster's jobs test, and shows their progress on the terminal."""

    def __init__(self, study: Study) -> None:
        require_shared_locks(study)
        name = os.environ[_CONTROLLER] = secrets.token_hex(8)
        self._study = study
        self._lock = hold_controller_lock(study, name)
        self._folder = _progress_folder(study, name)
        self._folder.mkdir(parents=True)
        self._bytes_shown = Counter[Path]()
        self._done = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()
        atexit.register(self.close)

    def close(self) -> None:
        if self._done.is_set():
            return
        self._done.set()
        self._watcher.join()
        self._show_progress()
        self._lock.close()
        # NFS remembers that a name was missing, such as a failure's, until its folder is read.
        for folder in (self._study.cache, self._study.cache / "failures"):
            list(folder.glob("*"))
        with suppress(CalledProcessError):  # A cancelled job may still be writing.
            remove_tree(self._folder)

    def _watch(self) -> None:
        while not self._done.wait(_POLL_SECONDS):
            with suppress(OSError):
                self._show_progress()

    def _show_progress(self) -> None:
        for path in sorted(self._folder.glob("[!.]*")):
            last = path.suffix == ".done"
            with suppress(FileNotFoundError), path.open("rb") as file:
                file.seek(self._bytes_shown[path.with_suffix("")])
                if lines := file.read().rpartition(b"\n")[0]:
                    self._bytes_shown[path.with_suffix("")] += len(lines) + 1
                    say(lines.decode(errors="replace"))
            if last:
                path.unlink()


def enter_node(study: Study) -> None:
    """Check that this node shares the controller's locks and can run the study."""
    if not (controller := os.environ.get(_CONTROLLER)):
        raise AssayError(
            "A job did not get its controller's environment variables, and spent nothing. "
            "Have the executor export them all, and do not use --no-hooks."
        )
    require_shared_locks(study)
    require_controller_lock(study, controller)
    # Each job has its own file, since appends from several machines can overwrite each other.
    path = _progress_folder(study, controller) / secrets.token_hex(8)
    show_on(os.open(path, os.O_CREAT | os.O_WRONLY | os.O_DSYNC, 0o666))
    atexit.register(_mark_done, path)
    allocation.enter()
    record = Record(study)
    try:
        make_ready(record.plan, open_suite(record))
    except AssayError as error:
        raise AssayError(f"Node {allocation.node()} cannot run the study. {error}") from None


def _mark_done(path: Path) -> None:
    """Mark a job's progress file, so that the controller deletes it after one last read."""
    with suppress(OSError):
        path.rename(path.with_suffix(".done"))


def _progress_folder(study: Study, controller: str) -> Path:
    return study.cache / "progress" / controller
