"""Turns the columns that a client read from one partition into a partition batch."""

import operator
from collections.abc import Sequence

from kref.records.messages import Partition, PartitionBatch


def make_part(
    partition: Partition,
    *,
    offsets: Sequence[int],
    values: Sequence[bytes | None],
    keys: Sequence[bytes | None],
    times: Sequence[int],
) -> PartitionBatch:
    if any(map(operator.ge, offsets, offsets[1:])):
        # The partition was rewound in mid-fetch, so what came before that will come again.
        cut = max(i for i in range(1, len(offsets)) if offsets[i] <= offsets[i - 1])
        offsets, values, keys, times = offsets[cut:], values[cut:], keys[cut:], times[cut:]
    return PartitionBatch(
        partition,
        offsets,
        values,
        keys=None if keys.count(None) == len(keys) else keys,
        times=times if min(times) >= 0 else [time if time >= 0 else None for time in times],
    )
