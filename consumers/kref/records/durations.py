"""The time between a record's start and its end, which as two times would both be left out."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from kref.records.cells import Cells
from kref.records.columns import Floats, as_numbers, bounded
from kref.records.names import words
from kref.records.times import EARLIEST, LATEST
from kref.records.timestamps import to_time

NAME = "duration_ms"

_SIDES = {
    **dict.fromkeys(["start", "started", "starts", "begin", "began"], 0),
    **dict.fromkeys(["end", "ended", "ends", "stop", "stopped", "finish", "finished"], 1),
    **dict.fromkeys(["completed", "completion"], 1),
}


def spans(cells: Cells) -> Iterator[tuple[str, str]]:
    """Each start and end whose paths differ in that word alone, such as `startTime`, `endTime`."""
    sides = [(path, side) for path in cells if (side := _side(path))]
    starts: dict[tuple[str, ...], list[str]] = {}
    for path, (is_end, rest) in sides:
        if not is_end:
            starts.setdefault(rest, []).append(path)
    for path, (is_end, rest) in sides:
        if is_end:
            yield from ((start, path) for start in starts.get(rest, ()))


def durations(starts: list[Any], ends: list[Any]) -> Floats:
    """In milliseconds. NaN unless both are moments of about now, as a range of offsets is not."""
    return np.round(_moments(ends) - _moments(starts), 3)


@lru_cache(8192)
def _side(path: str) -> tuple[int, tuple[str, ...]] | None:
    parent, _, key = path.rpartition(".")
    said = words(key)
    found = [word for word in said if word in _SIDES]
    if len(found) != 1:
        return None
    return _SIDES[found[0]], (parent, *(word for word in said if word not in _SIDES))


def _moments(cells: list[Any]) -> Floats:
    numbers = bounded(as_numbers(cells))
    moments = np.full(len(cells), math.nan)
    for unit in (1, 1e3, 1e6, 1e9):
        fits = (numbers >= EARLIEST * unit) & (numbers <= LATEST * unit)
        moments[fits] = numbers[fits] * (1e3 / unit)
    for row in np.flatnonzero(np.isnan(numbers)).tolist():
        if type(cell := cells[row]) is str and cell[:4].isdigit():
            moments[row] = to_time(cell, "auto") or math.nan
    return np.where(moments >= EARLIEST * 1e3, moments, math.nan)
