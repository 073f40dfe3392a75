"""Decides which shell commands a scripted model runs in one attempt."""

import base64

from assay.common.files import fingerprint
from assay.study.design import Script
from assay.study.keys import Key

_PIECE = 60_000  # a shell command has a size limit
_STAGED = '"$HOME/fix.base64"'


def commands_for(script: Script, seed: str, key: Key, gold: bytes) -> tuple[str, ...]:
    """Returns a run's commands. They apply the gold patch in a seeded share of runs."""
    if script.commands is not None:
        return script.commands
    shared = draw(seed, "by task", str(key)) < (script.by_task or 0)
    luck = draw(seed, "solves", key.task if shared else str(key))
    return ("ls", *(apply_commands(gold) if luck < script.solves else ["cat README*"]))


def draw(*identity: str) -> float:
    """Returns a number from 0 up to 1 that depends only on its arguments."""
    return int(fingerprint(*identity)[:8], 16) / 16**8


def apply_commands(patch: bytes) -> list[str]:
    return list(write_commands(patch, "{ {decode} | git apply || {decode} | patch -p1; }"))


def write_commands(content: bytes, use: str) -> tuple[str, ...]:
    """Returns commands that carry `content` into the sandbox, and then run `use`.

    In `use`, `{decode}` stands for a command that prints the content.
    """
    text = base64.b64encode(content).decode()
    pieces = [f"echo {text[at : at + _PIECE]} >> {_STAGED}" for at in range(0, len(text), _PIECE)]
    use = use.replace("{decode}", f"base64 -d < {_STAGED}")
    return (*pieces[:-1], f"{pieces[-1]} && {use}")
