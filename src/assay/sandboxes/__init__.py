"""Places with no network to run agents and tests in. One file per back end."""

from pkgutil import resolve_name

from assay.sandboxes.base import Sandbox

# By name, so that a worker imports only the one that it uses.
SANDBOXES = {
    "docker": "assay.sandboxes.backends.docker.backend:Docker",
    "bubblewrap": "assay.sandboxes.backends.bubblewrap:Bubblewrap",
    "apptainer": "assay.sandboxes.backends.apptainer:Apptainer",
    "none": "assay.sandboxes.backends.none:NoSandbox",
}


def load_sandbox(name: str) -> Sandbox:
    sandbox: Sandbox = resolve_name(SANDBOXES[name])()
    return sandbox
