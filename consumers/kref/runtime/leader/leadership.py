"""One replica's spell as leader: the coordinator, joined to the store, the clock and a thread."""

import logging
from collections.abc import Collection
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from kref.connectors.background import in_background
from kref.monitor.coordinator import Coordinator
from kref.monitor.refitter import Fit
from kref.monitor.timeline import Timeline
from kref.pipeline.fitting import fit_records, moved
from kref.projection.fields import misspelt_fields
from kref.runtime.leader.incident_writer import IncidentWriter
from kref.runtime.leader.redactor import Redactor
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame
from kref.schemas.report import FrameHistory
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import LeaderStatus, SeriesStep
from kref.schemas.stored.summary import Entry
from kref.state import clock
from kref.state.documents import Damaged
from kref.state.frames import Frames
from kref.state.leader import OVERVIEW, PAST, STATUS, LeaderState, read_overview, read_past
from kref.state.requests import REFITS, VERDICTS
from kref.state.store import Key, Store

log = logging.getLogger(__name__)

_QUALITY_MS = 10_000
_WRITER_MS = 3000


class _Job(NamedTuple):
    fit: Fit
    replaces: str | None
    requests: list[str]
    result: Future[tuple[Frame, dict[str, float] | None]]


class Leadership:
    """After any error its memory may be ahead of the store, so it is dropped and loaded anew."""

    def __init__(
        self,
        store: Store,
        frames: Frames,
        settings: Settings,
        file: bool,
        destinations: Collection[str],
    ) -> None:
        self.settings = settings
        self._store, self._frames, self._state = store, frames, LeaderState(store)
        self._coordinator = Coordinator(settings, self._state.load(), outlasts_bugs=True)
        self._incident_writer = IncidentWriter(
            store, self._coordinator, settings, destinations, clock.now()
        )
        self._redactor = Redactor(store, frames, self._coordinator)
        self.has_saved = False
        """Once it has, the outbox follows its settings."""
        if file:  # It is sent at no pace of its own, and its end is no silence.
            self._coordinator.watermark.lose(until=2**62)
        overview = read_overview(store)
        self._quality, self._saved_past = overview.quality, read_past(store)
        self._timeline = Timeline(self._saved_past, overview.timeline)
        self._job: _Job | None = None
        self._damaged = self._unmeasured = False
        self._writers: dict[str, int] = {}
        self._measured_at = 0
        self._folded = self._awaited_at = 0
        self._status: LeaderStatus | None = None

    @property
    def busy(self) -> bool:
        """Whether a fit is under way. It has a thread of its own, so that totals stay live."""
        return self._job is not None

    @property
    def awaited(self) -> bool:
        """Whether workers are reading a backlog, and so wait for each step."""
        return clock.now() - self._awaited_at < _WRITER_MS

    def step(self) -> bool:
        """Fold, refit and publish what is due. False if another leader has been at work."""
        if not self._state.is_current():
            return False
        history, changed = self._frames.history(), False
        if self._job and self._job.result.done():
            self._finish(self._job)
            history, changed = self._frames.history(), True
        changed |= self._follow(history)
        for entry in self._state.unfolded():
            self._redactor.hear(entry)
            self._fold(entry)
            changed = True
        changed |= self._redactor.step(awaited=self._incident_writer.redacting)
        requests = [] if self._job else REFITS.unanswered(self._store)
        if not self._job and (requests or self._damaged):
            self._coordinator.refitter.requested = (
                "requested" if requests else "the stored frame was damaged"
            )
        verdicts = {name: self._rule(name) for name in VERDICTS.unanswered(self._store)}
        fit, incidents, step = self._coordinator.step(clock.now())
        if fit:
            self._job = _Job(fit, history.current, requests, in_background(partial(self._fit, fit)))
        documents = self._incident_writer.step(incidents, clock.now())
        if not self._save(self._measure() or changed, [step] if step else [], documents):
            return False
        self.has_saved = True
        for name, error in verdicts.items():
            VERDICTS.answer(self._store, [name], error)
        return True

    def _rule(self, request: str) -> str:
        """Accept an incident, or take that back. Returns why that cannot be done, if it cannot."""
        coordinator, (id, accepted) = self._coordinator, map(int, request.split()[1:])
        (coordinator.accept if accepted else coordinator.undo)(id)
        now = next((each for each in coordinator.incidents.listed if each.id == id), None)
        if now and (now.resolution == "accepted") == accepted:
            return ""
        if accepted:
            return f"Incident {id} cannot be accepted: it is neither open nor lately recovered."
        return f"It is too late to take back the acceptance of incident {id}."

    def _follow(self, history: FrameHistory) -> bool:
        coordinator = self._coordinator
        coordinator.refitter.pinned = history.pinned
        try:
            frame, self._damaged = self._frames.current(), False
        except Damaged:
            frame, self._damaged = None, True
        if frame is None or (coordinator.frame and coordinator.frame.id == frame.id):
            return False
        coordinator.follow(frame)
        return True

    def _fold(self, entry: Entry) -> None:
        totals, frame = entry.summary.totals, self._coordinator.frame
        self._folded = max(self._folded, entry.time)
        self._awaited_at = clock.now() if entry.waits else self._awaited_at
        self._coordinator.absorb(entry.summary, entry.time, entry.inputs)
        self._incident_writer.collector.absorb(entry.summary.examples)
        if not (entry.summary.sample or totals.projected + totals.rejected):
            return
        self._writers[entry.writer] = clock.now()
        self._unmeasured = True
        if frame is None or not totals.projected + totals.rejected:
            return
        kref = self._quality.views.get("kref") if self._quality else None
        self._timeline.add(entry.time, totals, frame.id, kref.pearson if kref else None)

    def _fit(self, fit: Fit) -> tuple[Frame, dict[str, float] | None]:
        # The sample never holds ignored fields, so only `kref check` can check their names.
        paths = {path for record in fit.records for path in record}
        for sentence in misspelt_fields({*paths, *self.settings.ignore}, self.settings):
            log.warning("%s", sentence)
        previous = fit.previous or self._last_readable()
        frame = fit_records(fit.records, self.settings, previous, fit.learnt)
        return frame, moved(previous, frame, fit.records)

    def _last_readable(self) -> Frame | None:
        for entry in reversed(self._frames.history().frames):
            with suppress(Damaged):
                return self._frames.get(entry.id)
        return None

    def _finish(self, job: _Job) -> None:
        self._job, reason, error = None, job.fit.refit.reason, ""

        def still_wanted(now: FrameHistory) -> bool:
            return now.current == job.replaces and (self._damaged or not now.pinned)

        if failure := job.result.exception():
            if not isinstance(failure, KrefError):
                log.error("A fit failed.", exc_info=failure)
            self._coordinator.refitter.failed(error := str(failure) or repr(failure), clock.now())
        else:
            frame, movement = job.result.result()
            published = self._frames.publish(
                frame, reason, movement, since=job.fit.refit.time, only_if=still_wanted
            )
            if published:
                log.info(
                    "Frame %s, fitted to %d records: %s", frame.id, len(job.fit.records), reason
                )
            else:
                error = "Another frame was pinned or put in use during the refit, and stays."
            self._coordinator.fitted(job.fit, frame if published else None)
        REFITS.answer(self._store, job.requests, error)

    def _measure(self) -> bool:
        drift, quality = self._coordinator.refitter.drift, self._quality
        if drift is None:
            return False
        outdated = quality is not None and quality.frame != drift.frame.id
        improved = quality is not None and drift.held_out and not quality.held_out
        waited = quality is None or clock.now() - self._measured_at > _QUALITY_MS
        if due := outdated or improved or (self._unmeasured and waited):
            self._quality = self._coordinator.quality()
            self._measured_at, self._unmeasured = clock.now(), False
        return due

    def _save(
        self, changed: bool, steps: list[SeriesStep], documents: dict[Key, bytes | None]
    ) -> bool:
        coordinator, lately = self._coordinator, clock.now() - _WRITER_MS
        self._writers = {writer: at for writer, at in self._writers.items() if at > lately}
        status = LeaderStatus(
            sampled=len(coordinator.sample),
            writers=max(len(self._writers), 1),
            sampling_rate=coordinator.refitter.pace.rate,
            window=coordinator.incidents.window,
            stride=coordinator.refitter.pace.stride,
            backlog=coordinator.watermark.backlog,
            folded=self._folded,
            wanted=self._incident_writer.collector.wanted(),
            fitting=coordinator.refitter.fitting,
            problem=coordinator.problem,
        )
        before, self._status = self._status, status
        if status.problem and status.problem != (before and before.problem):
            log.error("%s", status.problem)
        if not (changed or steps or documents) and status == before:
            return True
        overview = coordinator.overview(self._quality)
        overview.timeline = self._timeline.recent
        self._incident_writer.describe(overview)
        published: dict[Key, object] = {OVERVIEW: overview, STATUS: status}
        if self._timeline.past is not self._saved_past:
            published[PAST] = self._saved_past = self._timeline.past
        return self._state.save(
            coordinator.snapshot(), published, steps, coordinator.incidents.dump, documents
        )
