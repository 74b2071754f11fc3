"""Folds summaries into everything that is known about the stream."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from msgspec import Struct, field

from kref.projection.columns import Columns
from kref.projection.projector import Projector
from kref.projection.quality import measure_quality, pearson_quality
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.report import FieldHealth, Overview, Quality
from kref.schemas.settings import Settings
from kref.schemas.summary import Summary, Totals
from kref.stream.tracking.clock import Moment, Period
from kref.stream.tracking.drift import Drift, Reference, reference_of
from kref.stream.tracking.incidents import Incidents
from kref.stream.tracking.policy import Policy, Refit
from kref.stream.tracking.reservoir import Entrant, Reservoir, entrants
from kref.stream.tracking.totals import add, stats_of

_WINDOW = 200
_RECENT = 1000
_HELD_OUT = 50
"""Quality on fewer records than this is mostly chance."""
_HORIZON = 4
"""A record's chance of being in the reservoir falls by e over this many adoption periods."""
_WIDESPREAD = 0.2
"""When this share of records is flagged, the others are suspect too."""


class Progress(Struct, kw_only=True):
    """What a tracker knows, apart from its samples and its reference."""

    totals: Totals = field(default_factory=Totals)
    now: Moment = Moment()
    age: float = 0
    offered: int = 0
    """How many records the last fit was given."""
    incidents: Incidents = field(default_factory=Incidents)
    policy: Policy = field(default_factory=Policy)


class Tracker:
    """Learns from summaries, and says when to refit and on which records."""

    def __init__(
        self,
        settings: Settings,
        progress: Progress | None = None,
        sample: Iterable[Entrant] = (),
        held: Iterable[Entrant] = (),
        reference: Reference | None = None,
    ) -> None:
        self.progress = progress or Progress()
        self.sample = Reservoir(sample)
        self.held = Reservoir(held)
        """Records of the incident that is going on: no frame sees them unless it lasts."""
        self.reference = reference
        self._settings = settings
        self._adoption = Period(settings.adopt_after_seconds, settings.adopt_after_records)
        self._projector: Projector | None = None
        self._drift: Drift | None = None
        self._recent: deque[Record] = deque(maxlen=_RECENT)
        self._window: list[Record] = []
        self._window_began = self.progress.now

    @property
    def frame(self) -> Frame | None:
        return self._projector.frame if self._projector else None

    @property
    def hungry(self) -> bool:
        """Whether it has room for every record that it might be given."""
        return len(self.sample) < self.sample.capacity

    @property
    def held_out(self) -> bool:
        """Whether quality can be measured on records that the frame was not fitted to."""
        return len(self._recent) >= _HELD_OUT

    def use(self, frame: Frame, refit: Refit | None = None, offered: int = 0) -> None:
        """Follow a frame from now on: one fitted as `refit` asked, or one from elsewhere."""
        if refit:
            self.sample, self.progress.offered = self._sample_for(refit), offered
            if refit.adopts_incident:
                self.held, self.progress.incidents.excess = Reservoir(), 0
        if refit or self.reference is None or self.reference.frame != frame.id:
            self.reference = None
            adopted = bool(refit and refit.adopts_incident)
            self.progress.policy = self.progress.policy.next_frame(adopted)
        self._projector, self._drift = Projector(frame), None
        self._recent.clear()
        self._window, self._window_began = [], self.progress.now
        self._start_watching(frame)

    def absorb(self, summary: Summary) -> None:
        progress, frame = self.progress, self.frame
        before, now = progress.now, progress.now.after(summary.population, summary.time)
        progress.now = now
        progress.age += now.since(before, self._adoption.scaled(_HORIZON))
        # What this summary shows began within it, however long the silence before it was.
        began = Moment(before.records, now.time)
        add(progress.totals, summary.totals, frame.kinds if frame else ())
        unseen = [s.record for s in summary.sample if s.id not in self.sample.members]
        if frame:
            rate, threshold = self._settings.false_alarm_rate, frame.baseline.threshold
            progress.incidents.absorb(summary, now, rate, threshold)
            self._note_symptoms(summary, began)
        self._keep_sample(summary, before.records)
        if frame:
            self._start_watching(frame)
            self._watch(unseen, began)

    def due(self) -> Refit | None:
        """The refit that the stream calls for, if any."""
        frame, settings = self.frame, self._settings
        if frame is None:
            return None
        warmup = Period(settings.warmup_seconds, settings.warmup_records)
        if refit := self.progress.policy.due(self.progress.now, self._adoption, warmup):
            return refit
        if len(self.sample) >= 2 * max(frame.records, self.progress.offered):
            return Refit("the sample grew")
        return None

    def give_up(self) -> None:
        """A refit found nothing to map: wait for symptoms to last all over again."""
        self.progress.policy, self.progress.offered = Policy(), len(self.sample)

    def records_for(self, refit: Refit) -> list[Record]:
        return self._sample_for(refit).records()

    def quality(self) -> Quality | None:
        """Measure the frame on recent records. This takes about a tenth of a second."""
        if self._projector is None:
            return None
        frame = self._projector.frame
        columns = _mapped(self._recent if self.held_out else self.sample.records(), frame)
        if not len(columns):
            return None
        distance = self._drift.distance if self._drift else {}
        drifting = self._drift.drifting if self._drift else set()
        return Quality(
            frame=frame.id,
            records=len(columns),
            held_out=self.held_out,
            views=measure_quality(self._projector, columns),
            fields={
                name: FieldHealth(
                    drift=distance.get(name, 0), drifting=name in drifting, out_of_bounds=share
                )
                for name, share in self._projector.out_of_bounds(columns).items()
            },
        )

    def overview(self, quality: Quality | None) -> Overview:
        progress = self.progress
        return Overview(
            stats=stats_of(progress.totals, self.frame),
            quality=quality,
            incidents=progress.incidents.listed,
            recent=progress.incidents.recent,
            leading_fields=progress.totals.leading_fields,
        )

    def _note_symptoms(self, summary: Summary, began: Moment) -> None:
        policy, incidents, totals = self.progress.policy, self.progress.incidents, summary.totals
        if not totals.projected + totals.rejected or not summary.population:
            return
        policy.note("foreign", [] if totals.projected < summary.population / 2 else None, began)
        if incidents.surging and incidents.listed and totals.anomalies:
            policy.note("incident", list(incidents.listed[0].fields), began)
        elif not incidents.surging:
            policy.note("incident", None, began)
            self.held = Reservoir()

    def _keep_sample(self, summary: Summary, first: int) -> None:
        random = np.random.default_rng([abs(self._settings.seed), first])
        ranked = entrants(summary.sample, summary.population, first, self.progress.age, random)
        if "incident" not in self.progress.policy.onsets:
            # Stray anomalies belong in the sample: without its tail, each refit would flag more.
            self.sample.offer(ranked)
            return
        widespread = summary.totals.anomalies >= _WIDESPREAD * summary.population
        suspect = [widespread or sampled.anomaly for sampled in summary.sample]
        self.held.offer(entrant for entrant, held in zip(ranked, suspect, strict=True) if held)
        self.sample.offer(e for e, held in zip(ranked, suspect, strict=True) if not held)

    def _sample_for(self, refit: Refit) -> Reservoir:
        members = list(self.sample.members.values())
        if refit.adopts_incident:
            members += self.held.members.values()
        return Reservoir(members).following(refit.since, refit.old_per_new)

    def _start_watching(self, frame: Frame) -> None:
        # A frame from elsewhere brings no sample, so the first traffic stands in for it.
        if self.reference is None and len(self.sample) >= min(frame.records, _RECENT):
            self.reference = reference_of(frame.id, self.sample.records(), frame.kinds)
        if self._drift is None and self.reference:
            self._drift = Drift(self.reference, list(frame.kinds))

    def _watch(self, records: list[Record], began: Moment) -> None:
        self._recent += records
        if not self._window:
            self._window_began = began
        self._window += records
        if len(self._window) < _WINDOW or self._projector is None:
            return
        window, self._window = self._window, []
        columns = _mapped(window, self._projector.frame)
        if self._drift is None or len(columns) < _WINDOW / 2:
            return
        policy, began = self.progress.policy, self._window_began
        self._drift.observe(columns)
        policy.note("drift", self._drift.worst() or None, began)
        policy.note("fields", self._drift.reshaped(window) or None, began)
        pearson = pearson_quality(self._projector, columns.take(slice(_WINDOW)))
        if pearson is not None:
            policy.note_quality(pearson, began)


def _mapped(records: Iterable[Record], frame: Frame) -> Columns:
    columns = Columns.of(list(records), frame.kinds)
    return columns.take(columns.occupied())
