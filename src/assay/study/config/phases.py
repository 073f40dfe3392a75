"""Reads `phases:`, and checks each name in it against the study."""

from typing import Any

from msgspec import convert

from assay.study.design import Design
from assay.study.keys import MAIN
from assay.study.phases import Phase, PoolRule
from assay.study.yaml.file import YamlFile, as_tuple


def read_phases(file: YamlFile, section: dict[str, Any], design: Design) -> dict[str, Phase]:
    """Return the phases in running order. `design` has everything but its phases and analysis."""
    if not section:
        return {}
    if MAIN not in section:
        raise file.error(("phases",), f"one phase must be named {MAIN}; the tables are about it.")
    if list(section)[-1] != MAIN and "cells" not in section[MAIN]:
        cause = "list its cells, or those meant for a later phase would run here too."
        raise file.error(("phases", MAIN), cause)
    phases: dict[str, Phase] = {}
    for name, values in section.items():
        phases[name] = _phase(file, name, values, design, phases)
    for cell in design.cells:
        if not any(cell in phase.cells for phase in phases.values()):
            raise file.error(("cells", cell), "no phase lists this cell. List it, or remove it.")
    return phases


def _phase(
    file: YamlFile, name: str, values: dict[str, Any], design: Design, earlier: dict[str, Phase]
) -> Phase:
    place = ("phases", name)
    cells = as_tuple(values.get("cells", design.cells))
    for cell in cells:
        file.require(cell, design.cells, "a cell", (*place, "cells"))
    for task in values.get("tasks", ()):
        file.require(task, design.tasks, "a task", (*place, "tasks"))
    if clash := [setting for setting in ("reuse", "sample") if {setting, "pool"} <= values.keys()]:
        raise file.error((*place, clash[0]), "a pool chooses its own tasks; keep one of the two.")
    pool, source = None, values.get("reuse", "")
    if rule := values.get("pool"):
        source = rule["from"]
    if source:
        file.require(source, earlier, "an earlier phase", (*place, "pool" if rule else "reuse"))
    if rule:
        screening_cells = tuple(rule.get("cells", earlier[source].cells))
        if len(screening_cells) != 2:
            raise file.error((*place, "pool"), f"under `cells`, name two of {source}'s cells.")
        for cell in screening_cells:
            file.require(cell, earlier[source].cells, f"a cell of {source}", (*place, "pool"))
        pool = PoolRule(screening_cells, rule["size"])
    where = file.selection((*place, "where"), values.get("where", {}), design.label_values())
    fields = {"cells": cells, "source": source or None, "pool": pool, "where": where}
    return convert(values | fields, Phase)
