"""What each series has just done, and the charts of incidents that are drawn from that."""

import math

import numpy as np

from kref.monitor.series.arrays import Reals, packed, unpacked
from kref.records.columns import Floats
from kref.schemas.incident import Chart
from kref.schemas.stored.series import Array, Finding, Trace

_WINDOWS, _FEWEST, _BYTES = 96, 6, 16_000_000
"""A trail has this many windows, or as few as that if they would take more than so many bytes."""
_STEPS, _FEWEST_STEPS = 200, 24
_BAND = 3
"""The band reaches this many standard deviations of a step's noise past the usual range."""
_PLAIN = 5
"""Windows are pooled until the change is this many of those, as a thin slice's are all noise."""


class Trail:
    """The latest windows of a table. Each has rows of weight, total, expected, low and high."""

    def __init__(self, stored: dict[str, Array] | None = None) -> None:
        self.windows = {int(end): unpacked(rows) for end, rows in (stored or {}).items()}

    def stored(self) -> dict[str, Array]:
        return packed({str(end): rows for end, rows in self.windows.items()})

    def add(self, end: int, rows: Reals) -> None:
        self.windows[end] = rows
        while len(self.windows) > min(max(_BYTES // rows.nbytes, _FEWEST), _WINDOWS):
            del self.windows[next(iter(self.windows))]

    def of(self, slot: int, since: int) -> list[list[float]]:
        """The end and the figures of each later window in which a series was observed."""
        return [
            [end, *rows[:, slot].tolist()]
            for end, rows in self.windows.items()
            if end > since and slot < rows.shape[1] and rows[0, slot]
        ]


def extend(trace: Trace, windows: list[list[float]], skew: float) -> None:
    """Add windows to their steps, which double in length whenever there are too many."""
    for end, weight, total, *usual in windows:
        if not trace.steps:
            trace.start = int(end) - trace.step
        while (at := (int(end) - 1 - trace.start) // trace.step) >= _STEPS:
            trace.step, trace.steps = 2 * trace.step, _pooled(trace.steps, 2).tolist()
        trace.steps += [[0] * 5] * (at + 1 - len(trace.steps))
        if trace.finding.measure == "level":
            usual = [root**3 + skew for root in usual]
        figures = zip(trace.steps[at], (1, total / weight, *usual), strict=True)
        trace.steps[at], trace.end = [old + weight * more for old, more in figures], int(end)


def chart(trace: Trace) -> Chart | None:
    """A trace as users see it."""
    if not trace.steps:
        return None
    finding, weights = trace.finding, np.array(trace.steps)[:, 0]
    change = max(abs(finding.shown[0] - finding.shown[1]), 1e-30)
    needed = _PLAIN**2 * trace.dispersion * _variance(finding, finding.shown[1]) / change**2
    pool = min(needed / weights.mean(), len(weights) / _FEWEST_STEPS)
    pool = max(int(pool), math.floor(len(weights) / np.count_nonzero(weights) + 0.9))
    weights, *sums = _pooled(trace.steps, pool).T
    observed, expected, low, high = sums / np.where(weights, weights, np.nan)
    noise = _BAND * np.sqrt(trace.dispersion * _variance(finding, expected) / weights)
    limits = {"level": (-np.inf, np.inf), "count": (0, np.inf)}.get(finding.measure, (0, 1))
    lines = {"observed": observed, "expected": expected, "low": low - noise, "high": high + noise}
    shown = {
        name: [float(f"{y:.5g}") if math.isfinite(y) else None for y in line.clip(*limits)]
        for name, line in lines.items()
    }
    step = pool * trace.step
    times = [trace.start + step * at for at in range(len(weights))]
    return Chart(slice=finding.slice, step=step, times=times, **shown)


def _pooled(steps: list[list[float]], size: int) -> Floats:
    return np.add.reduceat(np.array(steps, float), range(0, len(steps), size))


def _variance(finding: Finding, expected: Floats | float) -> Floats:
    """For a unit of weight. A level's dispersion is that of its cube roots."""
    return np.asarray(9 * np.cbrt(expected) ** 4 if finding.measure == "level" else abs(expected))
