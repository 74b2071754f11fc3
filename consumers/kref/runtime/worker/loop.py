"""The worker's loop: poll, process, send, commit."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack

from kref.connectors.registry import deserialising
from kref.monitor.redaction import check_readable
from kref.pipeline.pipeline import Pipeline, Processed
from kref.records.messages import Disconnected, Fenced, Partition, PartitionBatch, Sink, Source
from kref.runtime.worker.checkpoint import Checkpoint
from kref.runtime.worker.pacing import Pacer
from kref.runtime.worker.poison import despite_poison
from kref.runtime.worker.reporter import Reporter
from kref.runtime.worker.time_check import TimeCheck
from kref.runtime.worker.warm_up import WarmUpBuffer
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from kref.state import clock
from kref.state.frames import Frames
from kref.state.leader import no_status, read_status
from kref.state.store import Store

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1
_IDLE_SECONDS, _HELD_SECONDS = 0.5, 0.02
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
        # The inbox holds a message as its events, which were within the limit when they came.
        roomy = {} if settings.brokers else {"max_message_bytes": sys.maxsize}
        self._pipeline = Pipeline(settings.model_copy(update=roomy), reporter.timed)
        self._frames = Frames(store)
        self._time_check = TimeCheck(settings)
        self._leader, self._held_up = no_status(), False
        self._start_afresh(())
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
        self._start_afresh(partitions)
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

    def _start_afresh(self, partitions: Collection[Partition]) -> None:
        self._assigned, self._warm_up = partitions, WarmUpBuffer(self._settings)
        self._pacer = Pacer(partitions, warming_up=self._pipeline.frame is None)

    def _release(self) -> None:
        self._start_afresh(())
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
            self._pacer.add(parts)
            working = self._attempt(self._step)
            source.pause(self._pacer.full() if working else self._assigned)
            reporter.owns(source.extents(), self._checkpoint.committed)
            reporter.throttled(sink.throttle() or source.throttle())
            if working:
                reporter.working(recovered=time.monotonic() > self._doubt_until)
        self._checkpoint.finish()

    def _patience(self) -> float:
        if self._pacer or self._warm_up.parts:
            return _HELD_SECONDS if self._held_up else 0
        return min(self._checkpoint.due_in(), _IDLE_SECONDS) if self._assigned else _IDLE_SECONDS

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
            self._commit()
        if not checkpoint.pending and (self._pacer or self._warm_up.parts):
            self._follow_leader()
        pacer, extents = self._pacer, self._source.extents()
        lagging = {p for p, (at, end) in extents.items() if at is None or end is None or at < end}
        room = self._warm_up.room if pacer.warming_up else checkpoint.room
        waits = not pacer or pacer.awaits(self._leader, clock.now())
        parts = [] if waits else pacer.peek(room, lagging, self._leader, clock.now())
        self._held_up = not parts
        if parts:
            processed = despite_poison(self._process, parts)
            if not (pacer.warming_up and self._hold_for_frame(parts, processed)):
                self._send(processed)
            pacer.remove(parts, processed)
        for partition, (position, _) in extents.items():
            if partition not in pacer and partition not in self._warm_up.partitions:
                checkpoint.advance(partition, position or 0)
        if checkpoint.pending and not pacer.warming_up:
            if pacer.ends_stride(self._leader, clock.now()):
                self._commit(waits=True)
                pacer.await_leader(checkpoint.stored_at)
            elif pacer and not parts and not any(p not in pacer for p in lagging):
                self._commit(waits=True)  # For another worker, which may be waiting for this.

    def _commit(self, waits: bool = False) -> None:
        proof = bool(self._checkpoint.pending)
        self._checkpoint.commit(waits)
        self._doubt_until = 0.0 if proof else self._doubt_until

    def _follow_leader(self) -> None:
        # The status is published after the frame, so it is read before.
        self._leader = read_status(self._store)
        if frame := self._frames.current():
            remedy = "Give all replicas the same --ignore, and unpin the frame if it is pinned."
            if frame is not self._pipeline.frame:
                check_readable(frame, self._settings, remedy)
            self._pipeline.use(frame)
            if self._pacer.warming_up:
                parts = self._warm_up.parts + self._pacer.drain()
                self._start_afresh(self._assigned)
                self._pacer.add(parts)

    def _hold_for_frame(self, parts: Sequence[PartitionBatch], processed: Processed) -> bool:
        """Share the records and keep them. False for what needs no frame: all rejects, say."""
        if records := len(processed.decoded.rows):
            self._checkpoint.offer(processed)
        elif self._warm_up.partitions.isdisjoint(part.partition for part in parts):
            return False
        self._warm_up.hold(parts, records)
        return True

    def _process(self, parts: Sequence[PartitionBatch]) -> Processed:
        with self._reporter.timed("decode"):
            parts = self._deserialise(parts)
        return self._pipeline.process_within(self._checkpoint.batch(parts), self._sink.largest)

    def _send(self, processed: Processed) -> None:
        self._time_check.look_at(processed.decoded)
        self._checkpoint.send(processed)
