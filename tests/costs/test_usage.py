import pytest

from assay.costs.usage import input_tokens, read_usage
from assay.record.entries import Usage

CHAT = {"prompt_tokens": 1000, "completion_tokens": 50}
RESPONSES = {"input_tokens": 1000, "output_tokens": 50}


@pytest.mark.parametrize(
    ("dialect", "raw"),
    [
        ("anthropic", {"input_tokens": 200, "cache_read_input_tokens": 800, "output_tokens": 50}),
        ("responses", RESPONSES | {"input_tokens_details": {"cached_tokens": 800}}),
        ("chat", CHAT | {"prompt_tokens_details": {"cached_tokens": 800}}),
        ("chat", CHAT | {"prompt_cache_hit_tokens": 800, "prompt_tokens_details": None}),
        ("chat", CHAT | {"cached_tokens": 800}),
    ],
)
def test_1000_input_with_800_cached_is_counted_once(dialect, raw):
    assert read_usage(dialect, raw) == Usage(200, 800, 0, 0, 50)


def test_cache_writes_are_split_by_lifetime_and_are_short_lived_unless_it_says():
    raw = {"input_tokens": 1, "output_tokens": 2, "cache_creation_input_tokens": 100}
    split = {"ephemeral_5m_input_tokens": 30, "ephemeral_1h_input_tokens": 70}
    assert read_usage("anthropic", raw) == Usage(1, 0, 100, 0, 2)
    assert read_usage("anthropic", raw | {"cache_creation": split}) == Usage(1, 0, 30, 70, 2)


def test_compaction_is_added_and_the_other_iterations_are_not():
    own = {"input_tokens": 23_000, "output_tokens": 1000}
    compaction = {"type": "compaction", "input_tokens": 180_000, "output_tokens": 3500}
    raw = own | {"iterations": [compaction, own | {"type": "message"}]}
    assert read_usage("anthropic", raw) == Usage(203_000, 0, 0, 0, 4500)


@pytest.mark.parametrize(("total", "output"), [(1050, 50), (1080, 80)])
def test_reasoning_is_counted_once_whether_or_not_the_output_includes_it(total, output):
    raw = CHAT | {"completion_tokens_details": {"reasoning_tokens": 30}, "total_tokens": total}
    assert read_usage("chat", raw).output_tokens == output


@pytest.mark.parametrize(
    "raw",
    [
        None,
        {},
        {"prompt_tokens": 5},
        {"prompt_tokens": 0, "completion_tokens": 0},
        CHAT | {"prompt_tokens": "1000"},
        CHAT | {"completion_tokens": None},
        CHAT | {"completion_tokens": -1},
        CHAT | {"prompt_tokens_details": {"cached_tokens": 600, "cache_write_tokens": 500}},
    ],
)
def test_absent_or_impossible_usage_is_unknown(raw):
    assert read_usage("chat", raw) is None


DETAILS = {"cached_tokens": 900, "cache_write_tokens": 50}
CACHED = {"cache_read_input_tokens": 900, "cache_creation_input_tokens": 50}
GEMINI = {"promptTokenCount": 1000, "candidatesTokenCount": 20, "thoughtsTokenCount": 30}


@pytest.mark.parametrize(
    ("dialect", "raw", "written"),
    [
        ("anthropic", {"input_tokens": 50, "output_tokens": 50} | CACHED, 50),
        ("responses", RESPONSES | {"input_tokens_details": DETAILS}, 50),
        ("chat", CHAT | {"prompt_tokens_details": DETAILS}, 50),
        ("chat", CHAT | {"prompt_tokens_details": DETAILS} | CACHED, 50),
        ("gemini", GEMINI | {"cachedContentTokenCount": 900}, 0),  # it reports no writes
    ],
)
def test_papers_1000_900_50_record_is_1000_input_tokens_and_90_percent_cached(
    dialect, raw, written
):
    usage = read_usage(dialect, raw)
    assert usage == Usage(100 - written, 900, written, 0, 50)
    assert (input_tokens(usage), usage.cache_read_tokens / input_tokens(usage)) == (1000, 0.9)
