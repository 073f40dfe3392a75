"""`assay verify` checks a bundle for a reader, and says plainly what it could not check."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from assay.bundles.comparing import Comparison, compare
from assay.bundles.extracts import EXTRACTS
from assay.bundles.kinds import KINDS
from assay.bundles.manifest import MANIFEST, Tools
from assay.bundles.opening import Bundle, open_bundle
from assay.bundles.regrading import regrade
from assay.bundles.tasks import RegradeOptions
from assay.errors import AssayError, IntegrityError, printable
from assay.record.anchors.trust import (
    SELF_ATTESTED,
    TIME_STAMPED,
    WITNESSED,
    Trust,
    assess,
    registered_hash,
)
from assay.study.design import EARNED_LABELS
from assay.tables.output.agreement import RELATIVE_TOLERANCE
from assay.tables.output.provenance import provenance
from assay.tables.output.text import plural

_RANKS = (SELF_ATTESTED, TIME_STAMPED, WITNESSED)
_BY_INITIAL = {label[0]: label for label in _RANKS}
_MOST_CHARACTERS = 1500
_NAMES_SHOWN = 6
_ON_TRUST = {
    "tools": ("tool outputs and the harnesses' own usage and cost", "transcripts"),
    "corpus": ("requests to the corpus", "transcripts"),
    "variance": ("the F1 of repeated syntheses", "answers"),
    "check": ("the results of live checks", "patches"),
}


@dataclass(frozen=True)
class Verified:
    """What a reader is told of a bundle that passed."""

    study: str
    label: str
    """The label that the reader's own witnesses and authorities confirm."""
    notices: list[str]
    checked: list[str]
    unchecked: list[str]
    revised: dict[str, dict[str, list[str]]]
    """How its results differ from this Assay's as a release has declared. See `Comparison`."""

    def __str__(self) -> str:
        lines = [f"Verified: {self.study}", f"Label: {self.label}", *self.notices]
        lines = list(map(_one_line, lines))
        for title, sentences in (("Checked:", self.checked), ("Not checked:", self.unchecked)):
            lines += ["", title, *(f"- {_one_line(each)}" for each in sentences)]
        if self.revised:
            lines += ["", "Assay has changed since, so these differ and could not be checked:"]
        for summary, differences in self.revised.items():
            lines.append(f"- {summary}")
            for difference, places in differences.items():
                lines.append(f"  - {_one_line(', '.join(places))}: {_one_line(difference)}.")
        return "\n".join(lines)


def verify(
    root: Path, trust: Trust, means: RegradeOptions | None = None, rebuilt: Path | None = None
) -> Verified:
    """Verify a bundle, and regrade it if given the means. Any failure is an `IntegrityError`.

    If the bundle is verified, `rebuilt` gets the results that this Assay makes from its record.
    """
    if rebuilt and (rebuilt.exists() or rebuilt.resolve().is_relative_to(root.resolve())):
        raise AssayError(f"--rebuild needs a new folder outside the bundle, and {rebuilt} is not.")
    try:
        with tempfile.TemporaryDirectory() as scratch:
            verified = _verify(open_bundle(root, Path(scratch).resolve()), trust, means)
            if rebuilt:
                shutil.copytree(Path(scratch, "results"), rebuilt)
            return verified
    except IntegrityError as error:
        cause = error.finding
    except (AssayError, OSError) as error:
        cause = str(error)
    except Exception as error:  # A forged record can break any assumption of the analysis.
        cause = f"its content does not hold together ({type(error).__name__}: {error})."
    raise IntegrityError(_one_line(f"Refused {root}: {cause}"))


def _verify(bundle: Bundle, trust: Trust, means: RegradeOptions | None) -> Verified:
    record, manifest = bundle.record, bundle.manifest
    found = assess(record, trust)
    compared = _recompute(bundle)
    checked = [
        f"The chain of {record.ledger.size:,} entries, the protocol's rules, the checkpoints' "
        f"signatures and {plural(len({blob.sha256 for blob in record.blobs.shown}), 'blob')}.",
        _describe_agreement(compared),
    ]
    if bundle.open_files:
        checked.append(f"{plural(bundle.open_files, 'file')} of the tasks, against the plan.")
    unchecked = [*_withheld(bundle), *bundle.unaudited]
    if compared.unchecked:
        unchecked.append(
            "Other versions made these, and yours make them otherwise: "
            f"{', '.join(compared.unchecked)}. Rely on the tables, or read what --rebuild writes."
        )
    if means:
        regraded = regrade(bundle, means)
        checked += regraded.checked
        unchecked += regraded.unchecked
    elif record.plan.design.cells:
        unchecked.insert(0, "The scoring itself: each score is the ledger's word. See --regrade.")
    if not bundle.signed:
        unchecked.append(f"{MANIFEST} is not signed, so anyone could have made {EXTRACTS}.")
    notices = _notices(bundle, found.label)
    if compared.revised or compared.unchecked:
        notices.append(
            "Some of its results are not as this Assay makes them. They are named below."
        )
    if trust.plan_hash and trust.plan_hash.strip().lower() != registered_hash(record):
        notices.insert(0, "Warning: the plan that you named is not the one that the runs began on.")
    return Verified(
        manifest.study,
        found.label,
        notices,
        checked + found.checked,
        unchecked + found.unchecked,
        compared.revised,
    )


def _notices(bundle: Bundle, label: str) -> list[str]:
    """List warnings. The claimed label is read from the text, where a forger can put any words."""
    source, notices = provenance(bundle.record), []
    said = (_BY_INITIAL[each[0].casefold()] for each in EARNED_LABELS.findall(source.label))
    if _RANKS.index(claimed := max(said, key=_RANKS.index, default=label)) > _RANKS.index(label):
        notices.append(
            f"Warning: the tables say {claimed}, but your roots confirm only {label}. Name "
            "anchors that you trust with --witness or --tsa-roots."
        )
    if (tools := bundle.manifest.tools) != Tools.here():
        notices.append(f"It was made with other versions. {_versions(tools)}")
    if source.analysis_code != source.recorded_analysis_code:
        notices.append(
            f"These results come from the analysis code {source.analysis_code}, but the record "
            f"names {source.recorded_analysis_code}."
        )
    others = [each for each in source.label.split(", ") if not EARNED_LABELS.search(each)]
    return [*notices, f"The record also says: {'; '.join([*others, source.analysis])}."]


def _recompute(bundle: Bundle) -> Comparison:
    from assay.bundles.rendering import render  # It is slow to import, and a refusal needs none.

    compared = compare(bundle, render(bundle.record, bundle.manifest))
    if faults := compared.faults:
        more = f"; and {len(faults) - _NAMES_SHOWN} more" if len(faults) > _NAMES_SHOWN else ""
        cause = f"the record does not give {'; '.join(faults[:_NAMES_SHOWN])}{more}."
        if bundle.origin.revision > Tools.here().revision:
            cause += (
                " A later Assay made it, and may have changed these. Upgrade, and verify again."
            )
        elif (tools := bundle.manifest.tools) != Tools.here():
            cause += (
                f" No known change in Assay explains that. {_versions(tools)} To rule those out, "
                f"verify it under that Assay with `{tools.requirements}`."
            )
        raise AssayError(cause)
    return compared


def _describe_agreement(compared: Comparison) -> str:
    tables = plural(compared.tables, "table")
    if compared.identical:
        what = f"{tables}, the report, the preregistration and the README"
        return f"{what}: recomputed, and the same byte for byte."
    what = f"{tables}, and every other result that is not named below"
    return f"{what}: recomputed, and the same to one part in {1 / RELATIVE_TOLERANCE:,.0f}."


def _versions(theirs: Tools) -> str:
    ours = Tools.here()
    pairs = {
        "Assay": (theirs.assay, ours.assay),
        "analysis code": (theirs.analysis, ours.analysis),
        **{name: (theirs.libraries.get(name), each) for name, each in ours.libraries.items()},
    }
    listed = (f"{name} {was} (you have {now})" for name, (was, now) in pairs.items() if was != now)
    return f"It names {', '.join(listed) or 'other libraries'}."


def _withheld(bundle: Bundle) -> list[str]:
    sentences = []
    if withheld := [kind for kind in KINDS if kind not in bundle.manifest.included]:
        sentences.append(f"What is withheld: {', '.join(withheld)}.")
    topics = [_ON_TRUST.get(each, (each, "other")) for each in sorted(bundle.record.on_trust)]
    if bundle.record.used.calls and "transcripts" in withheld:
        topics.append(("some calls, but for their total usage", "transcripts"))
    if topics:
        listed = "; ".join(f"{what} (until {kind} are opened)" for what, kind in topics)
        sentences.append(f"These numbers in {EXTRACTS} are the author's word: {listed}.")
    return sentences


def _one_line(text: str) -> str:
    """Shorten and flatten a bundle's text, which must not steer the terminal or fake a line."""
    half = _MOST_CHARACTERS // 2
    short = text if len(text) <= _MOST_CHARACTERS else f"{text[:half]} … {text[-half:]}"
    return " ".join(printable(short).split())
