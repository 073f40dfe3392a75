"""The commands that bring in other tools' results, and write for other tools and registries."""

from pathlib import Path

import click

from assay.cli.options import cores, study_folder
from assay.errors import AssayError, printable


@click.command("import")
@click.argument("sources", metavar="[CELL=]PATH...", nargs=-1, required=True)
@click.option(
    "--into",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The study to make or to add to. The default is the study's folder.",
)
@click.option(
    "--label", metavar="TEXT", help="A label that every result will carry, such as 'reconstructed'."
)
@click.option(
    "--score",
    "--reward",
    "--scorer",
    metavar="NAME",
    help="The Harbor reward or Inspect scorer to read as the score.",
)
@click.option(
    "--score-range",
    type=(float, float),
    metavar="LOW HIGH",
    help="The rewards that count as a score of 0 and of 1. The default is 0 and 1.",
)
@click.option(
    "--pool",
    multiple=True,
    metavar="SETTING",
    help="Let the runs of one cell differ in this setting. Every result will say so.",
)
@study_folder
@cores
def import_(
    sources: tuple[str, ...],
    into: Path | None,
    label: str | None,
    score: str | None,
    score_range: tuple[float, float] | None,
    pool: tuple[str, ...],
    root: Path,
    cores: int,
) -> None:
    """Import results from other tools into a new or existing study.

    It recognises CSV, OpenHands Index results, SWE-bench reports, Harbor jobs, Inspect logs,
    mini-swe-agent trajectories and other Assay studies. CELL= names a source's one cell, or
    picks one of its several; NEW=OLD=PATH picks one and renames it.
    """
    from assay.interop.importing import import_results
    from assay.interop.source import Choices

    choices = Choices(score, score_range, pool)
    said = import_results(sources, into or root, label=label, cores=cores, choices=choices)
    click.echo(printable(said))


@click.command()
@click.argument("format_name", metavar="FORMAT")
@click.option(
    "-o",
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The folder to write to. The default is results/exports/FORMAT.",
)
@study_folder
def export(format_name: str, out: Path | None, root: Path) -> None:
    """Write results in another tool's format.

    The format `swebench` writes each cell's patches as SWE-bench predictions.
    """
    from assay.interop import exporting

    click.echo(printable(exporting.export(root, format_name, out)))


@click.command()
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="The file to write to. The default is standard output.",
)
@study_folder
def preregistration(out: Path | None, root: Path) -> None:
    """Write the frozen plan as a document to deposit with a registry.

    The document is Markdown, and holds no prompt, command, test or other private text.
    """
    from assay.common.files import write_atomically
    from assay.lifecycle.validation import list_edits, load_study
    from assay.tables.output import registration_page

    study_state = load_study(root)
    state = study_state.record.state
    if not (study_state.committed or state.has_runs):
        edits = f" as it now stands ({list_edits(study_state.edits)})" if study_state.edits else ""
        raise AssayError(f"The study is not frozen{edits}. Run `assay freeze` first.")
    document = registration_page.preregistration(study_state.record)
    if out:
        write_atomically(out, document)
    else:
        click.echo(document, nl=False)
    if state.has_runs:
        note = "Runs have begun, so to deposit this now is not to preregister."
        if late := sum(bool(each.started) for each in state.amendments):
            note += f" It leaves out {late} later amendment(s), which must be reported with it."
        click.echo(note, err=True)
