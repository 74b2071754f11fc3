"""A worker's counters. Its reports are also its heartbeat."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

from kref.pipeline.pipeline import Processed
from kref.records.messages import Discontinuity, Extent, Partition
from kref.runtime.worker.stopwatch import Stopwatch
from kref.schemas.report import Gap, Jump, PartitionProgress, Rebalance, WorkerReport

log = logging.getLogger(__name__)

_QUIET_SECONDS = 1
_JUMPS: dict[Jump, str] = {
    "deleted": (
        "Offsets {first} to {last} of {partition} were deleted before kref read them. "
        "Keep messages for longer, or add workers."
    ),
    "skipped": (
        "The group was moved past offsets {first} to {last} of {partition}. They get no points."
    ),
    "rewound": (
        "The group was moved back over offsets {first} to {last} of {partition}. "
        "Their points are sent again, and are not counted again."
    ),
    "truncated": (
        "The brokers have lost offsets {first} to {last} of {partition}, which kref had read. "
        "It goes on from {first}, and the messages now written there get new ids."
    ),
    "remade": ("{partition} was deleted and made again. It is read from its start, with new ids."),
}


class Reporter:
    """Reports at once when there is news, and otherwise now and then."""

    def __init__(self, send: Callable[[WorkerReport], None]) -> None:
        self.timed = Stopwatch()
        self._send = send
        self._report = WorkerReport(stage_seconds=self.timed.seconds)
        self._lags: dict[Partition, int | None] = {}
        self._jumps: dict[Partition, Sequence[Discontinuity]] = {}
        self._latest: dict[Partition | None, int | None] = {}
        self._due = 0.0

    def count(self, done: Iterable[Processed]) -> None:
        report = self._report
        for processed in done:
            report.projected += len(processed.points)
            report.rejected += len(processed.rejects)
            report.anomalies += len(processed.flagged)
            report.tombstones += processed.decoded.tombstones
            self._latest |= {r.partition: r.times[-1] for r in processed.batch.parts if r.times}
            self._jumps, self._due = {}, 0

    def rebalanced(self, event: Rebalance) -> None:
        self._count(event)

    def jumped(self, partition: Partition, found: Sequence[Discontinuity]) -> None:
        """Each is told once, however many attempts it takes to store it."""
        for jump, offsets in found if found != self._jumps.get(partition) else ():
            text = _JUMPS[jump].format(
                partition=partition, first=offsets.start, last=offsets.stop - 1
            )
            log.warning("%s", text)
            self._count(jump)
            self._report.missed += len(offsets) if jump in get_args(Gap) else 0
        self._jumps[partition] = found

    def owns(self, extents: Mapping[Partition, Extent], committed: Mapping[Partition, int]) -> None:
        """What has been read but not committed is lag too."""
        self._lags = {}
        for partition, (position, end) in extents.items():
            done = committed.get(partition, position)
            self._lags[partition] = None if done is None or end is None else max(end - done, 0)

    def throttled(self, quota: str | None) -> None:
        if quota and not self._report.throttle:
            log.warning("%s", quota)
        self._report.throttle = quota

    def working(self, recovered: bool = True) -> None:
        """Until it has `recovered`, it goes on saying what it last waited for."""
        waiting_for = None if recovered else self._report.waiting_for
        if waiting_for != self._report.waiting_for or time.monotonic() >= self._due:
            self._publish(waiting_for)

    def waiting(self, reason: str) -> None:
        self._publish(reason)

    def _count(self, event: Jump | Rebalance) -> None:
        self._report.events[event] = self._report.events.get(event, 0) + 1

    def _publish(self, waiting_for: str | None) -> None:
        self._report.waiting_for = waiting_for
        self._report.partitions = [
            PartitionProgress(
                topic=partition.topic,
                partition=partition.number,
                lag=lag,
                latest=self._latest.get(partition),
            )
            for partition, lag in self._lags.items()
        ]
        self._send(self._report)
        self._due = time.monotonic() + _QUIET_SECONDS
