"""A time field's values as epoch milliseconds."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from itertools import repeat
from operator import contains, floordiv, mul, sub
from typing import Any

from kref.records.columns import as_number
from kref.records.times import is_time_text
from kref.records.units import quantity
from kref.schemas.record import TimeFormat

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

_MILLISECOND = timedelta(milliseconds=1)
_SPREADSHEET_EPOCH = 25_569
"""The day that a spreadsheet gives 1 January 1970."""
_ORDERS: tuple[TimeFormat, TimeFormat] = ("day-first", "month-first")
_EITHER_ORDER = re.compile(r"(?<![\d/-])\d\d?([-/])\d\d?\1\d\d")
_DOTTED = re.compile(r"(?<![\d.])\d\d?\. ?\d\d?\. ?\d\d")
_ACCESS_LOG = re.compile(r"\[?(\d\d/\w{3}/\d{4}):([^\]]*)\]?")
_NAME_BY_OFFSET = re.compile(r"(?:GMT|UTC)(?=[+-])|(?<= [+-]\d{4}) [A-Z]+$|(?<=[+-]\d{4}) \(.*")
"""dateutil reads `GMT+0100` as POSIX does, an hour behind, where JavaScript means ahead."""
_JAVA_ZONE = re.compile(r"(?<=[+-]\d\d:\d\d)\[[\w/+-]+\]$|(?<=Z)\[[\w/+-]+\]$")
"""As in `08:30+01:00[Europe/Paris]`, where the offset says all that is needed."""
_PAST_THE_HOUR = re.compile(
    r"(?:(?<=[ T]\d\d)|(?<= \d)):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))?(?![\d:])"
)
_DIGITS = re.compile(r"((?:19|20)\d\d[01]\d[0-3]\d)(\d{6})?")


def to_times(cells: list[Any], form: TimeFormat) -> list[int | None]:
    """`to_time` of each cell. The usual forms need no Python for each."""
    kinds = set(map(type, cells))
    if kinds == {str} and all(map(contains, cells, repeat(":"))):
        with suppress(ValueError, TypeError):  # Another spelling, or only some have a zone.
            moments = list(map(datetime.fromisoformat, cells))
            epoch = EPOCH if moments[0].tzinfo else EPOCH.replace(tzinfo=None)
            return list(map(floordiv, map(sub, moments, repeat(epoch)), repeat(_MILLISECOND)))
    elif kinds and kinds <= {int, float} and form not in ("year-first", "spreadsheet"):
        low, high = min(cells), max(cells)
        if low >= 0 and high < 1e11:
            return list(map(round, map(mul, cells, repeat(1000.0))))
        if kinds == {int} and low >= 1e11 and high < 1e20 and _per_ms(low) == _per_ms(high):
            return list(map(floordiv, cells, repeat(_per_ms(low))))
    return [to_time(cell, form) for cell in cells]


def to_time(cell: object, form: TimeFormat) -> int | None:
    """None for what is no time, or is a date whose order of day and month `form` does not give."""
    if isinstance(cell, str) and (":" in cell or not _is_number(cell)):
        return _from_text(cell, form)
    number = as_number(cell)
    size = abs(number)
    if isinstance(cell, bool) or not size < 1e20:
        return None
    if form == "year-first":
        return _from_digits(number)
    if form == "spreadsheet":
        return round((number - _SPREADSHEET_EPOCH) * 86_400_000) if size < 3e6 else None
    # The size of a number since 1970 tells its unit.
    if size < 1e11:
        return round(number * 1000)
    whole = cell if isinstance(cell, int) else int(number)
    return whole // _per_ms(size)


def doubt_about(cell: object, form: TimeFormat) -> str | None:
    """Why `to_time` would lose or might misread this value, and the remedy."""
    if to_time(cell, form) is None:
        if form == "auto" and any(to_time(cell, order) for order in _ORDERS):
            return "is in a form that may begin with the day or the month. " + _ask(*_ORDERS)
        if form != "auto":
            return f"is not a time under --time-format {form}. Give another, or none."
        return "is not a time. Write ISO 8601, as in 2026-01-31T08:30:00Z, or seconds since 1970."
    if form == "auto" and 30_000 <= as_number(cell) <= 55_000:  # The years 1982 to 2050.
        return "could be a spreadsheet's days or seconds. " + _ask("spreadsheet", "epoch")
    if form == "auto" and _from_digits(as_number(cell)) is not None:
        return "could be a date's digits or a time since 1970. " + _ask("year-first", "epoch")
    return None


def _per_ms(size: float) -> int:
    return 1 if size < 1e14 else 1000 if size < 1e17 else 1_000_000


def _is_number(text: str) -> bool:
    """With a unit it is a duration, and no time."""
    return not math.isnan(as_number(text)) and math.isnan(quantity(text))


def _ask(one: TimeFormat, other: TimeFormat) -> str:
    return f"Add --time-format {one} or --time-format {other}."


def _from_digits(number: float) -> int | None:
    """As in 20260131, or 20260131083000."""
    digits = _DIGITS.fullmatch(f"{number:.15g}")
    return _from_text(f"{digits[1]}T{digits[2] or '00'}", "auto") if digits else None


def _from_text(text: str, form: TimeFormat) -> int | None:
    text = _JAVA_ZONE.sub("", text.strip()) if "[" in text else text.strip()
    try:
        try:
            moment = datetime.fromisoformat(text.upper().removesuffix(" UTC"))
        except ValueError:
            moment = _from_other_spelling(text, form)
        return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) // _MILLISECOND
    except (ValueError, OverflowError):
        return None


def _from_other_spelling(text: str, form: TimeFormat) -> datetime:
    """dateutil is slow, so it reads each hour once."""
    text = _ACCESS_LOG.sub(r"\1 \2", text)
    if not (past := _PAST_THE_HOUR.search(text)):
        return _parsed(text, form)
    hour = _parsed(f"{text[: past.start()]}:00{text[past.end() :]}", form)
    return hour + timedelta(minutes=int(past[1]), seconds=float((past[2] or "0").replace(",", ".")))


@lru_cache(256)
def _parsed(text: str, form: TimeFormat) -> datetime:
    """Raises `ValueError` wherever dateutil would guess."""
    from dateutil.parser import parse  # type: ignore[import-untyped]

    if not is_time_text(text):
        raise ValueError("no date")
    numbered = _EITHER_ORDER.search(text) or _DOTTED.search(text)
    if numbered and "." not in numbered[0] and form not in _ORDERS:
        raise ValueError("no order of day and month")
    day_first = bool(numbered) and form != "month-first"
    plain = _NAME_BY_OFFSET.sub("", text)
    moment: datetime = parse(plain, default=datetime.min, dayfirst=day_first, tzinfos=_offset)
    if moment.year == datetime.min.year:
        raise ValueError("no year")
    leading = moment.day if day_first else moment.month
    if numbered and int(numbered[0][:2].strip("-/.")) != leading:
        raise ValueError("day and month the other way round")
    return moment


def _offset(zone: str | None, seconds: int | None) -> int | None:
    """A zone's bare name means different things in different countries."""
    if zone and seconds is None:
        raise ValueError("no offset")
    return seconds
