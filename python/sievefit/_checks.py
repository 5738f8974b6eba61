"""Checks of estimators' parameters. Each returns the value as a plain Python type."""

import math
from collections.abc import Collection
from numbers import Integral, Real


def integer(name: str, value: object, least: int = 1, most: int = 2**62) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not least <= int(value) <= most:
        span = f"at least {least}" if int(value) < least else f"at most {most}"
        raise ValueError(f"{name} must be {span}, not {value!r}")
    return int(value)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        sign = "not negative" if or_zero else "positive"
        raise ValueError(f"{name} must be finite and {sign}, not {value!r}")
    return number


def choice(name: str, value: object, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value
