"""Whether a model was shown all of a tool's output. Harnesses wrap, trim and escape it."""

import json
import re

_UNSEEN = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\s\x00-\x1f]+")
"""Colours and white space, whose loss is no cut."""
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


def was_cut(shown: str | None, output: str | None, raw_chars: int | None) -> bool | None:
    """None if it cannot be told, as where the text differs but is no shorter."""
    if shown is None:
        return None
    if output is None:
        return True if raw_chars and raw_chars > len(shown) else None
    if output in shown:
        return False
    whole, unescaped = _UNSEEN.sub("", output), _plain(shown)
    if whole in unescaped or whole in _UNSEEN.sub("", shown):
        return False
    return True if len(unescaped) < len(_plain(output)) else None


def _plain(text: str) -> str:
    """Some harnesses show the output as a JSON string, within other text."""
    return _UNSEEN.sub("", _ESCAPES.sub(lambda found: json.loads(f'"{found[0]}"'), text))
