"""A worker's counters. Its reports are also its heartbeat."""

import time
from collections.abc import Callable, Iterable, Mapping

from kref.pipeline.pipeline import Processed
from kref.pipeline.stopwatch import Stopwatch
from kref.records.messages import Extent, Partition
from kref.schemas.report import PartitionProgress, WorkerReport

_QUIET_SECONDS = 1


class Reporter:
    """Reports at once when there is news, and otherwise now and then."""

    def __init__(self, send: Callable[[WorkerReport], None]) -> None:
        self.timed = Stopwatch()
        self._send = send
        self._report = WorkerReport(stage_seconds=self.timed.seconds)
        self._extents: Mapping[Partition, Extent] = {}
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
        self._due = 0

    def owns(self, extents: Mapping[Partition, Extent]) -> None:
        self._extents = extents

    def working(self, recovered: bool = True) -> None:
        """Until it has `recovered`, it goes on saying what it last waited for."""
        waiting_for = None if recovered else self._report.waiting_for
        if waiting_for != self._report.waiting_for or time.monotonic() >= self._due:
            self._publish(waiting_for)

    def waiting(self, reason: str) -> None:
        self._publish(reason)

    def _publish(self, waiting_for: str | None) -> None:
        self._report.waiting_for = waiting_for
        self._report.partitions = [
            PartitionProgress(
                topic=partition.topic,
                partition=partition.number,
                lag=None if position is None or end is None else max(end - position, 0),
                latest=self._latest.get(partition),
            )
            for partition, (position, end) in self._extents.items()
        ]
        self._send(self._report)
        self._due = time.monotonic() + _QUIET_SECONDS
