"""Exports patches as SWE-bench predictions, with one JSONL file for each cell and repeat."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from assay.common.files import fingerprint, write_atomically
from assay.errors import AssayError
from assay.interop.settings import slug
from assay.record.entries import Blob, blob_of
from assay.record.imports import last_attempts
from assay.record.store import Record
from assay.study.keys import MAIN, Key


def write_predictions(record: Record, out: Path) -> str:
    """Write the files into `out`, and return what to tell the user."""
    files: dict[Path, list[str]] = defaultdict(list)
    refused: dict[Path, list[str]] = defaultdict(list)
    left_out = 0
    for key, patch in sorted(_patches(record), key=lambda item: item[0]):
        if patch is None:
            left_out += 1
            continue
        path = out / _file_name(key)
        try:
            text = record.blobs.get(patch).decode()
        except UnicodeDecodeError:
            refused[path].append(str(key))
        else:
            line = {"instance_id": key.task, "model_name_or_path": key.cell, "model_patch": text}
            files[path].append(json.dumps(line) + "\n")
    if not files and not refused:
        raise AssayError("No run of this study has a patch, so there is nothing to export.")
    for path in files.keys() - refused.keys():
        write_atomically(path, "".join(files[path]).encode())
    if refused:
        # Without one of its runs, a file would give a wrong rate.
        raise AssayError(
            "SWE-bench takes only UTF-8, which these patches are not: "
            f"{', '.join(key for keys in refused.values() for key in keys)}. "
            f"So {', '.join(path.name for path in refused)} could not be written. Any others were."
        )
    lines = [f"Wrote {path}: {len(each)} prediction(s)." for path, each in files.items()]
    if left_out:
        lines.append(f"Left out {left_out} run(s) that were infra or have no patch.")
    return "\n".join([*lines, "Give each file its own --run_id: SWE-bench reuses results by it."])


def _patches(record: Record) -> Iterator[tuple[Key, Blob | None]]:
    """Yield each key that the tables count, with its patch if it has one."""
    design, state = record.plan.design, record.state
    for key in state.counted_keys(design):
        attempt = state.final[key]
        yield key, blob_of(attempt.files, "patch") if attempt.gradable else None
    for imported in record.imports:
        for run in last_attempts(imported.runs).values():
            key = Key(run.phase, run.task, run.cell, run.repeat, run.decomposition)
            yield key, None if run.outcome == "infra" else blob_of(run.files, "patch")


def _file_name(key: Key) -> str:
    """Name a key's file. A name that had to be made safe gets a digest, to stay distinct."""
    name = ".".join(filter(None, ("" if key.phase == MAIN else key.phase, key.cell, key.part)))
    safe = slug(name)[:100]
    return f"{safe if safe == name else f'{safe}-{fingerprint(name)[:6]}'}.{key.repeat}.jsonl"
