"""Text reads the same however an editor or a shell saved it."""

import pytest

from assay.common.files import as_utf8, decode_text

TEXT = "naïve 名前 \U0001f600\r\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_chooses_the_encoding_and_is_dropped(encoding):
    saved = f"\ufeff{TEXT}".encode(encoding)
    assert decode_text(saved) == TEXT
    assert as_utf8(saved) == TEXT.encode()


def test_an_unmarked_file_is_utf8_and_its_encoding_is_never_guessed():
    assert decode_text(TEXT.encode()) == TEXT
    latin = "naïve".encode("latin-1")
    with pytest.raises(UnicodeDecodeError):
        decode_text(latin)
    assert as_utf8(latin) == latin
