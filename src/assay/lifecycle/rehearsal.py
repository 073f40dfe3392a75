"""A rehearsal runs a study's config and tasks in a scratch folder, with every model scripted."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from assay.common.files import fingerprint, remove_tree, write_atomically
from assay.common.git import is_url
from assay.lifecycle.declaration import Declaration, declare
from assay.record.imports import FOLDER as IMPORTS
from assay.study.cells import Cell
from assay.study.config.reader import Config
from assay.study.design import Design
from assay.study.digests import Digests
from assay.study.layout import CONFIG, Study
from assay.study.operations import Operations
from assay.study.providers import Provider

_FOLDER = Path(".assay/rehearsal")
_TERMS = "terms.json"
_SHARED_CACHES = ("snapshots", "qualified")
"""The cache folders that it shares with the study, so that tasks are qualified only once."""


class Terms(Struct, frozen=True):
    """The options of `assay rehearse`."""

    tasks: int | None = None
    """The size of a seeded sample of the tasks, or None for all of them."""
    built_in: bool = False
    """If true, the built-in agent replaces every harness that has a model."""


@dataclass(frozen=True)
class _RehearsalStudy(Study):
    """The real study's files, under the rehearsal's salt."""

    @property
    def secrets(self) -> Path:
        return Study(self.root / _FOLDER, self.name).secrets


def rehearsal_of(study: Study) -> Study:
    return Study(study.root / _FOLDER, study.name)


def is_rehearsal(study: Study) -> bool:
    return study.root.parts[-2:] == _FOLDER.parts and (study.root / _TERMS).exists()


def terms_of(rehearsal: Study) -> Terms:
    return msgspec.json.decode((rehearsal.root / _TERMS).read_bytes(), type=Terms)


def create_rehearsal(study: Study, terms: Terms) -> None:
    """Make the rehearsal's folder, in place of any earlier one."""
    rehearsal = rehearsal_of(study)
    remove_tree(rehearsal.root)
    for name in _SHARED_CACHES:
        (study.cache / name).mkdir(exist_ok=True)
        (rehearsal.cache / name).symlink_to(Path("../..", name))
    (rehearsal.root / IMPORTS).symlink_to(Path("../..", IMPORTS))
    write_atomically(rehearsal.root / CONFIG, f"study: {study.name}\n".encode())
    write_atomically(rehearsal.root / _TERMS, msgspec.json.encode(terms))


def declare_rehearsal(
    rehearsal: Study, digests: Digests, pools: dict[str, tuple[str, ...]]
) -> Declaration:
    """Read a rehearsal's design. The real study is checked whole, then cut down and scripted."""
    home, terms = rehearsal.root.parents[1], terms_of(rehearsal)
    config = Config(home)
    config.study = _RehearsalStudy(home, rehearsal.name)
    real = declare(config, digests, pools)
    config.study = rehearsal
    design = _scripted(real.design, config, terms)
    tests = {task: real.tests[task] for task in design.tasks}
    return Declaration(config, design, _offline(real.operations, home), tests)


def _scripted(design: Design, config: Config, terms: Terms) -> Design:
    drawn = sorted(design.tasks, key=lambda task: fingerprint(design.seed, "rehearsal", task))
    kept = set(drawn[: terms.tasks])
    return replace(
        design,
        cells={name: _scripted_cell(cell, terms) for name, cell in design.cells.items()},
        scripted={
            cell.model: config.script(cell.model_name)
            for cell in design.cells.values()
            if cell.model
        },
        apis={} if terms.built_in else design.apis,
        tasks={name: task for name, task in design.tasks.items() if name in kept},
        witnesses=(),
        label=", ".join(filter(None, (design.label, "rehearsal"))),
    )


def _scripted_cell(cell: Cell, terms: Terms) -> Cell:
    if terms.built_in and cell.model:
        files = {"add_files": cell.add_files, "remove_files": cell.remove_files}
        return replace(Cell("shell-loop", cell.repeats, cell.limits, cell.model), **files)
    return replace(cell, login=None, backend=None)


def _unreachable(provider: Provider) -> Provider:
    """Strip a provider of all but what its prices depend on."""
    kept = {name: getattr(provider, name) for name in ("free", "platform", "deployments")}
    return Provider(provider.api, "", **kept)


def _offline(operations: Operations, home: Path) -> Operations:
    """Drop every provider's address and credential, so that nothing can be bought."""

    def located(paths: dict[str, str]) -> dict[str, str]:
        return {name: path if is_url(path) else str(home / path) for name, path in paths.items()}

    return Operations(
        tasks=str(home / operations.tasks),
        repos=located(operations.repos),
        dockerfiles=located(operations.dockerfiles),
        providers={name: _unreachable(each) for name, each in operations.providers.items()},
        stop_loss_usd=None,
    )
