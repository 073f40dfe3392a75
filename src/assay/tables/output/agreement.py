"""Decides whether two texts say the same, though the last digits of their numbers differ."""

import math
import re
from decimal import Decimal

RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-9
"""Libraries and processors differ in about the tenth digit. No conclusion rests on the seventh."""

# Digits within a name or a digest are no number.
_NUMBER = re.compile(r"(?<![\w.])(-?\d{1,40}(?:\.\d{1,60})?(?:e[+-]\d{1,2})?)(?!\w)")


def agree(first: str, second: str, *, rounded: bool = False) -> bool:
    """Return whether two texts have equal words and counts, and other numbers within tolerance.

    Numbers that were `rounded` may be one last digit apart.
    """
    if first == second:
        return True
    ones, others = _NUMBER.split(first), _NUMBER.split(second)
    return ones[::2] == others[::2] and all(
        one == other or _are_close(one, other, _last_digit(one, other) if rounded else 0)
        for one, other in zip(ones[1::2], others[1::2], strict=True)
    )


def is_rounding_of(shown: str, exact: str) -> bool:
    """Return whether `shown` is the number `exact`, to as many digits as it has."""
    if not (_NUMBER.fullmatch(shown) and _NUMBER.fullmatch(exact)) or _is_whole(shown):
        return False
    return _are_close(shown, exact, _last_digit(shown) / 2)


def _are_close(one: str, other: str, slack: float) -> bool:
    return not (_is_whole(one) and _is_whole(other)) and math.isclose(
        float(one),
        float(other),
        rel_tol=RELATIVE_TOLERANCE,
        abs_tol=ABSOLUTE_TOLERANCE + slack * (1 + RELATIVE_TOLERANCE),
    )


def _is_whole(number: str) -> bool:
    return number.lstrip("-").isdigit()


def _last_digit(*numbers: str) -> float:
    """Return what a 1 in the last place of the most precise of these numbers is worth."""
    return min(10.0 ** int(Decimal(each).as_tuple().exponent) for each in numbers)
