"""Records that wait, uncommitted, for the first frame."""

import time
from collections import defaultdict
from collections.abc import Collection

from kref.records.messages import Partition, PartitionBatch
from kref.schemas.settings.refit import RefitSettings

_MOST_BYTES = 64 << 20
_MESSAGE_BYTES = 200
"""What a held message takes beside its value."""


class WarmUpBuffer:
    """The first records. A partition is paused once it has given its share, to hear the others."""

    def __init__(self, settings: RefitSettings) -> None:
        self._settings = settings
        self._parts: dict[Partition | None, list[PartitionBatch]] = defaultdict(list)
        self._messages: dict[Partition | None, int] = defaultdict(int)
        self._bytes: dict[Partition | None, int] = defaultdict(int)
        self._began: float | None = None

    def __bool__(self) -> bool:
        return bool(self._parts)

    def __contains__(self, partition: Partition | None) -> bool:
        return partition in self._parts

    def hold(self, part: PartitionBatch) -> None:
        partition = part.partition
        self._began = self._began or time.monotonic()
        self._parts[partition].append(part)
        self._messages[partition] += len(part.values)
        self._bytes[partition] += sum(len(value or b"") + _MESSAGE_BYTES for value in part.values)

    def satisfied(self, owned: Collection[Partition]) -> set[Partition]:
        """The partitions to pause."""
        if sum(self._bytes.values()) >= _MOST_BYTES:
            return set(owned)
        # If no frame comes of the first records, later ones may have something to map.
        limits = int((time.monotonic() - (self._began or 0)) / self._settings.warmup_seconds)
        share = self._settings.warmup_records * (1 + limits)
        return {partition for partition in owned if self._messages.get(partition, 0) >= share}

    def release(self) -> list[PartitionBatch]:
        parts = [part for held in self._parts.values() for part in held]
        for held in (self._parts, self._messages, self._bytes):
            held.clear()
        return parts
