"""The options that several commands share."""

import os
from pathlib import Path

import click

study_folder = click.option(
    "-d",
    "--directory",
    "root",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    default=lambda: click.get_current_context().find_root().params.get("root") or ".",
    metavar="DIR",
    help="The study's folder. The default is the current folder.",
)
cores = click.option(
    "-c",
    "--cores",
    type=click.IntRange(1),
    default=os.cpu_count,
    show_default="one for each core",
    help="How many tasks to qualify at once.",
)
snakemake_arguments = click.argument(
    "arguments", metavar="[TARGET]... [SNAKEMAKE FLAGS]", nargs=-1, type=click.UNPROCESSED
)


def _not_blank(context: click.Context, option: click.Parameter, text: str) -> str:
    if not text.strip():
        raise click.BadParameter("say why; it goes in the record.")
    return text


reason = click.option(
    "-m",
    "--message",
    required=True,
    callback=_not_blank,
    metavar="WHY",
    help="The reason for the change. It is stored in the record, and published with it.",
)
