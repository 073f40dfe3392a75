"""Reads and checks everything that the user's files say, with no network and no sandbox."""

from dataclasses import dataclass
from typing import NoReturn

from msgspec.structs import replace

from assay.execution.logins.vendors import SUBSCRIPTIONS
from assay.grading.qualification import DeclaredTests
from assay.harnesses import HARNESSES, harness_names, load_harness
from assay.harnesses.base import Setting
from assay.record.imports import describe_imports
from assay.sandboxes import SANDBOXES
from assay.study.cells import Cell
from assay.study.config.reader import Config
from assay.study.design import Design
from assay.study.digests import Digests
from assay.study.logins import Login
from assay.study.operations import Operations
from assay.study.secrets import SALT, read_secret
from assay.study.yaml.file import suggest
from assay.tasks.loading import load_tasks

MAX_KEYS = 1_000_000
_ANY_HARNESS = frozenset({"env", "add_files", "remove_files", "login"})
_ANY_MODEL = frozenset({"other_models", "served_as", "backend"})


@dataclass(frozen=True)
class Declaration:
    """A study as its files describe it now, which may differ from its frozen plan."""

    config: Config
    design: Design
    operations: Operations
    tests: dict[str, DeclaredTests]


def declare(
    config: Config, digests: Digests, pools: dict[str, tuple[str, ...]] | None = None
) -> Declaration:
    """Read the tasks and imports, and check the cells. `pools` holds the locked phases' tasks."""
    for name, cell in config.cells.items():
        _check_cell(config, name, cell)
    imports = describe_imports(config.study.root)
    if bool(config.tasks_path) != bool(config.cells) or not (config.cells or imports):
        missing = "cells" if config.tasks_path else "tasks"
        raise config.file.error((), f"{missing!r} is missing.")
    for source, imported in imports.items():
        if shared := {series.cell for series in imported.series} & config.cells.keys():
            cause = f"imports/{source}.json has a cell of this name. Rename one of them."
            raise config.file.error(("cells", min(shared)), cause)
    salt = read_secret(config.study, SALT) or b""
    loaded = load_tasks(config, salt, digests) if config.cells else {}
    design = config.design({name: each.task for name, each in loaded.items()}, imports)
    design = design if pools is None else replace(design, pools=pools)
    for name in design.sandbox:
        if name not in SANDBOXES:
            raise config.file.error(
                ("sandbox",), f"{name!r} is not known; {suggest(name, SANDBOXES)}"
            )
    if design.count_keys() > MAX_KEYS:
        raise config.file.error(("cells",), f"a study holds at most {MAX_KEYS:,} runs.")
    operations = config.operations({name: each.repo for name, each in loaded.items() if each.repo})
    return Declaration(
        config, design, operations, {name: each.declared for name, each in loaded.items()}
    )


def _check_cell(config: Config, name: str, cell: Cell) -> None:
    def refuse(setting: str, cause: str) -> NoReturn:
        raise config.file.error(("cells", name, setting), cause)

    if cell.harness not in HARNESSES and cell.harness not in harness_names():
        refuse(
            "harness", f"{cell.harness!r} is not known; {suggest(cell.harness, harness_names())}"
        )
    harness, chosen = load_harness(cell.harness), cell.chosen().keys()
    if unsupported := chosen - harness.settings - _ANY_HARNESS - _ANY_MODEL:
        refuse(min(unsupported), f"the {cell.harness} harness cannot honour this; remove it.")
    if missing := harness.required - chosen:
        refuse(min(missing), f"the {cell.harness} harness needs this.")
    if not cell.model and (needless := chosen & _ANY_MODEL):
        refuse(min(needless), "this needs a model.")
    for model in cell.other_models:
        if model.startswith(f"{cell.provider}/") and "/" not in cell.model_name:
            refuse(
                "other_models",
                f"these are of the cell's provider: write {model.partition('/')[2]}.",
            )
    if cell.effort and cell.effort not in harness.efforts:
        refuse("effort", f"{cell.effort!r} is not known; {suggest(cell.effort, harness.efforts)}")
    if cell.login and (objection := _login_objection(cell, config.logins[cell.login])):
        refuse(*objection)
    provider = config.providers.get(cell.provider)
    if provider and provider.api not in harness.apis:
        refuse("model", f"{cell.harness} cannot speak the {provider.api} API of {cell.provider}.")
    if objection := harness.objection(cell, provider.api if provider else None):
        refuse(*objection)
    if cell.env:
        own = harness.launch(Setting(cell, provider.api if provider else None, "", ())).env
        if taken := cell.env.keys() & {*own, "HOME"}:
            refuse("env", f"Assay must set {min(taken)} itself for {cell.harness}; remove it.")


def _login_objection(cell: Cell, login: Login) -> tuple[str, str] | None:
    """Return the setting that keeps a cell from using a login, and the reason, if there is one."""
    if (vendor := SUBSCRIPTIONS.get(cell.harness)) is None:
        return "login", f"only {', '.join(SUBSCRIPTIONS)} can use a login; remove it."
    if cell.provider != vendor.provider:
        return "model", f"with a login, {cell.harness} can call only {vendor.provider}/ models."
    if not getattr(login, vendor.setting):
        return "login", f"{cell.harness} needs a login that has {vendor.setting}."
    if for_gateway := cell.chosen().keys() & {"other_models", "backend"}:
        return min(for_gateway), "this needs the gateway, which a login does not pass; remove it."
    for setting in ("env", "add_files"):
        if reserved := getattr(cell, setting).keys() & vendor.reserved:
            return setting, f"with a login, Assay must settle {min(reserved)} itself; remove it."
    return None
