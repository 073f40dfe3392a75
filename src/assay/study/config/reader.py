"""Reads config/config.yaml, fills in its defaults and checks that its parts agree."""

from collections.abc import Collection
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec import convert
from msgspec.structs import replace

from assay.common.files import fingerprint
from assay.errors import ConfigError
from assay.study.anchors import read_witnesses
from assay.study.canaries import read_canaries
from assay.study.cells import Cell, Limits
from assay.study.config.accounting import read_accounting
from assay.study.config.analysis import AnalysisReader
from assay.study.config.contamination import read_contamination
from assay.study.config.environments import read_environment
from assay.study.config.evidence import check_evidence
from assay.study.config.logins import read_logins
from assay.study.config.phases import read_phases
from assay.study.config.providers import read_providers
from assay.study.config.setup_files import SetupReader
from assay.study.design import EARNED_LABELS, Design, Import, Script
from assay.study.layout import CONFIG, Study
from assay.study.operations import Operations
from assay.study.parts import PLANNER, ROLES, SYNTHESIS, Variance
from assay.study.prices import Price
from assay.study.providers import SCRIPTED
from assay.study.tasks import Task
from assay.study.yaml.file import Place, YamlFile, as_tuple, load_schema

DEFAULT_SANDBOXES = ("docker", "bubblewrap")


class _ConfigFile(YamlFile):
    """Reports a mistake in the synthesis or the planner under its own section.

    The code treats both as cells, but users write them outside `cells`.
    """

    roles: Collection[str] = ()

    def error(self, place: Place, cause: str) -> ConfigError:
        in_role = place[:1] == ("cells",) and place[1:] and place[1] in self.roles
        return super().error(place[1:] if in_role else place, cause)


class Config:
    """A study's config/config.yaml, checked against its schema.

    What can be checked only against the tasks is read by `design`.
    """

    def __init__(self, root: Path) -> None:
        if not (root / CONFIG).exists():
            raise ConfigError(
                f"{root} holds no {CONFIG}. Name a study's folder with -d, "
                "or start a study with `assay init DIR`."
            )
        self.file = _ConfigFile(root / CONFIG, CONFIG)
        self._values = self.file.read(load_schema("config"))
        self.study = Study(root.resolve(), self._values["study"])
        if earned := EARNED_LABELS.search(self._values.get("label", "")):
            raise self.file.error(("label",), f"only the record can earn {earned[0]!r}.")
        tasks = self._values.get("tasks", "")
        self._suite = tasks if isinstance(tasks, dict) else {"path": tasks}
        self.tasks_path: str = self._suite["path"]
        self.seed: str = self._values.get("seed", self.study.name)
        self.setup = SetupReader(self.file, self.study.root)
        self.cells = {
            name: self._cell(name, values) for name, values in self._section("cells").items()
        }
        self.file.roles = [role for role in ROLES if role in self._values.keys() - self.cells]
        for role in self.file.roles if self.cells else ():
            implied = {"harness": "shell-loop"} if role == PLANNER else {}
            self.cells[role] = self._cell(role, implied | self._section(role) | {"repeats": 1})
        self.providers = read_providers(self.file, self._section("providers"), self.cells)
        self.logins = read_logins(self.file, self._section("logins"), self.cells)
        self.canaries = read_canaries(
            self.file,
            ("contamination", "canaries"),
            self._section("contamination").get("canaries", []),
        )
        self.declared_environments = self._section("environments")
        """The section as written. A public suite adds its own to this, and to `environments`."""
        self.environments = {
            name: read_environment(self.file, self.study.root, name, values)
            for name, values in self.declared_environments.items()
        }

    def design(self, tasks: dict[str, Task], imports: dict[str, Import] | None = None) -> Design:
        """Return the design for these tasks.

        It holds only what the cells and tasks use, so that editing the rest needs no amendment.
        """
        models = {model for cell in self.cells.values() for model in cell.models}
        prices = convert(self._section("prices"), dict[str, Price], str_keys=True)
        design = Design(
            study=self.study.name,
            seed=self.seed,
            sandbox=as_tuple(self._values.get("sandbox", DEFAULT_SANDBOXES)),
            environments={
                task.environment: self.environments[task.environment] for task in tasks.values()
            },
            apis={name: provider.api for name, provider in self.providers.items()},
            prices={model: price for model, price in prices.items() if model in models},
            scripted={
                cell.model: self.script(cell.model_name)
                for cell in self.cells.values()
                if cell.model and cell.provider == SCRIPTED
            },
            cells=self.cells,
            limits=convert(self._section("limits"), Limits),
            witnesses=read_witnesses(self.file, self.study.root, self._values.get("witnesses", [])),
            tasks=tasks,
            imports=imports or {},
            label=self._values.get("label", ""),
            unqualified=self._suite.get("unqualified", "stop"),
            variance=convert(self._section(SYNTHESIS).get("variance", {}), Variance),
        )
        check_evidence(self.file, self._values, design)
        design = replace(design, phases=read_phases(self.file, self._section("phases"), design))
        for phase in design.phases:
            if not design.tasks_of(phase):
                raise self.file.error(("phases", phase), "no task meets all of its conditions.")
        root = self.study.root
        return replace(
            design,
            analysis=AnalysisReader(self.file, self._values, design).read(),
            contamination=read_contamination(
                self.file, self.study, self._section("contamination"), design, self.canaries
            ),
            accounting=read_accounting(self.file, root, self._section("accounting"), design),
        )

    def operations(self, repos: dict[str, str]) -> Operations:
        """Return the settings that are logged and not frozen."""
        stop_loss = self._section("limits").get("stop_loss_usd")
        return Operations(
            tasks=self.tasks_path,
            repos=repos,
            dockerfiles={
                name: values["dockerfile"]
                for name, values in self.declared_environments.items()
                if "dockerfile" in values
            },
            providers=self.providers,
            stop_loss_usd=None if stop_loss is None else Decimal(str(stop_loss)),
            logins=self.logins,
        )

    def sample(self, ids: Collection[str]) -> list[str]:
        """Return the ids of the tasks that the study takes.

        A larger sample holds every smaller one.
        """
        drawn = sorted(ids, key=lambda task: fingerprint(self.seed, "suite", task))
        if self._suite.get("sample", 0) > len(drawn):
            raise self.file.error(("tasks", "sample"), f"the suite has only {len(drawn)} tasks.")
        return sorted(drawn[: self._suite.get("sample")])

    def script(self, model_name: str) -> Script:
        """Return the script that stands in for the model of this name."""
        return convert(self._section("scripted").get(model_name, {}), Script)

    def _section(self, name: str) -> dict[str, Any]:
        section: dict[str, Any] = self._values.get(name, {})
        return section

    def _cell(self, name: str, values: dict[str, Any]) -> Cell:
        limits = self._section("limits") | values.get("limits", {})
        repeats = values.get("repeats", self._values.get("repeats", 1))
        values = values | self.setup.read(name, values)
        return convert(values | {"repeats": repeats, "limits": limits}, Cell)
