"""Times `assay verify` on the bundle of a scripted record with over 100,000 entries.

The ledger's checks (chain, rules and signatures) are timed apart from the whole command, which
also hashes the blobs and makes every table and the report again.
Usage: uv run python benchmarks/verify_speed.py [FOLDER]    (kept, and used again, if named)
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from large_record import build

from assay.lifecycle.reanalysis import record_analysis_code
from assay.record.anchors.checkpoints import verify_own_checkpoints
from assay.record.audit import audit
from assay.record.store import Record
from assay.study.layout import Study

TASKS, REPEATS = 640, 5
TRIALS = 5
TARGET_SECONDS = 3
ASSAY = Path(sys.executable).with_name("assay")


def check_ledger(bundle: Path) -> int:
    """As verify does it, but with no blob read beyond the plan."""
    record = Record(Study(bundle, "s"))
    record.holds = lambda blob: blob.kind == "plan"
    verify_own_checkpoints(record)
    audit(record, redacted=True)
    return record.ledger.size


def cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def measure(name: str, work, trials: int) -> float:
    walls, cpus = [], []
    for _ in range(trials):
        wall, cpu = time.perf_counter(), cpu_seconds()
        work()
        walls.append(time.perf_counter() - wall)
        cpus.append(cpu_seconds() - cpu)
    wall, cpu = statistics.median(walls), statistics.median(cpus)
    print(f"{name:32} {wall:6.2f} s wall, {cpu:6.2f} s CPU (median of {trials})", flush=True)
    return wall


def assay(*arguments: str | Path) -> None:
    subprocess.run([ASSAY, *arguments], check=True, stdout=subprocess.DEVNULL)


def main(folder: Path) -> None:
    study, bundle = folder / "study", folder / "bundle"
    if not study.exists():
        build(study, TASKS, REPEATS)
    record_analysis_code(Record(Study(study, "s")))
    measure("assay publish", lambda: assay("publish", "-d", study, bundle), 1)
    entries = check_ledger(bundle)
    print(f"{entries:,} entries, of scripted runs")
    seconds = measure("chain, rules and signatures", lambda: check_ledger(bundle), TRIALS)
    measure("assay verify, whole", lambda: assay("verify", bundle), 1)
    if entries < 100_000 or seconds >= TARGET_SECONDS:
        sys.exit(f"The target is 100,000 entries in under {TARGET_SECONDS} s.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch).resolve())
