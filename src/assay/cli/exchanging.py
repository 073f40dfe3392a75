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
    help="The study to make, or to add to.",
)
@click.option(
    "--label", metavar="TEXT", help="Words that every result must carry, such as 'reconstructed'."
)
@click.option(
    "--score",
    "--reward",
    "--scorer",
    metavar="NAME",
    help="Which of Harbor's rewards or Inspect's scorers to read.",
)
@click.option(
    "--score-range",
    type=(float, float),
    metavar="LOW HIGH",
    help="The rewards that count as 0 and as 1, if not 0 and 1.",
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
    """Bring results made elsewhere into a new or old study.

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
    help="Where to write, if not results/exports/FORMAT.",
)
@study_folder
def export(format_name: str, out: Path | None, root: Path) -> None:
    """Write results for other tools. The format `swebench` gives predictions."""
    from assay.interop import exporting

    click.echo(printable(exporting.export(root, format_name, out)))


@click.command()
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Where to write, if not to standard output.",
)
@study_folder
def preregistration(out: Path | None, root: Path) -> None:
    """Write the frozen plan as a document to deposit.

    It is Markdown, and holds no prompt, command, test or other private text.
    """
    from assay.common.files import write_atomically
    from assay.lifecycle.validation import list_edits, load_study
    from assay.tables.output import registration_page as deposit

    study_state = load_study(root)
    state = study_state.record.state
    if not (study_state.committed or state.has_runs):
        edits = f" as it now stands ({list_edits(study_state.edits)})" * bool(study_state.edits)
        raise AssayError(f"The study is not frozen{edits}. Run `assay freeze` first.")
    document = deposit.preregistration(study_state.record)
    if out:
        write_atomically(out, document)
    else:
        click.echo(document, nl=False)
    if state.has_runs:
        note = "Runs have begun, so to deposit this now is not to preregister."
        if late := sum(bool(each.started) for each in state.amendments):
            note += f" It leaves out {late} later amendment(s), which must be reported with it."
        click.echo(note, err=True)
