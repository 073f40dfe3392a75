from pathlib import Path

import pytest
from support.anchors import Authority, silent_port
from support.data import public

from assay.record.anchors import stamps
from assay.record.anchors.stamps import BadStamp, UnknownAuthority, open_stamp, request_stamp

MESSAGE = b"A checkpoint.\n"
EXPIRED = Path(__file__).with_name("expired")
"""Two stamps of MESSAGE by `openssl ts`, before and after its signer's certificate ran out."""


def ask(authority):
    return request_stamp(authority.url, MESSAGE, authority.roots.read_text())


def test_the_rfc_3161_vectors_pass_and_fail_as_they_should():
    vectors = public("provenance-vectors/rfc3161")
    message, roots = (vectors / "message").read_bytes(), (vectors / "ts_chain.pem").read_text()
    good = (vectors / "response-sha256.tsr").read_bytes()
    assert f"{open_stamp(good, message, roots).time:%F %T}" == "2025-05-09 11:58:55"
    with pytest.raises(BadStamp, match="does not verify"):
        open_stamp(good, message + b".", roots)
    with pytest.raises(BadStamp, match="does not verify"):
        open_stamp((vectors / "response-invalid-signature.tsr").read_bytes(), message, roots)


def test_a_certificate_counts_as_of_the_stamps_time():
    roots = (EXPIRED / "root.pem").read_text()
    stamp = open_stamp((EXPIRED / "in-time.tsr").read_bytes(), MESSAGE, roots)
    assert stamp.authority == "CN=Test stamps"
    with pytest.raises(UnknownAuthority):
        open_stamp((EXPIRED / "too-late.tsr").read_bytes(), MESSAGE, roots)


def test_no_changed_or_missing_byte_moves_a_stamps_time_or_escapes_as_another_error():
    roots, answer = (EXPIRED / "root.pem").read_text(), (EXPIRED / "in-time.tsr").read_bytes()
    true, refused = open_stamp(answer, MESSAGE, roots), 0
    for at in range(len(answer)):
        with pytest.raises(BadStamp):
            open_stamp(answer[:at], MESSAGE, roots)
        changed = answer[:at] + bytes([answer[at] ^ 1 << at % 8]) + answer[at + 1 :]
        try:
            assert open_stamp(changed, MESSAGE, roots) == true
        except BadStamp:
            refused += 1
    assert refused > 0.9 * len(answer)


def test_certificates_out_of_order_are_read(authority):
    authority.configure(certs="root.pem")
    answer, stamp = ask(authority)
    signer, root = (
        authority.openssl("x509", "-in", f"{name}.pem", "-outform", "DER")
        for name in ("signer", "root")
    )
    assert answer.index(signer) < answer.index(root) and signer > root
    assert stamp.authority == "CN=Test stamps"


def test_a_root_that_a_stamp_brings_along_is_not_trusted(authority, tmp_path):
    with Authority(tmp_path / "impostor") as impostor:
        impostor.configure(certs="root.pem")
        answer, _ = ask(impostor)
    with pytest.raises(UnknownAuthority):
        open_stamp(answer, MESSAGE, authority.roots.read_text())


def test_a_refusal_a_replay_a_web_page_and_a_flood_are_no_stamps(authority):
    earlier, _ = ask(authority)
    for answer, cause in (
        (earlier, "Nonce mismatch"),
        (b"<html>Sign in</html>", "is not an RFC 3161 response"),
        (earlier * 100, "is larger than"),
    ):
        authority.alter = lambda _, answer=answer: answer
        with pytest.raises(BadStamp, match=cause):
            ask(authority)
    authority.alter = lambda answer: answer
    authority.configure(digests="sha512")
    with pytest.raises(BadStamp, match=r"is a refusal \(status 2\)"):
        ask(authority)


def test_an_authority_that_hangs_is_given_up(monkeypatch):
    monkeypatch.setattr(stamps, "TIMEOUT_SECONDS", 0.05)
    with silent_port() as port, pytest.raises(BadStamp, match="did not come within"):
        request_stamp(f"http://127.0.0.1:{port}/", MESSAGE, "")
