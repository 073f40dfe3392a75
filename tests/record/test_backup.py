"""Git, or anything else, takes the ledger from under a command that is writing it."""

import re
import subprocess
from decimal import Decimal

import pytest
from support.study import git

from assay.costs.calls import Call
from assay.gateway.journal import Journal
from assay.record import entries
from assay.record.backup import Backup, Displaced
from assay.record.blobs import pack
from assay.record.store import Record
from assay.study.keys import Key
from assay.study.layout import Study
from assay.study.pins import Pins


def start(record, task):
    note = record.blobs.put_packed(*pack("note", task.encode(), ""))
    return record.ledger.append(entries.Start(Key("main", task, "c", 1), 1, ""), note)


def files_under(folder):
    found = (path for path in folder.rglob("*") if path.is_file() and "locks" not in path.parts)
    return {path: path.read_bytes() for path in found}


@pytest.fixture
def study(tmp_path):
    """Its record is committed as it was frozen."""
    study = Study(tmp_path / "study", "s")
    record = Record(study)
    freeze = entries.Freeze("s", "key", 2, Pins("", "", ""))
    record.ledger.append(freeze, record.blobs.put("plan", b"{}"))
    git(study.root, "init", "-q")
    git(study.root, "add", ".")
    git(study.root, "commit", "-qm", "Frozen")
    return study


def cut(study):
    ledger = study.record / "ledger.jsonl"
    ledger.write_bytes(ledger.read_bytes()[:-200])


SETBACKS = {
    "stash": lambda study: git(study.root, "stash"),
    "reset": lambda study: git(study.root, "reset", "--hard"),
    "cut": cut,
    "remove": lambda study: (study.record / "ledger.jsonl").unlink(),
}


@pytest.mark.parametrize("how", SETBACKS)
def test_no_writer_touches_a_ledger_that_was_set_back_and_it_can_be_restored(study, how):
    idle, busy = Record(study), Record(study)
    start(busy, "a")
    start(busy, "b")
    whole = files_under(study.record)
    SETBACKS[how](study)
    left = files_under(study.record)
    for record in (idle, busy):  # the idle one has seen none of what was taken
        with pytest.raises(Displaced, match="while it was in use"):
            start(record, "c")
    assert files_under(study.record) == left
    Backup(study).restore()
    assert files_under(study.record) == whole
    assert start(idle, "c") == 3


def test_a_ledger_is_not_restored_without_its_blobs_and_the_stash_can_be_popped(study):
    record = Record(study)
    start(record, "a")
    git(study.root, "stash", "-u")
    with pytest.raises(Displaced):
        start(record, "a")
    Backup(study).restore()
    with pytest.raises(Displaced, match="git stash pop") as refusal:
        Backup(study).require_agreement()
    assert "brings them back" not in str(refusal.value)
    git(study.root, "stash", "pop")
    assert start(record, "b") == 2


def test_a_ledger_that_was_set_back_at_rest_is_refused_with_a_command_that_mends_it(study):
    start(Record(study), "a")
    git(study.root, "reset", "--hard")
    Backup(study).restore()
    with pytest.raises(Displaced, match="bought twice") as refusal:
        Record(study).ledger.append(entries.Recovery())
    subprocess.run(re.findall("`(cp .*?)`", str(refusal.value))[0].split(), cwd=study.root)
    assert start(Record(study), "b") == 2


def test_another_history_is_never_overwritten(study):
    record = Record(study)
    start(record, "a")
    record.ledger.path.write_bytes(other := record.ledger.path.read_bytes().replace(b'"a"', b'"z"'))
    with pytest.raises(Displaced):
        record.ledger.refresh()
    Backup(study).restore()
    assert record.ledger.path.read_bytes() == other


@pytest.mark.parametrize("damage", [lambda copy: b"", lambda copy: copy[:-9] + bytes(900)])
def test_a_backup_that_a_crash_spoiled_is_made_again(study, damage):
    start(Record(study), "a")
    copy = study.record / "locks/backup.jsonl"
    copy.write_bytes(damage(copy.read_bytes()))
    start(record := Record(study), "b")
    assert copy.read_bytes() == record.ledger.path.read_bytes()


def test_nothing_is_written_where_a_study_used_to_be(study, tmp_path):
    record = Record(study)
    study.root.rename(tmp_path / "moved")
    for write in (lambda: start(record, "a"), lambda: record.ledger.append(entries.Recovery())):
        with pytest.raises(Displaced, match="moved"):
            write()
    assert not study.root.exists()


def test_a_journal_outlasts_a_stash_and_a_move_and_reaches_a_clone(study, tmp_path):
    (study.record / "open").mkdir()
    journal = Journal(study.record / "open/1")
    calls = [Call(number, "chat", "m", 0, Decimal(1)) for number in (1, 2, 3)]
    journal.write_call(calls[0])
    git(study.root, "add", ".")
    git(study.root, "commit", "-qm", "After a crash")
    git(tmp_path, "clone", "-q", study.root, "clone")
    assert Journal(tmp_path / "clone/record/s/open/1").calls() == calls[:1]
    journal.write_call(calls[1])
    git(study.root, "stash", "-u")
    study.root.rename(tmp_path / "moved")
    journal.write_call(calls[2])
    assert Journal(tmp_path / "moved/record/s/open/1").calls() == calls
