"""The commands that come before any run."""

import os
import shlex
from pathlib import Path

import click

from assay.cli.options import cores, study_folder
from assay.errors import AssayError, printable
from assay.study.config.template import write_template


@click.command()
@click.argument(
    "folder", metavar="DIR", default=".", type=click.Path(file_okay=False, path_type=Path)
)
@click.option(
    "--template",
    type=click.Choice(["demo", "fixed-plan"]),
    default="demo",
    help="Repository tasks (demo), or evidence tasks with a synthesis (fixed-plan).",
)
@study_folder
def init(folder: Path, template: str, root: Path) -> None:
    """Write a small working study, with scripted models."""
    if template == "fixed-plan":
        from assay.tasks.evidence.template import write_fixed_plan

        write_fixed_plan(root / folder)
    else:
        write_template(root / folder)
    where = shlex.quote(os.path.relpath(root / folder))
    click.echo(f"Wrote a study. It is free: try `assay run -d {where}`.")


@click.command()
@study_folder
@click.option(
    "--budget",
    type=click.FloatRange(0, 1e9, min_open=True),
    metavar="USD",
    help="Propose the tasks and repeats that buy the most power for so many dollars.",
)
@click.option(
    "--live",
    is_flag=True,
    help="Also have each cell make one real tool call. This is billed, and on the record.",
)
def plan(root: Path, budget: float | None, live: bool) -> None:
    """Show the runs, their cost and what is missing here.

    It spends nothing, unless --live is given.
    """
    from assay.lifecycle.validation import load_study
    from assay.messages.plan import describe_machine, describe_plan, describe_power

    study_state = load_study(root)
    design = study_state.declaration.design
    click.echo(describe_plan(study_state))
    if design.cells:
        click.echo(f"{describe_power(design)}\n{describe_machine(study_state)}")
    if budget:
        from assay.tables.next_study import propose

        click.echo(
            printable(propose(design, study_state.record if study_state.complete else None, budget))
        )
    if live:
        from assay.lifecycle.checks.live import try_live
        from assay.messages.live_check import describe_live_check

        check = try_live(root)
        if not check.passed:
            raise AssayError(describe_live_check(check))
        click.echo(describe_live_check(check))


@click.command()
@study_folder
@click.option("-n", "--dry-run", is_flag=True, help="Only show what is missing, and its size.")
def fetch(root: Path, dry_run: bool) -> None:
    """Download images, agent programs and tasks' code.

    Jobs then need no registry, if they see the cache, which ASSAY_CACHE can move. It spends
    nothing, and goes on where it was stopped.
    """
    from assay.lifecycle import fetching
    from assay.lifecycle.validation import validate_study

    fetching.fetch(validate_study(root), only_estimate=dry_run)


@click.command()
@study_folder
@cores
def freeze(root: Path, cores: int) -> None:
    """Qualify the tasks, commit the plan, and allow spending."""
    from assay.lifecycle import freezing
    from assay.messages.plan import describe_plan

    click.echo(describe_plan(freezing.freeze(root, cores)))
