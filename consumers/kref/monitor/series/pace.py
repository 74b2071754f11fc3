"""How long a window should be, given the stream's pace."""

import numpy as np
from numpy.typing import NDArray

from kref.monitor.series.arrays import DAY, MINUTE
from kref.records.columns import Floats
from kref.schemas.tally import UNTIMED_WINDOW

LENGTHS = tuple(1000 * s for s in (1, 5, 10, 30, 60, 300, 600, 1800, 3600, 21_600, 86_400))
"""Each divides the next, so tallies made for a shorter window fit a longer one."""

_TRIAL = 12
"""A length is judged on this many windows."""
_UNEVEN = 0.35
"""One window's count may typically differ from the next one's by this share."""
_ENOUGH = 2000
"""With this many records, a stream that is even at no length stops waiting for one."""


def needed(length: int) -> int:
    """The records that a window should hold. A minute is worth having even for a few."""
    return 50 if length < MINUTE else 3 if length == MINUTE else 20


def choose(starts: NDArray[np.int64], counts: Floats) -> int | None:
    """The shortest length at which these counts by second are even, if they tell yet."""
    gaps = np.diff(starts)[-2 * _TRIAL :]
    if len(gaps) >= _TRIAL:
        period = int(np.sort(gaps)[len(gaps) // 2])
        # Regular reports get a window each.
        if period >= 0.9 * MINUTE and np.mean(np.abs(gaps - period) <= 0.1 * period) >= 0.5:
            return period if DAY % period == 0 else _nearest(period)
    for length in LENGTHS:
        windows = starts // length
        first = windows[-1] - _TRIAL
        if first <= windows[0]:
            break
        tried = np.bincount(np.maximum(windows - first + 1, 0), counts)[1:-1]
        typical = float(np.median(tried))
        even = np.median(np.abs(np.diff(tried))) <= _UNEVEN * typical
        if even and typical >= needed(length):
            return length
        if counts.sum() >= _ENOUGH and length >= MINUTE and tried.mean() >= needed(length):
            return length
    sparse = len(starts) > 2 * _TRIAL and starts[-1] - starts[-2 * _TRIAL] > _TRIAL * DAY
    return DAY if sparse else None


def untimed(records: int) -> int:
    """The records in a window where there are no times: more as a file grows, to keep it quick."""
    return UNTIMED_WINDOW * (1 if records < 20_000 else 4 if records < 100_000 else 16)


def _nearest(period: int) -> int:
    return min(LENGTHS, key=lambda length: abs(np.log(length / period)))


PATIENCE = 2000
"""Windows are lengthened when this many have been mostly empty."""
_SURGE = 5
"""They are shortened when this many in a row would fill far shorter ones several times over."""


def revise(length: int, counts: list[int], chosen_at: float) -> int:
    """The length to go on with, given the latest windows' counts and the rate that it was for."""
    # A fleet that reports all at once fills long windows well, and would leave short ones empty.
    if len(counts) >= _SURGE and (rate := min(counts[-_SURGE:]) / length) >= 2 * chosen_at:
        for shorter in LENGTHS:
            if shorter * 5 > length:
                break
            if rate * shorter >= 4 * max(needed(shorter), needed(LENGTHS[-1])):
                return shorter
    if len(counts) >= PATIENCE and (filled := np.count_nonzero(counts) / len(counts)) < 0.2:
        return next((longer for longer in LENGTHS if longer * filled >= length), DAY)
    return length
