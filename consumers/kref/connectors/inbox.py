"""The inbox as a source, and the sink of a service that has no broker."""

import contextlib
import secrets
import time
from collections.abc import Collection, Mapping, Sequence

from kref.records.messages import (
    UNREAD,
    Extent,
    Fenced,
    Outlet,
    Partition,
    PartitionBatch,
    RebalanceListener,
    Start,
)
from kref.schemas.errors import Unavailable
from kref.schemas.stored.offsets import Offsets
from kref.state.inbox import NAME, Inbox
from kref.state.store import Store

PARTITION = Partition(NAME, 0)

_LEASE_SECONDS = 4
_IDLE_SECONDS = 0.1
_MOST_BYTES = 1 << 20


class InboxSource:
    """One partition, owned by whichever worker holds its lease."""

    def __init__(self, store: Store) -> None:
        self._store, self._inbox = store, Inbox(store)
        self._holder = secrets.token_hex(8)
        self._owner = self._paused = False
        self._renew_at = 0.0
        self._position: int | None = None
        self._read = self._end = 0
        self._ends: dict[int, int] = {}
        """By the offset that follows it: the number of each batch that is read but not removed."""

    def subscribe(self, listener: RebalanceListener) -> None:
        self._listener = listener

    def seek(self, stored: Mapping[Partition, Offsets | None]) -> dict[Partition, Start]:
        offsets = stored[PARTITION] or UNREAD
        self._position, self._read, self._ends = offsets.position, 0, {}
        return {PARTITION: Start(offsets)}

    def poll(self, timeout: float, most: int) -> list[PartitionBatch]:
        """Records that came together stay together, so there may be more than `most`."""
        if time.monotonic() >= self._renew_at and self._renew():
            return []
        wanted = self._position is not None and not self._paused
        batches = self._inbox.read(self._read, _MOST_BYTES) if wanted else []
        if not batches:
            time.sleep(min(timeout, _IDLE_SECONDS) if wanted else timeout)
            return []
        offsets: list[int] = []
        values: list[bytes] = []
        times: list[int] = []
        faults: dict[int, str] = {}
        for number, batch in batches:
            faults |= {len(values) + at: why for at, why in batch.faults.items()}
            offsets += range(batch.offset, batch.offset + len(batch.values))
            values += batch.values
            times += [batch.time] * len(batch.values)
            self._position = offsets[-1] + 1
            self._read = self._ends[self._position] = number
        return [PartitionBatch(PARTITION, offsets, values, times=times, faults=faults)]

    def commit(self, offsets: Mapping[Partition, Offsets]) -> None:
        position = offsets[PARTITION].position
        if done := [number for end, number in self._ends.items() if end <= position]:
            if not self._inbox.remove(max(done)):
                raise Fenced("Another worker now reads the records that came by HTTP.")
            self._ends = {end: number for end, number in self._ends.items() if end > position}

    def pause(self, partitions: Collection[Partition]) -> None:
        self._paused = PARTITION in partitions

    def extents(self) -> dict[Partition, Extent]:
        return {PARTITION: Extent(self._position, self._end)} if self._owner else {}

    def partitions(self) -> list[Partition]:
        return [PARTITION]

    def throttle(self) -> None:
        """There are no quotas."""

    def close(self) -> None:
        with contextlib.suppress(Unavailable):
            self._store.lease("inbox", self._holder, 0)

    def _renew(self) -> bool:
        """Keep or seek the lease. True if that has changed what it owns."""
        leased = self._store.lease("inbox", self._holder, _LEASE_SECONDS)
        self._renew_at, self._end = time.monotonic() + _LEASE_SECONDS / 4, self._inbox.end()
        if lost := self._owner and not (leased and self._inbox.is_reader()):
            self._owner, self._position = False, None
            self._listener.on_lost()
        if gained := leased and not self._owner:
            self._inbox.become_reader()
            self._owner, self._paused = True, False
            self._listener.on_assign([PARTITION])
        return lost or gained


class FeedOnly:
    """With no broker, points reach people through the feed, and rejects in the HTTP answer."""

    largest = 1 << 30

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        """There is nowhere to send them."""

    def flush(self) -> None:
        """Nothing is ever in flight."""

    def throttle(self) -> None:
        """There are no quotas."""

    def close(self) -> None:
        """Nothing is open."""
