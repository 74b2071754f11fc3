"""What the stream shows of its groups between frames, and when that calls for the next one.

Only the rare kinds' records are stored: the frame holds all else that was learnt before it.
"""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from operator import attrgetter

import numpy as np

from kref.monitor.group_history import GroupHistory
from kref.monitor.periods import Period
from kref.monitor.refits import Refit
from kref.monitor.reservoir import Reservoir
from kref.projection.derived import with_derived
from kref.projection.fields import choose_fields, verdict
from kref.projection.groups.history import Learnt
from kref.projection.groups.sums import UNMATCHED, rare_kinds
from kref.projection.groups.tables import QUOTA, Grouper
from kref.records.columns import Columns
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import Moment, SampledRecord
from kref.schemas.stored.summary import Summary

_FEWEST = 5
_MOST_RARE, _MOST_VALUES = 20_000, 1_000_000
_FREE_REFITS = 4
"""After so many for new kinds in quick succession, each waits twice as long as the last."""
_DRIFT, _CALM = 1 / 4, 96.0
"""How long a kind's drift must last, and how long sampling stays up after it: a day by default,
since a daily cycle stands still for hours at its turns."""
_DRIFTING = 50
"""Drift counts if it is in this many of a thousand records."""
_GROWN = 0.05
"""A refit is worth it if this share of records are in groups that it would know much better."""
_WIDE = 0.1
"""Runs in this share of the stream are adopted along with its surge. Narrower ones take longer."""
_FEWEST_REPEATS, _ENOUGH_REPEATS = 30, 500


class GroupLearner:
    """Keeps each group's history and a sample of each rare kind. Ages are in adoption periods."""

    def __init__(self, settings: Settings, rare: Iterable[SampledRecord]) -> None:
        self._settings = settings
        self._frame: Frame | None = None
        self._grouper: Grouper | None = None
        self._shapes: list[GroupHistory] = []
        self._rare = {0: deque(rare)}
        """By stratum, once there is a frame to tell those."""
        self._arrivals: Counter[int] = Counter()
        self._fitted = self._searched = Moment(0, None)
        self._age = self._fitted_age = self._haste = 0.0
        self._unmatched_since: Moment | None = None
        self._newest = 0
        self._moved: list[str] = []
        self._steady_until, self._last_moved = 0.0, -math.inf
        self._no_entities: set[str] = set()

    def follow(self, frame: Frame, now: Moment, age: float, *, own: bool) -> None:
        """Start on a frame, which is its `own` if it was fitted to the last `for_fit`."""
        runs = {tuple(s.table.shape.usual): s.runs(age, adopted=own) for s in self._shapes}
        # The records of the warm-up are counted after the frame that was fitted to them.
        afresh = own and self._frame is None
        self._frame, self._grouper = frame, Grouper(frame.groups) if frame.groups.shapes else None
        self._shapes = [
            GroupHistory(table, frame.groups, runs.get(tuple(table.shape.usual), {}), afresh=afresh)
            for table in (self._grouper.tables if self._grouper else ())
        ]
        if afresh and frame.groups.entities:
            self._last_moved = age  # Until they have shown otherwise.
        rare, self._rare = self._kept(), {}
        self._keep(rare)
        self._rare.pop(UNMATCHED, None)
        self._arrivals, self._unmatched_since, self._moved = Counter(), None, []
        self._fitted, self._age, self._fitted_age, self._steady_until = now, age, age, age

    def absorb(self, summary: Summary, began: Moment, age: float) -> None:
        passed = min(age - self._age, summary.population / self._settings.adopt_after_records)
        self._haste, self._age = max(self._haste - passed, 0), age
        for sums in summary.groups:
            if self._frame and sums.frame == self._frame.id:
                self._shapes[sums.shape].absorb(sums, age)
        shares = sum((shape.moved() for shape in self._shapes), Counter[str]())
        moved = [name for name, share in shares.most_common() if share >= _DRIFTING]
        if moved:
            self._last_moved = age
        else:
            self._steady_until = age
        self._moved = moved
        step = summary.population / max(len(summary.rare), 1)
        self._keep(
            [
                SampledRecord(one.id, one.record, began.records + int(at * step), 0, False)
                for at, one in enumerate(summary.rare)
            ]
        )
        if UNMATCHED in self._rare:
            self._unmatched_since = self._unmatched_since or began

    def for_fit(self, sample: Reservoir, refit: Refit) -> tuple[list[Record], Learnt]:
        """The sample with the records of rare kinds, in stream order, and all that was learnt."""
        since = (refit.since or 0) * (not refit.old_per_new)
        rare = (one for one in self._kept() if one.id not in sample.members and one.order >= since)
        members = sorted([*sample, *rare], key=attrgetter("order", "id"))
        extra = [at for at, one in enumerate(members) if one.id not in sample.members]
        wide = sum(s.in_runs() for s in self._shapes) >= _WIDE * sum(s.heard for s in self._shapes)
        adopt_all = refit.adopts_surge and wide
        histories = [shape.history(self._age, adopt_all=adopt_all) for shape in self._shapes]
        return [one.record for one in members], Learnt(histories, extra, refit.keeps_map)

    @property
    def rare(self) -> tuple[SampledRecord, ...]:
        return tuple(chain.from_iterable(self._rare.values()))

    def rewrite(self, change: Callable[[Iterable[SampledRecord]], list[SampledRecord]]) -> None:
        self._rare = {at: deque(change(kept), kept.maxlen) for at, kept in self._rare.items()}

    @property
    def settled(self) -> bool:
        """Whether no kind has drifted from its scale lately."""
        return self._age - self._last_moved > _CALM

    def has_new_kinds(self, now: Moment) -> bool:
        """Whether records that the frame cannot judge have come for as long as a warm-up."""
        frame, settings, since = self._frame, self._settings, self._unmatched_since
        wait = 2 ** max(self._haste - _FREE_REFITS, 0)
        warmup = Period(settings.warmup_seconds * wait, settings.warmup_records * wait)
        unmatched = [one.record for one in self._rare.get(UNMATCHED, ())]
        if not (frame and since and warmup.passed_either_way(since, now)):
            return False
        if len(unmatched) < _FEWEST:
            return False
        self._unmatched_since = None
        fields = choose_fields(unmatched, settings).kinds.keys()
        if fields - frame.kinds.keys() or fields & set(frame.groups.kinds):
            self._haste, self._newest = self._haste + 1, now.records
            return True
        # Heartbeats have nothing to map, and records that only lack fields are no new kind.
        del self._rare[UNMATCHED]
        return False

    def due(self, now: Moment, sample: Callable[[], list[Record]]) -> str | None:
        """Any other reason for a refit."""
        waited = self._age - self._fitted_age
        if waited >= _DRIFT and any(shape.lasting(self._age).any() for shape in self._shapes):
            return "a group changed for good"
        if self._moved and self._age - self._steady_until >= _DRIFT:
            return f"groups drifted: {', '.join(self._moved[:3])}"
        # What is new is fitted again each time that its age doubles.
        since, young = now.records - self._fitted.records, self._fitted.records - self._newest
        full = self._frame and self._frame.groups.left_over
        due = waited >= 1 and since >= self._settings.adopt_after_records and not full
        if due or since >= young + self._settings.warmup_records:
            grown = sum(shape.grown() for shape in self._shapes if shape.table.numeric)
            if grown > _GROWN * since or self._rare_kinds_grew():
                return "more is known of the groups"
        if now.records >= 2 * max(self._searched.records, self._settings.warmup_records):
            self._searched = now
            return "an id began to repeat" if self._has_new_entities(sample) else None
        return None

    def _rare_kinds_grew(self) -> bool:
        for stratum, arrivals in self._arrivals.items():
            if stratum != UNMATCHED:
                table, kind = self._shapes[(stratum >> 32) - 1].table, stratum & 0xFFFFFFFF
                fitted = table.shape.counts[kind]
                if (
                    table.numeric
                    and fitted < table.quota
                    and arrivals >= min(fitted, table.quota - fitted)
                ):
                    return True
        return False

    def _has_new_entities(self, sample: Callable[[], list[Record]]) -> bool:
        """A sample of the first few thousand records cannot show that 10,000 devices repeat."""
        frame = self._frame
        if frame is None or frame.groups.entities or self._settings.by:
            return False
        reasons = verdict.IDENTIFIER.reason, verdict.SELDOM_REPEATS.reason
        ids = {path for path, why in frame.left_out.items() if why in reasons} - self._no_entities
        records, found = sample() if ids else [], False
        for path in ids:
            values = [record[path] for record in records if path in record]
            repeats = len(values) - len(set(values))
            found |= repeats >= _FEWEST_REPEATS
            if repeats >= _ENOUGH_REPEATS:
                self._no_entities.add(path)
        by = choose_fields(records, self._settings, frame).by if found else []
        return any(field.role == "entity" for field in by)

    def _kept(self) -> list[SampledRecord]:
        return sorted(self.rare, key=attrgetter("order"))

    def _keep(self, numbered: Sequence[SampledRecord]) -> None:
        """Each rare kind keeps its latest records."""
        if not (numbered and self._frame):
            return
        strata = np.full(len(numbered), UNMATCHED)
        if self._grouper:
            records = with_derived([one.record for one in numbered], self._frame)
            strata = rare_kinds(self._grouper(Columns.of(records, self._frame.kinds)))
        kinds = sum(int(shape.table.rare.sum()) for shape in self._shapes) + 1
        room = min(_MOST_RARE, _MOST_VALUES // max(len(numbered[0].record), 1)) // kinds + 1
        for stratum, one in zip(strata.tolist(), numbered, strict=True):
            if stratum:
                quota = (
                    QUOTA if stratum == UNMATCHED else self._shapes[(stratum >> 32) - 1].table.quota
                )
                self._rare.setdefault(stratum, deque(maxlen=min(quota, room))).append(one)
                self._arrivals[stratum] += 1
