"""Stores what a worker has processed, counting each offset once."""

import secrets
import time
from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np

from kref.pipeline.feed import feed_chunks
from kref.pipeline.pipeline import Processed
from kref.pipeline.summarise import Piece, draw_sample, summarise
from kref.records.batch import Batch
from kref.records.messages import Partition, PartitionBatch
from kref.runtime.worker.allowance import Allowance
from kref.runtime.worker.narrowing import narrowed
from kref.schemas.settings import Settings
from kref.schemas.summary import Entry, Summary
from kref.state.journal import Journal, Lane
from kref.state.leader import read_status
from kref.state.store import Store

_SAMPLE_RATE = 250
_USUAL_FIELDS = 50
"""A record with more fields than this uses up more of the sample's rate and the feed's."""


class Ledger:
    """Every method may raise `Unavailable`, and is safe to call again after that."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._journal = Journal(store, round(settings.feed_history_mb * 2**20))
        self._writer = secrets.token_hex(6)
        self._settings = settings
        self._random = np.random.default_rng()
        self._sampling = Allowance(_SAMPLE_RATE, burst_seconds=16)
        self._feeding = Allowance(settings.feed_rate, burst_seconds=8)

    def batch(self, parts: Sequence[PartitionBatch]) -> Batch:
        """The runs with their ids."""
        names = []
        for part in parts:
            assert part.partition
            _, suffix = self._lane(part)
            names.append(part.partition.id_prefix(suffix))
        return Batch(parts, names)

    def store(self, pending: Sequence[Processed]) -> None:
        """If another worker got to some offsets first, the summary is made again without them."""
        now, writers = _now(), read_status(self._store).writers
        points = sum(len(processed.points) for processed in pending)
        records = sum(len(processed.decoded.rows) for processed in pending)
        largest = max(pending, key=lambda processed: len(processed.decoded.rows))
        typical = largest.decoded.records(range(min(records, 1)))
        mapped = len(largest.columns.numeric) + len(largest.columns.nominal)
        sampled = self._sampling.take(records, writers, _cost(sum(map(len, typical))))
        shown = self._feeding.take(points, writers, _cost(mapped))
        while True:
            counted: dict[Lane, int] = {}
            pieces = [self._uncounted(processed, counted) for processed in pending]
            if not any(piece.fresh.any() for piece in pieces):
                return
            summary = summarise(pieces, sampled, self._random)
            summary.sample = narrowed(summary.sample, self._settings)
            entry = Entry(writer=self._writer, time=now, summary=summary)
            chunks = list(feed_chunks(pieces, shown, now, self._random))
            if self._journal.append(entry, counted, chunks):
                return

    def offer(self, processed: Processed, size: int, awaited: Iterable[Partition]) -> None:
        """Share records for the first frame. They are counted later, when they are projected."""
        _, sample = draw_sample([Piece.whole(processed)], size, self._random)
        entry = Entry(
            writer=self._writer,
            time=_now(),
            summary=Summary(sample=narrowed(sample, self._settings)),
            heard=[str(part.partition) for part in processed.batch.parts],
            awaited=[str(partition) for partition in awaited],
        )
        self._journal.append(entry, {})

    def _uncounted(self, processed: Processed, counted: dict[Lane, int]) -> Piece:
        """Moves `counted` on, since one worker too can be given an offset twice."""
        piece, batch = Piece.whole(processed), processed.batch
        for start, part in zip(batch.starts, batch.parts, strict=False):
            lane = self._lane(part)
            below = counted.get(lane, self._journal.counted(lane))
            piece.fresh[start : start + bisect_left(part.offsets, below)] = False
            counted[lane] = max(below, part.offsets[-1] + 1)
        return piece

    def _lane(self, part: PartitionBatch) -> Lane:
        partition = str(part.partition)
        return partition, self._journal.suffix(partition, part.topic_id, part.same_topic)


def _cost(fields: int) -> float:
    return max(1, fields / _USUAL_FIELDS)


def _now() -> int:
    return round(time.time() * 1000)
