"""When a frame is replaced, and which records the next one is fitted to."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from kref.monitor.periods import Period
from kref.schemas.frame import Frame
from kref.schemas.stored.leader import Moment, Onset, Surge, Symptom, Symptoms

_NAMED, _CHIEF = 3, 0.05
"""A reason names up to so many fields, of those that led this share as many flags as the first."""
_AMPLE_RECORDS, _AMPLE_VALUES = 2000, 200_000
"""A wide frame is slow to fit, and one that has seen this much learns little from twice as much."""
_GRADUAL: dict[Symptom, str] = {"drift": "drift", "quality": "quality fell"}


class Refit(NamedTuple):
    """Why to refit, and which records to fit."""

    reason: str
    since: int | None = None
    """The change began at this record. With None, the sample is fitted as it is."""
    old_per_new: float = 0
    """How many records from before it to keep, for each one after."""
    adopts_surge: bool = False
    """Whether quarantined records are fitted too."""
    keeps_map: bool = False
    """Whether only the groups' scales called for it."""
    until: int | None = None
    """Records from this one on are dropped from the sample."""
    time: int | None = None
    """The stream time at which the change began."""


def no_symptoms() -> Symptoms:
    return Symptoms(onsets={}, first_qualities=[], last_qualities=[])


def note(symptoms: Symptoms, symptom: Symptom, fields: list[str] | None, began: Moment) -> None:
    """Record that a symptom shows in these fields or, with None, that it is gone."""
    known = symptoms.onsets.pop(symptom, None)
    if fields is not None:
        # A field that has just come must not inherit the time of one that came and went.
        if known and (symptom != "fields" or set(known.fields) & set(fields)):
            began = known.began
        symptoms.onsets[symptom] = Onset(began, fields)


@dataclass(frozen=True)
class RefitPolicy:
    """Refits once a symptom has lasted. Its lengths are in adoption periods."""

    adoption: Period
    drift: float = 1 / 4
    young: float = 1 / 4
    soonest: float = 1 / 12
    """A stream that wanders has not shown all that is normal in its first minutes. A surge in one
    need only last `young` times the history before it, and `soonest`."""
    fewest_records: int = 100
    """However long a change has lasted, fewer records cannot teach it to a frame."""
    drift_records: int = 1000
    """Drift is not urgent, and on fewer records than this it would shrink the sample."""
    old_per_new: float = 2
    """Enough old records stay for the old normal to be recognised if it returns."""
    old_per_narrow: float = 1
    """A change in a small part of the traffic must not be thinned out much further."""
    quality_windows: int = 5
    quality_fall: float = 0.05

    def note_quality(self, symptoms: Symptoms, pearson: float, began: Moment) -> None:
        """A frame is held to what it first achieved on records that it was not fitted to."""
        first = symptoms.first_qualities = [*symptoms.first_qualities, pearson][
            : self.quality_windows
        ]
        last = symptoms.last_qualities = [*symptoms.last_qualities, pearson][
            -self.quality_windows :
        ]
        fallen = fmean(last) < fmean(first) - self.quality_fall
        note(symptoms, "quality", [] if fallen else None, began)

    def patience(
        self, frame: Frame, surge: Surge, widespread: bool, now: Moment, age: float
    ) -> float:
        """How long a surge must last to be adopted."""
        if frame.baseline.steady or surge.began is None:
            return 1
        constants = {field.name for field in frame.baseline.fields.numbers if not field.spread}
        # The frame has no scale for a constant that comes alive, and flags its slightest move.
        if widespread and constants.issuperset(_chief(surge)):
            return self.soonest
        history = age - self.adoption.between(surge.began, now)
        return min(max(self.young * history, self.soonest), 1)

    def for_change(
        self,
        symptoms: Symptoms,
        surge: Surge | None,
        widespread: bool,
        patience: float,
        now: Moment,
    ) -> Refit | None:
        """The refit that a symptom, or a surge that is going on, has lasted long enough for."""

        def lasted(began: Moment, end: Moment, periods: float, records: int = 0) -> bool:
            enough = end.records - began.records >= (records or self.fewest_records)
            return enough and self.adoption.between(began, end) >= periods

        # A field that goes makes a surge too, and is given as long.
        onset = symptoms.onsets.get("fields")
        if onset and lasted(onset.began, now, patience if widespread else self.drift):
            return _refit("fields came or went", onset, 0, widespread)
        if surge and surge.began and lasted(surge.began, surge.last, patience):
            old_per_new = self.old_per_new if widespread else self.old_per_narrow
            onset = Onset(surge.began, _chief(surge))
            return _refit("adopted a lasting change", onset, old_per_new, True)
        for symptom, reason in _GRADUAL.items():
            onset = symptoms.onsets.get(symptom)
            if onset and lasted(onset.began, now, self.drift, self.drift_records):
                return _refit(reason, onset, self.old_per_new)
        return None

    def for_growth(self, frame: Frame, offered: int, size: int, capacity: int) -> Refit | None:
        fitted = max(frame.records, offered)
        # A sample that is full will never double, and may be what calibration is waiting for.
        full = size >= capacity and size > 1.1 * fitted
        ample = fitted >= _AMPLE_RECORDS and fitted * len(frame.fields) >= _AMPLE_VALUES
        grew = (size >= 2 * fitted and not ample) or (full and not frame.calibrated)
        return Refit("the sample grew") if grew else None


def _chief(surge: Surge) -> list[str]:
    return [name for name, n in surge.fields.items() if n >= _CHIEF * max(surge.fields.values())]


def _refit(what: str, onset: Onset, old_per_new: float, adopts_surge: bool = False) -> Refit:
    reason = f"{what}: {', '.join(onset.fields[:_NAMED])}" if onset.fields else what
    if others := len(onset.fields[_NAMED:]):
        reason += f" and {others:,} more"
    return Refit(reason, onset.began.records, old_per_new, adopts_surge, time=onset.began.time)
