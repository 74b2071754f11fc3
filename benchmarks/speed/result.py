"""The lines of the report."""

from statistics import median
from typing import NamedTuple


class Result(NamedTuple):
    what: str
    figure: str
    detail: str
    target: str = ""
    met: bool = True

    def __str__(self):
        target = self.target if self.met else f"{self.target}: **missed**"
        return f"| {self.what} | {self.figure} | {self.detail} | {target} |"


def faster(what, ours, theirs, at_least=None):
    """Two speeds, in records per CPU-second."""
    ratio, detail = ours / theirs, f"{ours:,.0f} against {theirs:,.0f} a second"
    target = (f"≥ {at_least:g}×", ratio >= at_least) if at_least else ()
    return Result(what, f"{ratio:.2f}×", detail, *target)


def costlier(what, speed, usual, at_most=None):
    """The same, as CPU time a record."""
    ratio, detail = usual / speed, f"{1e6 / speed:,.1f} against {1e6 / usual:,.1f} µs"
    target = (f"≤ {at_most:g}×", ratio <= at_most) if at_most else ()
    return Result(what, f"{ratio:.2f}×", detail, *target)


def in_turns(*measures, rounds=3):
    """The median of each, taking turns so that a change in the machine's load hits all alike."""
    found = [[measure() for measure in measures] for _ in range(rounds)]
    return [median(speeds) for speeds in zip(*found, strict=True)]
