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
    root: Path
    name: str

    @property
    def record(self) -> Path:
        return self.root / "record" / self.name

    @property
    def secrets(self) -> Path:
        """The signing key and the salt. Outside the record, so that it can be shared."""
        return self.root / "secrets" / self.name

    @property
    def cache(self) -> Path:
        """What can be made again at no cost."""
        return make_untracked(self.root / ".assay")

    def show(self, path: Path) -> str:
        return os.path.relpath(path, self.root)


def shared_cache() -> Path:
    """Downloads that every study of this user shares."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "assay"
    return Path(os.environ.get("ASSAY_CACHE") or default).resolve()
