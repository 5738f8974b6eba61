"""What a piece of text spells: a number, an ISO 8601 date or time, or something that looks so.

The patterns also go into ONNX graphs, so they keep to what RE2 and `re` read alike.
"""

import datetime
import math
import re
from typing import Literal
from unicodedata import normalize

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
CLOCK = r"(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?"
OFFSET = r"(?:Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)"
DATE = rf"\d{{4}}-\d\d(?:-\d\d(?:[T ]{CLOCK}{OFFSET}?)?)?"
FLAGS = {"false": 0, "true": 1}
WHOLE = 2**53
"""Floats hold every integer below this."""

BLANKS = frozenset(("?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"))
"""The usual marks of a missing value, in lower case."""

_MONTH = (
    r"(?:jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec|january|february|march|april|june|july"
    r"|august|september|october|november|december)\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:1[89]|20)?\d\d"
_TIME = r"\d+:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]m)?"
_MONEY = r"(?:[a-z]{0,2}[$€£¥₹₩₽]|(?:usd|eur|gbp|chf|inr|rs|kr)(?:\.| |$))"
_GROUPED = r"\d{1,3}(?:[,.'\u2019 \xa0\u202f]\d{2,3})*[,.'\u2019 \xa0\u202f]\d{3}(?:[.,]\d+)?"
_AMOUNT = rf"(?:{_GROUPED}|\d*[.,]?\d+(?:e[+-]?\d+)?)"
_OTHER_DATES = (
    rf"\d\d?[/-]\d\d?[/-]{_YEAR}",
    r"\d\d?\. ?\d\d?\. ?\d{4}|\d\d\.\d\d\.\d\d",
    r"(?:1[89]|20)\d\d[/.-]\d\d?[/.-]\d\d?",
    r"\d\d?/(?:19|20)\d\d|(?:19|20)\d\d/[01]?\d",
    r"\d{4}年\d\d?月\d\d?日",
    r"(?:19|20)\d{6}(?=t\d)",
    rf"{_DAY}\.?[ /-]?{_MONTH},?[ /-]?{_YEAR}",
    rf"{_MONTH},?(?: (?:19|20)|-)\d\d",
    rf"{_MONTH}[ /-]{_DAY},?[ /-](?:{_TIME} )?{_YEAR}",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"

_is_number = re.compile(NUMBER, re.ASCII).fullmatch
_is_date = re.compile(DATE, re.ASCII).fullmatch
# NumPy reads these as `read_text` does. It also has a year 0, and more decimals.
is_naive_date = re.compile(
    r"(?!0000)\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?", re.ASCII
).fullmatch
_is_clock = re.compile(CLOCK, re.ASCII).fullmatch
_is_other_date = re.compile(
    rf"{_WEEKDAY}(?:{'|'.join(_OTHER_DATES)})(?:[t,: ]+\d.*)?|(?:-?\d+ days?,? \+?)?{_TIME}",
    re.IGNORECASE,
).fullmatch
_is_other_number = re.compile(
    # Four groups with dots between them are an IP address.
    rf"(?!\d+(?:\.\d+){{3}}$)['(+\u2212-]? ?(?:{_MONEY} ?)?[(-]?{_AMOUNT}\s?(?:%|{_MONEY})?[)-]?",
    re.IGNORECASE,
).fullmatch
_with_unit = re.compile(rf"[+-]?({_AMOUNT})(\s*(?:[^\W\d_]|[°\"'/]).{{0,15}})").fullmatch

Spelt = int | float | datetime.datetime | datetime.time | str | None


def read_text(text: str) -> Spelt:
    """The number, date or time that `text` spells; else the text unpadded, or None if blank."""
    text = text.strip()
    if _is_number(text):
        number = float(text)
        if not math.isfinite(number):
            return text
        return int(text) if abs(number) >= WHOLE and text.lstrip("+-").isdigit() else number
    if _is_date(text):
        try:
            return datetime.datetime.fromisoformat(text + "-01" if len(text) == 7 else text)
        except ValueError:
            return text
    if _is_clock(text):
        return datetime.time.fromisoformat(text)
    return FLAGS.get(text.lower(), normalize("NFC", text) or None)


def plain_spellings(number: float) -> set[str]:
    """How Python writes the number, such as "7" and "7.0"."""
    whole = {str(int(number))} if number == int(number) else set()
    return whole | ({repr(float(number))} if float(number) == number else set())


def is_odd_spelling(text: str, spelt: Spelt) -> bool:
    """Whether `text`, which is unpadded, spells a number as "007" or "1.10" do."""
    is_numeral = isinstance(spelt, int | float) and text.lower() not in FLAGS
    return is_numeral and text not in plain_spellings(spelt)  # type: ignore[arg-type]


def resembles(text: str) -> Literal["number", "date"] | None:
    """What unconverted text is in some other notation, such as "1,234.5" or "03/04/2021"."""
    if len(text) > 60:
        return None
    if _is_other_number(normalize("NFKC", text)) and not _is_number(text):
        return "number"
    # A day that no calendar has, such as 0000-00-00, marks a missing date.
    return "date" if _is_other_date(normalize("NFKC", text)) and not _is_date(text) else None


def unit_of(text: str) -> str | None:
    """The "kg" of "12.5 kg". Capitals straight after an integer, as in "12C", make a code."""
    if len(text) > 60 or _is_number(text) or not (match := _with_unit(text)):
        return None
    amount, unit = match.groups()
    is_code = amount.isdigit() and unit.isalpha() and unit.isupper() and unit not in ("K", "M")
    return None if is_code else unit.strip().lower()
