"""What a worker has done since its last commit, and the order in which that is made to last."""

import secrets
import time
from bisect import bisect_left
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import get_args

import numpy as np
from msgspec.structs import replace

from kref.pipeline.delivery import deliver
from kref.pipeline.examples import Draw, draw_examples
from kref.pipeline.feed import feed_chunks
from kref.pipeline.pipeline import Processed
from kref.pipeline.summarise import Selection, offer, summarise
from kref.records.batch import Batch
from kref.records.messages import Disconnected, Fenced, Partition, PartitionBatch, Sink, Source
from kref.records.policy import FieldPolicy
from kref.runtime.worker.poison import summary_despite_poison, without_poison
from kref.runtime.worker.reporter import Reporter
from kref.schemas.errors import KrefError
from kref.schemas.report import Gap
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import LeaderStatus
from kref.schemas.stored.offsets import Offsets
from kref.schemas.stored.summary import Entry, PartitionTime, Summary
from kref.state import clock
from kref.state.journal import Journal
from kref.state.leader import no_status, read_status
from kref.state.store import Store

BUSY_SECONDS = 0.25
IDLE_SECONDS = 1
_FLUSH_SECONDS = 1
"""A checkpoint holds about as many messages as the sink can take in this time."""
_FEWEST, _FIRST, _MOST = 100, 1000, 50_000
_GROWTH = 1.25
_SAMPLE_RATE = 250
_EXAMPLE_RATES: dict[Draw, tuple[int, int]] = {
    "usual": (20, 15),
    "rare": (10, 15),
    "suspect": (30, 35),
}
"""How many records a second go to the leader whole, and how many seconds' worth may at once."""
_EXAMPLE_SHARE, _MOST_WANTED = 1 / 4000, 200
_USUAL_FIELDS = 50
"""A record with more fields than this uses up more of the sample's rate and the feed's."""
_FEED_SECONDS = 50e-6
"""So does one that takes longer than this to make ready for viewers, as with keys that are data."""


class Checkpoint:
    """The offsets of a worker's partitions, with the output and the summary that they wait for.

    After `Disconnected` it is of no more use. After any other error, the call may be made again.
    """

    def __init__(
        self, settings: Settings, store: Store, source: Source, sink: Sink, reporter: Reporter
    ) -> None:
        self._settings, self._store, self._reporter = settings, store, reporter
        self._source, self._sink = source, sink
        self._journal = Journal(store, round(settings.feed_history_mb * 2**20))
        self._policy = FieldPolicy(settings).digest
        self._writer = secrets.token_hex(6)
        self._random = np.random.default_rng()
        self._sampling = TokenBucket(_SAMPLE_RATE, burst_seconds=16)
        self._feeding = TokenBucket(settings.feed_rate, burst_seconds=8)
        self._feed_cost = 1.0
        self._drawing = {draw: TokenBucket(*rate) for draw, rate in _EXAMPLE_RATES.items()}
        # A transaction that a quota holds up for too long is lost, so the next must be smaller.
        self._capacity, self._opened_at = _FEWEST if settings.exactly_once else _FIRST, 0.0
        self.stored_at = 0
        self.abort()

    def abort(self) -> None:
        """Forget the partitions. What was not committed is read again by their next owner."""
        self.offsets: dict[Partition, Offsets] = {}
        """As they will be once the pending batches are committed."""
        self.pending: list[Processed] = []
        self.committed: dict[Partition, int] = {}
        self._flush_began: float | None = None

    def begin(self, partitions: Collection[Partition]) -> None:
        """Settle where these partitions resume, and store that before any id depends on it."""
        while True:
            self._journal.refresh()
            starts = self._source.seek({p: self._journal.offsets.get(str(p)) for p in partitions})
            for partition, start in starts.items():
                self._reporter.jumped(partition, start.discontinuities)
            offsets = {str(partition): start.offsets for partition, start in starts.items()}
            entry = self._entry(Summary.of([]))
            for partition, start in starts.items():
                lost = any(jump in get_args(Gap) for jump, _ in start.discontinuities)
                entry.summary.partitions[str(partition)] = PartitionTime([], False, lost)
            entry.inputs = list(map(str, self._source.partitions()))
            if self._journal.append(entry, offsets, owned=offsets):
                break
        self.offsets = {partition: start.offsets for partition, start in starts.items()}
        self._commit_offsets()

    @property
    def room(self) -> int:
        """How many more messages it should take."""
        return self._capacity - sum(len(processed.batch) for processed in self.pending)

    def due_in(self) -> float:
        """Seconds until it should be committed."""
        if self.room <= 0 or self._flush_began:
            return 0
        interval = BUSY_SECONDS if self.pending else IDLE_SECONDS
        return max(self._opened_at + interval - time.monotonic(), 0)

    def batch(self, parts: Sequence[PartitionBatch]) -> Batch:
        """The parts with their ids."""
        partitions = filter(None, (part.partition for part in parts))
        return Batch(parts, [p.id_prefix(self.offsets[p].suffix) for p in partitions])

    def send(self, processed: Processed) -> None:
        """Start delivering a batch's output."""
        if not self.pending:
            self._opened_at = time.monotonic()
        self.pending.append(processed)
        try:
            with self._reporter.timed("send"):
                deliver(processed, self._sink)
        except KrefError as error:  # There is no telling how much of it was sent.
            raise Disconnected(str(error)) from None
        processed.points.forget_lines()
        for part in processed.batch.parts:
            assert part.partition
            self.advance(part.partition, part.offsets[-1] + 1, part.epoch)

    def advance(self, partition: Partition, position: int, epoch: int | None = None) -> None:
        """All below `position` has been sent, or is no message: a transaction's marker, say."""
        if position > (offsets := self.offsets[partition]).position:
            self.offsets[partition] = _advanced(offsets, position, epoch)

    def commit(self, waits: bool = False) -> None:
        """The commit order. A crash after any step repeats work, but loses and recounts none.

        1. Points, anomalies and rejects are acknowledged.
        2. Their summary is stored, together with the offsets that it counts.
        3. The offsets are committed, and with them the transaction, if there is one.

        `waits` tells the leader that the worker reads no further until it hears from it.
        """
        timed = self._reporter.timed
        with timed("flush"):
            self._flush()  # 1
        with timed("store"):
            self._store_summary(waits)  # 2
        self._reporter.count(self.pending)
        self.pending = []
        with timed("commit"):
            self._commit_offsets()  # 3
        self._opened_at = time.monotonic()

    def finish(self) -> None:
        """Commit before a stop, and let the store know that the last transaction went through."""
        if self.pending:
            self.commit()
        if self._settings.exactly_once and self.offsets:
            self._store_summary(waits=False)

    def offer(self, processed: Processed) -> None:
        """Share records for the first frame."""
        offering = partial(offer, random=self._random)
        summary, _ = without_poison(offering, [Selection.whole(processed)])
        self._journal.append(self._entry(summary), {})

    def _flush(self) -> None:
        """Under a quota checkpoints shrink, so they stay frequent and a stop repeats little."""
        self._flush_began = self._flush_began or time.monotonic()
        self._sink.flush()
        seconds, self._flush_began = time.monotonic() - self._flush_began, None
        if seconds > _FLUSH_SECONDS:
            sent = self._capacity - self.room
            self._capacity = max(_FEWEST, int(sent * _FLUSH_SECONDS / seconds))
        elif self.room <= 0:
            growth = 2 if self._capacity < _FIRST else _GROWTH
            self._capacity = min(_MOST, int(self._capacity * growth))

    def _store_summary(self, waits: bool) -> None:
        """If another worker got to some offsets first, the summary is made again without them."""
        leader = read_status(self._store) if self.pending else no_status()
        sampled, shown = self._shares(leader)

        def summary_of(selections: Sequence[Selection]) -> Summary:
            summary = summarise(selections, sampled, self._random, leader.window)
            budget = partial(self._examples_allowed, leader.writers)
            summary.examples = draw_examples(selections, leader.wanted, budget, self._random)
            return summary

        def chunks_of(selections: Sequence[Selection]) -> list[bytes]:
            began = time.thread_time()
            chunks = list(feed_chunks(selections, shown, clock.now(), self._random))
            if shown * self._feed_cost >= _FEWEST:
                self._feed_cost = max((time.thread_time() - began) / shown / _FEED_SECONDS, 1)
            return chunks

        while True:
            stored = {partition: self._stored(partition) for partition in self.offsets}
            uncounted = self._selections({p: offsets.counted for p, offsets in stored.items()})
            # After a rewind, what is sent again is not counted again, but viewers do see it.
            unseen = self._selections({p: offsets.position for p, offsets in stored.items()})
            entry = self._entry(summary_despite_poison(summary_of, uncounted))
            entry.waits, self.stored_at = waits, entry.time
            self._add_progress(entry.summary)
            chunks, _ = without_poison(chunks_of, unseen)
            owned = {str(p): self._to_store(p, offsets) for p, offsets in stored.items()}
            changed = {p: its for p, its in owned.items() if its != self._journal.offsets.get(p)}
            if self._journal.append(entry, changed, owned, chunks):
                return

    def _to_store(self, partition: Partition, stored: Offsets) -> Offsets:
        """The store's position stands in for a commit that has expired, so it is of delivered
        messages only. Those in a transaction are counted now, but may yet be aborted."""
        own, committed = self.offsets[partition], self.committed[partition]
        offsets = _advanced(stored, own.position, own.epoch)
        if self._settings.exactly_once:
            return replace(offsets, position=max(stored.position, committed))
        return offsets

    def _commit_offsets(self) -> None:
        if moved := self._moved():
            self._source.commit(moved)
            self.committed |= {partition: own.position for partition, own in moved.items()}

    def _moved(self) -> dict[Partition, Offsets]:
        return {p: own for p, own in self.offsets.items() if own.position != self.committed.get(p)}

    def _stored(self, partition: Partition) -> Offsets:
        """What the store has, or should have if it has lost that."""
        own, stored = self.offsets[partition], self._journal.offsets.get(str(partition))
        if stored is None or stored.generation < own.generation:
            first = self.committed.get(partition, own.position)
            counted = own.counted if own.counted > own.position else first
            return replace(own, position=first, counted=counted)
        if stored.suffix != own.suffix:
            raise Fenced(f"Another worker has found that {partition} has started over.")
        return stored

    def _selections(self, firsts: Mapping[Partition, int]) -> list[Selection]:
        """The pending batches, in which only the messages from these offsets on are fresh."""
        selections = list(map(Selection.whole, self.pending))
        for processed, fresh in selections:
            for start, part in zip(processed.batch.starts, processed.batch.parts, strict=False):
                assert part.partition
                fresh[start : start + bisect_left(part.offsets, firsts[part.partition])] = False
        return selections

    def _shares(self, leader: LeaderStatus) -> tuple[int, int]:
        """How many of the pending records may go into the sample, and how many into the feed."""
        if not self.pending:
            return 0, 0
        writers = leader.writers
        points = sum(len(processed.points) for processed in self.pending)
        records = sum(len(processed.decoded.rows) for processed in self.pending)
        largest = max(self.pending, key=lambda processed: len(processed.decoded.rows))
        typical = largest.decoded.records(range(min(records, 1)))
        mapped = len(largest.columns.numeric) + len(largest.columns.nominal)
        cost = _cost(sum(map(len, typical)))
        # A backlog comes faster than the bucket fills, and must be sampled as a replay of it is.
        asked = round(leader.sampling_rate * min(records, leader.stride / writers) / cost)
        sampled = max(self._sampling.take(records, writers, cost), asked)
        # With no point at all on the feed, viewers would not learn that they see only a sample.
        shown = self._feeding.take(points, writers, max(_cost(mapped), self._feed_cost))
        return sampled, max(shown, min(self._settings.feed_rate, 1))

    def _examples_allowed(self, writers: int, draw: Draw, records: int, cost: float) -> int:
        """An incident's own are bounded by its room. Of a backlog, it takes a small share."""
        if draw == "wanted":
            return min(records, int(_MOST_WANTED / cost))
        least = int(records * _EXAMPLE_SHARE / cost)
        return max(self._drawing[draw].take(records, writers, cost), least)

    def _add_progress(self, summary: Summary) -> None:
        for partition, (_, end) in self._source.extents().items():
            progress = summary.partitions.setdefault(
                str(partition), PartitionTime([], False, False)
            )
            progress.caught_up = end is not None and self.offsets[partition].position >= end

    def _entry(self, summary: Summary) -> Entry:
        return Entry(
            self._writer, clock.now(), summary, inputs=[], waits=False, policy=self._policy
        )


class TokenBucket:
    """A rate that all workers share, with room for a burst."""

    def __init__(self, per_second: float, burst_seconds: float) -> None:
        self._rate, self._burst = per_second, burst_seconds
        self._left = per_second * self._burst
        self._filled = time.monotonic()

    def take(self, wanted: int, sharers: int, cost: float = 1) -> int:
        """How many of `wanted` things may go now."""
        now, rate = time.monotonic(), self._rate / sharers
        self._left = min(self._left + (now - self._filled) * rate, rate * self._burst)
        self._filled = now
        taken = min(wanted, int(self._left / cost))
        self._left -= taken * cost
        return taken


def _advanced(offsets: Offsets, position: int, epoch: int | None) -> Offsets:
    if position <= offsets.counted:
        return replace(offsets, position=max(offsets.position, position))
    epoch = offsets.epoch if epoch is None else epoch
    return replace(offsets, position=position, counted=position, epoch=epoch)


def _cost(fields: int) -> float:
    return max(1, fields / _USUAL_FIELDS)
