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
    help="The study to write: `demo` has repository tasks, and `fixed-plan` has evidence tasks "
    "with a synthesis.",
)
@study_folder
def init(folder: Path, template: str, root: Path) -> None:
    """Write a small working study in DIR.

    Its models are scripted, so it needs no key and costs nothing to run.
    """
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
    help="Propose the numbers of tasks and repeats that give the most statistical power for this "
    "many dollars.",
)
@click.option(
    "--live",
    is_flag=True,
    help="Also have each cell make one real tool call. These calls are billed and recorded.",
)
def plan(root: Path, budget: float | None, live: bool) -> None:
    """Show the planned runs, their cost and what this machine lacks.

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
@click.option(
    "-n", "--dry-run", is_flag=True, help="Show what is missing and its size, and download nothing."
)
def fetch(root: Path, dry_run: bool) -> None:
    """Download images, agent programs and tasks' code.

    Afterwards, jobs that can see the cache need no registry. Set ASSAY_CACHE to move the cache.
    This spends nothing, and goes on from where it was stopped.
    """
    from assay.lifecycle import fetching
    from assay.lifecycle.validation import validate_study

    fetching.fetch(validate_study(root), only_estimate=dry_run)


@click.command()
@study_folder
@cores
def freeze(root: Path, cores: int) -> None:
    """Qualify the tasks, commit the plan, and allow spending.

    This spends nothing. Until the first run, you can edit the study and freeze it again.
    """
    from assay.lifecycle import freezing
    from assay.messages.plan import describe_plan

    click.echo(describe_plan(freezing.freeze(root, cores)))
