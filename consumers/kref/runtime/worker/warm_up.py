"""Records that wait, uncommitted, for the first frame."""

import time
from collections.abc import Sequence

from kref.records.messages import Partition, PartitionBatch
from kref.runtime.worker.pacing import weight
from kref.schemas.settings.refit import RefitSettings

_MOST_BYTES = 64 << 20


class WarmUpBuffer:
    """The first messages, which are read again once there is a frame."""

    def __init__(self, settings: RefitSettings) -> None:
        self.parts: list[PartitionBatch] = []
        self.partitions: set[Partition | None] = set()
        self._settings = settings
        self._records = self._bytes = 0
        self._began: float | None = None

    @property
    def room(self) -> int:
        """If no frame comes of the first records in time, later ones may have something to map."""
        waited = time.monotonic() - self._began if self._began else 0
        wanted = self._settings.warmup_records * (1 + int(waited / self._settings.warmup_seconds))
        return max(wanted - self._records, 0) if self._bytes < _MOST_BYTES else 0

    def hold(self, parts: Sequence[PartitionBatch], records: int) -> None:
        self._began = self._began or time.monotonic()
        self.parts += parts
        self.partitions.update(part.partition for part in parts)
        self._records += records
        self._bytes += weight(parts)
