"""Checks that the settings of evidence studies, and only those, go with evidence tasks."""

from typing import Any

from assay.study.design import Design
from assay.study.parts import EVIDENCE, ROLES
from assay.study.yaml.file import YamlFile


def check_evidence(file: YamlFile, values: dict[str, Any], design: Design) -> None:
    if not design.has_packets:
        if roles := [role for role in ROLES if role in values]:
            raise file.error((roles[0],), "this is for evidence tasks, and the study has none.")
        return
    for name, task in design.tasks.items():
        if task.kind != EVIDENCE:
            cause = (
                f"{name} is a {task.kind} task among evidence tasks. A pass and an F1 cannot be "
                "averaged, so give each kind a study of its own."
            )
            raise file.error(("tasks",), cause)
    if taken := [role for role in ROLES if role in values["cells"]]:
        cause = f"this name is kept for `{taken[0]}:`. Rename the cell."
        raise file.error(("cells", taken[0]), cause)
    if values.get("phases"):
        cause = "an evidence study has the phases main and synthesis, and no others. Remove this."
        raise file.error(("phases",), cause)
    if design.unqualified != "stop":
        cause = "an evidence task that does not qualify must be put right or removed."
        raise file.error(("tasks", "unqualified"), cause)
