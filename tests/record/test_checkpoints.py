import base64
import hashlib
import json

from support.data import public

from assay.record.anchors.checkpoints import checkpoint_paths, merkle_roots, open_note


def test_roots_agree_with_the_rfc_6962_vectors():
    vectors = json.loads(public("provenance-vectors/rfc6962.json").read_text())
    roots = merkle_roots(map(bytes.fromhex, vectors["leaves_hex"]), range(9))
    assert [roots[size].hex() for size in range(9)] == vectors["roots_by_size"]


def test_the_c2sp_example_note_opens_and_an_edited_one_does_not():
    vector = json.loads(public("provenance-vectors/signed-note.json").read_text())
    note = vector["note"].encode()
    assert open_note(note, vector["vkey"]) == b"This is an example message.\n"
    assert open_note(note.replace(b"message", b"massage"), vector["vkey"]) is None


def test_the_plan_the_seal_and_the_scores_each_have_a_checkpoint(finished):
    record = finished.record()
    types = [json.loads(line)["type"] for line in record.ledger.path.read_text().splitlines()]
    assert [types[int(path.name) - 1] for path in checkpoint_paths(record)] == [
        "freeze",
        "seal",
        "grade",
    ]


def test_roots_agree_with_the_recursive_definition_at_every_size():
    def root(leaves):
        if len(leaves) == 1:
            return hashlib.sha256(b"\x00" + leaves[0]).digest()
        split = 1 << (len(leaves) - 1).bit_length() - 1
        return hashlib.sha256(b"\x01" + root(leaves[:split]) + root(leaves[split:])).digest()

    leaves = [b"%d" % number for number in range(70)]
    roots = merkle_roots(leaves, range(1, 71))
    assert all(roots[size] == root(leaves[:size]) for size in range(1, 71))
    assert merkle_roots(leaves, {37})[37] == roots[37]


def test_openssl_accepts_each_signature_and_each_stamp(author, authority):
    record = author.plan(authority.entry).anchor()
    key = base64.b64decode(record.state.freeze.key.split("+", 2)[2])[1:]
    (authority.folder / "key.der").write_bytes(bytes.fromhex("302a300506032b6570032100") + key)
    paths = checkpoint_paths(record)
    assert len(paths) == 3
    for path in paths:
        text, _, line = path.read_bytes().partition(b"\n\n")
        (authority.folder / "text").write_bytes(text + b"\n")
        (authority.folder / "sig").write_bytes(base64.b64decode(line.split()[-1])[4:])
        command = "pkeyutl -verify -pubin -keyform DER -inkey key.der -rawin -in text -sigfile sig"
        assert b"Verified Successfully" in authority.openssl(*command.split())
        (stamp,) = path.parent.glob(f"{path.name}.*.tsr")
        files = ("-data", path, "-in", stamp, "-CAfile", authority.roots)
        assert b"Verification: OK" in authority.openssl("ts", "-verify", *files)
