"""Partition batches laid end to end, so that the pipeline works on all of them at once."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, TypeVar, cast

import msgspec

from kref.records.columns import Indices
from kref.records.messages import PartitionBatch
from kref.records.tabular import joined, joined_values

T = TypeVar("T")


class Batch:
    """`names` holds, for each part, what its ids start with: `orders:3:`, or nothing for a file."""

    def __init__(self, parts: Sequence[PartitionBatch], names: Sequence[str]) -> None:
        self.parts = parts
        self.names = names
        self.starts = [0, *accumulate(len(part.values) for part in parts)]
        self.values = joined_values([part.values for part in parts])
        self.keys = joined(part.keys or [None] * len(part.values) for part in parts)
        self.times = joined(part.times or [None] * len(part.values) for part in parts)
        self.ids = joined(map(_ids, names, (part.offsets for part in parts)))
        self.faults = {
            start + position: reason
            for start, part in zip(self.starts, parts, strict=False)
            for position, reason in part.faults.items()
        }

    def __len__(self) -> int:
        return self.starts[-1]

    def original(self, position: int) -> bytes:
        """What was sent, for a reject."""
        number = bisect_right(self.starts, position) - 1
        part = self.parts[number]
        offset = part.offsets[position - self.starts[number]]
        return part.originals.get(offset) or self.values[position] or b""

    def topics(self) -> list[str | None]:
        """By position."""
        return joined(
            [part.partition and part.partition.topic] * len(part.values) for part in self.parts
        )

    def split(self, several: Mapping[int, Sequence[bytes]]) -> "Batch":
        """With these events in place of the messages at these positions.

        Events share their message's offset, key and time, so they are counted all or none.
        """
        parts, numbers = [], list[int | None]()
        for start, part in zip(self.starts, self.parts, strict=False):
            sources, values, faults = list[int](), list[bytes | None](), {}
            for at, value in enumerate(part.values):
                if start + at in self.faults:
                    faults[len(values)] = self.faults[start + at]
                events = several.get(start + at)
                values += events or [value]
                numbers += range(len(events)) if events else [None]
                sources += [at] * (len(values) - len(sources))
            offsets, keys, times = (
                each and [each[at] for at in sources]
                for each in cast(Any, (part.offsets, part.keys, part.times))
            )
            parts.append(
                replace(part, offsets=offsets, values=values, keys=keys, times=times, faults=faults)
            )
        batch = Batch(parts, self.names)
        batch.ids = [
            name if number is None else f"{name}:{number}"
            for name, number in zip(batch.ids, numbers, strict=True)
        ]
        return batch


def _ids(name: str, offsets: Sequence[int]) -> list[str]:
    """Spelling them all in one call takes half the time."""
    numbers = msgspec.json.encode(list(offsets)).decode()[1:-1]
    return (name + numbers.replace(",", "\0" + name)).split("\0") if numbers else []


def pick(items: Sequence[T], rows: Indices) -> Sequence[T]:
    """The items at these ascending, distinct rows; with no copy when that is all of them."""
    return items if len(rows) == len(items) else list(map(items.__getitem__, rows.tolist()))
