"""Sandboxes: places with no network in which agents and tests run.

`base.Sandbox` is the interface of a back end, `jobs.Job` is a command to run, and `session.run_job`
runs one.
"""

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
    """Import and create the back end that a study's `sandbox` setting names."""
    sandbox: Sandbox = resolve_name(SANDBOXES[name])()
    return sandbox
