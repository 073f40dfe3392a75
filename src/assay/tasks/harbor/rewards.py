"""Reads a Harbor verifier's reward, and tells it from one that the patch's code wrote.

The verifier and the code under test share a sandbox and a user, so both can write the usual files.
"""

import math
import mmap
import re
import stat
from contextlib import suppress
from pathlib import Path

import msgspec

from assay.sandboxes.job_files import read_job_files

TEXT_FILE, _JSON_FILE = "reward.txt", "reward.json"

_WRITE = re.compile(rb"""((?:>|\btee)\s*["']?/logs/verifier/)reward\.txt\b""")
_WRITE_OF_ZERO = re.compile(rb"""\becho\s+["']?0(?:\.0)?["']?\s*""" + _WRITE.pattern)


def redirected_script(tests: Path, text_file: str) -> bytes | None:
    """Return test.sh, changed to write its reward to `text_file`, if that is safe.

    It is safe if the script itself writes the reward, and nothing else names the usual file.
    """
    script, name = (tests / "test.sh").read_bytes(), TEXT_FILE.encode()
    changed, writes = _WRITE.subn(lambda found: found[1] + text_file.encode(), script)
    code = re.sub(rb"(?m)^[ \t]*#.*", b"", changed)
    if name in code or _JSON_FILE.encode() in code or writes == len(_WRITE_OF_ZERO.findall(script)):
        return None
    others = (path for path in tests.rglob("*") if path != tests / "test.sh" and path.is_file())
    return None if any(_mentions(path, name) for path in others) else changed


def _mentions(path: Path, text: bytes) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content.find(text) >= 0


def read_rewards(logs: Path, text_file: str) -> list[float]:
    """Return every reward, or none at all if one cannot be read or a redirected one is missing."""
    files = read_job_files(logs, [f"verifier/{text_file}", f"verifier/{_JSON_FILE}"])
    text, document = (files.get(f"verifier/{name}") for name in (text_file, _JSON_FILE))
    if text is None and text_file != TEXT_FILE:
        return []
    try:
        found = [] if text is None else [float(text)]
        if document is not None:
            named = msgspec.json.decode(document, type=dict[str, float])
            found += [named["reward"]] if "reward" in named else named.values()
    except (ValueError, msgspec.DecodeError):
        return []
    return found if all(map(math.isfinite, found)) else []


def is_locked(logs: Path, text_file: str) -> bool:
    """Say whether the verifier could have been kept from writing one of its files."""
    folder = logs / "verifier"
    places = {
        folder: stat.S_IFDIR,
        folder / text_file: stat.S_IFREG,
        folder / _JSON_FILE: stat.S_IFREG,
    }
    for path, kind in places.items():
        with suppress(FileNotFoundError):
            mode = path.lstat().st_mode
            if stat.S_IFMT(mode) != kind or not mode & stat.S_IWUSR:
                return True
    return False
