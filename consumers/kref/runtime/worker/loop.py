"""The worker's loop: poll, process, send, commit."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack

from kref.connectors.registry import deserialising
from kref.pipeline.pipeline import Pipeline, Processed
from kref.records.messages import Disconnected, Fenced, Partition, PartitionBatch, Sink, Source
from kref.runtime.worker.checkpoint import BUSY_SECONDS, Checkpoint
from kref.runtime.worker.reporter import Reporter
from kref.runtime.worker.time_check import TimeCheck
from kref.runtime.worker.warm_up import WarmUpBuffer
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from kref.state.frames import Frames
from kref.state.store import Store

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_IDLE_SECONDS = 0.5
_DOUBT_SECONDS = 15


class Worker:
    """Reads a source's partitions until `stop` is set, and outlasts any outage.

    While the store, the registry or a quota holds it up, it pauses its partitions and goes on
    polling, so that its memory stays bounded and the group can rebalance.
    """

    def __init__(
        self,
        settings: Settings,
        store: Store,
        connect: Callable[[ExitStack], tuple[Source, Sink]],
        reporter: Reporter,
        stop: threading.Event,
    ) -> None:
        self._settings, self._store, self._connect = settings, store, connect
        self._reporter, self._stop = reporter, stop
        self._pipeline = Pipeline(settings, reporter.timed)
        self._frames = Frames(store)
        self._time_check = TimeCheck(settings)
        self._assigned: Collection[Partition] = ()
        self._unsent: deque[PartitionBatch] = deque()
        self._warm_up = WarmUpBuffer(settings)
        self._doubt_until = 0.0

    def run(self) -> None:
        with deserialising(self._settings) as self._deserialise:
            while not self._stop.is_set():
                try:
                    with ExitStack() as opened:
                        self._consume(opened)
                except Fenced as error:
                    log.warning("%s What this worker had not committed is read again.", error)
                    self._reporter.rebalanced("lost")
                except KrefError as error:
                    self._wait_for(error)
                    self._stop.wait(_RETRY_SECONDS)

    def on_assign(self, partitions: Collection[Partition]) -> None:
        self._assigned = partitions
        self._reporter.rebalanced("assigned")

    def on_revoke(self) -> None:
        """Committing first spares the next owner from sending the same points again."""
        if self._checkpoint.pending:
            self._attempt(self._checkpoint.commit)
        self._release()
        self._reporter.rebalanced("revoked")

    def on_lost(self) -> None:
        log.warning("This worker has lost its partitions. What it had not committed is read again.")
        self._release()
        self._reporter.rebalanced("lost")

    def _release(self) -> None:
        self._assigned, self._warm_up = (), WarmUpBuffer(self._settings)
        self._unsent.clear()
        self._checkpoint.abort()

    def _disconnect(self) -> None:
        if self._checkpoint.pending:
            # Connecting does not show that the broker takes writes again. Only a commit does.
            self._doubt_until = time.monotonic() + _DOUBT_SECONDS
        self._release()
        self._reporter.owns({}, {})

    def _consume(self, opened: ExitStack) -> None:
        (source, sink), reporter = self._connect(opened), self._reporter
        self._source, self._sink = source, sink
        self._checkpoint: Checkpoint = Checkpoint(
            self._settings, self._store, source, sink, reporter
        )
        opened.callback(self._disconnect)
        source.subscribe(self)
        working = True
        while not self._stop.is_set():
            with reporter.timed("poll"):
                timeout = self._patience() if working else _RETRY_SECONDS
                parts = source.poll(timeout, max(self._checkpoint.room, 1))
            self._unsent += parts
            working = self._attempt(self._step)
            behind = self._unsent or not working
            source.pause(self._assigned if behind else self._warm_up.satisfied(self._assigned))
            reporter.owns(source.extents(), self._checkpoint.committed)
            reporter.throttled(sink.throttle() or source.throttle())
            if working:
                reporter.working(recovered=time.monotonic() > self._doubt_until)
        if self._checkpoint.pending:
            self._checkpoint.commit()

    def _patience(self) -> float:
        if self._unsent:
            return 0
        idle = BUSY_SECONDS if self._warm_up else _IDLE_SECONDS
        return min(self._checkpoint.due_in(), idle) if self._assigned else idle

    def _attempt(self, work: Callable[[], None]) -> bool:
        """False if it must be tried again later."""
        try:
            work()
        except Disconnected:
            raise
        except KrefError as error:
            self._wait_for(error)
            return False
        return True

    def _wait_for(self, error: KrefError) -> None:
        log.warning("Waiting: %s", error)
        self._reporter.waiting(str(error))

    def _step(self) -> None:
        checkpoint = self._checkpoint
        if not self._assigned:
            return
        if not checkpoint.offsets:
            checkpoint.begin(self._assigned)
        # The commit comes first, so that a batch which cannot be processed does not hold it up.
        if not checkpoint.due_in():
            proof = bool(checkpoint.pending)
            checkpoint.commit()
            self._doubt_until = 0.0 if proof else self._doubt_until
        if not checkpoint.pending and (self._unsent or self._warm_up):
            self._follow_frame()
        if self._pipeline.frame is None:
            self._hold_for_frame()
        elif self._unsent:
            self._send_some()
        if not (self._unsent or self._warm_up):
            for partition, (position, _) in self._source.extents().items():
                checkpoint.advance(partition, position or 0)

    def _follow_frame(self) -> None:
        if frame := self._frames.current():
            self._pipeline.use(frame)
            self._unsent.extendleft(reversed(self._warm_up.release()))

    def _send_some(self) -> None:
        """As much as the checkpoint has room for, in one batch."""
        parts, room = [], self._checkpoint.room
        for part in self._unsent:
            parts.append(part)
            if (room := room - len(part.offsets)) <= 0:
                break
        self._send(self._process(parts))
        for _ in parts:
            self._unsent.popleft()

    def _hold_for_frame(self) -> None:
        """Share the records and keep them. What needs no frame is sent: all rejects, say."""
        awaited = self._source.backlogged() if self._unsent and not self._warm_up else set()
        while self._unsent:
            processed = self._process([part := self._unsent[0]])
            self._checkpoint.offer(processed, self._settings.warmup_records, awaited)
            if len(processed.decoded.rows) or part.partition in self._warm_up:
                self._warm_up.hold(part)
            else:
                self._send(processed)
            self._unsent.popleft()

    def _process(self, parts: Sequence[PartitionBatch]) -> Processed:
        with self._reporter.timed("decode"):
            parts = list(map(self._deserialise, parts))
        return self._pipeline.process_within(self._checkpoint.batch(parts), self._sink.largest)

    def _send(self, processed: Processed) -> None:
        self._time_check.look_at(processed.decoded)
        self._checkpoint.send(processed)
