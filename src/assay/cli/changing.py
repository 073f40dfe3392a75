"""The commands that append a change to the record."""

from collections.abc import Callable
from pathlib import Path

import click

from assay.cli.options import cores, reason, study_folder


@click.command()
@study_folder
@reason
@cores
@click.option("--rerun", is_flag=True, help="Void the runs that it outdates, to be bought again.")
@click.option(
    "--keep-runs",
    is_flag=True,
    help="Keep runs made under other limits or environments, labelled `mixed configurations`.",
)
def amend(root: Path, message: str, cores: int, rerun: bool, keep_runs: bool) -> None:
    """Record edits to a frozen study.

    An edit to what the agent of a finished run was given is refused, unless you say what becomes
    of that run.
    """
    from assay.lifecycle import freezing
    from assay.messages.plan import describe_plan

    if rerun and keep_runs:
        raise click.UsageError("Give --rerun or --keep-runs, not both.")
    study_state, edits = freezing.amend(
        root, message, cores, "rerun" if rerun else "keep" if keep_runs else None
    )
    made, phases = study_state.record.state.amendments[-1], study_state.record.plan.design.phases
    by_phase = "; ".join(f"{phase}: {made.timing_for(phase)}" for phase in phases)
    click.echo("\n  ".join([f"Amended, {made.timing}{f' ({by_phase})' * bool(phases)}:", *edits]))
    click.echo(describe_plan(study_state))


def _choosing_runs(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("keys", metavar="[PHASE/TASK/CELL/REPEAT]...", nargs=-1),
        *(
            click.option(f"--{kind}", f"{kind}s", multiple=True, metavar="NAME", help=words)
            for kind, words in (
                ("phase", "Only runs of this phase."),
                ("task", "Only runs of this task."),
                ("cell", "Only runs of this cell."),
                ("outcome", "Only runs with this outcome or cause."),
            )
        ),
        click.option("-n", "--dry-run", is_flag=True, help="Count the runs, and change nothing."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@study_folder
@reason
@_choosing_runs
def void(root: Path, message: str, dry_run: bool, **choice: tuple[str, ...]) -> None:
    """Strike finished runs, to be bought again. They keep their cost.

    A key may be cut short, and may hold shell patterns: 'main/sqlparse-*'.
    """
    from assay.lifecycle import corrections as correcting

    click.echo(correcting.void(root, correcting.Choice(**choice), message, dry_run=dry_run))


@click.command()
@study_folder
@reason
@_choosing_runs
def regrade(root: Path, message: str, dry_run: bool, **choice: tuple[str, ...]) -> None:
    """Have recorded patches tested again: all, or those named.

    A key may be cut short, and may hold shell patterns: 'main/sqlparse-*'.
    """
    from assay.lifecycle import corrections as correcting

    click.echo(correcting.regrade(root, correcting.Choice(**choice), message, dry_run=dry_run))


@click.command()
@study_folder
@reason
def close(root: Path, message: str) -> None:
    """End a halted study on its finished blocks. This is final."""
    from assay.lifecycle import sealing

    left = len(sealing.close(root, message).to_run)
    click.echo(
        f"Closed, with {left} block(s) left out. `assay run` builds its tables, labelled halted."
    )
