"""Runs of messages laid end to end, so that the pipeline works on all of them at once."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import TypeVar

from kref.records.columns import Indices
from kref.records.messages import Run

T = TypeVar("T")


class Batch:
    """`names` holds, for each run, what its ids start with: `orders:3:`, or nothing for a file."""

    def __init__(self, runs: Sequence[Run], names: Sequence[str]) -> None:
        self.runs = runs
        self.names = names
        self.starts = [0, *accumulate(len(run.values) for run in runs)]
        self.values = _joined(run.values for run in runs)
        self.keys = _joined(run.keys or [None] * len(run.values) for run in runs)
        self.times = _joined(run.times or [None] * len(run.values) for run in runs)
        self.ids = _joined(
            [f"{name}{offset}" for offset in run.offsets]
            for name, run in zip(names, runs, strict=True)
        )
        self.faults = {
            start + position: reason
            for start, run in zip(self.starts, runs, strict=False)
            for position, reason in run.faults.items()
        }

    def __len__(self) -> int:
        return self.starts[-1]


def pick(items: Sequence[T], rows: Indices) -> Sequence[T]:
    """The items at these ascending, distinct rows; with no copy when that is all of them."""
    return items if len(rows) == len(items) else list(map(items.__getitem__, rows.tolist()))


def _joined(parts: Iterable[Sequence[T]]) -> list[T]:
    return list(chain.from_iterable(parts))
