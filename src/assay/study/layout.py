"""Where things are in a study's folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from assay.common.files import make_untracked

CONFIG = "config/config.yaml"
PROVENANCE = "results/provenance.json"
POOLS = "results/pools"


@dataclass(frozen=True)
class Study:
    """A study's folder and its name. One folder can hold the records of several studies."""

    root: Path
    name: str

    @property
    def record(self) -> Path:
        return self.root / "record" / self.name

    @property
    def secrets(self) -> Path:
        """The folder of the signing key and the salt.

        It is outside the record, so that the record can be shared.
        """
        return self.root / "secrets" / self.name

    @property
    def cache(self) -> Path:
        """The folder for what can be made again at no cost."""
        return make_untracked(self.root / ".assay")

    def show(self, path: Path) -> str:
        """Return a path as users see it, from the study's folder."""
        return os.path.relpath(path, self.root)


def shared_cache() -> Path:
    """Return the folder of downloads that all of this user's studies share."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "assay"
    return Path(os.environ.get("ASSAY_CACHE") or default).resolve()
