"""Adds up what workers say of one shape's groups, and keeps faults out of it."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from kref.projection.groups.fit import MOST_ENTITIES, MOST_SCALES
from kref.projection.groups.history import Group, History
from kref.projection.groups.presence import sums_by
from kref.projection.groups.scales import Moments
from kref.projection.groups.sums import read_sums
from kref.projection.groups.tables import Table
from kref.records.columns import Floats, Indices, Mask
from kref.schemas.groups import Groups, GroupSums, Key

_FAULTY = 1 / 5
"""A run is a stretch of one group's records of which more than this share are flagged."""
_PATIENCE = 4.0
"""It ends once it is this many flags short of that."""
_FEWEST_FLAGS = 3
_LASTING, _LONGEST = 1 / 2, 500
"""It is the group's new normal once it is this long beside its history, and an adoption period."""
_AFTERMATH = 12.0
"""For this many adoption periods the sample may still hold a run's records, or those before it."""
_THIN = 200
"""With fewer records than this, a group's scale is worth fitting again when they double."""
_RECENT = 60.0
_MOVED = 0.75
"""A kind has moved if its recent values are this many standard deviations out on average."""
_OVERDUE = 20.0
"""A group that should have had this many records and had none counts half as much from then on,
and is forgotten once its history is shorter than that."""


class GroupHistory:
    """One shape's groups since a frame was fitted. Ages are in adoption periods."""

    def __init__(
        self, table: Table, groups: Groups, runs: Mapping[Group, Floats], *, afresh: bool
    ) -> None:
        """`afresh` drops the frame's own moments, if its records will be counted again."""
        self.table, self._members, self._afresh = table, groups.members, afresh
        width = len(table.numeric)
        self._room = len(table) + min(
            MOST_SCALES // max(width, 1), MOST_ENTITIES * len(table.kinds)
        )
        self._new: dict[tuple[int, Key], int] = {}
        self._known = table.moments().size[: len(table)].max(axis=1, initial=0)
        self._sums = np.zeros((len(table), 2, 3, width))
        """By group: of its ordinary records, then of its run."""
        self._state = np.zeros((len(table), 5))
        self._recent = np.zeros((len(table.kinds), 3, width))
        self._adopted: Indices = np.zeros(0, np.intp)
        for at, group in enumerate(self._groups() if runs else ()):
            self._state[at, 1:] = runs.get(group, 0)

    def absorb(self, sums: GroupSums, age: float) -> None:
        group, flagged, records, values = read_sums(sums, len(self.table.numeric))
        if sums.new:
            group = np.append(np.arange(len(self.table)), self._admit(sums.new))[group]
            kept = group >= 0
            group, flagged, records, values = (
                group[kept],
                flagged[kept],
                records[kept],
                values[kept],
            )
        heard, balance, flags, began, unsettled = self._state.T
        touched, position = np.unique(group, return_inverse=True)
        all_, odd = (np.bincount(position, records * weight) for weight in (1, flagged))
        heard[touched] += all_
        was = balance[touched] > 0
        balance[touched] = (balance[touched] + (odd - _FAULTY * all_) / (1 - _FAULTY)).clip(
            0, _PATIENCE
        )
        running = balance[touched] > 0
        began[touched[running & ~was]] = age
        flags[touched] = (flags[touched] + odd) * running
        unsettled[touched[(flags[touched] >= _FEWEST_FLAGS) & (odd > 0)]] = age + _AFTERMATH
        self._sums[touched[was & ~running], 1] = 0
        # A group may have two rows, and each assignment must name it once.
        running = running[position]
        self._sums[group[running & flagged], 1] += values[running & flagged]
        self._sums[group[~flagged], running[~flagged].astype(np.intp)] += values[~flagged]
        self._follow_kinds(group[~flagged], values[~flagged])

    @property
    def heard(self) -> float:
        return float(self._state[:, 0].sum())

    def grown(self) -> float:
        """How many records came in groups that were thin, and have at least doubled."""
        heard, known = self._state[:, 0], self._padded(self._known)
        return float(heard[(known < _THIN) & (heard >= known)].sum())

    def moved(self) -> Counter[str]:
        """By number: how many of a thousand records are of kinds that have drifted in it."""
        count, total, _ = self._recent.transpose(1, 0, 2)
        shares = self.table.shape.shares @ (np.abs(total) > _MOVED * count + 3 * np.sqrt(count))
        return Counter(dict(zip(self.table.numeric, map(round, 1000 * shares), strict=True)))

    def in_runs(self) -> float:
        """How many records came in groups that are now in a run."""
        heard, _, flags, *_ = self._state.T
        return float(heard[flags >= _FEWEST_FLAGS].sum())

    def lasting(self, age: float) -> Mask:
        _, _, flags, began, _ = self._state.T
        history = self._padded(self._known) + self._sums[:, 0, 0].max(axis=1, initial=0)
        long = flags >= np.minimum(_LASTING * history, _LONGEST)
        lasting: Mask = long & (age - began >= 1) & self._changed()
        return lasting

    def history(self, age: float, *, adopt_all: bool) -> History:
        """For the next frame. Runs that have lasted move their groups."""
        table, (heard, *_, unsettled) = self.table, self._state.T
        kind = self._kinds()
        row = np.append(np.arange(len(table)), len(table) + kind[len(table) :])
        centre, spread = (part[row] for part in table.scales)

        def moments(sums: Floats) -> Moments:
            count, mean, squares = Moments.of_sums(*sums.transpose(1, 0, 2))
            return Moments(count, centre + mean * spread, squares * spread**2)

        count, mean, squares = table.moments().take(row)
        known = self._padded(self._known)
        # Against the groups that were heard, or those that have gone would excuse each other.
        pace = heard.sum() / max(known[heard > 0].sum(), _THIN)
        overdue = (heard == 0) & (np.maximum(known, _OVERDUE) * pace > _OVERDUE)
        weight = np.where(overdue, 0.5, not self._afresh)[:, None]
        past = Moments(count * weight, mean + table.priors.origin[kind], squares * weight)
        adopted = (self.lasting(age) | (adopt_all & self._changed()))[:, None]
        adopted = adopted & (self._sums[:, 1, 0] > 0)
        usual, run = past.merged(moments(self._sums[:, 0])), moments(self._sums[:, 1])
        # A run may be short, so the group moves but keeps at least its spread.
        size = np.maximum(run.size, np.minimum(usual.size, _THIN))
        variance = np.maximum(*(part.squares / np.maximum(part.size, 1) for part in (usual, run)))
        run = Moments(size, run.mean, size * variance)
        merged = Moments(*np.where(adopted, np.array(run), np.array(usual)))
        self._adopted = np.flatnonzero(adopted.any(axis=1))
        kept = np.flatnonzero(~overdue | (known >= _OVERDUE))
        groups = self._groups()
        return History(
            table.numeric,
            table.shape.usual,
            [groups[at] for at in kept.tolist()],
            table.priors.knee[kind[kept]],
            merged.take(kept),
            heard[kept] > 0,
            unsettled[kept] > age,
        )

    def runs(self, age: float, *, adopted: bool) -> dict[Group, Floats]:
        """What the next frame must know of faults. If `adopted`, it was fitted to `history`."""
        state = self._state[:, 1:].copy()
        if adopted:
            state[self._adopted, :2] = 0
        wanted = np.flatnonzero((state[:, 0] > 0) | (state[:, 3] > age)).tolist()
        groups = self._groups() if wanted else []
        return {groups[at]: state[at] for at in wanted}

    def _changed(self) -> Mask:
        """The groups in a run that is about their numbers, and not about a category."""
        count, _, squares = self._sums[:, 1].transpose(1, 0, 2)
        changed: Mask = (self._state[:, 2] >= _FEWEST_FLAGS) & (squares > 4 * count).any(axis=1)
        return changed

    def _admit(self, new: list[tuple[int, Key]]) -> Indices:
        """The rows of groups that the frame lacks; −1 once there are too many."""
        before, first = len(self._state), len(self.table)
        rows = [
            self._new.setdefault(group, first + len(self._new))
            if first + len(self._new) < self._room
            else self._new.get(group, -1)
            for group in new
        ]
        if added := first + len(self._new) - before:
            self._sums = np.concatenate([self._sums, np.zeros((added, *self._sums.shape[1:]))])
            self._state = np.concatenate([self._state, np.zeros((added, 5))])
        return np.array(rows, np.intp)

    def _follow_kinds(self, group: Indices, values: Floats) -> None:
        known = group < len(self.table)
        flat = values[known].reshape(int(known.sum()), self._recent[0].size)
        more = sums_by(self.table.kind[group[known]], flat, len(self._recent))
        more = more.reshape(self._recent.shape)
        self._recent *= np.exp(-more[:, :1] / _RECENT)
        self._recent += more

    def _kinds(self) -> Indices:
        return np.append(self.table.kind, np.array([kind for kind, _ in self._new], np.intp))

    def _groups(self) -> list[Group]:
        kinds = map(self.table.shape.kinds.__getitem__, self._kinds().tolist())
        entities = [
            *map(self._members.__getitem__, self.table.entity.tolist()),
            *(e for _, e in self._new),
        ]
        return list(zip(kinds, entities, strict=True))

    def _padded(self, values: Floats) -> Floats:
        return np.pad(values, (0, len(self._state) - len(values)))
