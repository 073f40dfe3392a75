"""Until a program has something to put in order, Ctrl-C ends it at once and with no traceback.

Usage: python -m assay.common.launch MODULE_OR_SCRIPT [ARGUMENT...]
"""

import atexit
import gc
import runpy
import signal
import sys

LAUNCH = (sys.executable, "-P", "-m", "assay.common.launch")
HAND_OVER = (sys.executable, "-I", "-S", __file__.removesuffix("launch.py") + "hand_over.py")


def die_on_ctrl_c() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # it may be ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def heed_ctrl_c() -> None:
    """From here on it raises KeyboardInterrupt, as usual."""
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def collect_seldom() -> None:
    """Or much of a short job's time goes on looking through what imports and a replay made."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def launch(arguments: list[str]) -> None:
    """As the interpreter would run the script or module that comes first."""
    die_on_ctrl_c()
    collect_seldom()
    sys.argv = arguments
    if arguments[0].endswith(".py"):
        runpy.run_path(arguments[0], run_name="__main__")
    else:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    launch(sys.argv[1:])
