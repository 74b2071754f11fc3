"""The one control loop, which a service's leader, a file replay and the tests all drive."""

import heapq
import math
from collections import Counter
from collections.abc import Collection
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from kref.monitor.drift import reference_of
from kref.monitor.drift_monitor import DriftMonitor
from kref.monitor.groups import GroupLearner
from kref.monitor.periods import Period
from kref.monitor.quarantine import QuarantinePolicy, calm
from kref.monitor.redaction import redact_progress, redact_totals, redacted_sample
from kref.monitor.refits import Refit, RefitPolicy, no_symptoms, note
from kref.monitor.reservoir import Reservoir, ranked
from kref.monitor.series import Incidents
from kref.monitor.series_feed import SeriesFeed
from kref.monitor.watermark import Watermark
from kref.projection.derived import with_derived
from kref.projection.groups.history import Learnt
from kref.records.paths import Paths, is_starred
from kref.records.policy import FieldPolicy
from kref.records.times import clock_field
from kref.records.totals import add, forget, stats_of
from kref.schemas.frame import Frame
from kref.schemas.groups import Groups
from kref.schemas.record import Record
from kref.schemas.report import Incident, Overview, Quality
from kref.schemas.settings import Settings
from kref.schemas.settings.shaping import digest, shaping
from kref.schemas.stored.leader import Moment, Progress, SeriesStep, Snapshot, Warmup
from kref.schemas.stored.summary import Summary, Totals
from kref.schemas.tally import UNTIMED_WINDOW

USUAL_RATE, _SETTLED_RATE = 0.1, 0.025
"""The shares of records to sample as a rule, and once nothing has changed for a while."""

_STRIDE, _SETTLED_STRIDE = 1000, 4000
_HORIZON = 4
"""A record's chance of being in the sample falls by e over this many adoption periods."""
_RETRY = Period(seconds=5, records=1000)
_STAND_IN = 1000
_FEWEST_UNMATCHED = 50
"""Fewer records with none of the frame's fields are no reason to give up the sample."""
_MANY_REJECTS = 50
_ANOMALIES, _CLOSED_INCIDENTS = 100, 50


class Fit(NamedTuple):
    """A frame to fit. Whoever does so answers with `fitted` or `failed`."""

    refit: Refit
    records: list[Record]
    previous: Frame | None
    learnt: Learnt


class Actions(NamedTuple):
    """What the coordinator asks of its driver."""

    fit: Fit | None
    incidents: list[Incident]
    """Those that opened, changed or closed."""
    log: SeriesStep | None
    """To store with the last dump of the series, if another leader may take over."""


class Coordinator:
    """Takes summaries, commands and the time, and returns actions.

    Give it each summary with `absorb`, and then call `step`. Every `now` is the wall clock in
    epoch milliseconds; a replay holds that still.
    """

    def __init__(self, settings: Settings, snapshot: Snapshot | None = None) -> None:
        snapshot = snapshot or Snapshot()
        self.policy = FieldPolicy(settings)
        self.totals = snapshot.totals or Totals.empty()
        self.progress = snapshot.progress or _beginning()
        self._series = SeriesFeed(settings, snapshot)
        self._anomalies, self._untimed = list(snapshot.anomalies), False
        self.watermark = Watermark(self.progress.clocks)
        self.sample = Reservoir(snapshot.sample)
        self.recent = Reservoir(snapshot.recent)
        """Records since a symptom or a surge began, the quarantined ones among them."""
        self.refits = RefitPolicy(
            Period(settings.adopt_after_seconds, settings.adopt_after_records)
        )
        self.quarantine = QuarantinePolicy(settings.false_alarm_rate)
        self.groups = GroupLearner(settings)
        self.drift: DriftMonitor | None = None
        self.pinned = self.fitting = False
        self.frame_forbidden = False
        """The frame came from elsewhere, and holds what the field policy does not let be stored."""
        self._reference = snapshot.reference
        self._settings, self._digest = settings, digest(shaping(settings))
        self._warmup = Period(settings.warmup_seconds, settings.warmup_records)
        self._requested: str | None = None
        self._masked: set[str] = set()
        self._failure: tuple[Moment, str] | None = None

    @property
    def frame(self) -> Frame | None:
        return self.drift.frame if self.drift else None

    @property
    def incidents(self) -> Incidents:
        return self._series.incidents

    @property
    def moment(self) -> Moment:
        return Moment(self.progress.records, self.progress.clocks.time)

    @property
    def sampling_rate(self) -> float:
        """The share of records worth sampling: all, to fill the sample or to learn a change."""
        room = self.sample.capacity
        if len(self.sample) < room or self._slow_pace():
            return 1
        if beginnings := self._beginnings():
            since = sum(member.order >= max(beginnings) for member in self.recent)
            return 1 if since < room / 3 else USUAL_RATE
        settled = self.drift and self.drift.settled and self.groups.settled
        return _SETTLED_RATE if settled else USUAL_RATE

    @property
    def stride(self) -> int:
        """How many records of a file or a backlog to read between steps."""
        if pace := self._slow_pace():
            return min(max(2 * pace, _STRIDE // 4), _STRIDE)
        return _SETTLED_STRIDE if self.sampling_rate < USUAL_RATE else _STRIDE

    def _slow_pace(self) -> int:
        """The records in an adoption period, if they are too few to follow drifting groups by."""
        progress = self.progress
        slow = progress.records < _STRIDE * progress.age and not self.groups.settled
        return math.ceil(progress.records / progress.age) if slow else 0

    @property
    def problem(self) -> str | None:
        """What an operator should know."""
        rejections = Counter(self.progress.rejections)
        if rejections.total() >= (_MANY_REJECTS if len(self.sample) else 1):
            [(reason, _)] = rejections.most_common(1)
            return f"Records are being rejected. The commonest reason: {reason}"
        if self._failure:
            return f"No frame could be fitted. {self._failure[1]}"
        if self.pinned and self.progress.settings != self._digest:
            return "The settings have changed. They take effect when the frame is unpinned."
        if self.pinned and self.frame_forbidden:
            return "The pinned frame lists secrets or addresses. Unpin it to have them masked."
        return None

    def absorb(self, summary: Summary, now: int, inputs: Collection[str] = ()) -> None:
        """Learn from a summary made at `now`. `inputs` are all the partitions, if it knows them."""
        progress, before = self.progress, self.moment
        self._keep_time(summary, now, inputs)
        self._anomalies = [*reversed(summary.anomalies), *self._anomalies][:_ANOMALIES]
        progress.records += summary.population
        progress.age += self.refits.adoption.between(before, self.moment)
        add(self.totals, summary.totals, self.frame.kinds if self.frame else ())
        self._count_rejects(summary)
        first = before.records
        if self.drift:
            self._judge(summary, self.drift, Moment(first, self.moment.time))
        elif summary.sample:
            warmup, first = progress.warmup, progress.warmup.records
            warmup.began, warmup.records = warmup.began or now, first + len(summary.sample)
            warmup.heard.update(summary.partitions)
        self._keep_sample(summary, first)

    def step(self, now: int) -> Actions:
        watermark = self.totals.projected if self._untimed else self.watermark.time
        log, incidents = self._series.take(watermark, self.progress.clocks.lost_until)
        fit = None
        if not self.fitting and len(self.sample) and (refit := self._due(now)):
            self.fitting, self._requested = True, None
            records, learnt = self.groups.for_fit(self._sample_for(refit), refit)
            fit = Fit(refit, records, self.frame, learnt)
        return Actions(fit, incidents, log)

    def request(self, reason: str) -> None:
        """Fit a frame at the next step that can, whatever the policy and the pin."""
        self._requested = reason

    def follow(self, frame: Frame, *, own: bool = False) -> None:
        """Take up a frame from elsewhere: given, imported, rolled back or an earlier leader's."""
        if self._reference is None or self._reference.frame != frame.id:
            self._reference, self.progress.symptoms = None, no_symptoms()
        # Keys that are data are not fields, and may be private.
        keys, used = Paths(filter(is_starred, frame.left_out)), frame.kinds
        forget(self.totals, lambda name: name in keys and name not in used)
        self.progress.settings = self.progress.settings or self._digest
        self._use_clock(clock_field(self._settings, frame))
        self.drift = DriftMonitor(frame)
        self.frame_forbidden = not own and not self.policy.allows(frame)
        self.groups.follow(frame, self.moment, self.progress.age, own=own)
        self._find_reference(frame)

    def fitted(self, fit: Fit, frame: Frame | None) -> None:
        """The frame is in use or, with None, was overtaken by one from elsewhere."""
        self.fitting, self._failure = False, None
        if frame:
            self.sample, self._reference = self._sample_for(fit.refit), None
            self.progress.offered = len(fit.records) - len(fit.learnt.extra)
            self.progress.settings = self._digest
            self.progress.warmup = Warmup(None, 0, set())
            if fit.refit.adopts_surge:
                self.recent, self.progress.surge = Reservoir(), calm()
                self._series.next.adopted = True
            self.follow(frame, own=True)

    def failed(self, reason: str, now: int) -> None:
        """No frame came of the fit, so symptoms must last all over again."""
        self.fitting, self._failure = False, (self._wall(now), reason)
        self.progress.symptoms, self.progress.offered = no_symptoms(), len(self.sample)
        self.progress.surge.began = self.progress.surge.began and self.moment

    def redact(self) -> None:
        """Apply the field policy to all that has been learnt."""
        policy, before = self.policy, list(self.sample)
        self._masked |= redact_totals(self.totals, policy)
        redact_progress(self.progress, policy)
        self._anomalies = list(map(policy.point, self._anomalies))
        self.incidents.forget(lambda field: policy.hides(field) or field in self._masked)
        self._series.next.edited = True
        for incident in self.incidents.listed:
            incident.fields = {k: n for k, n in incident.fields.items() if not policy.hides(k)}
            incident.points = list(map(policy.point, incident.points))
        self.sample = Reservoir(redacted_sample(self.sample, policy))
        self.recent = Reservoir(redacted_sample(self.recent, policy))
        hidden = self._reference and any(map(policy.hides, self._reference.presence))
        if hidden or self.frame_forbidden or list(self.sample) != before:
            self._reference = None

    def quality(self) -> Quality | None:
        """Measure the frame on recent records. This takes about a tenth of a second."""
        if self.drift is None:
            return None
        return self.drift.quality(with_derived(self.sample.records(), self.drift.frame))

    def overview(self, quality: Quality | None) -> Overview:
        listed = self.incidents.listed
        groups = self.frame.groups if self.frame else Groups()
        return Overview(
            stats=stats_of(self.totals, self.frame),
            quality=quality,
            incidents=[
                one for at, one in enumerate(listed) if one.ongoing or at < _CLOSED_INCIDENTS
            ],
            watermark=self.watermark.time,
            series=self.incidents.series,
            series_dropped=self.incidents.dropped,
            entities=len(groups.members) if groups.entities else 0,
            entities_dropped=groups.left_over,
            late=self.incidents.late,
            recent=self._anomalies,
            leading_fields=self.totals.leading_fields,
        )

    def snapshot(self) -> Snapshot:
        """All but the series, which are stored by `incidents.dump` and each step's log."""
        records = tuple(self.sample), tuple(self.recent), self._anomalies
        return Snapshot(
            self.totals, self.progress, self._reference, *records, self.incidents.listed
        )

    def _keep_time(self, summary: Summary, now: int, inputs: Collection[str]) -> None:
        watermark, reports = self.watermark, summary.partitions
        if summary.clock == self.progress.clock:
            self._series.next.tallies += summary.tallies
        else:  # The worker had yet to hear of the frame that changed the clock.
            reports = {name: replace(its, times=[]) for name, its in reports.items()}
        self._untimed |= any(tally.layout.window == UNTIMED_WINDOW for tally in summary.tallies)
        if inputs:
            watermark.expect(inputs)
        if not self._settings.brokers:
            watermark.lose_downtime(now)
        watermark.observe(reports, summary.population, now)

    def _use_clock(self, field: str | None) -> None:
        """Times from another field cannot be compared with those so far."""
        progress = self.progress
        if field != progress.clock:
            if self.moment.time is not None:
                progress.symptoms, progress.surge = no_symptoms(), calm()
            self._series.next.restart, self._series.next.tallies, self._untimed = True, [], False
            progress.clock = field
            self.watermark.restart()

    def _due(self, now: int) -> Refit | None:
        frame, progress, policy = self.frame, self.progress, self.refits
        if self._requested:
            return Refit(self._requested)
        if self._failure and not _RETRY.passed_either_way(self._failure[0], self._wall(now)):
            return None
        if frame is None:
            return Refit("first frame") if self._warm(now) else None
        if self.pinned:
            return None
        if progress.settings != self._digest or self.frame_forbidden:
            return Refit("the settings changed")
        surge = progress.surge if self.quarantine.surging(progress.surge) else None
        widespread = self.quarantine.widespread(progress.surge)
        patience = policy.patience(frame, progress.surge, widespread, self.moment, progress.age)
        change = policy.for_change(progress.symptoms, surge, widespread, patience, self.moment)
        # Groups follow their own drift meanwhile, so the map can wait for a full sample.
        if change and change.old_per_new and not change.adopts_surge and frame.groups.shapes:
            gathered = progress.records - (change.since or 0) >= self.sample.capacity / 2
            change = change if gathered else None
        return (
            self._for_new_kinds()
            or change
            or policy.for_growth(frame, progress.offered, len(self.sample), self.sample.capacity)
            or self._for_groups(widespread)
        )

    def _wall(self, now: int) -> Moment:
        return Moment(self.progress.records + self.progress.warmup.records, now)

    def _warm(self, now: int) -> bool:
        warmup, sample = self.progress.warmup, self.sample
        enough = len(sample) >= min(self._warmup.records, sample.capacity)
        heard = warmup.heard.issuperset(self.watermark.backlog)
        if enough and heard and warmup.records >= self._warmup.records:
            return True
        return warmup.began is None or now - warmup.began >= 1000 * self._warmup.seconds

    def _for_new_kinds(self) -> Refit | None:
        """Records are not being judged, so this is as urgent as a warm-up, and as short."""
        if not self.groups.has_new_kinds(self.moment):
            return None
        onset = self.progress.symptoms.onsets.get("unmatched")
        if onset and self.progress.records - onset.began.records >= _FEWEST_UNMATCHED:
            return Refit("the fields were replaced", onset.began.records)
        return Refit("a new kind of record")

    def _for_groups(self, widespread: bool) -> Refit | None:
        reason = None if widespread else self.groups.due(self.moment, self.sample.records)
        return Refit(reason, keeps_map=True) if reason else None

    def _judge(self, summary: Summary, drift: DriftMonitor, began: Moment) -> None:
        """Compare a summary with the frame."""
        frame, totals = drift.frame, summary.totals
        symptoms, surge = self.progress.symptoms, self.progress.surge
        self.groups.absorb(summary, began, self.progress.age)
        if totals.projected:
            replaced = summary.unmatched > totals.projected / 2
            note(symptoms, "unmatched", [] if replaced else None, began)

        was_active, was_widespread = surge.began, self.quarantine.widespread(surge)
        flagged_at = self.watermark.typical(point.ts for point in summary.anomalies)
        self.quarantine.update(surge, totals, frame.baseline.background, self.moment, flagged_at)
        widespread = self.quarantine.widespread(surge)
        if was_active and not surge.began:
            self._end_quarantine()
        if was_widespread and not widespread:
            drift.reset()

        self._find_reference(frame)
        unseen = [s.record for s in summary.sample if s.id not in self.sample.members]
        if report := drift.observe(unseen, began, self._reference):
            note(symptoms, "fields", report.reshaped or None, report.began)
            # What looks like drift or lost quality in a wide surge is the surge itself.
            note(symptoms, "drift", None if widespread else report.drifting or None, report.began)
            if widespread:
                note(symptoms, "quality", None, report.began)
            elif report.pearson is not None:
                self.refits.note_quality(symptoms, report.pearson, report.began)

    def _end_quarantine(self) -> None:
        room = int(self.quarantine.trace * len(self.sample))
        held = [member for member in self.recent if member.quarantined]
        trace = heapq.nlargest(room, held, attrgetter("priority"))
        self.sample.offer(replace(member, quarantined=False) for member in trace)
        self.recent = Reservoir(member for member in self.recent if not member.quarantined)

    def _keep_sample(self, summary: Summary, first: int) -> None:
        progress = self.progress
        random = np.random.default_rng([self._settings.seed, first])
        held = [self.quarantine.holds(progress.surge, s.anomaly) for s in summary.sample]
        members = ranked(summary, held, first, progress.age / _HORIZON, random)
        self.sample.offer(member for member in members if not member.quarantined)
        if self._beginnings():
            self.recent.offer(members)
        elif len(self.recent):
            self.recent = Reservoir()

    def _beginnings(self) -> list[int]:
        """The records at which each symptom began, and the surge."""
        moments = [onset.began for onset in self.progress.symptoms.onsets.values()]
        return [moment.records for moment in (*moments, self.progress.surge.began) if moment]

    def _sample_for(self, refit: Refit) -> Reservoir:
        if refit.since is None:
            return self.sample
        newer = (m for m in self.recent if refit.adopts_surge or not m.quarantined)
        return self.sample.renewed(newer, refit.since, refit.old_per_new)

    def _find_reference(self, frame: Frame) -> None:
        # A frame from elsewhere brings no sample, so the first traffic stands in for it.
        if self._reference is None and len(self.sample) >= min(frame.records, _STAND_IN):
            records = with_derived(self.sample.records(), frame)
            self._reference = reference_of(frame.id, records, frame.kinds)

    def _count_rejects(self, summary: Summary) -> None:
        usable = summary.totals.projected if self.frame else len(summary.sample)
        if usable > summary.totals.rejected:
            self.progress.rejections = {}
        elif summary.reject_reason:
            rejections = Counter(self.progress.rejections)
            rejections[summary.reject_reason] += summary.totals.rejected
            self.progress.rejections = dict(rejections.most_common(_MANY_REJECTS))


def _beginning() -> Progress:
    return Progress(
        records=0,
        clock=None,
        clocks=Watermark().clocks,
        age=0,
        warmup=Warmup(None, 0, set()),
        offered=0,
        settings=None,
        symptoms=no_symptoms(),
        surge=calm(),
        rejections={},
    )
