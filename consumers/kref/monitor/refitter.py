"""Compares the stream with its frame, and asks for the next frame when that is due."""

from typing import NamedTuple

from kref.monitor.drift import reference_of
from kref.monitor.drift_monitor import DriftMonitor
from kref.monitor.groups import GroupLearner
from kref.monitor.periods import Period
from kref.monitor.refits import Refit, RefitPolicy, no_symptoms, note
from kref.monitor.sampling import Pace, Sampler
from kref.monitor.watermark import Watermark
from kref.projection.derived import with_derived
from kref.projection.groups.history import Learnt
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.report import Incident
from kref.schemas.settings import Settings
from kref.schemas.settings.shaping import digest, shaping
from kref.schemas.stored.leader import Moment, Progress, Snapshot, Warmup
from kref.schemas.stored.summary import Summary

_RETRY = Period(seconds=5, records=1000)
_STAND_IN, _ACCEPTED = 1000, 20
_FEWEST_UNMATCHED = 50
"""Fewer records with none of the frame's fields are no reason to give up the sample."""


class Fit(NamedTuple):
    """A frame to fit. Whoever does so answers with `fitted` or `failed`."""

    refit: Refit
    records: list[Record]
    previous: Frame | None
    learnt: Learnt


class Refitter:
    """The coordinator's half that looks after frames. Each `now` is the wall clock."""

    def __init__(
        self, settings: Settings, snapshot: Snapshot, progress: Progress, watermark: Watermark
    ) -> None:
        self.sampler = Sampler(settings, snapshot, progress)
        self.groups = GroupLearner(settings, snapshot.rare)
        self.policy = RefitPolicy(
            Period(settings.adopt_after_seconds, settings.adopt_after_records)
        )
        self.drift: DriftMonitor | None = None
        self.reference = snapshot.reference
        self.pinned = self.fitting = False
        self.forbidden = False
        """The frame came from elsewhere, and holds what the field policy does not let be stored."""
        self.requested: str | None = None
        """A reason to fit a frame at the next step that can, whatever the policy and the pin."""
        self._progress, self._watermark = progress, watermark
        self._digest = digest(shaping(settings))
        self._warmup = Period(settings.warmup_seconds, settings.warmup_records)
        self._failure: tuple[Moment, str] | None = None

    @property
    def frame(self) -> Frame | None:
        return self.drift.frame if self.drift else None

    @property
    def pace(self) -> Pace:
        return self.sampler.pace(bool(self.drift and self.drift.settled), self.groups.settled)

    @property
    def problem(self) -> str | None:
        if self._failure:
            return f"No frame could be fitted. {self._failure[1]}"
        if self.pinned and self._progress.settings != self._digest:
            return "The settings have changed. They take effect when the frame is unpinned."
        if self.pinned and self.forbidden:
            return "The pinned frame lists secrets or addresses. Unpin it to have them masked."
        return None

    def absorb(self, summary: Summary, first: int, now: int) -> None:
        """Learn from a summary whose records are numbered from `first` on."""
        if self.drift:
            self._judge(summary, self.drift, Moment(first, self._progress.clocks.time))
        elif summary.sample:
            warmup, first = self._progress.warmup, self._progress.warmup.records
            warmup.began, warmup.records = warmup.began or now, first + len(summary.sample)
            warmup.heard.update(summary.partitions)
        self.sampler.keep(summary, first)

    def step(self, now: int) -> Fit | None:
        if self.fitting or not len(self.sampler.sample) or not (refit := self._due(now)):
            return None
        self.fitting, self.requested = True, None
        records, learnt = self.groups.for_fit(self.sampler.for_fit(refit), refit)
        return Fit(refit, records, self.frame, learnt)

    def accept(self, incident: Incident) -> None:
        """Adopt a surge as soon as there is enough of it to learn, if it is this incident's."""
        surge, accepted = self._progress.surge, self._progress.accepted
        if surge.began and (incident.points or surge.fields.keys() & incident.fields):
            accepted[incident.id] = surge.began.records
            for old in list(accepted)[:-_ACCEPTED]:
                del accepted[old]

    def take_back(self, incident: Incident) -> None:
        """Go back to the records from before, if enough of them are left for a frame."""
        if (since := self._progress.accepted.pop(incident.id, None)) is not None:
            older = sum(member.order < since for member in self.sampler.sample)
            self._progress.taken_back = since if older >= self.policy.fewest_records else None

    def follow(self, frame: Frame, *, own: bool) -> None:
        progress = self._progress
        if self.reference is None or self.reference.frame != frame.id:
            self.reference, progress.symptoms = None, no_symptoms()
        progress.settings = progress.settings or self._digest
        self.drift = DriftMonitor(frame)
        self.groups.follow(frame, progress.moment, progress.age, own=own)
        self._find_reference(frame)

    def fitted(self, fit: Fit, *, in_use: bool) -> None:
        progress, self.fitting, self._failure = self._progress, False, None
        if in_use:
            self.sampler.fitted(fit.refit)
            progress.taken_back = None if fit.refit.until is not None else progress.taken_back
            progress.offered = len(fit.records) - len(fit.learnt.extra)
            self.reference, progress.settings = None, self._digest
            progress.warmup = Warmup(None, 0, set())

    def failed(self, reason: str, now: int) -> None:
        """No frame came of the fit, so symptoms must last all over again."""
        progress, self.fitting, self._failure = self._progress, False, (self._wall(now), reason)
        progress.symptoms, progress.offered = no_symptoms(), len(self.sampler.sample)
        progress.surge.began, progress.taken_back = progress.surge.began and progress.moment, None

    def _judge(self, summary: Summary, drift: DriftMonitor, began: Moment) -> None:
        frame, totals, progress = drift.frame, summary.totals, self._progress
        symptoms, surge, quarantine = progress.symptoms, progress.surge, self.sampler.quarantine
        self.groups.absorb(summary, began, progress.age)
        if totals.projected:
            replaced = summary.unmatched > totals.projected / 2
            note(symptoms, "unmatched", [] if replaced else None, began)

        was_active, was_widespread = surge.began, quarantine.widespread(surge)
        flagged_at = self._watermark.typical(point.ts for point in summary.anomalies)
        quarantine.update(surge, totals, frame.baseline.background, progress.moment, flagged_at)
        widespread = quarantine.widespread(surge)
        if was_active and not surge.began:
            self.sampler.end_quarantine()
        if was_widespread and not widespread:
            drift.reset()

        self._find_reference(frame)
        unseen = [s.record for s in summary.sample if s.id not in self.sampler.sample.members]
        if report := drift.observe(unseen, began, self.reference):
            note(symptoms, "fields", report.reshaped or None, report.began)
            # What looks like drift or lost quality in a wide surge is the surge itself.
            note(symptoms, "drift", None if widespread else report.drifting or None, report.began)
            if widespread:
                note(symptoms, "quality", None, report.began)
            elif report.pearson is not None:
                self.policy.note_quality(symptoms, report.pearson, report.began)

    def _find_reference(self, frame: Frame) -> None:
        # A frame from elsewhere brings no sample, so the first traffic stands in for it.
        sample = self.sampler.sample
        if self.reference is None and len(sample) >= min(frame.records, _STAND_IN):
            records = with_derived(sample.records(), frame)
            self.reference = reference_of(frame.id, records, frame.kinds)

    def _due(self, now: int) -> Refit | None:
        frame, progress, sample = self.frame, self._progress, self.sampler.sample
        if self.requested:
            return Refit(self.requested)
        if self._failure and not _RETRY.passed_either_way(self._failure[0], self._wall(now)):
            return None
        if frame is None:
            return Refit("first frame") if self._warm(now) else None
        if self.pinned:
            return None
        if progress.taken_back is not None:
            return Refit("an accepted change was taken back", until=progress.taken_back)
        if progress.settings != self._digest or self.forbidden:
            return Refit("the settings changed")
        widespread = self.sampler.quarantine.widespread(progress.surge)
        return (
            self._for_new_kinds()
            or self._for_change(frame, widespread)
            or self.policy.for_growth(frame, progress.offered, len(sample), sample.capacity)
            or (None if widespread else self._for_groups())
        )

    def _wall(self, now: int) -> Moment:
        return Moment(self._progress.records + self._progress.warmup.records, now)

    def _warm(self, now: int) -> bool:
        warmup, sample = self._progress.warmup, self.sampler.sample
        enough = len(sample) >= min(self._warmup.records, sample.capacity)
        heard = warmup.heard.issuperset(self._watermark.backlog)
        if enough and heard and warmup.records >= self._warmup.records:
            return True
        return warmup.began is None or now - warmup.began >= 1000 * self._warmup.seconds

    def _for_new_kinds(self) -> Refit | None:
        """Records are not being judged, so this is as urgent as a warm-up, and as short."""
        if not self.groups.has_new_kinds(self._progress.moment):
            return None
        onset = self._progress.symptoms.onsets.get("unmatched")
        if onset and self._progress.records - onset.began.records >= _FEWEST_UNMATCHED:
            return Refit("the fields were replaced", onset.began.records)
        return Refit("a new kind of record")

    def _for_change(self, frame: Frame, widespread: bool) -> Refit | None:
        progress, now = self._progress, self._progress.moment
        surge = progress.surge if self.sampler.quarantine.surging(progress.surge) else None
        patience = self.policy.patience(frame, progress.surge, widespread, now, progress.age)
        if surge and surge.began and surge.began.records in progress.accepted.values():
            patience = 0
        change = self.policy.for_change(progress.symptoms, surge, widespread, patience, now)
        # Groups follow their own drift meanwhile, so the map can wait for a full sample.
        if change and change.old_per_new and not change.adopts_surge and frame.groups.shapes:
            gathered = progress.records - (change.since or 0) >= self.sampler.sample.capacity / 2
            return change if gathered else None
        return change

    def _for_groups(self) -> Refit | None:
        reason = self.groups.due(self._progress.moment, self.sampler.sample.records)
        return Refit(reason, keeps_map=True) if reason else None
