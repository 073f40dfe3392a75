"""The commands that make a bundle for strangers, and check one."""

from pathlib import Path

import click

from assay.bundles.kinds import KINDS
from assay.cli.options import study_folder
from assay.errors import printable
from assay.study.yaml.file import suggest

_KINDS_HELP = "\b\nKinds:\n" + "\n".join(f"  {kind:12} {what}" for kind, what in KINDS.items())


def _kinds(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> list[str]:
    kinds = [kind.strip() for each in given for kind in each.split(",")]
    for kind in kinds:
        if kind not in KINDS:
            raise click.BadParameter(f"{kind!r} is not known; {suggest(kind, KINDS)}")
    return kinds


def _images(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    pairs = [each.partition("=")[::2] for each in given]
    if not all(name and image for name, image in pairs):
        raise click.BadParameter("write it as ENVIRONMENT=IMAGE.")
    return dict(pairs)


@click.command(epilog=_KINDS_HELP)
@click.argument("out", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--include",
    "kinds",
    multiple=True,
    callback=_kinds,
    metavar="KIND[,KIND]",
    help="Publish these kinds too.",
)
@click.option("--open", "everything", is_flag=True, help="Publish every kind, but no secret.")
@study_folder
def publish(out: Path, kinds: list[str], everything: bool, root: Path) -> None:
    """Write a bundle that a stranger can verify.

    It holds the record, the tables and the report. Prompts, gold, tests, source, patches and
    transcripts are withheld unless included. To open them later, publish again to the same folder.
    """
    from assay.bundles import publishing

    click.echo(printable(publishing.publish(root, out, KINDS if everything else kinds)))


@click.command()
@click.argument("bundle", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--witness", "witnesses", multiple=True, metavar="URL", help="A git witness that you trust."
)
@click.option(
    "--tsa-roots",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="PEM certificates of a time-stamping authority that you trust.",
)
@click.option("--key", "keys", multiple=True, metavar="KEY", help="The author's verifier key.")
@click.option("--plan-hash", metavar="HASH", help="The plan's hash, as it was registered.")
@click.option(
    "--regrade",
    is_flag=True,
    help="Score every run again. This runs the bundle's tests, in a sandbox.",
)
@click.option(
    "--source",
    "sources",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="For --regrade: your copy of a repository or corpus that is withheld.",
)
@click.option("--sandbox", metavar="NAME", help="For --regrade: by default, docker or bubblewrap.")
@click.option(
    "--image",
    "images",
    multiple=True,
    callback=_images,
    metavar="ENVIRONMENT=IMAGE",
    help="For --regrade: an image to use in place of the plan's.",
)
@click.option(
    "--run-setup",
    is_flag=True,
    help="For --regrade: let an environment's setup run, with your network.",
)
@click.option(
    "--rebuild",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Also write the results that this Assay makes from the bundle's record, to a new folder.",
)
@study_folder
def verify(
    bundle: Path,
    witnesses: tuple[str, ...],
    tsa_roots: tuple[Path, ...],
    keys: tuple[str, ...],
    plan_hash: str | None,
    regrade: bool,
    sources: tuple[Path, ...],
    sandbox: str | None,
    images: dict[str, str],
    run_setup: bool,
    rebuild: Path | None,
    root: Path,
) -> None:
    """Check a bundle, and recompute its results. Exits with 0 if verified, and 1 if refused.

    The label comes from the roots that you name here, never from the bundle. It contacts only
    those witnesses, and without --regrade it runs nothing of the bundle's.
    """
    if (sources or sandbox or images or run_setup) and not regrade:
        raise click.UsageError("--source, --sandbox, --image and --run-setup go with --regrade.")
    from assay.bundles import verifying
    from assay.bundles.tasks import Means
    from assay.record.anchors.trust import Trust

    trust = Trust(tsa_roots, witnesses, keys, plan_hash)
    means = Means(sources, sandbox, images, run_setup) if regrade else None
    click.echo(verifying.verify(bundle, trust, means, rebuild))
