"""Takes the report that a test command left: one file, or a folder of them.

The patch under test could have made any of it, so only plain files are read, through no link.
"""

import os
import re
import stat
from pathlib import Path

from assay.errors import printable
from assay.grading.junit import BadReport, NotJunit, parse_report

MAX_REPORT_BYTES = 100 << 20
MAX_REPORT_ENTRIES = 50_000
"""This counts the files and folders in a folder of reports."""

_PROLOGUE = re.compile(rb"\A(\xef\xbb\xbf)?(<\?xml\s[^>]*>)?")


def read_report(path: Path) -> bytes:
    """Return the report as one document, which is empty if there is none."""
    try:
        if not stat.S_ISDIR(path.parent.lstat().st_mode):
            return b""
        path.parent.chmod(0o700)
        mode = path.lstat().st_mode
    except FileNotFoundError:
        return b""
    if stat.S_ISDIR(mode):
        return _merge(path)
    return _read(path, MAX_REPORT_BYTES) if stat.S_ISREG(mode) else b""


def _read(path: Path, bytes_left: int) -> bytes:
    status = path.lstat()
    if status.st_size > bytes_left:
        raise BadReport(f"is larger than the limit of {MAX_REPORT_BYTES >> 20} MB")
    if not status.st_mode & stat.S_IRUSR:
        path.chmod(0o600)
    return path.read_bytes()


def _merge(folder: Path) -> bytes:
    """Join a folder's reports. Each is parsed alone, so a broken one cannot swallow the next."""
    parts, bytes_left = [], MAX_REPORT_BYTES
    for path in _xml_files(folder):
        content = _read(path, bytes_left)
        bytes_left -= len(content)
        try:
            parse_report(content)
        except NotJunit:  # such as failsafe-summary.xml
            continue
        except BadReport as cause:
            raise BadReport(f"{printable(str(path.relative_to(folder)))} {cause}") from None
        parts.append(_PROLOGUE.sub(b"", content))
    return b"\n".join([b"<testsuites>", *parts, b"</testsuites>"]) if parts else b""


def _xml_files(folder: Path) -> list[Path]:
    found, waiting, entries = [], [folder], 0
    while waiting:
        (parent := waiting.pop()).chmod(0o700)
        with os.scandir(parent) as listing:
            for entry in listing:
                if (entries := entries + 1) > MAX_REPORT_ENTRIES:
                    raise BadReport(f"has more than {MAX_REPORT_ENTRIES:,} files and folders")
                if len(os.fsencode(entry.path)) >= os.pathconf(folder, "PC_PATH_MAX"):
                    raise BadReport("has a path that is too long to open")
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(Path(entry.path))
                elif entry.is_file(follow_symlinks=False) and entry.name.endswith(".xml"):
                    found.append(Path(entry.path))
    return sorted(found)
