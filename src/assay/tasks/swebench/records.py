"""Reads a file of SWE-bench records."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from assay.common.files import as_utf8
from assay.errors import AssayError

MAX_BYTES = 2 << 30
_OTHER_SUITES = {
    "SWE-bench Pro": {"selected_test_files_to_run", "before_repo_set_cmd"},
    "SWE-bench Live": {"test_cmds"},
    "SWE-rebench": {"install_config"},
    "Multi-SWE-bench": {"fix_patch", "f2p_tests"},
}
"""The fields that only the records of each relative of SWE-bench have."""


class Instance(Struct, frozen=True):
    """The fields of a record that Assay uses. Only new records have the last five."""

    instance_id: str
    repo: Annotated[str, Meta(pattern=r"\A\w[\w.-]*/[\w.-]+\Z")]
    base_commit: Annotated[str, Meta(pattern=r"\A[0-9a-f]{7,40}\Z")]
    problem_statement: str
    patch: str
    test_patch: str
    FAIL_TO_PASS: tuple[str, ...]
    PASS_TO_PASS: tuple[str, ...]
    version: str | None = None
    created_at: str | None = None
    image: str | None = None
    eval_script: str | None = None
    log_parser: str | None = None
    eval_type: str | None = None
    image_assets: Any = None


def read_records(path: Path) -> dict[str, Instance]:
    """Return a file's records by id. The last file is cached for as long as it is unchanged."""
    if (status := path.stat()).st_size > MAX_BYTES:
        raise AssayError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GB. Split it.")
    return _read(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(maxsize=1)
def _read(path: Path, version: object) -> dict[str, Instance]:
    found: dict[str, Instance] = {}
    try:
        for number, row in enumerate(_rows(path), 1):
            record = _convert(row, f"{path}: record {number}")
            if found.setdefault(record.instance_id, record) != record:
                raise AssayError(
                    f"{path}: record {number} is a second {record.instance_id}, "
                    "and differs from the first. Keep one."
                )
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise AssayError(f"{path} cannot be read as SWE-bench records: {error}") from None
    return found


def _convert(row: Any, place: str) -> Instance:
    try:
        row = msgspec.convert(row, dict[str, Any])
        if suite := _other_suite(row):
            raise AssayError(
                f"{place} is from {suite}. This suite is not supported, since its tasks need its "
                "own images and grader. Results from it can be read with `assay import`."
            )
        for name in ("FAIL_TO_PASS", "PASS_TO_PASS", "image_assets"):
            if isinstance(row.get(name), str) and row[name]:
                row[name] = msgspec.json.decode(row[name])
        if isinstance(row.get("created_at"), datetime):
            row["created_at"] = row["created_at"].isoformat()
        return msgspec.convert(row, Instance)
    except msgspec.DecodeError as error:
        raise AssayError(f"{place} is not a SWE-bench record: {error}.") from None


def _other_suite(row: dict[str, Any]) -> str | None:
    """Name the relative of SWE-bench that a record is from, unless it brings its own script."""
    if row.get("eval_script"):
        return None
    fields = {name for name, value in row.items() if value is not None}
    if suite := next((name for name, marks in _OTHER_SUITES.items() if marks & fields), None):
        return suite
    if "image_name" in fields and "test_patch" not in fields:
        return "SWE-smith"
    # SWE-bench's grader finds a script by `version`.
    has_own_image = bool({"docker_image", "image_name"} & fields)
    return "a relative of SWE-bench" if has_own_image and "version" not in fields else None


def _rows(path: Path) -> Iterator[Any]:
    suffix = path.suffix.lower()
    if suffix == ".jsonl":
        for number, line in enumerate(as_utf8(path.read_bytes()).splitlines(), 1):
            try:
                yield from [msgspec.json.decode(line)] if line.strip() else ()
            except (ValueError, msgspec.DecodeError) as error:
                raise ValueError(f"line {number}: {error}") from None
    elif suffix == ".json":
        rows = msgspec.json.decode(as_utf8(path.read_bytes()), type=list[Any] | dict[str, Any])
        yield from rows if isinstance(rows, list) else [rows] if "repo" in rows else rows.values()
    elif suffix == ".parquet":
        try:
            from pyarrow.parquet import ParquetFile  # type: ignore[import-not-found,import-untyped,unused-ignore]
        except ImportError:
            raise AssayError(
                f"{path} needs pyarrow. Install agent-assay[parquet], or give a .jsonl file."
            ) from None
        yield from ParquetFile(path).read().to_pylist()
    else:
        raise AssayError(f"{path} is not a folder of tasks, nor a .json, .jsonl or .parquet file.")
