"""Reads a backlog as it was written: partitions in step by time, and no faster than the leader.

Otherwise hours of one partition would come before another's first minute, and all of them before
the refits that they call for. Live traffic is never held. Every `now` is in epoch milliseconds.
"""

import math
from collections import deque
from collections.abc import Collection, Iterable, Sequence
from statistics import median_low

from kref.pipeline.pipeline import Processed
from kref.pipeline.summarise import Selection, times_by_partition
from kref.records.messages import Partition, PartitionBatch
from kref.schemas.stored.leader import LeaderStatus

_NEAR = 60_000
"""Times this close are in step. A partition this close to the wall clock is live."""
_ROUND = 250
"""Where a minute holds few messages, partitions may be about this many apart."""
_PROBE, _GROWTH = 16, 4
"""A partition's pace is only known from its past, so its slices start small and grow."""
_CALM_SHARE, _CALM_SPAN = 0.01, 4 * _NEAR
"""While no more than this share is flagged, strides span at least this long."""
_PATIENCE = 10_000
_MOST_BYTES = 32 << 20
_MESSAGE_BYTES = 200
"""What a buffered message takes beside its value."""


class _Queue:
    """One partition's buffered messages, and the time and pace of those before them."""

    def __init__(self) -> None:
        self.parts: deque[PartitionBatch] = deque()
        self.bytes = self.last_slice = 0
        self.time: int | None = None
        self.pace = 0.0
        """In messages a millisecond."""
        self._times: deque[int] = deque(maxlen=5)
        self._messages = self._elapsed = 0.0

    def peek(self, count: int) -> Iterable[PartitionBatch]:
        for part in self.parts:
            if count <= 0:
                return
            yield part if len(part.offsets) <= count else part.between(0, count)
            count -= len(part.offsets)

    def remove(self, taken: Sequence[PartitionBatch], times: Sequence[int]) -> None:
        for part in taken:
            whole = self.parts.popleft()
            if len(part.offsets) < len(whole.offsets):
                self.parts.appendleft(whole.between(len(part.offsets), len(whole.offsets)))
        self.bytes = self.bytes - weight(taken) if self.parts else 0
        self.last_slice = sum(len(part.offsets) for part in taken)
        if times:
            before = self.time or median_low(times[:5])
            self._times += times[-5:]
            self.time = median_low(self._times)
            self._messages = self._messages / 2 + self.last_slice
            self._elapsed = self._elapsed / 2 + max(self.time - before, 1)
            self.pace = self._messages / self._elapsed


class Pacer:
    """Buffers what a worker has polled, and says which of it to process next.

    In warm-up all of its partitions keep in step, so that the first frame sees each in proportion.
    """

    def __init__(self, partitions: Collection[Partition], *, warming_up: bool) -> None:
        self.warming_up = warming_up
        self._queues = {partition: _Queue() for partition in partitions}
        self._full: set[Partition] = set()
        self._behind: list[_Queue] = []
        self._stride_began: int | None = None
        self._stride = self._flagged = 0
        self._calm = False
        self._awaited = self._last_stored = 0
        self._leader_seen = (0, 0)
        self._held_since: tuple[int, int] | None = None
        self._stalled = False

    def __bool__(self) -> bool:
        return any(queue.parts for queue in self._queues.values())

    def __contains__(self, partition: Partition) -> bool:
        return bool(self._queues[partition].parts)

    def add(self, parts: Iterable[PartitionBatch]) -> None:
        for part in parts:
            assert part.partition
            self._queues[part.partition].parts.append(part)
            self._queues[part.partition].bytes += weight([part])

    def drain(self) -> list[PartitionBatch]:
        return [part for queue in self._queues.values() for part in queue.parts]

    def full(self) -> set[Partition]:
        """The partitions to pause. A client drops what it had fetched, so this is done rarely."""
        share = _MOST_BYTES / max(len(self._queues), 1)
        self._full = {
            partition
            for partition, queue in self._queues.items()
            if queue.bytes >= (share / 2 if partition in self._full else share)
        }
        return self._full

    def peek(
        self, room: int, lagging: Collection[Partition], leader: LeaderStatus, now: int
    ) -> list[PartitionBatch]:
        """About `room` messages at most. The source has more of the `lagging` partitions."""
        ready = [queue for queue in self._queues.values() if queue.parts]
        self._behind = [queue for p, queue in self._queues.items() if queue.parts or p in lagging]
        until, slowest = self._horizon(leader)
        counts = [self._allowed(queue, until, now) for queue in ready]
        if self._gives_up(0 in counts, slowest, now):
            counts = [room] * len(ready)
        share = math.ceil(room / max(len(counts) - counts.count(0), 1))
        return [
            part
            for queue, count in zip(ready, counts, strict=True)
            for part in queue.peek(min(count, share) if queue.last_slice else _PROBE)
        ]

    def remove(self, parts: Sequence[PartitionBatch], processed: Processed) -> None:
        """What `peek` gave has been processed."""
        times = times_by_partition([Selection.whole(processed)])
        for partition in {part.partition for part in parts if part.partition}:
            taken = [part for part in parts if part.partition == partition]
            self._queues[partition].remove(taken, times[str(partition)])
        self._stride += sum(len(part.offsets) for part in parts)
        self._flagged += len(processed.flagged)

    def ends_stride(self, leader: LeaderStatus, now: int) -> bool:
        """Whether so much of a backlog has been read that the leader should catch up first."""
        times = [queue.time for queue in self._behind if queue.time]
        if not times:
            return False
        time = min(times)
        self._stride_began = min(self._stride_began or time, time)
        self._calm = self._flagged <= _CALM_SHARE * self._stride and leader.sampling_rate < 1
        span = _CALM_SPAN if self._calm else _NEAR
        if self._stride * leader.writers < leader.stride or time - self._stride_began < span:
            return False
        self._stride, self._flagged, self._stride_began = 0, 0, time
        return abs(now - time) > _NEAR

    def await_leader(self, stored_at: int) -> None:
        """A calm stride calls for nothing urgent, so the next is read while the leader takes it."""
        self._awaited = self._last_stored if self._calm else stored_at
        self._last_stored = stored_at

    def awaits(self, leader: LeaderStatus, now: int) -> bool:
        """Until the leader has acted on that summary, unless it shows no sign of life."""
        if not self._awaited:
            return False
        if leader.folded != self._leader_seen[0] or not self._leader_seen[1]:
            self._leader_seen = leader.folded, now
        acted = leader.folded >= self._awaited and not leader.fitting
        if acted or now - self._leader_seen[1] > _PATIENCE:
            self._awaited = 0
        return bool(self._awaited)

    def _horizon(self, leader: LeaderStatus) -> tuple[float, int]:
        """The time up to which to read, and that of the partition which is farthest behind."""
        # One that is yet to be read may begin at any time. One without times holds nothing back.
        own = [queue.time or 0 for queue in self._behind if queue.time or not queue.last_slice]
        pace = sum(queue.pace for queue in self._behind) or math.inf
        limits = [(min(own), _ROUND)] if own else []
        names, reported = set(map(str, self._queues)), leader.backlog
        # The worker that the leader last saw farthest behind never waits for another.
        if (
            reported
            and not self.warming_up
            and min(reported, key=lambda name: reported[name] or 0) not in names
        ):
            limits.append((min(t or 0 for t in reported.values()), leader.stride // leader.writers))
        horizons = ((time + max(_NEAR, messages / pace), time) for time, messages in limits)
        return min(horizons, default=(math.inf, 0))

    def _allowed(self, queue: _Queue, until: float, now: int) -> int:
        if queue.time is None or (abs(now - queue.time) <= _NEAR and not self.warming_up):
            return 1 << 30
        wanted = min((until - queue.time) * queue.pace, _GROWTH * max(queue.last_slice, _PROBE))
        return max(math.ceil(wanted), 0)

    def _gives_up(self, holding: bool, slowest: int, now: int) -> bool:
        """It waits for a partition that is catching up, but not for a stuck one or a slow clock."""
        if not holding:
            self._held_since, self._stalled = None, False
        elif self._held_since is None:
            self._held_since = now, slowest
        elif (waited := now - self._held_since[0]) > _PATIENCE:
            self._stalled = slowest - self._held_since[1] < 2 * waited
            self._held_since = now, slowest
        return self._stalled


def weight(parts: Iterable[PartitionBatch]) -> int:
    """Roughly the bytes that these take in memory."""
    return sum(part.size + _MESSAGE_BYTES * len(part.values) for part in parts)
