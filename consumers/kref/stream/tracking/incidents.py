"""Groups anomalies into incidents, and keeps the stray ones out of that list."""

from collections import Counter
from operator import attrgetter

from msgspec import Struct, field

from kref.schemas.point import Point
from kref.schemas.report import Incident
from kref.schemas.summary import Flagged, Summary
from kref.stream.tracking.clock import Moment, Period

GAP = Period(seconds=30, records=1000)
"""An incident is over after this much quiet."""

_KEPT = 50
_RECENT = 100
_EXAMPLES = 4
_FIELDS = 10

# A surge is a CUSUM of anomalies beyond this multiple of the false-alarm rate.
_SURGE_RATE = 5
_SURGE = 4
_SURGE_CAP = 8

_STRONG = 2
"""A score this many times the threshold is an incident by itself."""


class Incidents(Struct, kw_only=True):
    """False alarms come steadily at the accepted rate; an incident is what stands out from them."""

    listed: list[Incident] = field(default_factory=list)
    """Newest first."""
    recent: list[Point] = field(default_factory=list)
    excess: float = 0
    last: Moment = Moment()

    @property
    def surging(self) -> bool:
        return self.excess >= _SURGE

    def absorb(self, summary: Summary, now: Moment, rate: float, threshold: float) -> None:
        totals, flagged = summary.totals, summary.flagged
        surplus = totals.anomalies - min(_SURGE_RATE * rate, (1 + rate) / 2) * totals.projected
        self.excess = min(max(self.excess + surplus, 0), _SURGE_CAP)
        stands_out = flagged and (
            (self.surging and surplus > 0) or flagged.peak >= _STRONG * threshold
        )
        if self.listed:
            # A summary may itself be longer than the gap, so quiet ends where its anomalies start.
            began = Moment(now.records - summary.population, flagged.start if flagged else None)
            if (began if stands_out else now).since(self.last, GAP) >= 1:
                self.listed[0].ongoing = False
        if flagged:
            self.recent = [*reversed(flagged.points), *self.recent][:_RECENT]
            if stands_out:
                self._extend(summary, flagged, now)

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
