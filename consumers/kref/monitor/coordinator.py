"""The one control loop, which a service's leader, a file replay and the tests all drive."""

from collections import Counter
from collections.abc import Collection
from statistics import median_low
from typing import NamedTuple

from msgspec.structs import replace

from kref.monitor.quarantine import calm
from kref.monitor.redaction import redact_progress, redact_samples, redact_totals, redacted_sample
from kref.monitor.refits import no_symptoms
from kref.monitor.refitter import Fit, Refitter
from kref.monitor.reservoir import Reservoir
from kref.monitor.series import Incidents
from kref.monitor.series_feed import SeriesFeed
from kref.monitor.watermark import Watermark
from kref.projection.derived import with_derived
from kref.records.paths import Paths, is_starred
from kref.records.policy import FieldPolicy
from kref.records.times import clock_field
from kref.records.totals import add, forget, stats_of
from kref.schemas.frame import Frame
from kref.schemas.groups import Groups
from kref.schemas.incident import Chart
from kref.schemas.report import Incident, Overview, Quality
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import Progress, SeriesStep, Snapshot, Warmup
from kref.schemas.stored.summary import Summary, Totals
from kref.schemas.tally import UNTIMED_WINDOW

_MANY_REJECTS = 50
_ANOMALIES, _CLOSED_INCIDENTS = 100, 50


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

    def __init__(
        self, settings: Settings, snapshot: Snapshot | None = None, *, outlasts_bugs: bool = False
    ) -> None:
        snapshot = snapshot or Snapshot()
        self.policy = FieldPolicy(settings)
        self.totals = snapshot.totals or Totals.empty()
        self.progress = snapshot.progress or _beginning()
        self._series = SeriesFeed(settings, snapshot, outlasts_bugs)
        self._anomalies, self._untimed = list(snapshot.anomalies), False
        self.watermark = Watermark(self.progress.clocks)
        self.refitter = Refitter(settings, snapshot, self.progress, self.watermark)
        self._settings = settings
        self._masked: set[str] = set()

    @property
    def frame(self) -> Frame | None:
        return self.refitter.frame

    @property
    def sample(self) -> Reservoir:
        return self.refitter.sampler.sample

    @property
    def incidents(self) -> Incidents:
        return self._series.incidents

    @property
    def problem(self) -> str | None:
        """What an operator should know."""
        rejections = Counter(self.progress.rejections)
        if rejections.total() >= (_MANY_REJECTS if len(self.sample) else 1):
            [(reason, _)] = rejections.most_common(1)
            return f"Records are being rejected. The commonest reason: {reason}"
        return self.refitter.problem or self._series.damage

    def absorb(self, summary: Summary, now: int, inputs: Collection[str] = ()) -> None:
        """Learn from a summary made at `now`. `inputs` are all the partitions, if it knows them."""
        progress, before = self.progress, self.progress.moment
        self._keep_time(summary, now, inputs)
        if before.time is None:  # The first summary of a slow stream's backlog may span hours.
            early = [time for report in summary.partitions.values() for time in report.times[:3]]
            before.time = min(median_low(early or [0]), progress.clocks.time or 0) or None
        self._anomalies = [*reversed(summary.anomalies), *self._anomalies][:_ANOMALIES]
        progress.records += summary.population
        progress.age += self.refitter.policy.adoption.between(before, self.progress.moment)
        add(self.totals, summary.totals, self.frame.kinds if self.frame else ())
        self._count_rejects(summary)
        self.refitter.absorb(summary, before.records, now)

    def step(self, now: int) -> Actions:
        watermark = self.totals.projected if self._untimed else self.watermark.time
        log, incidents = self._series.take(watermark, self.progress.clocks.lost_until)
        return Actions(self.refitter.step(now), incidents, log)

    def accept(self, id: int) -> Incident | None:
        """Take an incident as normal, in the series and the frame. None if that cannot be done."""
        was_open = any(each.id == id and each.ongoing for each in self.incidents.listed)
        incident = self._series.rule(id, accepted=True)
        if incident and was_open:
            self.refitter.accept(incident)
        return incident

    def undo(self, id: int) -> Incident | None:
        """Take `accept` back. The next step reports each of them as a change."""
        if incident := self._series.rule(id, accepted=False):
            self.refitter.take_back(incident)
        return incident

    def chart(self, id: int) -> Chart | None:
        return self.incidents.chart(id)

    def follow(self, frame: Frame, *, own: bool = False) -> None:
        """Take up a frame from elsewhere: given, imported, rolled back or an earlier leader's."""
        # Keys that are data are not fields, and may be private.
        keys, used = Paths(filter(is_starred, frame.left_out)), frame.kinds
        forget(self.totals, lambda name: name in keys and name not in used)
        self._use_clock(clock_field(self._settings, frame))
        self.refitter.forbidden = not own and not self.policy.allows(frame)
        self.refitter.follow(frame, own=own)

    def fitted(self, fit: Fit, frame: Frame | None) -> None:
        """The frame is in use or, with None, was overtaken by one from elsewhere."""
        self.refitter.fitted(fit, in_use=frame is not None)
        if frame:
            self._series.next.adopted |= fit.refit.adopts_surge
            self.follow(frame, own=True)

    def redact(self) -> None:
        """Apply the field policy to all that has been learnt."""
        policy = self.policy
        self._masked |= redact_totals(self.totals, policy)
        redact_progress(self.progress, policy)
        self._anomalies = list(map(policy.point, self._anomalies))
        self.incidents.forget(lambda field: policy.hides(field) or field in self._masked)
        self._series.next.edited = True
        for incident in self.incidents.listed:
            incident.fields = {k: n for k, n in incident.fields.items() if not policy.hides(k)}
            incident.points = list(map(policy.point, incident.points))
        redact_samples(self.refitter, policy)
        self.refitter.groups.rewrite(lambda members: redacted_sample(members, policy))

    def quality(self) -> Quality | None:
        """Measure the frame on recent records. This takes about a tenth of a second."""
        drift, sample = self.refitter.drift, self.sample
        return drift.quality(with_derived(sample.records(), drift.frame)) if drift else None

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
        return Snapshot(
            totals=self.totals,
            progress=self.progress,
            reference=self.refitter.reference,
            sample=tuple(self.sample),
            recent=tuple(self.refitter.sampler.recent),
            rare=self.refitter.groups.rare,
            anomalies=self._anomalies,
            incidents=self.incidents.listed,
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
            if progress.moment.time is not None:
                progress.symptoms, progress.surge = no_symptoms(), calm()
            self._series.next.restart, self._series.next.tallies, self._untimed = True, [], False
            progress.clock = field
            self.watermark.restart()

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
        accepted={},
        taken_back=None,
    )
