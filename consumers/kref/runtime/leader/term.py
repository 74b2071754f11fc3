"""One replica's spell as keeper."""

import time

from kref.monitor.incidents import GAP
from kref.runtime.leader.archive import Archive
from kref.runtime.leader.refitter import Refitter
from kref.schemas.report import Quality, Tick
from kref.schemas.settings import Settings
from kref.schemas.summary import Entry
from kref.state.bulletin import BULLETIN, OVERVIEW, Bulletin, read_overview
from kref.state.frames import Frames
from kref.state.store import Store

_TIMELINE = 900
_QUALITY_SECONDS = 10
_WRITER_SECONDS = 3


class Term:
    """After any error its memory may be ahead of the store, so it is dropped and loaded anew."""

    def __init__(self, store: Store, frames: Frames, settings: Settings) -> None:
        self._archive = Archive(store, settings)
        self._tracker = self._archive.tracker
        self._refitter = Refitter(frames, self._archive, settings)
        overview = read_overview(store)
        self._quality: Quality | None = overview.quality
        self._timeline = overview.timeline
        self._writers: dict[str, float] = {}
        self._measured_at, self._unmeasured = 0.0, False
        self._heard_at = time.monotonic()

    @property
    def busy(self) -> bool:
        """Whether a fit is under way."""
        return self._refitter.busy

    def step(self) -> bool:
        """Fold, refit and publish what is due. False if another keeper has been at work."""
        if not self._archive.is_current():
            return False
        changed = self._refitter.follow()
        entries = self._archive.unfolded()
        for entry in entries:
            self._fold(entry)
        changed |= self._refitter.advance() | self._close_quiet_incident() | self._measure()
        return self._save() if changed or entries else True

    def _fold(self, entry: Entry) -> None:
        summary, totals = entry.summary, entry.summary.totals
        if summary.time:
            # One record dated far ahead would otherwise stop the stream's clock until that day.
            summary.time = min(summary.time, entry.time)
        self._tracker.absorb(summary)
        self._refitter.hear(entry)
        self._writers[entry.writer] = self._heard_at = time.monotonic()
        self._unmeasured = True
        if self._tracker.frame is None or not totals.projected + totals.rejected:
            return
        second = entry.time // 1000 * 1000
        if not self._timeline or self._timeline[-1].time < second:
            tick = Tick(time=second, records=0, anomalies=0, rejects=0, quality=None, frame="")
            self._timeline = [*self._timeline, tick][-_TIMELINE:]
        tick = self._timeline[-1]
        tick.records += totals.projected
        tick.anomalies += totals.anomalies
        tick.rejects += totals.rejected
        tick.frame = self._tracker.frame.id
        if self._quality and "kref" in self._quality.views:
            tick.quality = self._quality.views["kref"].pearson

    def _close_quiet_incident(self) -> bool:
        """The stream's own clock stands still while it is idle."""
        listed = self._tracker.progress.incidents.listed
        if listed and listed[0].ongoing and time.monotonic() - self._heard_at > GAP.seconds:
            listed[0].ongoing = False
            return True
        return False

    def _measure(self) -> bool:
        frame, quality = self._tracker.frame, self._quality
        if frame is None:
            return False
        outdated = quality is None or quality.frame != frame.id
        improved = quality is not None and self._tracker.held_out and not quality.held_out
        waited = time.monotonic() - self._measured_at
        if (
            (outdated and (quality or self._unmeasured))
            or improved
            or (self._unmeasured and waited > _QUALITY_SECONDS)
        ):
            self._quality = self._tracker.quality()
            self._measured_at, self._unmeasured = time.monotonic(), False
            return True
        return False

    def _save(self) -> bool:
        lately = time.monotonic() - _WRITER_SECONDS
        self._writers = {writer: at for writer, at in self._writers.items() if at > lately}
        overview = self._tracker.overview(self._quality)
        overview.timeline = self._timeline
        bulletin = Bulletin(
            sampled=len(self._tracker.sample),
            writers=max(len(self._writers), 1),
            problem=self._refitter.problem,
        )
        return self._archive.save({OVERVIEW: overview, BULLETIN: bulletin})
