"""The commands that make a bundle for strangers, and check one."""

from pathlib import Path

import click

from assay.bundles.kinds import KINDS
from assay.cli.options import study_folder
from assay.errors import printable
from assay.study.yaml.file import suggest

_KINDS_HELP = "\b\nKinds:\n" + "\n".join(f"  {kind:12} {what}" for kind, what in KINDS.items())


def _parse_kinds(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> list[str]:
    kinds = [kind.strip() for each in given for kind in each.split(",")]
    for kind in kinds:
        if kind not in KINDS:
            raise click.BadParameter(f"{kind!r} is not known; {suggest(kind, KINDS)}")
    return kinds


def _parse_images(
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
    callback=_parse_kinds,
    metavar="KIND[,KIND]",
    help="Also publish these kinds of content, which are otherwise withheld.",
)
@click.option(
    "--open",
    "everything",
    is_flag=True,
    help="Publish every kind of content. Secrets are never published.",
)
@study_folder
def publish(out: Path, kinds: list[str], everything: bool, root: Path) -> None:
    """Write a bundle that a stranger can verify.

    The bundle is the folder OUT, and holds the record, the tables and the report. Prompts, gold,
    tests, source, patches and transcripts are withheld unless you include them. To add them later,
    publish again to the same folder.
    """
    from assay.bundles import publishing

    click.echo(printable(publishing.publish(root, out, KINDS if everything else kinds)))


@click.command()
@click.argument("bundle", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--witness",
    "witnesses",
    multiple=True,
    metavar="URL",
    help="The address of a git witness that you trust.",
)
@click.option(
    "--tsa-roots",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A PEM file with the root certificates of a time-stamping authority that you trust.",
)
@click.option(
    "--key",
    "keys",
    multiple=True,
    metavar="KEY",
    help="The author's verifier key, which you got by another route than the bundle.",
)
@click.option(
    "--plan-hash",
    metavar="HASH",
    help="The hash of the plan as it was registered, to check against the bundle's.",
)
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
    help="With --regrade, use this copy of a repository or corpus that the bundle withholds.",
)
@click.option(
    "--sandbox",
    metavar="NAME",
    help="With --regrade, run the tests in this sandbox. The default is docker, or else "
    "bubblewrap.",
)
@click.option(
    "--image",
    "images",
    multiple=True,
    callback=_parse_images,
    metavar="ENVIRONMENT=IMAGE",
    help="With --regrade, use this image for an environment, in place of the plan's.",
)
@click.option(
    "--run-setup",
    is_flag=True,
    help="With --regrade, let an environment's setup run. It can use your network.",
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
    """Check a bundle, and recompute its results.

    The exit status is 0 if the bundle is verified, and 1 if it is refused. Its label comes from
    the witnesses and authorities that you name here, never from the bundle. Only those witnesses
    are contacted, and without --regrade none of the bundle's code is run.
    """
    if (sources or sandbox or images or run_setup) and not regrade:
        raise click.UsageError("--source, --sandbox, --image and --run-setup go with --regrade.")
    from assay.bundles import verifying
    from assay.bundles.tasks import RegradeOptions
    from assay.record.anchors.trust import Trust

    trust = Trust(tsa_roots, witnesses, keys, plan_hash)
    means = RegradeOptions(sources, sandbox, images, run_setup) if regrade else None
    click.echo(verifying.verify(bundle, trust, means, rebuild))
