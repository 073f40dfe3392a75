"""Limits memory and processes through control groups, where this user may make them."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

from assay.common.files import sha256
from assay.sandboxes.base import ExceededLimit, process_cap
from assay.sandboxes.scratch import is_abandoned, scratch_root
from assay.study.cells import Limits

ROOT = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def parents() -> dict[str, Path]:
    """Return where to make a group for `memory` and for `pids`, or {} unless both are delegated."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    own = {name: path.lstrip("/") for _, name, path in (line.split(":", 2) for line in lines)}
    if "memory" in own and "pids" in own:  # version 1
        found = {name: ROOT / name / own[name] for name in ("memory", "pids")}
        return found if all(os.access(path, os.W_OK) for path in found.values()) else {}
    # In version 2 a group with processes hands no controller down, so a user's sandboxes go
    # beside it, within what systemd delegated. Root's would escape a limit set on root.
    group = ROOT / own.get("", "")
    for candidate in (group, group.parent) if os.getuid() else (group,):
        control = candidate / "cgroup.subtree_control"
        # To move a process takes write access to the group above both its old and its new one.
        may_move = os.access(candidate / "cgroup.procs", os.W_OK)
        if may_move and {"memory", "pids"} <= set(control.read_text().split()):
            return {"memory": candidate, "pids": candidate}
    return {}


class Cgroup:
    """The control groups of one sandbox: two in version 1 of the interface, or else one."""

    def __init__(self, folders: dict[str, Path]) -> None:
        self._memory, self._pids = folders["memory"], folders["pids"]
        self.folders = sorted(set(folders.values()))

    @classmethod
    def create(cls, scratch: Path, limits: Limits) -> Self | None:
        """Make a sandbox's groups with these limits, or return None if this user cannot."""
        if not (found := parents()):
            return None
        name = _prefix() + scratch.name
        group = cls({controller: parent / name for controller, parent in found.items()})
        try:
            group._limit(limits)
        except OSError:
            group.remove()
            return None
        return group

    def admit(self, pid: int) -> None:
        """Move a process into the groups."""
        with suppress(ProcessLookupError):  # its box will say why it ended
            for folder in self.folders:
                (folder / "cgroup.procs").write_text(str(pid))

    def exceeded_limit(self) -> ExceededLimit | None:
        """Return the limit that the kernel has had to enforce, if any."""
        events = self._memory / "memory.events"
        if _count(events if events.exists() else self._memory / "memory.oom_control", "oom_kill"):
            return "memory"
        return "processes" if _count(self._pids / "pids.events", "max") else None

    def remove(self) -> None:
        for folder in self.folders:
            for _ in range(500):  # the kernel lets go of a dead process a moment after its parent
                with suppress(OSError):
                    folder.rmdir()
                if not folder.exists():
                    break
                time.sleep(0.01)

    def _limit(self, limits: Limits) -> None:
        for folder in self.folders:
            folder.mkdir()
        size = str(limits.memory_mb << 20)
        version_2 = self._memory == self._pids
        (self._memory / ("memory.max" if version_2 else "memory.limit_in_bytes")).write_text(size)
        swap = self._memory / ("memory.swap.max" if version_2 else "memory.memsw.limit_in_bytes")
        if swap.exists():
            swap.write_text("0" if version_2 else size)
        (self._pids / "pids.max").write_text(str(process_cap(limits)))


def reap() -> None:
    """Remove the groups that killed workers left behind."""
    prefix = _prefix()
    for parent in set(parents().values()):
        for folder in parent.glob(f"{prefix}*"):
            if is_abandoned(scratch_root() / folder.name.removeprefix(prefix)):
                with suppress(OSError):  # another sweep has it, or its processes are still dying
                    folder.rmdir()


def _prefix() -> str:
    """Return the start of the names of this scratch root's groups.

    A sweep must leave those of another root alone, since it cannot see their locks.
    """
    return f"assay-{sha256(bytes(scratch_root()))[:8]}."


def _count(path: Path, name: str) -> int:
    return int(dict(line.split() for line in path.read_text().splitlines()).get(name, 0))
