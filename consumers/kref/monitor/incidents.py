"""Groups anomalies into incidents, and keeps the stray ones out of that list."""

import math
from collections import Counter
from operator import attrgetter

from msgspec import Struct, field

from kref.monitor.periods import Period
from kref.schemas.baseline import Baseline
from kref.schemas.point import Point
from kref.schemas.report import Incident
from kref.schemas.stored.leader import Moment
from kref.schemas.summary import Flagged, Summary

GAP = Period(seconds=30, records=1000)
"""An incident is over after this much quiet."""

_KEPT = 50
_RECENT = 100
_EXAMPLES = 4
_FIELDS = 10

# A surge is a CUSUM of anomalies beyond these multiples of the false-alarm rate, and of the share
# that the frame's own sample had.
_SURGE_RATE = 5
_SURGE_BACKGROUND = 1.5
_SURGE = 4
_SURGE_CAP = 8
_QUIET_RECORDS = 5

_WIDESPREAD = 0.15
_MEMORY = 200
"""An incident is widespread if it has that share of about this many latest records."""

_STRONG = 2
"""A score this many times the threshold is an incident by itself."""


class Incidents(Struct, kw_only=True):
    """False alarms come steadily at the accepted rate; an incident is what stands out from them."""

    listed: list[Incident] = field(default_factory=list)
    """Newest first."""
    recent: list[Point] = field(default_factory=list)
    excess: float = 0
    share: float = 0
    """Of the latest records, how many more than the false-alarm rate were flagged."""
    surged: Moment = field(default_factory=lambda: Moment(0, None))
    """When the last anomaly of a surge came."""
    last: Moment = field(default_factory=lambda: Moment(0, None))
    """When the newest incident last grew."""

    @property
    def surging(self) -> bool:
        return self.excess >= _SURGE

    @property
    def widespread(self) -> bool:
        """Whether so many records are flagged that the others are suspect too."""
        return self.surging and self.share >= _WIDESPREAD

    def calm(self) -> None:
        """The surge is over, or has been adopted as normal."""
        self.excess = self.share = 0

    def absorb(self, summary: Summary, now: Moment, rate: float, baseline: Baseline) -> None:
        totals, flagged = summary.totals, summary.flagged
        expected = max(_SURGE_RATE * rate, _SURGE_BACKGROUND * baseline.background)
        surplus = totals.anomalies - min(expected, (1 + rate) / 2) * totals.projected
        self.excess = min(max(self.excess + surplus, 0), _SURGE_CAP)
        if self.surging and totals.anomalies:
            self.surged = now
        elif self.surging and self._quiet(now):
            self.calm()
        if totals.projected:
            weight = -math.expm1(-totals.projected / _MEMORY)
            self.share += weight * (totals.anomalies / totals.projected - rate - self.share)
        stands_out = flagged and (
            (self.surging and surplus > 0) or flagged.peak >= _STRONG * baseline.threshold
        )
        if self.listed:
            # A summary may itself be longer than the gap, so quiet ends where its anomalies start.
            began = Moment(now.records - summary.population, flagged.start if flagged else None)
            if GAP.between(self.last, began if stands_out else now) >= 1:
                self.listed[0].ongoing = False
        if flagged:
            self.recent = [*reversed(flagged.points), *self.recent][:_RECENT]
            if stands_out:
                self._extend(summary, flagged, now)

    def _quiet(self, now: Moment) -> bool:
        """Time alone proves nothing: in a slow stream even anomalies come minutes apart."""
        since = self.surged
        return GAP.between(since, now) >= 1 and now.records - since.records >= _QUIET_RECORDS

    def _extend(self, summary: Summary, flagged: Flagged, now: Moment) -> None:
        start = now.records - summary.population if flagged.start is None else flagged.start
        end = now.records if flagged.end is None else flagged.end
        if not self.listed or not self.listed[0].ongoing:
            number = self.listed[0].id + 1 if self.listed else 1
            opened = Incident(
                id=number, start=start, end=end, count=0, ongoing=True, peak=0, fields={}, points=[]
            )
            self.listed = [opened, *self.listed][:_KEPT]
        incident = self.listed[0]
        incident.start, incident.end = min(incident.start, start), max(incident.end, end)
        incident.count += summary.totals.anomalies
        incident.peak = max(incident.peak, flagged.peak)
        fields = Counter(incident.fields) + Counter(summary.totals.leading_fields)
        incident.fields = dict(fields.most_common(_FIELDS))
        points = incident.points + flagged.points
        strongest = sorted(points[:-_EXAMPLES], key=attrgetter("score"), reverse=True)
        incident.points = strongest[:_EXAMPLES] + points[-_EXAMPLES:]
        self.last = now
