"""Fits frames in the background, and publishes them."""

import hashlib
import logging
import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from kref.connectors.background import in_background
from kref.monitor.policy import Refit
from kref.pipeline.fitting import fit_records, moved
from kref.projection.fields import misspelt_fields
from kref.runtime.leader.archive import Archive, Warmup
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.settings import AnomalySettings, FieldSettings, MapSettings, Settings
from kref.schemas.summary import Entry
from kref.state.documents import Damaged
from kref.state.frames import Frames

log = logging.getLogger(__name__)

_RETRY_SECONDS = 5

_Fitted = tuple[Frame, dict[str, float] | None]
"""A frame, and how far it moves the points."""


class _Job(NamedTuple):
    refit: Refit
    records: int
    replaces: str | None
    result: Future[_Fitted]


class Refitter:
    """The fit has a thread of its own, so that totals stay live and the lease is renewed."""

    def __init__(self, frames: Frames, archive: Archive, settings: Settings) -> None:
        self.problem: str | None = None
        self._frames, self._settings = frames, settings
        self._books, self._tracker = archive.books, archive.tracker
        self._digest = _digest(settings)
        self._job: _Job | None = None
        self._damaged = False
        self._retry_at = 0.0

    @property
    def busy(self) -> bool:
        return self._job is not None

    def follow(self) -> bool:
        """Notice a frame that came from elsewhere: imported, rolled back, or another keeper's."""
        try:
            frame, self._damaged = self._frames.current(), False
        except Damaged:
            frame, self._damaged = None, True
        if frame is None or (self._tracker.frame and self._tracker.frame.id == frame.id):
            return False
        self._tracker.use(frame)
        self._books.settings = self._books.settings or self._digest
        return True

    def hear(self, entry: Entry) -> None:
        if self._tracker.frame is None and entry.summary.sample:
            self._books.warmup.began = self._books.warmup.began or entry.time
        self._books.warmup.heard.update(entry.heard)
        self._books.warmup.awaited.update(entry.awaited)

    def advance(self) -> bool:
        """Start a fit that is due, or publish one that is done. True if there is news."""
        if self._job and self._job.result.done():
            job, self._job = self._job, None
            self._finish(job)
            return True
        if self._job is None and time.monotonic() >= self._retry_at and (refit := self._due()):
            history = self._frames.history()
            if self._damaged or not history.pinned:
                records = self._tracker.records_for(refit)
                fit = partial(self._fit, records, self._tracker.frame or self._last_readable())
                self._job = _Job(refit, len(records), history.current, in_background(fit))
        return False

    def _due(self) -> Refit | None:
        if not len(self._tracker.sample):
            return None
        if self._damaged:
            return Refit("the stored frame was damaged")
        if self._tracker.frame is None:
            return Refit("first frame") if self._warm() else None
        if self._books.settings != self._digest:
            return Refit("the settings changed")
        return self._tracker.due()

    def _warm(self) -> bool:
        warmup, sample = self._books.warmup, self._tracker.sample
        enough = len(sample) >= min(self._settings.warmup_records, sample.capacity)
        waited = time.time() - (warmup.began or 0) / 1000
        return (
            enough and warmup.awaited <= warmup.heard
        ) or waited >= self._settings.warmup_seconds

    def _last_readable(self) -> Frame | None:
        for entry in reversed(self._frames.history().frames):
            with suppress(Damaged):
                return self._frames.get(entry.id)
        return None

    def _fit(self, records: Sequence[Record], previous: Frame | None) -> _Fitted:
        # The sample never holds ignored fields, so only `kref check` can check their names.
        paths = {path for record in records for path in record}
        for sentence in misspelt_fields({*paths, *self._settings.ignore}, self._settings):
            log.warning("%s", sentence)
        frame = fit_records(records, self._settings, previous)
        return frame, moved(previous, frame, records)

    def _finish(self, job: _Job) -> None:
        try:
            frame, movement = job.result.result()
        except Exception as error:
            self.problem = f"No frame could be fitted. {error}"
            log.error("%s", self.problem, exc_info=not isinstance(error, KrefError))
            self._retry_at = time.monotonic() + _RETRY_SECONDS
            self._tracker.give_up()
            return
        self.problem = None
        if self._frames.publish(
            frame,
            job.refit.reason,
            movement,
            only_if=lambda now: now.current == job.replaces and (self._damaged or not now.pinned),
        ):
            log.info("Frame %s, fitted to %d records: %s", frame.id, job.records, job.refit.reason)
            self._tracker.use(frame, job.refit, job.records)
            self._books.settings, self._books.warmup = self._digest, Warmup()


def _digest(settings: Settings) -> str:
    groups = (FieldSettings, MapSettings, AnomalySettings)
    names = {name for group in groups for name in group.model_fields} - {"keep"}
    chosen = settings.model_dump_json(include=names, exclude_defaults=True)
    return hashlib.sha256(chosen.encode()).hexdigest()[:12]
