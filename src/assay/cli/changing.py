"""The commands that append a change to the record."""

from collections.abc import Callable
from pathlib import Path

import click

from assay.cli.options import cores, reason, study_folder


@click.command()
@study_folder
@reason
@cores
@click.option(
    "--rerun",
    is_flag=True,
    help="Void the finished runs that the edits make out of date, so that they are bought again.",
)
@click.option(
    "--keep-runs",
    is_flag=True,
    help="Keep finished runs that were made under other limits or environments. Results are then "
    "labelled `mixed configurations`.",
)
def amend(root: Path, message: str, cores: int, rerun: bool, keep_runs: bool) -> None:
    """Record edits to a frozen study.

    An edit that changes what the agent of a finished run was given is refused, unless --rerun or
    --keep-runs says what becomes of that run.
    """
    from assay.lifecycle import freezing
    from assay.messages.plan import describe_plan

    if rerun and keep_runs:
        raise click.UsageError("Give --rerun or --keep-runs, not both.")
    study_state, edits = freezing.amend(
        root, message, cores, "rerun" if rerun else "keep" if keep_runs else None
    )
    amendment = study_state.record.state.amendments[-1]
    timing = amendment.timing
    if phases := study_state.record.plan.design.phases:
        by_phase = "; ".join(f"{phase}: {amendment.timing_for(phase)}" for phase in phases)
        timing += f" ({by_phase})"
    click.echo("\n  ".join([f"Amended, {timing}:", *edits]))
    click.echo(describe_plan(study_state))


def _run_filter_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the arguments and options that make a `RunFilter`."""
    options = [
        click.argument("keys", metavar="[PHASE/TASK/CELL/REPEAT]...", nargs=-1),
        *(
            click.option(f"--{kind}", f"{kind}s", multiple=True, metavar="NAME", help=words)
            for kind, words in (
                ("phase", "Choose only the runs of this phase."),
                ("task", "Choose only the runs of this task."),
                ("cell", "Choose only the runs of this cell."),
                ("outcome", "Choose only the runs with this outcome or cause."),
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
@_run_filter_options
def void(root: Path, message: str, dry_run: bool, **chosen: tuple[str, ...]) -> None:
    """Void finished runs, so that they are bought again.

    Voided runs stay in the record and keep their cost, but leave the rates. Choose them by key,
    by option or both. A key may be cut short, and may hold shell patterns: 'main/sqlparse-*'.
    """
    from assay.lifecycle import corrections

    click.echo(corrections.void(root, corrections.RunFilter(**chosen), message, dry_run=dry_run))


@click.command()
@study_folder
@reason
@_run_filter_options
def regrade(root: Path, message: str, dry_run: bool, **chosen: tuple[str, ...]) -> None:
    """Have recorded patches tested again by the next `assay run`.

    This buys nothing. It covers every graded run, unless you choose some by key or by option.
    A key may be cut short, and may hold shell patterns: 'main/sqlparse-*'.
    """
    from assay.lifecycle import corrections

    click.echo(corrections.regrade(root, corrections.RunFilter(**chosen), message, dry_run=dry_run))


@click.command()
@study_folder
@reason
def close(root: Path, message: str) -> None:
    """End an unfinished study, and keep its finished blocks.

    This is final: no run can be added afterwards. `assay run` then builds the tables, which are
    labelled `halted`.
    """
    from assay.lifecycle import sealing

    left = len(sealing.close(root, message).to_run)
    click.echo(
        f"Closed, with {left} block(s) left out. `assay run` builds its tables, labelled halted."
    )
