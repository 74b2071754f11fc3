"""When a frame has had its day."""

from statistics import fmean
from typing import Literal, NamedTuple

from msgspec import Struct, field

from kref.monitor.clock import Moment, Period
from kref.monitor.incidents import Incidents

Symptom = Literal["foreign", "fields", "incident", "drift", "quality"]

_OLD_PER_NEW = 2
"""Enough old records stay for the old normal to be recognised if it returns."""
_NARROW = 1
"""A change in a small part of the traffic must not be thinned out much further."""
_FEWEST_RECORDS = 100
"""However long a change has lasted, fewer records than this cannot teach it to a frame."""
_QUALITY_WINDOWS = 5
_QUALITY_FALL = 0.05


class Refit(NamedTuple):
    """Why to refit, and which records to fit."""

    reason: str
    since: int | None = None
    """The change began at this record. With None, the sample is fitted as it is."""
    old_per_new: float = 0
    """How many records from before it to keep, for each one after."""
    adopts_incident: bool = False


class Periods(NamedTuple):
    """How long each kind of symptom must last."""

    drift: Period
    incident: Period


class Onset(Struct, frozen=True):
    """When a symptom began, and the fields that show it now."""

    began: Moment
    fields: list[str]


class Policy(Struct, kw_only=True):
    """Remembers how long each symptom has lasted."""

    onsets: dict[Symptom, Onset] = field(default_factory=dict)
    first_qualities: list[float] = field(default_factory=list)
    last_qualities: list[float] = field(default_factory=list)

    def note(self, symptom: Symptom, fields: list[str] | None, began: Moment) -> None:
        """Record that a symptom shows in these fields or, with None, that it is gone."""
        if fields is None:
            self.onsets.pop(symptom, None)
        else:
            known = self.onsets.get(symptom)
            # A field that has just come must not inherit the time of one that came and went.
            if known and symptom == "fields" and set(known.fields).isdisjoint(fields):
                known = None
            self.onsets[symptom] = Onset(known.began if known else began, fields[:3])

    def note_quality(self, pearson: float, began: Moment) -> None:
        """A frame is held to what it first achieved on records that it was not fitted to."""
        if len(self.first_qualities) < _QUALITY_WINDOWS:
            self.first_qualities.append(pearson)
        self.last_qualities = [*self.last_qualities, pearson][-_QUALITY_WINDOWS:]
        fallen = fmean(self.last_qualities) < fmean(self.first_qualities) - _QUALITY_FALL
        self.note("quality", [] if fallen else None, began)

    def replaced(self, now: Moment, warmup: Period) -> Onset | None:
        """Records are being rejected, so this is as urgent as a warm-up, and as short."""
        onset = self.onsets.get("foreign")
        if onset is None:
            return None
        enough = now.records - onset.began.records >= warmup.records
        return onset if enough or now.since(onset.began, warmup) >= 1 else None

    def due(self, now: Moment, periods: Periods, incidents: Incidents) -> Refit | None:
        """The refit that any other symptom has lasted long enough to call for."""
        widespread = incidents.widespread
        # A field that goes is an incident too, and is given as long.
        if onset := self._lasted("fields", now, periods.incident if widespread else periods.drift):
            reason = _because("fields came or went", onset)
            return Refit(reason, onset.began.records, 0, widespread)
        onset = self._lasted("incident", incidents.surged, periods.incident)
        if onset and incidents.surging:
            reason = _because("adopted a lasting change", onset)
            return Refit(reason, onset.began.records, _OLD_PER_NEW if widespread else _NARROW, True)
        if onset := self._lasted("drift", now, periods.drift):
            return Refit(_because("drift", onset), onset.began.records, _OLD_PER_NEW)
        if onset := self._lasted("quality", now, periods.drift):
            return Refit("quality fell", onset.began.records, _OLD_PER_NEW)
        return None

    def next_frame(self, adopted: bool) -> "Policy":
        """A new frame starts afresh, except that an incident it has not adopted goes on."""
        onset = self.onsets.get("incident")
        return Policy(onsets={"incident": onset} if onset and not adopted else {})

    def _lasted(self, symptom: Symptom, now: Moment, period: Period) -> Onset | None:
        onset = self.onsets.get(symptom)
        if onset is None or now.records - onset.began.records < _FEWEST_RECORDS:
            return None
        return onset if now.since(onset.began, period) >= 1 else None


def _because(what: str, onset: Onset) -> str:
    return f"{what}: {', '.join(onset.fields)}" if onset.fields else what
