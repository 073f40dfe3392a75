"""The formats that `assay import` reads. Each returns None for a source that is not its own."""

from collections.abc import Callable

from assay.interop.formats import (
    assay_study,
    csv_runs,
    harbor,
    inspect_log,
    matrix,
    mini_swe_agent,
    openhands_index,
    swebench,
)
from assay.interop.reading import SourceReading
from assay.interop.source import Source

FORMATS: dict[str, Callable[[Source], SourceReading | None]] = {
    "an Assay study": assay_study.read,
    "Harbor jobs": harbor.read,
    "mini-swe-agent trajectories": mini_swe_agent.read,
    "SWE-bench reports": swebench.read,
    "OpenHands Index results": openhands_index.read,
    "Inspect logs": inspect_log.read,
    "a response matrix": matrix.read,
    "CSV": csv_runs.read,
}
"""The readers, in the order of trying, since one tool's folder can hold a later one's files."""
