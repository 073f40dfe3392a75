"""Two bindfs views of one folder keep their locks apart, as two nodes do under NFS's `nolock`."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack

import pytest
from support.billing import calling_cell
from support.study import CHECKOUT, Folder

from assay.common.files import locked
from assay.errors import AssayError
from assay.lifecycle import freezing
from assay.lifecycle.invocation import prepare_invocation
from assay.record import locking
from assay.sandboxes.scratch import new_scratch
from assay.study.layout import Study
from assay.workflow.cluster import Controller


@pytest.fixture
def view(tmp_path):
    """Mounts a folder again, elsewhere."""
    if os.geteuid() or not shutil.which("bindfs"):
        pytest.skip("needs root, and bindfs, which .ci/slurm-up.sh installs")
    with ExitStack() as stack:

        def mount(folder):
            (point := tmp_path / "another node").mkdir()
            subprocess.run(["bindfs", "--no-allow-other", folder, point], check=True)
            stack.callback(subprocess.run, ["umount", "--lazy", point], check=True)
            return point

        yield mount


@pytest.fixture
def mounted_as(tmp_path, monkeypatch):
    """A study on a mount that the kernel is made out to describe so."""

    def mount(description):
        point = str(tmp_path / "a disk").replace(" ", r"\040")
        table = f"/dev/a / ext4 rw 0 0\nx {point} {description} 0 0\nx {point}2 nfs nolock 0 0\n"
        (tmp_path / "mounts").write_text(table)
        monkeypatch.setattr(locking, "MOUNTS", tmp_path / "mounts")
        return Study(tmp_path / "a disk/study", "s")

    return mount


@pytest.mark.parametrize(
    "description",
    [
        "nfs rw,vers=3,nolock,local_lock=all",
        "nfs4 rw,local_lock=flock",
        "nfs4 rw,nocto,local_lock=none",
        "lustre rw,localflock",
        "lustre rw,noflock",
        "gfs2 rw,localflocks",
        "cifs rw,nobrl",
        "fuse.sshfs rw",
    ],
)
def test_a_mount_that_keeps_locks_to_one_machine_is_refused_for_a_cluster(mounted_as, description):
    with pytest.raises(AssayError, match=rf"a disk \({description.split()[0]}.*Nothing was spent"):
        Controller(mounted_as(description))


@pytest.mark.parametrize(
    "description", ["nfs4 rw,local_lock=none", "nfs rw,local_lock=posix", "lustre rw,flock"]
)
def test_a_mount_whose_locks_reach_its_server_is_accepted(mounted_as, description):
    assert locking.one_machine_mount(mounted_as(description).record) is None


def test_such_a_mount_serves_one_machine_and_refuses_a_second(mounted_as, monkeypatch):
    study, require_locks = mounted_as("nfs rw,nolock"), locking.require_locks.__wrapped__
    monkeypatch.setattr("socket.gethostname", lambda: "login1")
    require_locks(study)
    require_locks(study)
    monkeypatch.setattr("socket.gethostname", lambda: "login2")
    with pytest.raises(AssayError, match=r"has run on login1.*remove record/s/locks/_machine"):
        require_locks(study)
    (study.record / "locks/_machine").unlink()
    require_locks(study)


def test_locks_that_exclude_nobody_stop_a_study_before_its_first_run(folder, monkeypatch, tmp_path):
    study = Study(folder.make().root, "s")
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # or other tests would sweep its unlocked workspace
    monkeypatch.setattr("fcntl.flock", lambda *_: None)
    with pytest.raises(AssayError, match="ignores locks"):
        prepare_invocation(study, 1)
    assert not folder.record().state.attempts


def test_a_file_system_with_no_locks_is_named(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", refuse)
    with pytest.raises(OSError, match=f"{tmp_path} has no working locks"), locked(tmp_path / "x"):
        pass


def test_a_job_that_cannot_see_its_controllers_lock_buys_nothing(
    folder, bubblewrap, shop, view, monkeypatch, capfd
):
    folder.make(sandbox=bubblewrap, cells={"a": calling_cell("a")}, **shop.settings())
    study = freezing.freeze(folder.root, 1).record.study
    prepare_invocation(study, 1)
    scripts = (CHECKOUT / "scripts" / name for name in ("on_node.py", "run_block.py"))
    job = [sys.executable, *scripts, "s", "main", "t0", "1"]
    monkeypatch.setenv("ASSAY_CONTROLLER", "")  # so that the controller's own is undone
    controller, node = Controller(study), Folder(view(folder.root))
    ledger = (study.record / "ledger.jsonl").read_bytes()

    assert subprocess.run(job, cwd=node.root).returncode
    assert "does not see the lock that its controller holds" in capfd.readouterr().err
    assert (shop.sold, (study.record / "ledger.jsonl").read_bytes()) == ([], ledger)

    subprocess.run(job, cwd=folder.root, check=True, capture_output=True)
    assert shop.sold == [("t0", "a")]
    controller.close()
    assert capfd.readouterr().err.count("main/t0/a/1: completed") == 1


def test_a_workspace_is_removed_where_an_open_file_keeps_its_folder(tmp_path, view, monkeypatch):
    """FUSE hides an open file that is removed under another name, as NFS does."""
    (tmp_path / "shared").mkdir()
    monkeypatch.setenv("TMPDIR", str(view(tmp_path / "shared")))
    with new_scratch() as scratch:
        (scratch / "workspace").mkdir()
    assert not (scratch / "workspace").exists()
