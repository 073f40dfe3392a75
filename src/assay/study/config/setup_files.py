"""Reads a cell's `add_files`, `remove_files` and `predictions`, and digests their files."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from assay.common.files import is_junk_file
from assay.study import predictions
from assay.study.digests import digest_file
from assay.study.yaml.file import Place, YamlFile

IN_HOME = "~/"
MAX_FILES = 10_000
MAX_BYTES = 100 << 20


class SetupReader:
    """Reads the settings of cells that name files, and remembers where each file is."""

    def __init__(self, file: YamlFile, root: Path) -> None:
        self.sources: dict[str, Path] = {}
        """The file that has each digest."""
        self._file = file
        self._root = root

    def read(self, cell: str, values: dict[str, Any]) -> dict[str, Any]:
        """Return those fields of a cell, with each file's digest in place of its path."""
        place = ("cells", cell)
        removed = [
            self._clean((*place, "remove_files"), path) for path in values.get("remove_files", ())
        ]
        if any(path.startswith(IN_HOME) for path in removed):
            raise self._file.error((*place, "remove_files"), "an agent's home starts empty.")
        added = self._added((*place, "add_files"), values.get("add_files", {}))
        fields: dict[str, Any] = {"add_files": added, "remove_files": removed}
        if source := values.get("predictions"):
            if values.get("repeats", 1) != 1:
                raise self._file.error((*place, "repeats"), "a file has one patch for each task.")
            fields["predictions"] = self._predictions((*place, "predictions"), self._root / source)
        return fields

    def _predictions(self, place: Place, path: Path) -> str:
        if not path.is_file():
            raise self._file.error(place, f"there is no file {path}.")
        if path.stat().st_size > predictions.MAX_BYTES:
            raise self._file.error(place, f"it is larger than {predictions.MAX_BYTES >> 20} MB.")
        digest = digest_file(path)
        self.sources[digest] = path
        return digest

    def _added(self, place: Place, pairs: dict[str, str]) -> dict[str, str]:
        added: dict[str, str] = {}
        size = 0
        for target, source in pairs.items():
            for name, path in self._expand((*place, target), target, self._root / source):
                size += path.stat().st_size
                if len(added) >= MAX_FILES or size > MAX_BYTES:
                    limit = f"{MAX_FILES:,} files and {MAX_BYTES >> 20} MB"
                    raise self._file.error((*place, target), f"a cell may add at most {limit}.")
                if name in added:
                    raise self._file.error((*place, target), f"{name} is added twice.")
                added[name] = digest_file(path)
                self.sources[added[name]] = path
        for folder in {str(parent) for name in added for parent in Path(name).parents} & {*added}:
            raise self._file.error(place, f"{folder} is added as both a file and a folder.")
        return added

    def _expand(self, place: Place, target: str, source: Path) -> Iterator[tuple[str, Path]]:
        """Yield the target and the source of each file that one entry of `add_files` adds."""
        name = self._clean(place, target)
        if source.is_file():
            yield f"{name}/{source.name}" if target.endswith("/") else name, source
            return
        if not source.is_dir():
            raise self._file.error(place, f"there is no file or folder {source}.")
        # Such a folder would hold the gold, the record and the secrets.
        if self._root.resolve().is_relative_to(source.resolve()):
            raise self._file.error(place, "this folder holds the study itself.")
        inner = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
        kept = (it for it in inner if not (".git" in it.parts or any(map(is_junk_file, it.parts))))
        paths = sorted(islice(kept, MAX_FILES + 1))  # One too many is enough to be refused.
        if not paths:
            raise self._file.error(place, f"{source} holds no file.")
        yield from ((f"{name}/{path}", source / path) for path in paths)

    def _clean(self, place: Place, path: str) -> str:
        """Normalise a path, and refuse one outside the workspace and the agent's home."""
        parts = Path(path).parts
        outside = path.startswith("/") or not parts or parts == ("~",) or "\0" in path
        if outside or {"..", ".git"} & {part.lower() for part in parts}:
            cause = f"{path!r} is not a path within the workspace or {IN_HOME}, outside .git."
            raise self._file.error(place, cause)
        return "/".join(parts)
