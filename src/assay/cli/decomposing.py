"""The command that drafts evidence tasks' decompositions."""

import re
from pathlib import Path

import click

from assay.cli.options import study_folder
from assay.errors import AssayError, printable


def _check_name(context: click.Context, option: click.Parameter, name: str) -> str:
    from assay.study.yaml.file import load_schema

    rule = load_schema("evidence")["properties"]["decompositions"]["propertyNames"]
    if not re.search(rule["pattern"], name):
        raise click.BadParameter(f"give {rule['title']}.")
    return name


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option(
    "--name",
    default="D1",
    show_default=True,
    callback=_check_name,
    help="The name of the decomposition.",
)
@click.option(
    "--packets",
    type=click.IntRange(1, 100),
    default=5,
    show_default=True,
    help="How many packets to ask the planner for.",
)
@study_folder
def decompose(tasks: tuple[str, ...], name: str, packets: int, root: Path) -> None:
    """Draft decompositions of evidence tasks.

    The config's planner drafts one for each named task, or else for each task that lacks it. The
    planner sees only prompt.md, never the corpus or the gold. Its calls are recorded, and count
    against the stop-loss.
    """
    from assay.lifecycle import decomposing
    from assay.messages.status import describe_spend

    drafts = decomposing.decompose(root, tasks, name, packets)
    record = drafts.record
    then = "amend -m WHY" if record.state.has_runs else "freeze"
    text = (
        f"Drafted {name} for {len(drafts.drafted)} task(s), in their task.yaml.\n"
        f"{describe_spend(record, record.operations.stop_loss_usd)}\n"
        f"Read them, then commit to them with `assay {then}`."
    )
    if failed := ", ".join(drafts.failed):
        raise AssayError(f"{text}\nThe planner gave no usable plan for {failed}.")
    click.echo(printable(text))
