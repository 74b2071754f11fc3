"""Replays a file as a stream. Refits happen in line, at record counts, so it is repeatable."""

from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np

from kref.monitor.coordinator import Coordinator
from kref.monitor.redaction import check_readable
from kref.monitor.refitter import Fit
from kref.monitor.sampling import SETTLED, USUAL, Pace
from kref.pipeline.delivery import deliver
from kref.pipeline.fitting import fit_records, moved
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Selection, offer, summarise
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch, Sink
from kref.runtime.collector import rare_collections
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.report import FrameEntry, Incident, Overview
from kref.schemas.settings import Settings
from kref.schemas.stored.summary import PartitionTime
from kref.state import clock

_LONGEST_WARMUP = 100_000
_MOST_WAITING = 8
_QUALITY_SHOWN = 10_000


@dataclass(frozen=True)
class Replayed:
    """What was learnt by the end of the file."""

    overview: Overview
    frame: Frame | None
    history: list[FrameEntry]
    incidents: list[Incident]
    """All of them, oldest first, each as it last stood."""


def replay(
    parts: Iterable[PartitionBatch],
    sink: Sink,
    settings: Settings,
    *,
    frame: Frame | None = None,
    with_features: bool = False,
    live: bool = False,
) -> Replayed:
    """Send `sink` a point or a reject for every record, in order. `frame` is held fixed.

    Unless they are `live`, short parts wait for the next: a batch has a cost, however short it is.
    """
    player = _Player(sink, settings, frame, with_features)
    with rare_collections():
        for part in parts:
            player.play(part)
            if live:
                player.send_waiting()
        player.send_waiting()
        player.end_step(last=True)
    sink.flush()
    coordinator = player.coordinator
    incidents = player.incidents | {one.id: one for one in coordinator.incidents.finish()}
    overview = coordinator.overview(coordinator.quality())
    return Replayed(
        overview, coordinator.frame, player.history, [incidents[id] for id in sorted(incidents)]
    )


class _Player:
    """A worker and a leader in one. Its wall clock stands still, so only records move time."""

    def __init__(
        self, sink: Sink, settings: Settings, frame: Frame | None, with_features: bool
    ) -> None:
        self.pipeline = Pipeline(settings)
        self.coordinator = Coordinator(settings)
        self.history: list[FrameEntry] = []
        self.incidents: dict[int, Incident] = {}
        self._sink, self._settings, self._with_features = sink, settings, with_features
        self._now = clock.now()
        self._random = np.random.default_rng(settings.seed)
        self._seen, self._step_ends = (
            0,
            min(settings.warmup_records, self.coordinator.refitter.pace.stride),
        )
        self._selections: list[Selection] = []
        self._waiting: list[PartitionBatch] = []
        self._held: list[Batch] = []
        self._timed = False
        self._unoffered: list[Selection] = []
        if frame:
            check_readable(frame, settings, "Leave that --ignore out, or fit a frame with it.")
            self._use(frame, "given", None)
            self.coordinator.follow(frame)
            self.coordinator.refitter.pinned = True

    @property
    def _pace(self) -> Pace:
        """Under a frame that is held, the sample only has to show its quality."""
        if not self.coordinator.refitter.pinned:
            return self.coordinator.refitter.pace
        return USUAL if self._seen <= _QUALITY_SHOWN else SETTLED

    def play(self, part: PartitionBatch) -> None:
        """Steps end at counts of messages, whatever the lengths of the parts."""
        start = 0
        while start < len(part.values):
            self._timed |= part.times is not None
            end = min(len(part.values), start + self._step_ends - self._seen)
            self._waiting.append(part.between(start, end))
            self._seen += end - start
            start = end
            if self._seen == self._step_ends or len(self._waiting) == _MOST_WAITING:
                self.send_waiting()
            if self._seen == self._step_ends:
                self.end_step(last=False)
                # Steps double at first, so that a small first frame soon improves.
                self._step_ends += min(self._seen, self._pace.stride)

    def send_waiting(self) -> None:
        if parts := self._waiting:
            self._waiting = []
            self._send(Batch(parts, [""] * len(parts)))

    def end_step(self, last: bool) -> None:
        coordinator = self.coordinator
        if self._held and not self._warm_up(last):
            return
        selections, self._selections = self._selections, []
        rate, stride = self._pace
        first = None if coordinator.progress.clock or self._timed else coordinator.totals.projected
        series = coordinator.incidents
        window = series.window if first is None else series.untimed_window
        summary = summarise(selections, round(rate * stride), self._random, window, first)
        if last:
            summary.partitions.setdefault("", PartitionTime([], True, False)).caught_up = True
        coordinator.absorb(summary, self._now)
        fit, changed, _ = coordinator.step(self._now)
        self.incidents |= {incident.id: incident for incident in changed}
        if fit and not last:
            with suppress(KrefError):
                self._fit(fit)

    def _send(self, batch: Batch) -> None:
        processed = self.pipeline.process(batch, with_features=self._with_features)
        if self.pipeline.frame or not (self._held or len(processed.decoded.rows)):
            self._selections.append(Selection.whole(processed))
            deliver(processed, self._sink)
        else:
            self._held.append(batch)
            self._unoffered.append(Selection.whole(processed))

    def _warm_up(self, last: bool) -> bool:
        """Fit the first frame if it is time, and play the held records under it."""
        selections, self._unoffered = self._unoffered, []
        self.coordinator.absorb(offer(selections, self._random), self._now)
        if last := last or sum(map(len, self._held)) >= _LONGEST_WARMUP:
            self.coordinator.refitter.requested = "first frame"
        if fit := self.coordinator.step(self._now).fit:
            with nullcontext() if last else suppress(KrefError):
                self._fit(fit)
        if self.pipeline.frame:
            for batch in self._held:
                self._send(batch)
            self._held = []
        return not self._held

    def _fit(self, fit: Fit) -> None:
        try:
            frame = fit_records(fit.records, self._settings, fit.previous, fit.learnt)
        except KrefError as error:
            self.coordinator.refitter.failed(str(error), self._now)
            raise
        self.coordinator.fitted(fit, frame)
        self._use(frame, fit.refit.reason, moved(fit.previous, frame, fit.records))

    def _use(self, frame: Frame, reason: str, movement: dict[str, float] | None) -> None:
        time, records = self.coordinator.progress.moment.time or 0, frame.records
        entry = FrameEntry(
            id=frame.id, time=time, reason=reason, records=records, movement=movement
        )
        self.history.append(entry)
        self.pipeline.use(frame)
