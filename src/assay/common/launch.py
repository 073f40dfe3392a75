"""Starts a script or module so that Ctrl-C shows no traceback while it is still importing.

Usage: python -m assay.common.launch MODULE_OR_SCRIPT [ARGUMENT...]
"""

import atexit
import gc
import runpy
import signal
import sys

LAUNCH = (sys.executable, "-P", "-m", "assay.common.launch")
"""The command that starts a script in a new interpreter."""
HAND_OVER = (sys.executable, "-I", "-S", __file__.removesuffix("launch.py") + "hand_over.py")
"""The command that gives a script to the fork server, or else starts it as `LAUNCH` does."""


def die_on_ctrl_c() -> None:
    """Let Ctrl-C end the process at once, while it has nothing to clean up."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # It may be ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def heed_ctrl_c() -> None:
    """Let Ctrl-C raise KeyboardInterrupt again."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def collect_seldom() -> None:
    """Collect garbage seldom.

    Otherwise much of a short job's time goes on scanning what its imports and the ledger's replay
    made.
    """
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def launch(arguments: list[str]) -> None:
    """Run the script or module that the first argument names, as the interpreter would."""
    die_on_ctrl_c()
    collect_seldom()
    sys.argv = arguments
    if arguments[0].endswith(".py"):
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    launch(sys.argv[1:])
