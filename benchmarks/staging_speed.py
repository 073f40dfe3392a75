"""Times what Assay does to a task's files, outside every sandbox.

    uv run python benchmarks/staging_speed.py [FILES]

The repository is generated: Python's standard library, cut into files whose sizes are log-normal
like a real project's. The page cache is warm, as it is from a task's second run on.
"""

import os
import random
import resource
import statistics
import sys
import sysconfig
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from assay.common.git import git
from assay.sandboxes.scratch import new_scratch
from assay.study.layout import Study
from assay.study.tasks import Commit
from assay.tasks.checkouts import snapshot_at
from assay.workspaces.changes import Patcher
from assay.workspaces.objects import commit_index, init_repository
from assay.workspaces.patches import take_patch
from assay.workspaces.snapshot import Snapshot

ROUNDS = 9
MEDIAN_FILE_BYTES = 3_000
FILES_PER_FOLDER = 8
EDITED = 5


def write_repository(folder: Path, count: int) -> list[Path]:
    chance = random.Random(0)
    library = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    text = b"".join(path.read_bytes() for path in library)
    folders, paths = [Path()], []
    for number in range(count):
        if number % FILES_PER_FOLDER == 0:
            folders.append(chance.choice(folders) / f"package_{number}")
            (folder / folders[-1]).mkdir(parents=True)
        size = min(int(MEDIAN_FILE_BYTES * chance.lognormvariate(0, 1.5)), 1 << 20)
        start = chance.randrange(len(text) - size)
        paths.append(folders[-1] / f"module_{number}.py")
        (folder / paths[-1]).write_bytes(text[start : start + size])
    (folder / ".gitignore").write_text("__pycache__/\n")
    return paths


def play_agent(workspace: Path, paths: list[Path]) -> set[str]:
    """Returns what it changed. One edit keeps the file's size and times."""
    hidden, deleted, *edited = (workspace / path for path in paths[: EDITED + 2])
    before = hidden.stat()
    hidden.write_bytes(hidden.read_bytes()[::-1])
    os.utime(hidden, ns=(before.st_atime_ns, before.st_mtime_ns))
    deleted.unlink()
    for path in edited:
        path.write_bytes(path.read_bytes() + b"# edited\n")
        (path.parent / "__pycache__").mkdir(exist_ok=True)
    (workspace / "new.py").write_text("new = True\n")
    return {"new.py", *map(str, paths[: EDITED + 2])}


def cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def measure(snapshot: Snapshot, paths: list[Path]) -> dict[str, list[tuple[float, float]]]:
    times: dict[str, list[tuple[float, float]]] = defaultdict(list)

    @contextmanager
    def timing(step: str) -> Iterator[None]:
        clock, cpu = time.perf_counter(), cpu_seconds()
        yield
        times[step].append((time.perf_counter() - clock, cpu_seconds() - cpu))

    for round_ in range(ROUNDS):
        with new_scratch() as scratch:
            with timing("stage"):
                Snapshot(snapshot.folder).stage(scratch / "workspace")
            changed = play_agent(scratch / "workspace", random.Random(round_).sample(paths, 9))
            with timing("take the patch"):
                patch = take_patch(Snapshot(snapshot.folder), scratch / "workspace", scratch)
            assert Patcher(snapshot, scratch).changes(patch).keys() == changed
    steps = zip(*times.values(), strict=True)
    times["both"] = [(first[0] + second[0], first[1] + second[1]) for first, second in steps]
    return times


def main(count: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        repository = Path(folder, "repository")
        init_repository(repository)
        paths = write_repository(repository, count)
        git(repository, "add", "--all")
        base = commit_index(repository)
        snapshot = snapshot_at(Study(Path(folder), "speed"), str(repository), Commit(base))
        files = sum((repository / path).stat().st_size for path in paths)
        history = sum(path.stat().st_size for path in (snapshot.tree / ".git").rglob("*"))
        print(__doc__.split("\n\n")[2])
        print(f"{count:,} files of {files / 1e6:.0f} MB, and {history / 1e6:.0f} MB in .git.")
        print(f"{ROUNDS} rounds on {os.cpu_count()} cores. Each patch is checked.\n")
        print("| Step | Median, s | Slowest, s | Median CPU, s |\n|---|---|---|---|")
        for step, rounds in measure(snapshot, paths).items():
            clock, cpu = zip(*rounds, strict=True)
            figures = statistics.median(clock), max(clock), statistics.median(cpu)
            print(f"| {step} | {' | '.join(f'{each:.3f}' for each in figures)} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
