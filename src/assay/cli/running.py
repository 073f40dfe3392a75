"""The commands that run a study, and watch it."""

import os
from importlib.util import find_spec
from pathlib import Path

import click

from assay.cli.options import snakemake_arguments, study_folder
from assay.common.launch import launch
from assay.errors import AssayError
from assay.study.config.template import WORKFLOW


@click.command(context_settings={"ignore_unknown_options": True})
@study_folder
@snakemake_arguments
def run(root: Path, arguments: tuple[str, ...]) -> None:
    """Run the study, and build its tables or other targets.

    This is the command that buys runs. It goes on from where it was stopped, and never buys a
    finished run again. The target `results` also builds the report.

    Other flags go to Snakemake: -n shows what would be bought, and --cores N sets how many
    blocks run at once (by default, one for each core). With --profile slurm, each block is a job
    on a Slurm cluster, and --jobs N sets how many.
    """
    _become_snakemake(root, with_slurm_profiles(root, arguments))


@click.command(context_settings={"ignore_unknown_options": True})
@study_folder
@click.option(
    "--tasks", type=click.IntRange(1), metavar="N", help="Rehearse only a sample of N tasks."
)
@click.option(
    "--built-in",
    is_flag=True,
    help="Use the built-in agent in place of each harness, which is faster.",
)
@snakemake_arguments
def rehearse(root: Path, tasks: int | None, built_in: bool, arguments: tuple[str, ...]) -> None:
    """Run the study with scripted models, in a scratch record.

    This spends nothing. The study's real harnesses, sandbox, tasks and analysis all run, in
    .assay/rehearsal. Targets and other flags are as for `assay run`.
    """
    from assay.lifecycle.rehearsal import Terms
    from assay.lifecycle.rehearsing import prepare_rehearsal

    arguments = with_slurm_profiles(root, arguments)
    _become_snakemake(prepare_rehearsal(root, Terms(tasks, built_in)), arguments)


def with_slurm_profiles(root: Path, arguments: tuple[str, ...]) -> tuple[str, ...]:
    """Expand `--profile slurm` to Assay's profile, the user's and the study's. The last wins."""
    words = list(arguments)
    for at, word in enumerate(words):
        if word == "--profile=slurm" or words[at : at + 2] == ["--profile", "slurm"]:
            if not find_spec("snakemake_executor_plugin_slurm"):
                raise AssayError(
                    "Slurm needs Assay's extra `slurm`. In a clone, run `uv sync --extra slurm` "
                    "or `pip install '.[slurm]'`."
                )
            user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
            homes = dict.fromkeys((WORKFLOW / "profiles", user / "snakemake", root / "profiles"))
            found = (home / "slurm" for home in homes if (home / "slurm").is_dir())
            words[at : at + 1 + (word == "--profile")] = (f"--profile={each}" for each in found)
            break
    return tuple(words)


def _become_snakemake(root: Path, arguments: tuple[str, ...]) -> None:
    """Run Snakemake in this process, which has already made many of the Snakefile's imports."""
    os.chdir(root)
    launch(["snakemake", "--snakefile", str(WORKFLOW / "Snakefile"), *arguments])


@click.command()
@study_folder
def status(root: Path) -> None:
    """Show the progress, spending and failures so far.

    It works while the study runs, and never shows a score.
    """
    from assay.lifecycle.status import read_status
    from assay.lifecycle.validation import load_study
    from assay.messages.status import describe_status

    click.echo(describe_status(read_status(load_study(root))))
