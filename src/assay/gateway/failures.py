"""Decides whose fault a failed call is, and how long to retry it, alike for every harness."""

import random
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Literal

FIRST_WAIT_SECONDS = 0.5
MAX_WAIT_SECONDS = 240
"""The longest that one request waits for retries. Past it, harnesses give up in their own ways."""
_THROTTLED_PATIENCE = 4
"""How many times as long a rate limit is retried. It will pass, and giving up wastes the run."""

Fault = Literal["request", "context_overflow", "content_policy", "transient", "account"]
"""The kind of a call's failure.

The first three are the agent's. `transient` is worth a retry, and `account` is the user's to fix.
"""
RateLimit = Literal["passing", "permanent"]
"""The kind of a rate limit. A permanent one is too low for this request, so no wait can help."""

# These patterns are narrow, because an error can quote the agent's own words.
_CREDENTIAL = re.compile(
    r"insufficient_quota|credit balance is too low|billing_(error|hard_limit|not_active)"
    r"|(usage|spend)_limit_reached|API usage limits|(authentication|permission)_error"
    r"|invalid_api_key|API key not valid|Incorrect API key|organization has been disabled"
    r"|API_KEY_INVALID|FAILED_PRECONDITION|quotaId\W+\w*PerDay|credits are depleted|spending cap"
    r"|used all available credits|Too many tokens per day",
    re.I,
)
_WRONG_MODEL = re.compile(
    r"model_not_found|not a valid model|model not exist|\"model: |model \S+ does not exist"
    r"|is not found for API version|DeploymentNotFound|No allowed providers"
    r"|No endpoints found(?! that support \w+ input)"
    r"|model identifier is invalid|have access to (the )?model|on-demand throughput",
    re.I,
)
_THROTTLED = re.compile(r"in_flight_budget_exhausted|ServiceQuotaExceededException")
"""These are rate limits, whatever their status suggests."""
_RATE_LIMIT_CODE = re.compile(
    r"rate_limit\w*|too_many_requests|ThrottlingException|RESOURCE_EXHAUSTED", re.I
)
_NEVER_FITS = re.compile(r"Request too large for .{0,300}tokens per", re.I)
_OVERFLOW = re.compile(
    r"context.(length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
    r"|request_too_large|input token count.{0,20} exceeds",
    re.I,
)
_POLICY = re.compile(
    r"invalid_prompt|content.filter|policy_violation|(bio|cyber)_policy|was flagged"
    r"|violates usage guidelines|Content Exists Risk",
    re.I,
)
_BAD_REQUEST = re.compile(r"invalid_\w+|\w*image_\w+|that support \w+ input")
_SERVER_CODE = re.compile(r"\w*(server|overloaded|unavailable|timeout)\w*", re.I)
_RETRIED = (408, 409, 424, 429, 499)
_STATED_WAIT = re.compile(
    r"""(?:try again (?:in|after)|retry (?:in|after)|please wait|retryDelay["']:\s*["'])"""
    r"((?: ?\d[\d.]* ?[a-z]+)+)",
    re.I,
)
_MOST_SEARCHED = 10_000
_DURATION = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h|d)", re.I)
_UNIT_SECONDS = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400}


def classify(status: int, body: str, *, served_before: bool = False) -> Fault:
    """Returns the kind of failure that a provider's status and error stand for.

    A model that has `served_before` exists, so a 404 that gives no reason is a passing fault.
    """
    if status in (400, 403) and _POLICY.search(body):
        return "content_policy"
    if rate_limit_of(status, body):
        return "transient"
    if status in (401, 402, 403) or _CREDENTIAL.search(body) or is_misdirected(status, body):
        return "account"
    if status == 413 or _OVERFLOW.search(body):
        return "context_overflow"
    if status == 404 and served_before and not _BAD_REQUEST.search(body):
        return "transient"
    return "transient" if status in _RETRIED or status >= 500 else "request"


def rate_limit_of(status: int, body: str) -> RateLimit | None:
    """Returns the kind of rate limit that an error stands for, if any.

    Groq reports a limit on tokens per minute as 413. A 429 for spent credit is no rate limit.
    """
    if _THROTTLED.search(body):
        return "passing"
    limited = status == 429 or (status == 413 and _RATE_LIMIT_CODE.search(body))
    if not limited or _CREDENTIAL.search(body):
        return None
    return "permanent" if _NEVER_FITS.search(body) else "passing"


def describe_rate_limit(kind: RateLimit, said: str) -> str:
    """Returns a note for the user that says what happened and what to do."""
    if kind == "permanent":
        return (
            f"One request is larger than the account's rate limit, so no wait can help: {said}\n"
            "Have the provider raise that limit, or use a key of an account with a higher one."
        )
    return (
        f"The account's rate limit outlasted the retries: {said}\n"
        "Wait for it to pass, lower --cores, or set the provider's max_concurrent_calls."
    )


def is_misdirected(status: int, body: str) -> bool:
    """Returns whether the address or the model is wrong, so no other credential would help."""
    wrong_model = status not in (401, 402, 429) and _WRONG_MODEL.search(body)
    return status == 407 or 300 <= status < 400 or bool(wrong_model)


def may_be_billed(status: int | None, body: str) -> bool:
    """Returns whether an error is a timeout, behind which the model may have done the work."""
    return status in (504, 524) or "modeltimeoutexception" in body.lower()


def late_status(error: Any) -> int:
    """Returns the status that an error stands for, when it came after a 200."""
    fields = error if isinstance(error, dict) else {}
    for status in (fields.get("code"), fields.get("status_code")):
        if re.fullmatch(r"[45]\d\d", str(status)):  # LiteLLM and Azure write it as a string.
            return int(str(status))
    # The code is more exact than the type, so it comes first.
    for kind in (str(fields.get(name)) for name in ("code", "type", "status")):
        if _RATE_LIMIT_CODE.fullmatch(kind):
            return 429
        if _SERVER_CODE.fullmatch(kind):
            return 500
        if _BAD_REQUEST.fullmatch(kind) or _POLICY.search(kind):
            return 400
    return 500


def retry_after_seconds(header: str | None) -> float | None:
    """Reads a Retry-After header, which holds either seconds or a date."""
    if header:
        with suppress(ValueError):
            return max(0.0, float(header))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None


def wait_asked_for(headers: Mapping[str, str], body: str) -> float | None:
    """Returns the seconds that the provider asks to wait, if it says.

    Azure gives milliseconds in a header. Some others state the wait in the error, as in "1m12.5s".
    """
    if (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return int(milliseconds) / 1000
    if (seconds := retry_after_seconds(headers.get("retry-after"))) is not None:
        return seconds
    waits = (
        sum(float(number) * _UNIT_SECONDS[unit.lower()] for number, unit in _DURATION.findall(text))
        for text in _STATED_WAIT.findall(body[:_MOST_SEARCHED])
    )
    return max(waits, default=None)


class Backoff:
    """The waits between the tries of one request. Each is twice the last, up to about 16 s.

    It gives up once they add up to `seconds`, or to four times that for a rate limit. If the
    provider asks for a longer wait, it gets it, and the extra does not count against `seconds`.
    All the waits together never exceed `MAX_WAIT_SECONDS`.
    """

    def __init__(self, seconds: float) -> None:
        self._left = seconds
        self._step = FIRST_WAIT_SECONDS
        self._waited = 0.0

    def next_wait(self, retry_after: float | None, *, throttled: bool = False) -> float | None:
        """Returns the seconds to wait before the next try, or None to give up."""
        scale = _THROTTLED_PATIENCE if throttled else 1
        backoff = min(self._step * random.uniform(1, 1.25), self._left * scale)
        wait = max(backoff, retry_after or 0)
        if self._left <= 0 or self._waited + wait > MAX_WAIT_SECONDS:
            return None
        self._left -= backoff / scale
        self._step = min(2 * self._step, 16)
        self._waited += wait
        return wait
