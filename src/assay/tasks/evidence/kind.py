"""An evidence task, as the loader and an attempt see it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from assay.errors import AssayError
from assay.study.digests import Digests
from assay.study.layout import Study
from assay.study.tasks import Folder
from assay.tasks.evidence.corpus import Corpus
from assay.workspaces.objects import commit_index
from assay.workspaces.snapshot import make_snapshot
from assay.workspaces.task_files import TaskFiles

CORPUS, GOLD = "corpus", "gold.json"


class EvidenceKind:
    files: tuple[str, ...] = (GOLD,)

    def source(self, values: dict[str, Any], folder: Path, digests: Digests) -> Folder:
        corpus = Corpus(folder / CORPUS, f"{folder.name}/{CORPUS}")
        for name in corpus.holding(digests.of(folder / GOLD), digests):
            raise AssayError(f"{CORPUS}/{name} is a copy of the gold key; move it out.")
        return Folder(corpus.digest(digests))

    def task_files(
        self, study: Study, source: Folder, repo: str | None, read: Callable[[str], bytes]
    ) -> TaskFiles:
        """Every agent starts in the same empty repository. There is no patch, gold or other."""
        return TaskFiles(make_snapshot(study, "empty", commit_index), b"", b"")
