"""The two secrets of a study: the seed of its signing key, and the seed of its salts."""

import hmac
import secrets

from assay.common.files import locked, make_untracked, write_atomically
from assay.study.layout import Study

SALT = "salt"
PROMPT = "prompt.md"
"""The one task file whose digest has no salt from the seed: runs need it even if that is lost."""
SIGNING_KEY = "signing-key"


def read_secret(study: Study, name: str) -> bytes | None:
    path = study.secrets / name
    return path.read_bytes() if path.exists() else None


def ensure_secret(study: Study, name: str) -> bytes:
    """Return a secret, and create it first if the study has none."""
    path = study.secrets / name
    with locked(make_untracked(study.secrets, 0o700) / ".lock"):
        if not path.exists():
            write_atomically(path, secrets.token_bytes(32), durable=True)
            path.chmod(0o600)
    return path.read_bytes()


def blob_salt(seed: bytes) -> str:
    """Return a new plan's `salt`. The record keeps it, so that losing the seed renames no blob."""
    return hmac.digest(seed, b"blob salt", "sha256").hex()


def opening(salt: bytes, task: str, file: str) -> bytes:
    """Return the line that is hashed before a task's file.

    Each file has its own salt, so one can be revealed alone.
    """
    if file == PROMPT:
        return b""
    name = f"{task}/{file}".encode()
    return hmac.digest(salt, name, "sha256").hex().encode() + b" " + name + b"\n"
