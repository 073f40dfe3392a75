"""Checks that the settings of evidence studies, and only those, go with evidence tasks."""

from typing import Any

from assay.study.design import Design
from assay.study.parts import EVIDENCE, ROLES
from assay.study.yaml.file import YamlFile


def check_evidence(file: YamlFile, values: dict[str, Any], design: Design) -> None:
    if not design.has_packets:
        for role in (role for role in ROLES if role in values):
            raise file.error((role,), "this is for evidence tasks, and the study has none.")
        return
    for name, task in design.tasks.items():
        if task.kind != EVIDENCE:
            cause = (
                f"{name} is a {task.kind} task among evidence tasks. A pass and an F1 cannot be "
                "averaged, so give each kind a study of its own."
            )
            raise file.error(("tasks",), cause)
    for role in (role for role in ROLES if role in values["cells"]):
        raise file.error(("cells", role), f"this name is kept for `{role}:`. Rename the cell.")
    if values.get("phases"):
        cause = "an evidence study has the phases main and synthesis, and no others. Remove this."
        raise file.error(("phases",), cause)
    if design.unqualified != "stop":
        cause = "an evidence task that does not qualify must be put right or removed."
        raise file.error(("tasks", "unqualified"), cause)
