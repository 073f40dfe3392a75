import os

import pytest

from assay.record import blob_checks as survey
from assay.record.blobs import Blobs
from assay.study import digests
from assay.study.layout import Study


@pytest.fixture(params=[0, 1 << 30], ids=["apart", "in process"])
def study(request, tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_NS", -(10**10))
    monkeypatch.setattr(survey, "_LARGE_LEDGER_BYTES", request.param)
    study = Study(tmp_path, "s")
    study.record.mkdir(parents=True)
    (study.record / "ledger.jsonl").touch()
    return study


def put(study, numbers):
    blobs = Blobs(study)
    return [blobs.path(blobs.put("patch", b"%4d" % number)) for number in numbers]


def sound(study, thorough=False):
    with survey.surveying(study, thorough=thorough) as found:
        return set(list(found)[1:])


def test_a_blob_that_is_changed_moved_or_removed_is_not_sound(study):
    changed, moved, removed, kept = put(study, range(4))
    assert len(sound(study)) == 4
    was = changed.stat()
    while changed.stat().st_ctime_ns == was.st_ctime_ns:
        changed.write_bytes(b"same")
    os.utime(changed, ns=(was.st_atime_ns, was.st_mtime_ns))
    moved.rename(kept.with_name(moved.name))
    removed.unlink()
    assert sound(study) == sound(study) == {kept.name}


@pytest.mark.parametrize("study", [1 << 30], indirect=True)
def test_only_new_blobs_are_read_unless_it_is_thorough(study, monkeypatch):
    put(study, range(3))
    sound(study)
    read, digest_file = [], digests.digest_file
    monkeypatch.setattr(digests, "digest_file", lambda path: read.append(path) or digest_file(path))
    (new,) = put(study, [3])
    assert (len(sound(study)), read) == (4, [str(new)])
    assert (len(sound(study, thorough=True)), len(read)) == (4, 5)
