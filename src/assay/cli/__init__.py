"""The `assay` command. Each command imports what it needs, so that the others start quickly."""

import sys
from pathlib import Path
from typing import Any

import click

from assay.cli import changing, decomposing, exchanging, mining, planning, publishing, running
from assay.cli.options import study_folder
from assay.common.launch import collect_seldom
from assay.errors import AssayError, printable


class _Commands(click.Group):
    """Lists commands in the order of a study's life, and shows a user's error with no traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (AssayError, OSError) as error:
            sys.exit(printable(str(error)))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="agent-assay")
@study_folder
def main(root: Path) -> None:
    """Find out which coding agent is better, at what cost, and prove it to a sceptic."""
    collect_seldom()


for module in (planning, running, changing, mining, decomposing, exchanging, publishing):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)
for command in (running.rehearse, planning.freeze, running.run, changing.amend):
    mining.relabel_before(command)
