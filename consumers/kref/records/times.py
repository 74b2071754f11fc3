"""Recognising times, written as numbers or as text."""

import re
from collections.abc import Sequence

import numpy as np

from kref.records.columns import Floats
from kref.records.names import Hints
from kref.schemas.frame import Frame
from kref.schemas.settings import FieldSettings

Span = tuple[float, float]
"""The first and last of a field's usual values, in seconds since 1970."""

DAY = 86_400
EARLIEST, LATEST = 9e8, 2.6e9
"""About 1998 and 2052."""

_MONTH = (
    r"(?:jan|feb|mar|mär|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])"
    r"(?:uary?|ruary?|ch|z|il|[eiy]|ust|t|tember|ober|ember)?\.?"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?"
_DATE = "|".join(
    [
        r"(?:19|2\d)\d\d ?[-/.年] ?[01]?\d ?[-/.月] ?[0-3]?\d日?",
        r"[0-3]?\d(?P<mark>[-/])[0-3]?\d(?P=mark)(?:\d\d){1,2}",
        r"[0-3]?\d\. ?[01]?\d\. ?(?:19|20)\d\d|[0-3]\d\.[01]\d\.\d\d",
        r"(?:19|20)\d\d(?:[-/][01]\d|-?W[0-5]\d(?:-?\d)?|[01]\d[0-3]\d(?=T))",
        rf"[0-3]?\d(?:st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/ ,]*(?:\d\d){{1,2}}",
        rf"{_MONTH} +[0-3]?\d(?:st|nd|rd|th)?(?:,? \d{{4}}|(?= {_CLOCK}))",
        rf"{_MONTH}[- ]\d{{4}}|\d{{4}}[- ]{_MONTH}[- ][0-3]?\d",
    ]
)
_ZONE = r"(?: ?[ap]\.?m\.?)?(?: ?[a-z]{1,5})?(?: ?[+-]\d\d(?::?\d\d)?)?(?: ?[\[(].*| [a-z]+)?"
_TIME = re.compile(
    rf"\[?(?:[a-z]{{3,9}},? )?(?:{_DATE})(?:(?:[T_:]|,? +(?:at )?)(?:{_CLOCK}|[\d.-]{{4,16}}))?"
    rf"(?:(?<=\d){_ZONE})?(?: \d{{4}})?\]?|{_CLOCK}{_ZONE}|/Date\(.*",
    re.IGNORECASE,
)


def is_time_text(text: str) -> bool:
    """Whether this is a date or a time of day in a common spelling."""
    return len(text) <= 64 and _TIME.fullmatch(text) is not None


def epoch_span(numbers: Floats) -> Span | None:
    """When the values would lie as seconds, ms, µs or ns since 1970, if that is about now."""
    if numbers.max() < EARLIEST:
        return None
    # Zero and below commonly stand for "never".
    low, high = np.quantile(numbers[numbers > 0], [0.05, 0.95], method="nearest")
    for unit in (1, 1e3, 1e6, 1e9):
        if low / unit >= EARLIEST and high / unit <= LATEST:
            return low / unit, high / unit
    return None


def is_time_number(numbers: Floats, name: Hints, clocks: Sequence[Span]) -> bool:
    """Whether numbers are times. `clocks` are the spans of the fields that are named as times.

    Being in range is not enough: 1,500,000,000 is a moment in 2017, and also a heap size.
    """
    if span := epoch_span(numbers):
        first, last = span
        if name.time or name.size or name.measure:
            return name.time
        if any(first >= start - 30 * DAY and last <= end + 30 * DAY for start, end in clocks):
            return True
        if name.tally:
            return False
        recent = last - first < 365 * DAY
        return _are_ordered(numbers) or (recent and len(numbers) > 2 and numbers.max() > 1e12)
    if _are_calendar_dates(numbers):
        return name.time or len(np.unique(numbers)) >= 20
    if name.day and numbers.min() >= 30_000 and numbers.max() <= 55_000:
        return True  # A spreadsheet's days since 1900.
    # Time since a start of the source's own.
    return name.stamp and (_are_ordered(numbers) or bool(np.median(np.abs(numbers)) >= 10_000))


def _are_ordered(numbers: Floats) -> bool:
    steps = np.diff(numbers)
    rises, falls = (steps > 0).sum(), (steps < 0).sum()
    return bool(rises + falls >= 10 and min(rises, falls) <= 0.1 * (rises + falls))


def _are_calendar_dates(numbers: Floats) -> bool:
    """As in 20240131, or 20240131235959."""
    days = numbers // 1e6 if numbers.min() > 1e13 else numbers
    if days.min() < 19000101 or days.max() > 21000101 or (days != np.rint(days)).any():
        return False
    month, day = days // 100 % 100, days % 100
    return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())


def clock_field(settings: FieldSettings, frame: Frame | None) -> str | None:
    """The field that gives records their time, or None for the messages' own."""
    found = frame.clock.field if frame and frame.clock else None
    return settings.time_field if settings.time else found
