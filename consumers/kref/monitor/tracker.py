"""Folds summaries into everything that is known about the stream."""

import heapq
from collections.abc import Iterable
from operator import attrgetter

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from kref.monitor.clock import Moment, Period
from kref.monitor.drift import Reference, reference_of
from kref.monitor.incidents import GAP, Incidents
from kref.monitor.policy import Periods, Policy, Refit
from kref.monitor.purge import purge_entrants, purge_progress
from kref.monitor.reservoir import Entrant, Reservoir, entrants
from kref.monitor.strangers import FEWEST, Strangers
from kref.monitor.watch import Sighting, Watch
from kref.records.paths import Paths, is_starred
from kref.records.totals import add, forget, stats_of
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.report import Overview, Quality
from kref.schemas.settings import Settings
from kref.schemas.summary import Summary, Totals

WATCHFUL, _SETTLED = 0.1, 0.025
"""The shares of records to sample as a rule, and once nothing has changed for a while."""

_HORIZON = 4
"""A record's chance of being in the reservoir falls by e over this many adoption periods."""
_DRIFT = 1 / 4
"""Drift must last this much of an adoption period."""
_YOUNG, _SOONEST = 1 / 4, 1 / 12
"""A stream that wanders has not shown all that is normal in its first minutes. An incident in one
need only last this much of the history before it, and this much of an adoption period."""
_TRACE = 0.005
"""An incident that ends leaves this share of the sample, so what keeps recurring is learnt."""
_STAND_IN = 1000


class Progress(Struct, kw_only=True):
    """What a tracker knows, apart from its samples and its reference."""

    totals: Totals = field(default_factory=Totals)
    now: Moment = Moment()
    age: float = 0
    offered: int = 0
    """How many records the last fit was given."""
    incidents: Incidents = field(default_factory=Incidents)
    policy: Policy = field(default_factory=Policy)
    strangers: Strangers = field(default_factory=Strangers)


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
        if ignored := Paths(settings.ignore):
            sample, changed = purge_entrants(sample, ignored)
            held, _ = purge_entrants(held, ignored)
            if changed or (reference and any(name in ignored for name in reference.presence)):
                reference = None
            forget(self.progress.totals, ignored.__contains__)
            purge_progress(self.progress.incidents, self.progress.policy, ignored)
        self.sample = Reservoir(sample)
        self.held = Reservoir(held)
        """Records since a symptom began. No frame sees an incident's unless it lasts."""
        self.reference = reference
        self._settings = settings
        self._adoption = Period(settings.adopt_after_seconds, settings.adopt_after_records)
        self._watch: Watch | None = None

    @property
    def frame(self) -> Frame | None:
        return self._watch.frame if self._watch else None

    @property
    def appetite(self) -> float:
        """The share of records worth sampling: all, to fill its sample or to learn a change."""
        room, onsets = self.sample.capacity, self.progress.policy.onsets.values()
        if len(self.sample) < room:
            return 1
        if onsets:
            latest = max(onset.began.records for onset in onsets)
            since = sum(entrant.order >= latest for entrant in self.held.members.values())
            return 1 if since < room / 3 else WATCHFUL
        return _SETTLED if self._watch and self._watch.settled else WATCHFUL

    @property
    def held_out(self) -> bool:
        """Whether quality can be measured on records that the frame was not fitted to."""
        return bool(self._watch and self._watch.held_out)

    def use(self, frame: Frame, refit: Refit | None = None, offered: int = 0) -> None:
        """Follow a frame from now on: one fitted as `refit` asked, or one from elsewhere."""
        if refit:
            self.sample, self.progress.offered = self._sample_for(refit), offered
            if refit.adopts_incident:
                self.held = Reservoir()
                self.progress.incidents.calm()
        if refit or self.reference is None or self.reference.frame != frame.id:
            self.reference = None
            adopted = bool(refit and refit.adopts_incident)
            self.progress.policy = self.progress.policy.next_frame(adopted)
        # Keys that are data are not fields, and may be private.
        keys, own = Paths(filter(is_starred, frame.left_out)), frame.kinds
        forget(self.progress.totals, lambda name: name in keys and name not in own)
        self._watch = Watch(frame)
        self._find_reference(frame)

    def absorb(self, summary: Summary) -> None:
        progress, watch = self.progress, self._watch
        before, now = progress.now, progress.now.after(summary.population, summary.time)
        progress.now = now
        progress.age += now.since(before, self._adoption.scaled(_HORIZON))
        add(progress.totals, summary.totals, watch.frame.kinds if watch else ())
        if watch:
            # What this summary shows began within it, however long the silence before it was.
            began = Moment(before.records, now.time)
            was_widespread = progress.incidents.widespread
            rate = self._settings.false_alarm_rate
            progress.incidents.absorb(summary, now, rate, watch.frame.baseline)
            self._note_summary(summary, began, watch.frame)
            if was_widespread and not progress.incidents.widespread:
                watch.forget_drift()
            self._find_reference(watch.frame)
            unseen = [s.record for s in summary.sample if s.id not in self.sample.members]
            if sighting := watch.observe(unseen, began, self.reference):
                self._note_sighting(sighting)
        self._keep_sample(summary, before.records)

    def due(self) -> Refit | None:
        """The refit that the stream calls for, if any."""
        frame, progress = self.frame, self.progress
        if frame is None:
            return None
        if refit := self._replacement(frame):
            return refit
        if refit := progress.policy.due(progress.now, self._periods(frame), progress.incidents):
            return refit
        fitted, size = max(frame.records, progress.offered), len(self.sample)
        # A sample that is full will never double, and may be what calibration is waiting for.
        full = size >= self.sample.capacity and size > 1.1 * fitted
        if size >= 2 * fitted or (full and not frame.calibrated):
            return Refit("the sample grew")
        return None

    def give_up(self) -> None:
        """A refit found nothing to map: wait for symptoms to last all over again."""
        self.progress.policy, self.progress.offered = Policy(), len(self.sample)

    def records_for(self, refit: Refit) -> list[Record]:
        return self._sample_for(refit).records()

    def quality(self) -> Quality | None:
        """Measure the frame on recent records. This takes about a tenth of a second."""
        return self._watch.quality(self.sample.records()) if self._watch else None

    def overview(self, quality: Quality | None) -> Overview:
        progress = self.progress
        return Overview(
            stats=stats_of(progress.totals, self.frame),
            quality=quality,
            incidents=progress.incidents.listed,
            recent=progress.incidents.recent,
            leading_fields=progress.totals.leading_fields,
        )

    def _replacement(self, frame: Frame) -> Refit | None:
        progress, settings = self.progress, self._settings
        warmup = Period(settings.warmup_seconds, settings.warmup_records)
        if onset := progress.policy.replaced(progress.now, warmup):
            since = onset.began.records
            latest = (e.record for e in self.held.members.values() if e.order >= since)
            strangers = progress.strangers.among(latest, frame)
            if len(strangers) >= FEWEST:
                if progress.strangers.worth_a_frame(strangers, settings):
                    return Refit("the fields were replaced", since)
                progress.policy.note("foreign", None, progress.now)
        return None

    def _periods(self, frame: Frame) -> Periods:
        progress, patience = self.progress, 1.0
        if not frame.baseline.steady and (onset := progress.policy.onsets.get("incident")):
            history = progress.age * _HORIZON - progress.now.since(onset.began, self._adoption)
            patience = min(max(_YOUNG * history, _SOONEST), 1)
        return Periods(
            drift=self._adoption.scaled(_DRIFT),
            incident=self._adoption.scaled(patience),
        )

    def _note_summary(self, summary: Summary, began: Moment, frame: Frame) -> None:
        policy, incidents, totals = self.progress.policy, self.progress.incidents, summary.totals
        if not totals.projected + totals.rejected or not summary.population:
            return
        if totals.projected >= summary.population / 2:
            policy.note("foreign", None, began)
        elif self.progress.strangers.among((s.record for s in summary.sample), frame):
            policy.note("foreign", [], began)
        over = not incidents.surging and self.progress.now.since(incidents.surged, GAP) >= 1
        if incidents.surging and incidents.listed and totals.anomalies:
            policy.note("incident", list(incidents.listed[0].fields), began)
        elif over and "incident" in policy.onsets:
            policy.note("incident", None, began)
            members = self.held.members.values()
            suspects = [entrant for entrant in members if entrant.suspect]
            trace = heapq.nlargest(int(_TRACE * len(self.sample)), suspects, attrgetter("priority"))
            self.sample.offer(replace(entrant, suspect=False) for entrant in trace)
            self.held = Reservoir(entrant for entrant in members if not entrant.suspect)

    def _note_sighting(self, sighting: Sighting) -> None:
        policy, began = self.progress.policy, sighting.began
        policy.note("fields", sighting.reshaped or None, began)
        if self.progress.incidents.widespread:
            # What looks like drift or lost quality is the incident, which has its own time.
            policy.note("drift", None, began)
            policy.note("quality", None, began)
            return
        policy.note("drift", sighting.drifting or None, began)
        if sighting.pearson is not None:
            policy.note_quality(sighting.pearson, began)

    def _keep_sample(self, summary: Summary, first: int) -> None:
        progress = self.progress
        random = np.random.default_rng([self._settings.seed, first])
        ranked = entrants(summary.sample, summary.population, first, progress.age, random)
        # Stray anomalies belong in the sample: without its tail, each refit would flag more.
        if "incident" in progress.policy.onsets:
            widespread = progress.incidents.widespread
            ranked = [
                replace(entrant, suspect=widespread or sampled.anomaly)
                for entrant, sampled in zip(ranked, summary.sample, strict=True)
            ]
        self.sample.offer(entrant for entrant in ranked if not entrant.suspect)
        if progress.policy.onsets:
            self.held.offer(ranked)
        elif len(self.held):
            self.held = Reservoir()

    def _sample_for(self, refit: Refit) -> Reservoir:
        if refit.since is None:
            return self.sample
        newer = (e for e in self.held.members.values() if refit.adopts_incident or not e.suspect)
        return self.sample.renewed(newer, refit.since, refit.old_per_new)

    def _find_reference(self, frame: Frame) -> None:
        # A frame from elsewhere brings no sample, so the first traffic stands in for it.
        if self.reference is None and len(self.sample) >= min(frame.records, _STAND_IN):
            self.reference = reference_of(frame.id, self.sample.records(), frame.kinds)
