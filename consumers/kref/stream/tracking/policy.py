"""When a frame has had its day."""

from statistics import fmean
from typing import Literal, NamedTuple

from msgspec import Struct, field

from kref.stream.tracking.clock import Moment, Period

Symptom = Literal["foreign", "fields", "incident", "drift", "quality"]

_QUALITY_WINDOWS = 5
_QUALITY_FALL = 0.05


class Refit(NamedTuple):
    """Why to refit, and which records to fit."""

    reason: str
    since: int = 0
    """The change began at this record."""
    old_per_new: float = 0
    """How many records from before it to keep, for each one after."""
    adopts_incident: bool = False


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
            self.onsets[symptom] = Onset(known.began if known else began, fields[:3])

    def note_quality(self, pearson: float, began: Moment) -> None:
        """A frame is held to what it first achieved on records that it was not fitted to."""
        if len(self.first_qualities) < _QUALITY_WINDOWS:
            self.first_qualities.append(pearson)
        self.last_qualities = [*self.last_qualities, pearson][-_QUALITY_WINDOWS:]
        fallen = fmean(self.last_qualities) < fmean(self.first_qualities) - _QUALITY_FALL
        self.note("quality", [] if fallen else None, began)

    def due(self, now: Moment, adoption: Period, warmup: Period) -> Refit | None:
        """Drift and quality wait while an incident goes on: they are likely to be that incident."""
        lasting = adoption.scaled(1 / 4)
        # Records are being rejected, so this is as urgent as a warm-up, and as short.
        if (onset := self.onsets.get("foreign")) and (
            now.since(onset.began, warmup) >= 1
            or now.records - onset.began.records >= warmup.records
        ):
            return Refit("the fields were replaced", onset.began.records)
        incident = "incident" in self.onsets
        if onset := self._lasted("fields", now, adoption if incident else lasting):
            return Refit(_because("fields came or went", onset), onset.began.records, 0, incident)
        if onset := self._lasted("incident", now, adoption):
            return Refit(_because("adopted a lasting change", onset), onset.began.records, 1, True)
        if incident:
            return None
        if onset := self._lasted("drift", now, lasting):
            return Refit(_because("drift", onset), onset.began.records, 2)
        if onset := self._lasted("quality", now, lasting):
            return Refit("quality fell", onset.began.records, 2)
        return None

    def next_frame(self, adopted: bool) -> "Policy":
        """A new frame starts afresh, except that an incident it has not adopted goes on."""
        onset = self.onsets.get("incident")
        return Policy(onsets={"incident": onset} if onset and not adopted else {})

    def _lasted(self, symptom: Symptom, now: Moment, period: Period) -> Onset | None:
        onset = self.onsets.get(symptom)
        return onset if onset and now.since(onset.began, period) >= 1 else None


def _because(what: str, onset: Onset) -> str:
    return f"{what}: {', '.join(onset.fields)}" if onset.fields else what
