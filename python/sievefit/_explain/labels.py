"""The core's numbers as the user would write them."""

import datetime
import math

import numpy as np

from sievefit._files.fitted import Fitted
from sievefit._tables.reading import Reading

DAY = 86_400
YEAR = 365.2425 * DAY
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def predicted(fitted: Fitted, output: int) -> str:
    """What an effect is of."""
    name = fitted.outputs[output]
    if fitted.classes is None:
        return name
    return f"{'log odds' if len(fitted.classes) <= 2 else 'logit'} of {name}"


def summed(fitted: Fitted, output: int) -> str:
    """What contributions add up to."""
    name = predicted(fitted, output)
    return f"ln {name}" if fitted.views[output]["link"] == "log" else name


def level(reading: Reading, code: float) -> str:
    if math.isnan(code):
        return "missing"
    if code in reading.levels:
        return reading.levels[code]
    # A level that is a number is its own code, and the codes of text are far larger.
    return f"{code:.10g}" if abs(code) < 1e10 else "other"


def number(x: float, digits: int) -> str:
    return f"{x:,.0f}" if 10**digits <= abs(x) < 1e12 else f"{x:.{digits}g}"


def span(reading: Reading, x: float) -> str:
    """A difference between two of the column's values."""
    if reading.holds not in ("date", "duration", "clock"):
        return number(x, 2)
    units = (("days", DAY), ("h", 3600), ("min", 60))
    unit, seconds = next((each for each in units if abs(x) >= 2 * each[1]), ("s", 1))
    return f"{number(x / seconds, 3)} {unit}"


def value(reading: Reading, x: float) -> str:
    """A number of the column. A date is in UTC if the column has a time zone."""
    if math.isnan(x):
        return "missing"
    if reading.holds in ("date", "clock") and abs(x) < 1e15:
        text = str(np.datetime64(round(x), "s")).replace("T", " ")
        if reading.holds == "clock":
            return text[-8:]
        return f"{text} UTC" if reading.zone else text.removesuffix(" 00:00:00")
    return span(reading, x) if reading.holds == "duration" else number(x, 4)


def phase(reading: Reading, x: float, period: float) -> str:
    """The place that is `x` into a cycle. A year's is a day of a leap year."""
    if reading.holds == "date" and period == DAY:
        return f"{datetime.datetime.min + datetime.timedelta(seconds=round(x)):%H:%M}"
    if reading.holds == "date" and period == YEAR:
        day = datetime.date(2000, 1, 1) + datetime.timedelta(days=366 * x / period)
        return f"{day.day} {day:%b}"
    return f"{span(reading, x)} (period {span(reading, period)})"


def cell(reading: Reading, codes: list[float]) -> str:
    """One value of the user's, from those of the core's columns that it becomes."""
    if reading.use == "levels" or (math.isnan(codes[0]) and len(codes) > 1):
        return level(reading, codes[-1])
    return value(reading, codes[0])
