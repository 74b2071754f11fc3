"""Partition batches laid end to end, so that the pipeline works on all of them at once."""

from collections.abc import Iterable, Sequence
from itertools import accumulate, chain
from typing import TypeVar

from kref.records.columns import Indices
from kref.records.messages import PartitionBatch

T = TypeVar("T")


class Batch:
    """`names` holds, for each part, what its ids start with: `orders:3:`, or nothing for a file."""

    def __init__(self, parts: Sequence[PartitionBatch], names: Sequence[str]) -> None:
        self.parts = parts
        self.names = names
        self.starts = [0, *accumulate(len(part.values) for part in parts)]
        self.values = _joined(part.values for part in parts)
        self.keys = _joined(part.keys or [None] * len(part.values) for part in parts)
        self.times = _joined(part.times or [None] * len(part.values) for part in parts)
        self.ids = _joined(
            [f"{name}{offset}" for offset in part.offsets]
            for name, part in zip(names, parts, strict=True)
        )
        self.faults = {
            start + position: reason
            for start, part in zip(self.starts, parts, strict=False)
            for position, reason in part.faults.items()
        }

    def __len__(self) -> int:
        return self.starts[-1]


def pick(items: Sequence[T], rows: Indices) -> Sequence[T]:
    """The items at these ascending, distinct rows; with no copy when that is all of them."""
    return items if len(rows) == len(items) else list(map(items.__getitem__, rows.tolist()))


def _joined(parts: Iterable[Sequence[T]]) -> list[T]:
    return list(chain.from_iterable(parts))
