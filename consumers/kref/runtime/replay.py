"""Replays a file as a stream. Refits happen in line, at record counts, so it is repeatable."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from kref.monitor.policy import Refit
from kref.monitor.tracker import WATCHFUL, Tracker
from kref.pipeline.delivery import deliver
from kref.pipeline.fitting import fit_records, moved
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Piece, draw_sample, summarise
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch, Sink
from kref.runtime.collector import rare_collections
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.report import FrameEntry, Overview
from kref.schemas.settings import Settings
from kref.schemas.summary import Summary

_STEP = 1000
"""The tracker hears a summary, and may call for a refit, after each so many messages."""
_SETTLED_STEP = 4000
"""While nothing changes. Larger batches cost less a record."""
_LONGEST_WARMUP = 100_000


@dataclass(frozen=True)
class Replayed:
    """What was learnt by the end of the file."""

    overview: Overview
    frame: Frame | None
    history: list[FrameEntry]


def replay(
    parts: Iterable[PartitionBatch],
    sink: Sink,
    settings: Settings,
    *,
    frame: Frame | None = None,
    with_features: bool = False,
) -> Replayed:
    """Send `sink` a point or a reject for every record, in order. `frame` is held fixed."""
    player = _Player(sink, settings, frame, with_features)
    with closing(player.pipeline), rare_collections():
        for part in parts:
            player.play(part)
        player.end_step(last=True)
    sink.flush()
    tracker = player.tracker
    return Replayed(tracker.overview(tracker.quality()), tracker.frame, player.history)


class _Player:
    def __init__(
        self, sink: Sink, settings: Settings, frame: Frame | None, with_features: bool
    ) -> None:
        self.pipeline = Pipeline(settings)
        self.tracker = Tracker(settings)
        self.history: list[FrameEntry] = []
        self._sink, self._settings, self._with_features = sink, settings, with_features
        self._fixed = frame is not None
        self._random = np.random.default_rng(settings.seed)
        self._seen, self._step, self._step_ends = 0, _STEP, min(settings.warmup_records, _STEP)
        self._pieces: list[Piece] = []
        self._held: list[Batch] = []
        if frame:
            self._use(frame, None, [])

    def play(self, part: PartitionBatch) -> None:
        """Steps end at counts of messages, whatever the lengths of the parts."""
        start = 0
        while start < len(part.values):
            end = min(len(part.values), start + self._step_ends - self._seen)
            self._send(Batch([part.between(start, end)], [""]))
            self._seen += end - start
            start = end
            if self._seen == self._step_ends:
                self.end_step(last=False)
                # Steps double at first, so that a small first frame soon improves.
                self._step = _SETTLED_STEP if self.tracker.appetite < WATCHFUL else _STEP
                self._step_ends += min(self._seen, self._step)

    def _send(self, batch: Batch) -> None:
        processed = self.pipeline.process(batch, with_features=self._with_features)
        self._pieces.append(Piece.whole(processed))
        if self.tracker.frame or not (self._held or len(processed.decoded.rows)):
            deliver(processed, self._sink)
        else:
            self._held.append(batch)

    def end_step(self, last: bool) -> None:
        if self._held and not self._warm_up(last):
            return
        pieces, self._pieces = self._pieces, []
        share = min(self.tracker.appetite, WATCHFUL if self._fixed else 1)
        self.tracker.absorb(summarise(pieces, round(share * self._step), self._random))
        if not self._fixed and not last and (refit := self.tracker.due()):
            self._refit(refit)

    def _warm_up(self, last: bool) -> bool:
        """Fit the first frame if it is time, and play the held records under it."""
        population = sum(len(piece.rows()) for piece in self._pieces)
        last = last or sum(map(len, self._held)) >= _LONGEST_WARMUP
        if population < self._settings.warmup_records and not last:
            return False
        _, sample = draw_sample(self._pieces, population, self._random)
        records = [sampled.record for sampled in sample]
        try:
            frame = fit_records(records, self._settings)
        except KrefError:
            if last:
                raise
            return False
        self.tracker.absorb(Summary(sample=sample))
        self._use(frame, Refit("first frame"), records)
        held, self._held = self._held, []
        del self._pieces[-len(held) :]
        for batch in held:
            self._send(batch)
        return True

    def _refit(self, refit: Refit) -> None:
        records = self.tracker.records_for(refit)
        try:
            frame = fit_records(records, self._settings, self.tracker.frame)
        except KrefError:
            self.tracker.give_up()
        else:
            self._use(frame, refit, records)

    def _use(self, frame: Frame, refit: Refit | None, records: list[Record]) -> None:
        entry = FrameEntry(
            id=frame.id,
            time=self.tracker.progress.now.time or 0,
            reason=refit.reason if refit else "given",
            records=frame.records,
            movement=moved(self.tracker.frame, frame, records),
        )
        self.history.append(entry)
        self.tracker.use(frame, refit, len(records))
        self.pipeline.use(frame)
