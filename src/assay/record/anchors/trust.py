"""Assesses how far a record can be trusted against its own author."""

from dataclasses import dataclass
from pathlib import Path

from assay.errors import AssayError, printable
from assay.record.anchors.checkpoints import checkpoint_folder, key_at, verify_own_checkpoints
from assay.record.anchors.timeline import Timeline, lasting_anchors
from assay.record.blobs import damaged
from assay.record.store import Record

SELF_ATTESTED, TIME_STAMPED, WITNESSED = "self-attested", "time-stamped", "witnessed"


@dataclass(frozen=True)
class Trust:
    """What the reader already trusts. None of it may come from the record."""

    tsa_roots: tuple[Path, ...] = ()
    """PEM files of the time-stamping authorities' certificates."""
    witnesses: tuple[str, ...] = ()
    """Git URLs, or paths from the current folder."""
    keys: tuple[str, ...] = ()
    """Verifier keys, as `ORIGIN+ID+KEY`."""
    plan_hash: str | None = None


@dataclass(frozen=True)
class Assessment:
    """The label that a record earns, and sentences on what was and was not checked."""

    label: str
    checked: list[str]
    unchecked: list[str]


def claimed_label(record: Record) -> str:
    """Return the label that the author claims, by the anchors that they declared independent."""
    anchors = lasting_anchors(record)
    if any(each.git for each in anchors):
        return WITNESSED
    return TIME_STAMPED if anchors else SELF_ATTESTED


def registered_hash(record: Record) -> str:
    """Return the hash of the plan that was in force at the first run."""
    return record.state.plans[record.state.registered_index].sha256


def assess(record: Record, trust: Trust) -> Assessment:
    """Assess a record, and raise on a rival history or a bad signature.

    It hashes no blobs, writes nothing in the study, and contacts only the reader's witnesses.
    """
    from assay.record.anchors.checks import AnchorReport  # It is slow to import.

    if not record.frozen:
        raise damaged(f"{record.study.show(record.ledger.path)} has no entry")
    timeline = Timeline(record)
    report = AnchorReport(record, timeline)
    for known, sentence in (
        _check_signatures(record, timeline, trust.keys),
        _check_plan_hash(record, timeline, trust.plan_hash),
    ):
        report.note(known, sentence)
    stamped = report.check_stamps(trust.tsa_roots)
    witnessed = report.check_witnesses(trust.witnesses)
    report.conclude()
    label = WITNESSED if witnessed else TIME_STAMPED if stamped else SELF_ATTESTED
    design = record.plan.design
    if design.imports:
        report.note(False, "Imported results were made elsewhere: no anchor says how or when.")
    if not design.cells:
        label = SELF_ATTESTED
    if label == SELF_ATTESTED:
        report.note(
            False,
            "The author could have rewritten this record, so it is no evidence of preregistration.",
        )
    report.note(
        False,
        "No record shows fabricated output, a look at the scores, a private rehearsal, or the "
        "same study under another name.",
    )
    return Assessment(label, report.checked, report.unchecked)


def _check_signatures(
    record: Record, timeline: Timeline, keys: tuple[str, ...]
) -> tuple[bool, str]:
    """Return whether one of the reader's keys signed the record, and a sentence on that."""
    folder = checkpoint_folder(record)
    for path in (folder, *folder.glob("*")):
        if path.is_symlink():
            raise damaged(f"{printable(record.study.show(path))} is a symbolic link")
    signed = max(verify_own_checkpoints(record), default=0)
    if timeline.bears_on_results(after=signed):
        ledger = record.study.show(record.ledger.path)
        raise damaged(f"no signed checkpoint covers {ledger} from line {signed + 1}")
    # The latest checkpoint covers all before it. Anyone can append a `rekey`, and sign after it.
    key = key_at(record, signed)
    shown = printable(key[:200])
    if not keys:
        changed = "" if key == key_at(record, 1) else " It is not the key that froze the plan."
        return False, (
            f"The checkpoints match the record's own key, {shown}. You gave no key, so nothing "
            f"shows whose that is.{changed}"
        )
    if key not in (each.removeprefix("\ufeff").strip() for each in keys):
        raise AssayError(
            f"The record is signed by {shown}, which is not a key that you gave. Someone else may "
            "have rewritten it. Accept a new key only from its author."
        )
    return True, f"A key that you gave signed {signed} of the {record.ledger.size} entries."


def _check_plan_hash(record: Record, timeline: Timeline, expected: str | None) -> tuple[bool, str]:
    """Return whether the reader's plan is the one that the runs began under, and a sentence."""
    hashes = [blob.sha256 for blob in record.state.plans]
    if expected is None:
        return False, f"You gave no plan hash. The record's first is {printable(hashes[0][:64])}."
    if (expected := expected.strip().lower()) not in hashes:
        raise AssayError(
            f"No plan of this record has the hash {expected}. Give all 64 digits: the record's "
            f"first is {printable(hashes[0][:64])}."
        )
    number = hashes.index(expected)
    since = f"{len(hashes) - 1 - number} amendment(s) follow it."
    if number and record.state.amendments[number - 1].seq >= timeline.plan_sizes[-1]:
        return False, f"The plan that you named is an amendment made after runs began. {since}"
    if expected != (registered := registered_hash(record)):
        return False, (
            f"The plan that you named was replaced before the first run, by {registered}. Where "
            "the results say planned, they mean that one: the table amendments has what changed."
        )
    return True, f"The plan that you named comes before every run in the record. {since}"
