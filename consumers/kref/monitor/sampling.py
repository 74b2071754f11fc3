"""The records that frames are fitted to, and how many more are worth having."""

import heapq
import math
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from kref.monitor.quarantine import QuarantinePolicy, calm
from kref.monitor.refits import Refit
from kref.monitor.reservoir import Reservoir, ranked
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import Progress, Snapshot
from kref.schemas.stored.summary import Summary

_LEAST_STRIDE, _STRIDE = 64, 1000
_HORIZON = 4
"""A record's chance of being in the sample falls by e over this many adoption periods."""


class Pace(NamedTuple):
    rate: float
    """The share of records worth sampling: all, to fill the sample or to learn a change."""
    stride: int
    """How many records of a file or a backlog to read between steps."""


USUAL, SETTLED = Pace(0.1, _STRIDE), Pace(0.025, 4000)
"""As a rule, and once nothing has changed for a while."""


class Sampler:
    """Keeps the sample, and beside it the records of a change that may come to be adopted."""

    def __init__(self, settings: Settings, snapshot: Snapshot, progress: Progress) -> None:
        self.sample = Reservoir(snapshot.sample)
        self.recent = Reservoir(snapshot.recent)
        """Records since a symptom or a surge began, the quarantined ones among them."""
        self.quarantine = QuarantinePolicy(settings.false_alarm_rate)
        self._seed, self._progress = settings.seed, progress

    def keep(self, summary: Summary, first: int) -> None:
        """Offer a summary's records, which are numbered from `first` on."""
        progress, random = self._progress, np.random.default_rng([self._seed, first])
        held = [self.quarantine.holds(progress.surge, s.anomaly) for s in summary.sample]
        members = ranked(summary, held, first, progress.age / _HORIZON, random)
        self.sample.offer(member for member in members if not member.quarantined)
        if self._beginnings():
            self.recent.offer(members)
        elif len(self.recent):
            self.recent = Reservoir()

    def end_quarantine(self) -> None:
        room = int(self.quarantine.trace * len(self.sample))
        held = [member for member in self.recent if member.quarantined]
        trace = heapq.nlargest(room, held, attrgetter("priority"))
        self.sample.offer(replace(member, quarantined=False) for member in trace)
        self.recent = Reservoir(member for member in self.recent if not member.quarantined)

    def for_fit(self, refit: Refit) -> Reservoir:
        if refit.until is not None:
            return Reservoir(member for member in self.sample if member.order < refit.until)
        if refit.since is None:
            return self.sample
        newer = (m for m in self.recent if refit.adopts_surge or not m.quarantined)
        return self.sample.renewed(newer, refit.since, refit.old_per_new)

    def fitted(self, refit: Refit) -> None:
        self.sample = self.for_fit(refit)
        if refit.adopts_surge:
            self.recent, self._progress.surge = Reservoir(), calm()

    def pace(self, map_settled: bool, groups_settled: bool) -> Pace:
        progress, room = self._progress, self.sample.capacity
        if not groups_settled and 0 < progress.records < _STRIDE * progress.age:
            # An adoption period has too few records to follow drifting groups by a share of them.
            per_period = math.ceil(progress.records / progress.age)
            return Pace(1, min(max(2 * per_period, _LEAST_STRIDE), _STRIDE))
        if len(self.sample) < room:
            return Pace(1, _STRIDE)
        if beginnings := self._beginnings():
            latest = max(beginnings)
            since = sum(member.order >= latest for member in self.recent)
            return Pace(1, _STRIDE) if since < room / 3 else USUAL
        return SETTLED if map_settled and groups_settled else USUAL

    def _beginnings(self) -> list[int]:
        """The records at which each symptom began, and the surge."""
        moments = [onset.began for onset in self._progress.symptoms.onsets.values()]
        return [moment.records for moment in (*moments, self._progress.surge.began) if moment]
