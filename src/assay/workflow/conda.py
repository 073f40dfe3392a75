"""Under `--sdm conda`, jobs run the controller's own Assay on a conda environment's Python."""

import re
import sys
from importlib.metadata import distribution
from pathlib import Path

from assay.common.files import building_once, fingerprint, write_atomically
from assay.study.layout import Study
from assay.study.pins import PACKAGE


def environment_file(study: Study, workflow: Path) -> str:
    """Write the conda environment's file, and return its path.

    It asks for the controller's release of Python, which the plan of a `host` environment pins.
    """
    release = "{}.{}".format(*sys.version_info)
    pinned = (workflow / "envs/assay.yaml").read_text()
    text = re.sub(r"(?m)^(  - python=)\S+", rf"\g<1>{release}", pinned)
    path = study.cache / "conda" / f"{fingerprint(text)[:16]}.yaml"
    if not path.exists():
        write_atomically(path, text.encode())
    return str(path)


def launcher(study: Study) -> tuple[str, ...]:
    """Return the command that runs this copy of Assay on the environment's Python.

    The path gets a link to the package, since the folder around it may hold the controller's
    libraries.
    """
    metadata = distribution("agent-assay")
    folder = study.cache / "conda" / fingerprint(str(PACKAGE), metadata.version)[:16]
    with building_once(folder) as draft:
        if draft:
            (draft / PACKAGE.name).symlink_to(PACKAGE)
            described = draft / f"agent_assay-{metadata.version}.dist-info/METADATA"
            write_atomically(described, (metadata.read_text("METADATA") or "").encode())
    # The path is relative, since that of the study's folder may hold a colon.
    path = f"PYTHONPATH={study.show(folder)}"
    return "env", path, "python", "-s", "-P", "-m", "assay.common.launch"
