"""Under `--sdm conda`, jobs run the controller's own Assay on a conda environment's Python."""

import re
import sys
from importlib.metadata import distribution
from pathlib import Path

from assay.common.files import building_once, fingerprint, write_atomically
from assay.study.layout import Study
from assay.study.pins import PACKAGE


def environment_file(study: Study, workflow: Path) -> str:
    """With the controller's release of Python, which the plan of a `host` environment pins."""
    release = "{}.{}".format(*sys.version_info)
    pinned = (workflow / "envs/assay.yaml").read_text()
    text = re.sub(r"(?m)^(  - python=)\S+", rf"\g<1>{release}", pinned)
    path = study.cache / "conda" / f"{fingerprint(text)[:16]}.yaml"
    if not path.exists():
        write_atomically(path, text.encode())
    return str(path)


def launcher(study: Study) -> tuple[str, ...]:
    """Not with Assay's folder itself on the path: the controller's libraries may lie beside it."""
    metadata = distribution("agent-assay")
    folder = study.cache / "conda" / fingerprint(str(PACKAGE), metadata.version)[:16]
    with building_once(folder) as draft:
        if draft:
            (draft / PACKAGE.name).symlink_to(PACKAGE)
            described = draft / f"agent_assay-{metadata.version}.dist-info/METADATA"
            write_atomically(described, (metadata.read_text("METADATA") or "").encode())
    # From the study's folder, whose path may hold a colon.
    path = f"PYTHONPATH={study.show(folder)}"
    return "env", path, "python", "-s", "-P", "-m", "assay.common.launch"
