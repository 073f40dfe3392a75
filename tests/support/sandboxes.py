"""Every way to isolate a job. Each must pass the contract in tests/sandboxes."""

import os
from functools import cache
from pathlib import Path

import pytest

from assay.sandboxes import load_sandbox
from assay.sandboxes.base import SandboxError
from assay.study.environments import Environment
from assay.study.plan import PinnedEnvironment
from support.study import IMAGE

SIF = Path(os.environ.get("ASSAY_APPTAINER", "/var/tmp/assay-apptainer"), "base.sif")
ONLY_A_SHELL = f"""
FROM {IMAGE} AS full
RUN mkdir /bare && cp -L --parents /bin/sh $(ldd /bin/sh | grep -o '/[^ ]*') /bare
FROM scratch
COPY --from=full /bare /
"""

KINDS = {
    "docker": ("docker", Environment(image=IMAGE)),
    "gvisor": ("docker", Environment(image=IMAGE, runtime="runsc")),
    "bubblewrap": ("bubblewrap", Environment(host=True)),
    "apptainer": ("apptainer", Environment(image=str(SIF))),
    "none": ("none", Environment(host=True)),
}
"""The sandbox, and an environment for it with the tools of IMAGE."""
ISOLATING = [kind for kind in KINDS if kind != "none"]


def require(kind):
    if obstacle := _obstacle(kind):
        pytest.skip(f"needs {kind}: {obstacle}")
    return kind


@cache
def _obstacle(kind):
    name, environment = KINDS[kind]
    sandbox = load_sandbox(name)
    if obstacle := sandbox.obstacle({"python": environment}):
        return obstacle
    if environment.image == str(SIF) and not SIF.exists():
        return f"it lacks {SIF}, which .ci/apptainer-up.sh makes"
    try:
        if environment.image == IMAGE and not load_sandbox("docker").has(
            PinnedEnvironment(IMAGE, "")
        ):
            return f"it lacks the image {IMAGE}, which .ci/docker-up.sh makes"
    except SandboxError as error:
        return str(error)
    return None
