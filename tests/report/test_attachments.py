from assay.record.blobs import Blobs
from assay.record.imports import Turn
from assay.report.attachments import MOST_IN_FILE, Attachments, shorten, shorten_turns
from assay.study.layout import Study


def test_long_text_keeps_both_ends_and_counts_the_rest():
    assert shorten("ab123yz", 4) == "ab\n[… 3 characters cut …]\nyz"
    assert shorten("abyz", 4) == "abyz"


def test_a_long_conversation_keeps_its_first_and_last_turns():
    turns = [Turn("tool", f"{number:>1000}") for number in range(500)]
    kept = shorten_turns(turns)
    assert (kept[0], kept[-1]) == (turns[0], turns[-1])
    assert Turn("cut", f"[… {501 - len(kept)} turns cut …]") in kept
    assert sum(len(turn.text) for turn in kept) <= MOST_IN_FILE


def test_a_full_page_still_names_each_blob(tmp_path):
    blobs = Blobs(Study(tmp_path, "s"))
    first, second = (blobs.put("patch", text) for text in (b"12345", b"678"))
    attachments = Attachments(blobs, room=5)
    assert [attachments.add(blob) for blob in (first, second, first)] == [0, 1, 0]
    assert [each.content for each in attachments.embedded] == ["12345", None]
    assert attachments.embedded[1].sha256 == second.sha256


def test_a_request_nested_too_deeply_spoils_only_its_own_transcript(tmp_path):
    blobs = Blobs(Study(tmp_path, "s"))
    piece = b"[" * 5000 + b"]" * 5000
    line = b'{"type":"request","number":1,"path":"/messages",'
    line += b'"new_pieces":[%s],"fields":{"system":0}}\n'
    attachments = Attachments(blobs)
    attachments.add(blobs.put("transcript", line % piece))
    assert "cannot be shown" in attachments.embedded[0].content[-1].text
