"""Reads `contamination:`, and checks it against the study."""

from pathlib import Path
from typing import Any

from msgspec import convert

from assay.study.canaries import Canary
from assay.study.config.dates import read_day
from assay.study.contamination import Contamination, Cutoff, Eligibility
from assay.study.design import Design
from assay.study.layout import Study
from assay.study.providers import SCRIPTED
from assay.study.secrets import SALT, read_secret
from assay.study.yaml.file import Place, YamlFile, load_schema

_CUTOFFS = ("contamination", "cutoffs")
_ELIGIBILITY = ("contamination", "eligibility")


def read_contamination(
    file: YamlFile,
    study: Study,
    section: dict[str, Any],
    design: Design,
    canaries: tuple[Canary, ...],
) -> Contamination:
    registry = _read_registry(file, study.root, section.get("cutoffs", {}))
    cutoffs = {model: _cutoff_of(model, registry) for model in _models(design)}
    salt = read_secret(study, SALT) or b""
    contamination = Contamination(
        declared=bool(section),
        cutoffs={model: cutoff for model, cutoff in cutoffs.items() if cutoff},
        eligibility=_read_eligibility(file, section.get("eligibility"), design),
        canaries=tuple(canary.commitment(salt) for canary in canaries),
        on_emission=section.get("on_emission", "stop"),
    )
    if violations := _violations(contamination, design):
        listed = "".join(f"\n  {violation}" for violation in violations)
        raise file.error(_ELIGIBILITY, f"the study does not meet it. Nothing was spent.{listed}")
    return contamination


def _models(design: Design) -> list[str]:
    """Return every name that may answer a cell's calls."""
    models: list[str] = []
    for cell in design.cells.values():
        models += (*cell.models, *(f"{cell.provider}/{name}" for name in cell.served_as))
    return list(dict.fromkeys(models))


def _read_registry(file: YamlFile, root: Path, given: str | dict[str, Any]) -> dict[str, Cutoff]:
    place: Place = _CUTOFFS
    if isinstance(given, str):
        if not (root / given).is_file():
            raise file.error(place, f"there is no file {root / given}.")
        schema = load_schema("contamination")["properties"]["cutoffs"] | {"type": "object"}
        file, place = YamlFile(root / given, given), ()
        given = file.read(schema)
    registry = {}
    for model, entry in given.items():
        if "/" not in model:
            raise file.error((*place, model), "name the model as its cell does: provider/name.")
        values = {"date": entry} if isinstance(entry, str) else entry
        last_day = read_day(file, (*place, model), values["date"], or_month=True)
        registry[model] = Cutoff(last_day, values.get("source", ""))
    return registry


def _cutoff_of(model: str, registry: dict[str, Cutoff]) -> Cutoff | None:
    """Find a model's cutoff by its exact name.

    A scripted model with no entry takes the newest of the real models that have its name.
    """
    provider, _, name = model.partition("/")
    if model in registry or provider != SCRIPTED:
        return registry.get(model)
    real = (cutoff for each, cutoff in registry.items() if each.partition("/")[2] == name)
    return max(real, key=lambda cutoff: cutoff.last_day, default=None)


def _read_eligibility(
    file: YamlFile, values: dict[str, Any] | None, design: Design
) -> Eligibility | None:
    if values is None:
        return None
    where = file.selection((*_ELIGIBILITY, "where"), values.get("where", {}), design.label_values())
    rule = convert(values | {"where": where}, Eligibility)
    if not _models(design):
        raise file.error(_ELIGIBILITY, "no cell has a model, so there is no cutoff to compare.")
    if not any(rule.covers(task.labels) for task in design.tasks.values()):
        raise file.error((*_ELIGIBILITY, "where"), "no task meets all of its conditions.")
    return rule


def _violations(contamination: Contamination, design: Design) -> list[str]:
    """Describe each model and task that breaks the eligibility rule."""
    if not (rule := contamination.eligibility):
        return []
    violations = [
        f"Model {model} has no cutoff. Add it to contamination.cutoffs, by this exact name."
        for model in _models(design)
        if model not in contamination.cutoffs
    ]
    for name, task in design.tasks.items():
        if not rule.covers(task.labels):
            continue
        if task.published is None:
            violations.append(f"Task {name} has no date. Add `published` to its task.yaml.")
        elif contamination.cutoffs and not contamination.is_eligible(task.published):
            violations.append(
                f"Task {name} was published on {task.published}, not after "
                f"{contamination.eligibility_date}: the cutoff of {contamination.binding_model}, "
                f"plus {rule.buffer_days} days."
            )
    return violations
