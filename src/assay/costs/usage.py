"""Reads each API's usage report as five counts that do not overlap. No other file knows how."""

from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any

from msgspec.structs import astuple

from assay.record.entries import Usage

RawUsage = dict[str, Any]

USAGE_RULES = 2
"""The version of the rules below. A call is always read by the version that it was recorded with,
so that the spend in the ledger can be checked. Version 2 added the cache counts of proxies, cache
counts that pass the prompt's, and a provider's stated cost."""
_TICKS_IN_A_DOLLAR = 10**10


def _anthropic(raw: RawUsage) -> Usage:
    """Read Anthropic's report. Compaction is billed, but reported only among the iterations."""
    compactions = [each for each in raw.get("iterations") or () if each["type"] == "compaction"]
    return (
        total_usage(map(_anthropic_pass, [raw, *compactions]))
        if compactions
        else _anthropic_pass(raw)
    )


def _anthropic_pass(raw: RawUsage) -> Usage:
    """Read one iteration, whose `input_tokens` leaves out everything cached."""
    lifetimes = raw.get("cache_creation") or {}
    hour = lifetimes.get("ephemeral_1h_input_tokens") or 0
    minutes = lifetimes.get("ephemeral_5m_input_tokens") or 0
    written = raw.get("cache_creation_input_tokens") or hour + minutes
    read = raw.get("cache_read_input_tokens") or 0
    return Usage(raw["input_tokens"], read, written - hour, hour, raw["output_tokens"])


def _openai(raw: RawUsage, input_name: str, output_name: str, rules: int) -> Usage:
    """Read either of OpenAI's reports, whose input count includes cache reads and writes."""
    details, prompt, hour = raw.get(f"{input_name}_details") or {}, raw[input_name], 0
    read = (
        details.get("cached_tokens")
        or raw.get("prompt_cache_hit_tokens")
        or raw.get("cached_tokens")
        or 0
    )
    written = details.get("cache_write_tokens") or 0
    # Some servers leave reasoning out of the output count, though it is billed and in the total.
    output = max(raw[output_name], (raw.get("total_tokens") or 0) - prompt)
    if rules > 1:
        # A proxy in front of Claude, such as LiteLLM, keeps Anthropic's names for the cache.
        read = read or raw.get("cache_read_input_tokens") or 0
        written = (
            written
            or details.get("cache_creation_tokens")
            or raw.get("cache_creation_input_tokens")
            or 0
        )
        lifetimes = details.get("cache_creation_token_details") or {}
        hour = lifetimes.get("ephemeral_1h_input_tokens") or 0
        if counts_cache_twice(raw):
            read = 0
        elif read > prompt and not written:  # Grok on Azure counts its cache apart.
            prompt += read
    return Usage(prompt - read - written, read, written - hour, hour, output)


def counts_cache_twice(raw: RawUsage) -> bool:
    """Return whether tokens count as both written and read, as Gemini's do on OpenRouter."""
    match raw:
        case {
            "prompt_tokens": int(prompt),
            "prompt_tokens_details": {"cached_tokens": int(read), "cache_write_tokens": int(wrote)},
        }:
            return read == wrote <= prompt < read + wrote
    return False


def _gemini(raw: RawUsage) -> Usage:
    """Read Gemini's report.

    Its prompt count includes cache reads, thoughts are counted apart, and a zero is left out.
    """
    read = raw.get("cachedContentTokenCount", 0)
    prompt = raw["promptTokenCount"] + raw.get("toolUsePromptTokenCount", 0)
    output = raw.get("candidatesTokenCount", 0) + raw.get("thoughtsTokenCount", 0)
    return Usage(prompt - read, read, 0, 0, output)


_READERS: dict[str, Callable[[RawUsage, int], Usage]] = {
    "anthropic": lambda raw, _: _anthropic(raw),
    "responses": lambda raw, rules: _openai(raw, "input_tokens", "output_tokens", rules),
    "chat": lambda raw, rules: _openai(raw, "prompt_tokens", "completion_tokens", rules),
    "gemini": lambda raw, _: _gemini(raw),
}


def read_usage(dialect: str, raw: RawUsage | None, rules: int = USAGE_RULES) -> Usage | None:
    """Return a call's tokens, or None (unknown, not zero) for an absent or impossible report."""
    try:
        usage = _READERS[dialect](raw or {}, rules)
    except (KeyError, TypeError, AttributeError):
        return None
    counts = astuple(usage)
    possible = all(type(count) is int and 0 <= count < 10**12 for count in counts) and any(counts)
    return usage if possible else None


def stated_usd(raw: RawUsage | None) -> Decimal | None:
    """Return the cost that the provider gives for the call, as OpenRouter and xAI do."""
    match raw:
        case {"cost_in_usd_ticks": int(ticks)}:
            stated = Decimal(ticks) / _TICKS_IN_A_DOLLAR
        # With the user's own key, `cost` is only OpenRouter's fee, and the vendor bills the rest.
        case {
            "is_byok": True,
            "cost": int() | float() as fee,
            "cost_details": {"upstream_inference_cost": int() | float() as rest},
        }:
            stated = Decimal(str(float(fee))) + Decimal(str(float(rest)))
        case {"is_byok": False, "cost": int() | float() as cost}:
            stated = Decimal(str(float(cost)))
        case _:
            return None
    # Rounding takes away the noise of the provider's floating point.
    return round(stated, 12) if stated.is_finite() and 0 <= stated < 10**6 else None


def input_tokens(usage: Usage) -> int:
    """Return all the input tokens, cached or not."""
    return sum(astuple(usage)) - usage.output_tokens


def total_usage(usages: Iterable[Usage]) -> Usage:
    return Usage(*map(sum, zip(*map(astuple, usages), strict=True)))
