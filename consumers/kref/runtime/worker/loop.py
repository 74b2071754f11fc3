"""The worker's loop, and the order in which it commits."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import TypeVar

from kref.pipeline.delivery import deliver
from kref.pipeline.pipeline import Pipeline, Processed
from kref.records.messages import Partition, PartitionBatch, Sink, Source
from kref.runtime.worker.holding import Holding
from kref.runtime.worker.ledger import Ledger
from kref.runtime.worker.reporter import Reporter
from kref.runtime.worker.time_check import TimeCheck
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from kref.state.frames import Frames
from kref.state.store import Store

log = logging.getLogger(__name__)

T = TypeVar("T")

CHECKPOINT_SECONDS = 0.25
_CHECKPOINT_MESSAGES = 50_000
_RETRY_SECONDS = 1
_IDLE_SECONDS = 0.5
_DOUBT_SECONDS = 15


class _Abandoned(Exception):
    """Told to stop while waiting. What is not committed will be read again."""


class Worker:
    """Runs until `stop` is set, and outlasts any outage."""

    def __init__(
        self,
        settings: Settings,
        store: Store,
        connect: Callable[[ExitStack], tuple[Source, Sink]],
        reporter: Reporter,
        stop: threading.Event,
    ) -> None:
        self._settings, self._connect = settings, connect
        self._reporter, self._stop = reporter, stop
        self._pipeline = Pipeline(settings, reporter.timed)
        self._frames = Frames(store)
        self._ledger = Ledger(store, settings)
        self._time_check = TimeCheck(settings)
        self._pending: list[Processed] = []

    def run(self) -> None:
        with closing(self._pipeline), suppress(_Abandoned):
            self._insist(self._consume)

    def _consume(self) -> None:
        """If the broker fails, this starts again from the committed offsets."""
        # Connecting does not show that the broker takes writes again. Only a checkpoint does.
        doubt_until = time.monotonic() + _DOUBT_SECONDS if self._pending else 0.0
        self._pending, holding = [], Holding(self._settings)
        self._reporter.owns({})
        with ExitStack() as opened:
            source, sink = self._connect(opened)
            due = 0.0
            while not self._stop.is_set():
                idle = CHECKPOINT_SECONDS if holding else _IDLE_SECONDS
                patience = due - time.monotonic() if self._pending else idle
                with self._reporter.timed("poll"):
                    parts = source.poll(max(patience, 0))
                if not self._pending and (parts or holding):
                    self._follow_frame()
                if self._pipeline.frame is None:
                    self._send(self._warm_up(parts, holding, source, sink), sink)
                elif holding:
                    self._release(parts, holding, source, sink)
                else:
                    self._send(parts, sink)
                waiting = sum(len(processed.batch) for processed in self._pending)
                if waiting and (time.monotonic() >= due or waiting >= _CHECKPOINT_MESSAGES):
                    self._checkpoint(source, sink)
                    due, doubt_until = time.monotonic() + CHECKPOINT_SECONDS, 0.0
                self._reporter.owns(source.extents())
                self._reporter.working(recovered=time.monotonic() > doubt_until)
            if self._pending:
                self._checkpoint(source, sink)

    def _checkpoint(self, source: Source, sink: Sink) -> None:
        """The commit order. A crash after any step repeats work, but loses and recounts none.

        1. Points, anomalies and rejects are acknowledged.
        2. Their summary is stored, together with the offsets that it counts.
        3. The offsets are committed.
        """
        pending, timed = self._pending, self._reporter.timed
        with timed("flush"):
            sink.flush()  # 1
        with timed("store"):
            self._insist(lambda: self._ledger.store(pending))  # 2
        self._reporter.count(pending)
        self._pending = []
        with timed("commit"):
            source.commit(_next_offsets(pending))  # 3

    def _send(self, parts: Sequence[PartitionBatch], sink: Sink) -> None:
        if parts:
            processed = self._process(parts, sink)
            self._time_check.look_at(processed.decoded)
            self._pending.append(processed)
            with self._reporter.timed("send"):
                deliver(processed, sink)

    def _process(self, parts: Sequence[PartitionBatch], sink: Sink) -> Processed:
        pipeline, ledger = self._pipeline, self._ledger
        return self._insist(lambda: pipeline.process_within(ledger.batch(parts), sink.largest))

    def _follow_frame(self) -> None:
        if frame := self._insist(self._frames.current):
            self._pipeline.use(frame)

    def _warm_up(
        self, parts: Sequence[PartitionBatch], holding: Holding, source: Source, sink: Sink
    ) -> list[PartitionBatch]:
        """Hold and share the records. Returns the parts that need no frame: all rejects, say."""
        awaited = source.backlogged() if parts and not holding else set()
        needless = []
        for part in parts:
            processed = self._process([part], sink)
            size = self._settings.warmup_records
            self._insist(partial(self._ledger.offer, processed, size, awaited))
            if len(processed.decoded.rows) or part.partition in holding:
                holding.hold(part)
            else:
                needless.append(part)
        if holding:
            source.pause(holding.satisfied(source.extents()))
        return needless

    def _release(
        self, parts: Sequence[PartitionBatch], holding: Holding, source: Source, sink: Sink
    ) -> None:
        """The first frame has come: send what was held, and then these parts."""
        for part in parts:
            holding.hold(part)
        for part in holding.release(source.extents()):
            self._send([part], sink)
        source.pause(())

    def _insist(self, attempt: Callable[[], T]) -> T:
        """Nothing more is read meanwhile, so memory stays bounded however long it takes."""
        while True:
            try:
                return attempt()
            except KrefError as error:
                log.warning("Waiting: %s", error)
                self._reporter.waiting(str(error))
                if self._stop.wait(_RETRY_SECONDS):
                    raise _Abandoned from None


def _next_offsets(pending: Sequence[Processed]) -> dict[Partition, int]:
    parts = (part for processed in pending for part in processed.batch.parts)
    return {part.partition: part.offsets[-1] + 1 for part in parts if part.partition}
