"""The commands that make tasks from a repository's history, and review their prompts."""

import posixpath
from datetime import date, datetime
from functools import wraps
from pathlib import Path
from typing import Any

import click

from assay.cli.options import cores, study_folder

_DAY = click.DateTime(["%Y-%m-%d"])


def _check_path(context: click.Context, option: click.Parameter, path: str) -> str:
    path = posixpath.normpath(path)
    if path.partition("/")[0] in ("", ".."):
        raise click.BadParameter("give a folder, from the top of the repository.")
    return "" if path == "." else path


@click.command()
@click.argument("repo")
@click.option(
    "--into",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Where the tasks go: a study, a folder of tasks in a study, or a folder for a new study.",
)
@click.option(
    "--test",
    metavar="CMD",
    help="The test command. It must write JUnit XML to {report}, and {tests} stands for the test "
    "files that a commit changed.",
)
@click.option(
    "--environment", metavar="NAME", help="The study's environment in which the tests run."
)
@click.option(
    "--path",
    default=".",
    callback=_check_path,
    metavar="DIR",
    help="Mine only the package in this folder of the repository.",
)
@click.option(
    "--revision",
    default="HEAD",
    metavar="REV",
    help="The revision whose history is mined. The default is HEAD.",
)
@click.option(
    "--since", type=_DAY, metavar="YYYY-MM-DD", help="Mine only commits from this day on."
)
@click.option("--until", type=_DAY, metavar="YYYY-MM-DD", help="Mine only commits up to this day.")
@click.option("--last", type=click.IntRange(1), metavar="N", help="Mine only the newest N commits.")
@click.option("--again", is_flag=True, help="Try again the commits that did not qualify before.")
@study_folder
@cores
def mine(
    path: str,
    since: datetime | None,
    until: datetime | None,
    last: int | None,
    root: Path,
    cores: int,
    **order: Any,
) -> None:
    """Make tasks from git history, and keep those that qualify.

    This spends nothing. REPO is a clone or a git URL. It is only read, and its code runs only in a
    sandbox. After an interruption, or new commits, run the same command to go on.
    """
    from assay.mining import mining
    from assay.mining.candidates import Scope

    days = since.date() if since else date.min, until.date() if until else date.max
    click.echo(
        mining.mine(mining.MiningOptions(scope=Scope(path, *days, last), **order), root, cores)
    )


@click.command()
@click.argument("tasks", metavar="[TASK]...", nargs=-1)
@click.option("--writer", metavar="CELL", help="Have this cell's model rewrite the prompts.")
@click.option("--reviewer", metavar="CELL", help="Have this cell's model review the prompts.")
@study_folder
def prompts(tasks: tuple[str, ...], writer: str | None, reviewer: str | None, root: Path) -> None:
    """List the flagged prompts of mined tasks, or have models rewrite them.

    The models' calls are recorded, and count against the stop-loss. They are not runs, so the
    study can be frozen again afterwards.
    """
    from assay.mining.prompts import check_prompts

    click.echo(check_prompts(root, tasks, writer, reviewer))


def relabel_before(command: click.Command) -> None:
    """Make a command relabel edited mined tasks first, so that no plan holds stale labels."""
    callback = command.callback
    assert callback

    @wraps(callback)
    def relabel_first(**options: Any) -> Any:
        from assay.mining.labelling import relabel

        relabel(options["root"])
        return callback(**options)

    command.callback = relabel_first
