import os
from datetime import UTC, datetime, timedelta

import pytest
from support.anchors import BRANCH, Authority, silent_port
from support.study import git

from assay.errors import AssayError
from assay.record.anchors import remote as remotes
from assay.record.anchors.checkpoints import checkpoint_paths, sign_head
from assay.record.anchors.trust import Trust, assess, claimed_label
from assay.record.entries import Recovery


def says(sentences, words):
    return any(words in each for each in sentences)


def signed_notes(author):
    """Those of the plan, the seal and the scores, which no anchor has seen."""
    return [path.read_bytes() for path in checkpoint_paths(author.plan().anchor())]


def test_the_label_rests_on_what_the_reader_brings_and_nothing_is_written(
    author, authority, remote, tmp_path
):
    record = author.plan(authority.entry, remote.entry).anchor()
    before = author.folder.files(".")
    asked = []
    remote.server.verify_request = authority.server.verify_request = lambda *_: asked.append(1)
    with Authority(tmp_path / "another", "Other") as another:
        untrusted = assess(record, Trust((another.roots,)))
    stamped = assess(record, Trust((authority.roots,)))
    assert (claimed_label(record), asked) == ("witnessed", [])
    assert (untrusted.label, stamped.label) == ("self-attested", "time-stamped")
    assert says(untrusted.unchecked, "3 stamp(s) lead to no root that you gave")
    for words in ("saw the plan by 20", "saw the head by 20", "No entry follows", "Each seal"):
        assert says(stamped.checked, words)
    assert says(stamped.unchecked, "a rival or a longer history may exist")
    down = assess(record, Trust(witnesses=(remote.url,)))
    assert down.label == "self-attested" and says(down.unchecked, "cannot be reached")
    remote.server.verify_request = lambda *_: True
    assert assess(record, Trust(witnesses=(remote.url,))).label == "witnessed"
    assert author.folder.files(".") == before


def test_only_an_anchor_declared_independent_is_claimed(author, authority, remote):
    own = remote.entry | {"independent": False}
    assert claimed_label(author.plan(authority.entry, own).anchor(1)) == "time-stamped"
    assert claimed_label(author.plan(authority.entry | {"independent": False}).anchor(1)) == (
        "self-attested"
    )


def test_anchors_that_first_saw_the_study_after_its_runs_earn_nothing(author, authority, remote):
    record = author.plan(authority.entry, remote.entry).anchor(author.size)
    found = assess(record, Trust((authority.roots,), (remote.url,)))
    assert found.label == "self-attested"
    assert says(found.checked, "saw the head by")
    assert says(found.unchecked, "did not take the plan before the first run")
    assert says(found.unchecked, "No stamp shows that the plan came before")
    assert says(found.unchecked, "Not every seal")


def test_an_anchor_that_saw_only_the_plan_earns_nothing(author, authority, remote):
    trust = Trust((authority.roots,), (remote.url,))
    author.plan(authority.entry, remote.entry).anchor(1)
    author.write()
    sign_head(author.folder.record())
    found = assess(author.folder.record(), trust)
    assert found.label == "self-attested"
    assert says(found.unchecked, f"{author.size - 1} entries follow the latest anchor")
    record = author.anchor(author.size)
    record.ledger.append(Recovery())
    found = assess(record, trust)
    assert found.label == "witnessed" and says(found.unchecked, "1 entries follow")


@pytest.mark.parametrize("hours", [-24, 24, "unreadable", "too long"])
def test_stamps_earn_nothing_if_the_records_own_times_do_not_lie_between_them(
    author, authority, hours
):
    if hours == "too long":
        author.of_type("finish")[0]["body"]["wall_seconds"] = 86_400
    elif hours == "unreadable":
        author.of_type("start")[0]["time"] = "yesterday"
    else:
        for entry in author.entries:
            entry["time"] = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
    found = assess(author.plan(authority.entry).anchor(), Trust((authority.roots,)))
    assert found.label == "self-attested"
    assert says(found.unchecked, "its runs did not fall between")


def test_a_plan_pushed_late_or_merged_in_is_not_taken_for_the_first(author, remote):
    plan, _, head = signed_notes(author)
    record, trust = author.folder.record(), Trust(witnesses=(remote.url,))
    late = remote.commit(head)
    remote.commit(head, remote.commit(plan, late))
    assert assess(record, trust).label == "self-attested"
    remote.commit(head, remote.commit(plan), late)
    assert assess(record, trust).label == "self-attested"
    remote.commit(head, remote.commit(plan))
    assert assess(record, trust).label == "witnessed"


def test_a_hostile_remote_is_refused_in_one_line(author, remote, monkeypatch):
    plan, _, head = signed_notes(author)
    record, trust = author.folder.record(), Trust(witnesses=(remote.url,))
    first = remote.commit(plan)
    monkeypatch.setattr(remotes, "MAX_FETCH_BYTES", 100_000)
    for content, options, cause in (
        (head, {"name": "other"}, "is not a checkpoint"),
        (b"../../secrets", {"mode": "120000"}, "is not a checkpoint"),
        (head + b"\n" * 70_000, {}, "is not a checkpoint"),
        (head.replace(b"assay/s", b"assay/t"), {}, "is not a signed checkpoint"),
        (bytes(2_000_000), {}, "holds far more than checkpoints"),
        (os.urandom(400_000), {}, "cannot be read: (?!its branch)"),
    ):
        odd = remote.commit(content, first, **options)
        remote.commit(head, first, odd)  # on the side of a merge
        with pytest.raises(AssayError, match=cause) as caught:
            assess(record, trust)
        assert "\n" not in str(caught.value)
    git(remote.path, "update-ref", "-d", BRANCH)
    assert says(assess(record, trust).unchecked, "holds nothing of this study")


def test_a_remote_that_hangs_is_given_up_and_its_password_not_shown(author, monkeypatch):
    monkeypatch.setattr(remotes, "TIMEOUT_SECONDS", 0.1)
    with silent_port() as port:
        trust = Trust(witnesses=(f"http://me:sesame@127.0.0.1:{port}/witness.git",))
        found = assess(author.folder.record(), trust)
    assert says(found.unchecked, "did not answer within")
    assert not says(found.unchecked, "sesame")


def test_odd_files_among_the_checkpoints_are_refused(author, authority):
    record, trust = author.plan(authority.entry).anchor(), Trust((authority.roots,))
    folder = author.path / "checkpoints"
    stamp = next(folder.glob("1.*.tsr"))
    for name, make, cause in (
        ("2", lambda path: path.symlink_to(folder / "1"), "is a symbolic link"),
        ("2", os.mkfifo, "is not a file of at most"),
        ("1.x.tsr", lambda path: path.write_bytes(bytes(70_000)), "is not a file of at most"),
        ("1.\x1b.tsr", lambda path: path.write_bytes(b"0"), r"1\. \.tsr is not an RFC 3161"),
        ("2.x.tsr", lambda path: path.hardlink_to(stamp), "a checkpoint that is missing"),
        (f"{author.size}.x.tsr", lambda path: path.hardlink_to(stamp), "does not verify"),
    ):
        make(folder / name)
        with pytest.raises(AssayError, match=cause):
            assess(record, trust)
        (folder / name).unlink()
    assert assess(record, trust).label == "time-stamped"
