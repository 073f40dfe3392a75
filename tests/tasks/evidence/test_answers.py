import pytest

from assay.tasks.evidence.answers import MAX_OUTPUT_BYTES, AnswerRecord, read_answer

ITEM = '{"entity": "\xc4x", "document": "a", "excerpt": "see ``` x", "confidence": 0.9}'
LIST = f"[{ITEM}]"
RECORD = AnswerRecord("\xc4x", "a", "see ``` x")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "text",
    [
        LIST,
        ITEM,
        f'{{"records": {LIST}}}',
        f"```json\n{LIST}\n```",
        f"```json {LIST}```",
        f"Found [1]:\r\n```sh\r\ncorpus list\r\n```\r\n~~~~\r\n{LIST}\r\n~~~~\r\nDone.",
        f"```\n{LIST}",
    ],
)
def test_answer_is_read_as_a_person_would(text, encoding):
    assert read_answer(text.encode(encoding)) == (RECORD,)


@pytest.mark.parametrize("data", [b"", b" \n", b"\xef\xbb\xbf", b"[]", b"None:\n```json\n```"])
def test_empty_output_is_an_answer_with_no_records(data):
    assert read_answer(data) == ()


def test_bad_record_is_kept_without_spoiling_the_rest():
    data = f'[{ITEM}, null, {{"entity": "\\ud800", "excerpt": {"9" * 5000}}}]'.encode()
    assert read_answer(data) == (RECORD, AnswerRecord("", "", ""), AnswerRecord("?", "", ""))


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda: b"I found nothing.", "not JSON"),
        (lambda: LIST[:-1].encode(), "not JSON"),
        (lambda: b"\xff\x00", "not UTF-8"),
        (lambda: b"42", "not a list"),
        (lambda: b'["Ax"]', "none of its items"),
        (lambda: b"[" * 100_000, "nested"),
        (lambda: b"[" * 21 + b"]" * 21, "nested"),
        (lambda: b" " * (MAX_OUTPUT_BYTES + 1), "larger"),
        (lambda: b"[" + b"[]," * 2_000_000, "commas"),
        (lambda: b"[" + b"0," * 100_000 + b"0]", "100,000 records"),
        (lambda: b"```\n" * 100_000, "fenced blocks"),
        (lambda: b"```\nx" + b"`" * 500_000 + b"x", "not JSON"),
        (lambda: f"```\n[]\n```\n```\n{LIST}\n```".encode(), "different answers"),
    ],
)
def test_unreadable_output_fails_with_a_reason(make, reason):
    assert reason in read_answer(make()).reason


def test_synthesis_may_be_as_large_as_its_packets():
    assert read_answer(b" " * MAX_OUTPUT_BYTES + LIST.encode(), packets=2) == (RECORD,)
