"""Fits the cells of new sources among those that a study has imported before."""

import secrets
import shlex
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from assay.common.files import make_untracked, write_atomically
from assay.errors import AssayError
from assay.interop.reading import SourceReading
from assay.interop.settings import JOB, Variant, differing, name_apart
from assay.interop.source import Source
from assay.interop.summary import list_first
from assay.record.imports import FOLDER, Imported, ImportedCell
from assay.study.layout import Study
from assay.study.secrets import read_secret

_KEY = "imports-key"
"""The secret under which private settings are digested, since an import can be published."""
_SETTINGS_SHOWN = 5


class StudyCells:
    """The imported cells of a study, and the settings of each."""

    def __init__(self, study: Study, earlier: dict[str, Imported], pool: Collection[str]) -> None:
        self._study = study
        stored_key = read_secret(study, _KEY)
        self._key = stored_key or secrets.token_bytes(32)
        self.key_is_lost = False
        """True if earlier settings were digested under a key that is no longer here."""
        self._cells: dict[str, Variant] = {}
        self._unchecked: dict[tuple[str, str], str] = {}
        """The reason that an earlier cell's settings cannot be compared, by format and name."""
        for name, imported in earlier.items():
            for cell in dict.fromkeys(run.cell for run in imported.runs):
                stored = (imported.cells or {}).get(cell, ImportedCell(cell, {}))
                variant = Variant(stored.name, stored.settings).without(pool)
                if imported.cells is None:
                    why = f"{FOLDER}/{name}.json does not hold them"
                    self._unchecked[imported.format, cell] = why
                elif variant.has_digests and not stored_key:
                    why = f"{study.show(study.secrets / _KEY)} is missing"
                    self._unchecked[imported.format, variant.name] = why
                    self.key_is_lost = True
                self._cells[cell] = self._cells.get(cell, variant).joined(variant)

    @property
    def key_files(self) -> list[Path]:
        """Return the files that `to_store` may write."""
        return [self._study.secrets / name for name in (_KEY, ".gitignore")]

    def name(self, sources: Sequence[tuple[Source, SourceReading]]) -> None:
        """Rename the cells that the user did not name, so that none mixes settings."""
        for _, reading in sources:
            reading.variants = {cell: it.keyed(self._key) for cell, it in reading.variants.items()}
        for source, reading in sources:
            if reading.named:
                self._take_names(source, reading)
        unnamed = [reading for _, reading in sources if not reading.named]
        variants = {
            f"{number} {cell}": variant
            for number, reading in enumerate(unnamed)
            for cell, variant in reading.variants.items()
        }
        names = name_apart(variants, self._cells)
        for number, reading in enumerate(unnamed):
            reading.rename({cell: names[f"{number} {cell}"] for cell in reading.variants})

    def refuse_unchecked(self, source: Source, reading: SourceReading) -> None:
        """Refuse to join a cell whose settings are unknown, unless the user has named the cell."""
        if reading.named:
            return
        for variant in reading.variants.values():
            why = self._unchecked.get((reading.format, variant.name))
            if why and any(variant.settings.values()):
                raise AssayError(
                    f"The study has runs of {variant.name}, but their settings cannot be compared "
                    f"with those in {source.path}: {why}. Name the cell yourself, as "
                    f"NAME={shlex.quote(str(source.path))}."
                )

    def to_store(self, reading: SourceReading) -> dict[str, ImportedCell]:
        """Return the cells as an import stores them. Save the key too, if it is new and needed."""
        path = self._study.secrets / _KEY
        if not path.exists() and any(each.has_digests for each in reading.variants.values()):
            make_untracked(self._study.secrets, 0o700)
            write_atomically(path, self._key, durable=True)
            path.chmod(0o600)
        return {cell: ImportedCell(it.name, it.settings) for cell, it in reading.variants.items()}

    def describe_differences(self, readings: Sequence[SourceReading]) -> list[str]:
        """Say why runs of one agent and model are in several cells, and which are where."""
        lines = []
        added = {cell: variant for each in readings for cell, variant in each.variants.items()}
        namesakes: dict[str, dict[str, Variant]] = defaultdict(dict)
        for cell, variant in self._cells.items():
            namesakes[variant.name][cell] = variant
        for name in dict.fromkeys(variant.name for variant in added.values()):
            variants = namesakes[name].values()
            names = list(dict.fromkeys(n for each in variants for n in differing(each, variants)))
            if not names:
                continue
            shown = list_first(names, _SETTINGS_SHOWN)
            lines.append(f"Runs of {name} differ in {shown}, so they are in separate cells:")
            for cell in namesakes[name]:
                example = added[cell].example if cell in added else "an earlier import"
                lines.append(f"  {cell}: as in {example}" if example else f"  {cell}")
            if JOB in names:
                lines.append("  Each job is a cell, as its model is unknown or its tasks changed.")
            lines.append("  To treat a setting as making no difference, use --pool SETTING.")
        return lines

    def _take_names(self, source: Source, reading: SourceReading) -> None:
        """Accept the user's names for cells, unless one would mix settings."""
        for cell, variant in reading.variants.items():
            held = self._cells.get(cell, variant).without([JOB])
            if names := differing(variant, [held]):
                raise AssayError(
                    f"The runs in {source.path} differ in {', '.join(names)} from the other runs "
                    f"of the cell {cell}. Give them another name, or use --pool "
                    f"{shlex.quote(names[0])} if that makes no difference."
                )
            self._cells[cell] = self._cells.get(cell, variant).joined(variant)
