"""The conditions of a run: everything in a plan that decides what its agent is given or does."""

from msgspec import Struct, to_builtins
from msgspec.structs import asdict

from assay.study.keys import Key
from assay.study.plan import Plan, changes

# Any other setting counts, and so does any that is added later.
_NO_EFFECT_ON_AN_AGENT = ("repeats", "served_as")


class Conditions(Struct, frozen=True):
    """The conditions of one run, in three groups."""

    setup: dict[str, object]
    """What the cell puts to the test: its settings, files, model and program's version."""
    limits: dict[str, object]
    machine: dict[str, object]
    """The sandbox, the task's own environment and the program's build for it."""

    def differences(self, other: "Conditions") -> set[tuple[str, ...]]:
        """Return the path of each difference, such as `("setup", "add_files", "CLAUDE.md")`."""
        return {change.path for change in changes(self, other)}


def conditions_of(plan: Plan, key: Key) -> Conditions:
    """Return the conditions under which this plan runs a key."""
    design = plan.design
    cell, program = design.cell_of(key), plan.programs.get(key.cell)
    if cell.predictions:  # Its patches were made elsewhere, whatever this plan says.
        return Conditions({}, {}, {})
    setup = {name: it for name, it in asdict(cell).items() if name not in _NO_EFFECT_ON_AN_AGENT}
    limits = to_builtins(setup.pop("limits")) | {"run_usd": None, "test_seconds": None}
    if cell.limits.run_usd is not None:  # 5 and 5.0 are one cap.
        limits["run_usd"] = float(cell.limits.run_usd)
    setup |= {
        "version": program.version if program else cell.version,
        "login": bool(cell.login),
        "script": design.scripted.get(cell.model or ""),
        "client": plan.clients.get(key.cell),
        "api": design.apis.get(cell.provider),
    }
    pinned_environment = plan.pinned_environment(key.task)
    machine: dict[str, object] = {
        "sandbox": plan.sandbox,
        "environment": (pinned_environment.digest, pinned_environment.platform),
        "build": program.digests.get(pinned_environment.platform) if program else None,
    }
    return Conditions(setup, limits, machine)
