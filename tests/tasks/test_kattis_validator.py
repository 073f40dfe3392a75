import pytest

from assay.tasks.kattis import validator as kattis_validator
from assay.tasks.kattis.validator import accepts, read_flags


@pytest.mark.parametrize("chunk", [2, 1 << 20])
@pytest.mark.parametrize(
    ("flags", "answer", "output", "accepted"),
    [
        ("", "Yes 12\n", "  yES\r\n12", True),
        ("", "1 2\n", "12\n", False),
        ("", "1\n", "1 1\n", False),
        ("", "1 1\n", "1\n", False),
        ("", "1.0\n", "1\n", False),
        ("", "\n", "", True),
        ("case_sensitive", "Yes\n", "yes\n", False),
        ("space_change_sensitive", "a b\n", "A b\n", True),
        ("space_change_sensitive", "a b\n", "a  b\n", False),
        ("space_change_sensitive", "a b\n", "a b", False),
        ("float_absolute_tolerance 1e-8", "0.5 no", "5.00000005e-1 NO", True),
        ("float_absolute_tolerance 1e-8", "1000", "1000.0000001", False),
        ("float_relative_tolerance 1e-8", "1000", "1000.0000001", True),
        ("float_relative_tolerance 1e-8", "0", "1e-12", False),
        ("float_tolerance 0.1", "0 100", "0.05 105", True),
        ("float_tolerance 0.1", "10", "nan", False),
        ("float_tolerance 0.1", "10", "1_0", False),
        ("float_tolerance 0.1", "0", "", False),
    ],
)
def test_output_is_compared_as_the_format_says(
    tmp_path, monkeypatch, chunk, flags, answer, output, accepted
):
    monkeypatch.setattr(kattis_validator, "_CHUNK", chunk)
    (tmp_path / "answer").write_text(answer)
    (tmp_path / "output").write_text(output)
    assert accepts(tmp_path / "answer", tmp_path / "output", read_flags(flags.split())) == accepted
