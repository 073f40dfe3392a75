"""Checks a cell's model against the catalogue that is built into Codex.

For any other model Codex falls back on a generic prompt, fewer tools and a guessed context window.
"""

from contextlib import suppress

import msgspec

from assay.harnesses.base import UnknownModel
from assay.study.cells import Cell


class _Model(msgspec.Struct):
    slug: str


class _Catalogue(msgspec.Struct):
    models: list[_Model]


def unknown_model(cell: Cell, printed: bytes) -> UnknownModel | None:
    """`printed` is the catalogue. A version too old to print it is given the benefit of doubt."""
    with suppress(msgspec.DecodeError):
        known = [model.slug for model in msgspec.json.decode(printed, type=_Catalogue).models]
        # Codex matches the start of a name, with or without a maker's prefix such as `openai/`.
        maker, slash, name = cell.model_name.rpartition("/")
        if not name.startswith(tuple(known)):
            return UnknownModel(
                "a generic prompt, fewer tools and a guessed context window",
                tuple(maker + slash + slug for slug in known if slug.startswith(f"{name}-")),
            )
    return None
