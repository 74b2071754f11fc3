"""Telling a number that only ever rises from a measurement that happens to."""

from bisect import bisect_right

import numpy as np

from kref.records.columns import Floats
from kref.records.names import Hints

CONVINCING_RISES = 10
"""Shuffled values rise this many times in a row about once in forty million tries."""
MOST_SOURCES = 64


def is_counter(numbers: Floats, name: Hints, *, was_taken: bool) -> bool:
    """Whether values in stream order count something up. A field in use needs more evidence."""
    if name.measure or len(numbers) < 3:
        return False
    steps = np.diff(numbers)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    needed = 3 if name.tally and len(numbers) >= 50 else CONVINCING_RISES
    needed *= 3 if was_taken else 1
    if len(steps) >= needed and (steps == -1).all():
        return True  # Row numbers, newest first.
    if not name.tally and (numbers != np.rint(numbers)).any():
        return False
    if falls:
        return rises >= 3 * needed and _are_interleaved(numbers, steps)
    if rises >= needed:
        return name.tally or not _are_sorted_measurements(numbers)
    # A counter of rare events has moved only a little, from a high start.
    growth = numbers[-1] - numbers[0]
    return rises >= 2 and len(numbers) >= 100 and bool(growth <= 0.05 * numbers[0])


def never_falls(numbers: Floats) -> bool:
    """Whether the values are consistent with a counter, which may have stood still."""
    return bool((np.diff(numbers) >= 0).all())


def _are_sorted_measurements(numbers: Floats) -> bool:
    """Sorted measurements crowd in the middle, whereas a counter climbs about evenly."""
    growth = numbers[-1] - numbers[0]
    middle = numbers[3 * len(numbers) // 4] - numbers[len(numbers) // 4]
    return bool(growth > abs(numbers[0]) / 2 and middle < 0.3 * growth)


def _are_interleaved(numbers: Floats, steps: Floats) -> bool:
    """Whether the values are a few rising series: partitions, hosts, or one that was reset.

    A noisy trend also splits into rising series, but its falls are about as small as their steps.
    """
    distinct = len(np.unique(numbers))
    if distinct < 2 * CONVINCING_RISES:
        return False
    tops: list[float] = []
    climbs = []
    for number in numbers.tolist():
        at = bisect_right(tops, number) - 1
        if at < 0:
            if len(tops) == min(MOST_SOURCES, distinct // 8):
                return False
            tops.insert(0, number)
        elif number > tops[at]:
            climbs.append(number - tops[at])
            tops[at] = number
    # Values that recur belong to a cycle, such as the hour of the day, or to a gauge with levels.
    if not climbs or distinct < len(climbs) * (0.3 if distinct > 100 else 0.9):
        return False
    return bool(np.median(-steps[steps < 0]) > 4 * len(tops) * np.median(climbs))
