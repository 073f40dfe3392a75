"""Assay finds out which coding agent is better, at what cost, and proves it to a sceptic.

    import assay

    study = assay.open("my-study")
    study.run()
    study.table("contrasts")

Every worker imports this module, so each name below is imported only when it is first used.
"""

TYPE_CHECKING = False  # Type checkers take this name to be true, and `typing` is slow to import.

if TYPE_CHECKING:
    from assay.api import SNAKEFILE
    from assay.api.study import Study, open
    from assay.errors import (
        AssayError,
        ConfigError,
        Halted,
        IntegrityError,
        Interrupted,
        NotFound,
        Unfinished,
    )
    from assay.gateway.dialects.messages import Message
    from assay.harnesses.base import Harness
    from assay.lifecycle.status import Status
    from assay.sandboxes.base import Sandbox
    from assay.tasks.kind import TaskKind
else:
    _MODULES = {
        "SNAKEFILE": "assay.api",
        "AssayError": "assay.errors",
        "ConfigError": "assay.errors",
        "Halted": "assay.errors",
        "Harness": "assay.harnesses.base",
        "IntegrityError": "assay.errors",
        "Interrupted": "assay.errors",
        "Message": "assay.gateway.dialects.messages",
        "NotFound": "assay.errors",
        "Sandbox": "assay.sandboxes.base",
        "Status": "assay.lifecycle.status",
        "Study": "assay.api.study",
        "TaskKind": "assay.tasks.kind",
        "Unfinished": "assay.errors",
        "open": "assay.api.study",
    }

    # Type checkers do not see this function, so they still report a misspelt name.
    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'assay' has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(_MODULES[name]), name)

    def __dir__():
        return __all__


__all__ = [
    "SNAKEFILE",
    "AssayError",
    "ConfigError",
    "Halted",
    "Harness",
    "IntegrityError",
    "Interrupted",
    "Message",
    "NotFound",
    "Sandbox",
    "Status",
    "Study",
    "TaskKind",
    "Unfinished",
    "open",
]
