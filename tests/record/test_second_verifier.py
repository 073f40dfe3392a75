"""docs/record.md is enough to check a record: a verifier that follows it agrees with Assay."""

import ast
import shutil
from pathlib import Path

import pytest
from record import second_verifier
from record.second_verifier import Refused, verify
from record.test_protocol import BREACHES, change_the_lock
from support.rechained import STORED, Rechained

from assay.errors import AssayError
from assay.record.audit import audit

NAMES = sorted(path.name for path in STORED.iterdir())
ROOTS = STORED / "v1-reanalysed/config/tsa.pem"


@pytest.fixture
def stamped(tmp_path):
    return Path(shutil.copytree(STORED / "v1-reanalysed/record/s", tmp_path / "s"))


def test_it_imports_nothing_of_assay():
    tree = ast.walk(ast.parse(Path(second_verifier.__file__).read_text()))
    imports = [ast.unparse(each) for each in tree if isinstance(each, ast.Import | ast.ImportFrom)]
    assert imports and not [each for each in imports if "assay" in each or "support" in each]


@pytest.mark.parametrize("name", NAMES)
def test_it_accepts_every_stored_record_and_each_time_stamp(name):
    folder = STORED / name / "record/s"
    assert verify(folder, ROOTS) == len(list(folder.glob("checkpoints/*.tsr")))


def test_it_accepts_what_assay_writes_today(finished):
    assert verify(finished.root / "record/s") == 0


def flip(path, at):
    content = bytearray(path.read_bytes())
    content[at] = ord("B" if content[at] == ord("A") else "A")
    path.write_bytes(content)


def edit_lines(folder, change):
    ledger = folder / "ledger.jsonl"
    ledger.write_bytes(b"".join(change(ledger.read_bytes().splitlines(keepends=True))))


def swap_stamps(folder):
    first, second, *_ = sorted(folder.glob("checkpoints/*.tsr"))
    first.write_bytes(second.read_bytes())


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda s: edit_lines(s, lambda it: [it[0], b" " + it[1], *it[2:]]), "chain"),
        (lambda s: edit_lines(s, lambda it: [it[0], it[2], it[1], *it[3:]]), "order"),
        (lambda s: edit_lines(s, lambda it: it[:-1]), "head"),
        (lambda s: next(s.glob("blobs/*/*")).write_bytes(b"other"), "blob"),
        (lambda s: next(s.glob("blobs/*/*")).unlink(), "blob"),
        (lambda s: flip(s / "checkpoints/1", -20), "signature"),
        (lambda s: flip(s / "checkpoints/1", 40), "checkpoint text"),
        (swap_stamps, "time stamp"),
    ],
)
def test_it_refuses_damage(stamped, damage, why):
    damage(stamped)
    with pytest.raises(Refused, match=why):
        verify(stamped, ROOTS)


def test_it_refuses_a_ledger_that_was_chained_again_without_the_key(tmp_path):
    forged = Rechained("v1", tmp_path)
    forged.write()
    verify(forged.folder)
    shutil.copytree(STORED / "v1/record/s/checkpoints", forged.folder / "checkpoints")
    with pytest.raises(Refused, match="checkpoint text"):
        verify(forged.folder)


@pytest.mark.parametrize(("name", "edit"), [it[:2] for it in BREACHES if it[1] != change_the_lock])
def test_it_refuses_each_breach_of_the_plan(name, edit, tmp_path):
    edit(forged := Rechained(name, tmp_path))
    forged.write()
    with pytest.raises(Refused):
        verify(forged.folder)


def accepts(check, refusal):
    try:
        check()
    except refusal:
        return False
    return True


@pytest.mark.parametrize("name", NAMES)
def test_it_agrees_with_assay_on_a_record_with_any_one_entry_made_idle_or_repeated(name, tmp_path):
    forged = Rechained(name, tmp_path)
    honest, verdicts = forged.entries, set()
    for seq, entry in list(enumerate(honest))[1:]:
        idle = [*honest[:seq], entry | {"type": "recovery"}, *honest[seq + 1 :]]
        for forged.entries in (idle, [*honest, entry]):
            theirs = accepts(lambda: audit(forged.open()), AssayError)
            assert accepts(lambda: verify(forged.folder), Refused) == theirs, entry
            verdicts.add(theirs)
    assert verdicts == {True, False}
