"""Tells a worker whether the cluster's job that it runs in is being ended.

To cancel or pre-empt a job, a scheduler signals each of its processes, in an order of its own. An
agent or a test may die of that before the worker hears of it, and would seem to have failed. So the
worker starts an idle process, and a sandbox's result counts only if that process outlives it.
"""

import socket
import subprocess

ENDED = "The cluster ended a job. Finished runs are kept; run the same command to go on."
_SIGNALLING_SECONDS = 0.25
"""A scheduler may take this long to get from one process of a job to the others."""

_bystander: subprocess.Popen[bytes] | None = None


def enter() -> None:
    """Note that this worker is a cluster's job, and start the idle process."""
    global _bystander
    _bystander = subprocess.Popen(["cat"], stdin=subprocess.PIPE)  # it ends with the worker


def node() -> str:
    """Return the node's name, or an empty string outside a cluster's job."""
    return socket.gethostname() if _bystander else ""


def is_ending() -> bool:
    """Return whether the scheduler has killed the idle process, after a short wait."""
    if _bystander is None:
        return False
    try:
        _bystander.wait(_SIGNALLING_SECONDS)
    except subprocess.TimeoutExpired:
        return False
    return True
