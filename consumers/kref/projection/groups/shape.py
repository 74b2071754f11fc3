"""Fits the scales of one shape of record."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np

from kref.projection.groups.history import Group, History, rewarped
from kref.projection.groups.levels import deviations, find_levels
from kref.projection.groups.presence import sums_by
from kref.projection.groups.priors import fit_knees, fit_priors, moments_by, spiked, without_strays
from kref.projection.groups.scales import FAR, Moments, Priors, caution, predict, warp
from kref.projection.groups.tables import Table
from kref.records.columns import Columns, Floats, Indices, Mask
from kref.schemas.groups import Groups, Key, Shape

ENOUGH = 400
"""A shape with this many records in the sample gets a baseline of its own."""

_REMEMBERED = 2000
"""A group's history weighs no more than this many records, so that it can follow a slow change."""
_THIN = 8
"""A kind with fewer records borrows its parent's warp, and its spread if that is the less."""
_WILD = 5.0
_MARGIN = 1.5


class ShapeFitter:
    """The sampled records of one shape, with the history of their groups.

    A parent kind is fitted as one more group, which holds the records of all its children.
    """

    def __init__(
        self,
        columns: Columns,
        groups: Groups,
        keys: list[Group],
        histories: Sequence[History],
        optional: Collection[str],
    ) -> None:
        seen = zip(columns.numeric + columns.nominal, (~columns.absent()).mean(axis=0), strict=True)
        shares = {name: share for name, share in seen if name not in groups.names}
        self.usual = [
            name for name, share in shares.items() if share > 0.5 and name not in optional
        ]
        self.numeric = tuple(name for name in columns.numeric if shares[name])
        self.nominal = tuple(name for name in columns.nominal if shares.get(name))
        self._columns = columns.select(self.numeric, self.nominal)

        depths = range(len(groups.kinds) + 1)
        kinds = {kind[:depth] for kind, _ in set(keys) for depth in depths}
        ordered = sorted(kinds, key=lambda kind: (len(kind), repr(kind)))
        self._kinds = {kind: at for at, kind in enumerate(ordered)}
        self._lineage = np.array([[self._kinds[kind[:d]] for kind in ordered] for d in depths])
        self._parents = sum(len(kind) < depths[-1] for kind in ordered)

        numbered: dict[Group, int] = {}
        self._group = np.array([numbered.setdefault(key, len(numbered)) for key in keys])
        self._recall(max(histories, key=self._likeness, default=None), numbered)
        self.groups = list(numbered)
        self._of = np.array([self._kinds[kind] for kind, _ in self.groups])

    def claims(self) -> list[tuple[bool, float]]:
        """By group: whether it is active, and how many of its records are known."""
        sampled = np.bincount(self._group, minlength=len(self.groups))
        counts = np.maximum(sampled, self._past.size.max(axis=1, initial=0))
        return list(zip((self._active | (sampled > 0)).tolist(), counts.tolist(), strict=True))

    def fit(self, members: Mapping[Key, int], shares: Floats) -> tuple[Shape, Columns]:
        """The shape, and the records to learn from, each scaled as if it were new."""
        kinds = self._lineage[:, self._of[self._group]]
        own, priors, warped = self._estimate(kinds)
        priors, scaled, trusted = self._follow(own, priors, warped)

        entity = np.array([members.get(entity, -1) for _, entity in self.groups])
        order = np.lexsort([entity, self._of])
        order = order[entity[order] >= 0]
        count, mean, squares = own.take(order)
        figures = [np.minimum(count, _REMEMBERED), mean, np.sqrt(squares / np.maximum(count, 1))]
        values = (~np.isnan(scaled)).sum(axis=0)
        still = ((np.abs(scaled) > 0.3).sum(axis=0) <= 0.02 * values) & (values >= 50)
        shape = Shape(
            numeric=list(self.numeric),
            nominal=list(self.nominal),
            usual=self.usual,
            kinds=list(self._kinds),
            counts=np.bincount(kinds.ravel()).tolist(),
            shares=np.bincount(kinds.ravel(), np.tile(shares, len(kinds))).round(7).tolist(),
            kind_figures=np.array(priors, "<f8").tobytes(),
            groups=np.array([self._of[order], entity[order]], "<i4").tobytes(),
            group_figures=np.array(figures, "<f4").tobytes(),
            constant=list(compress(self.numeric, still)),
            unscaled=list(
                compress(self.numeric, spiked(self._columns.numbers) & (len(scaled) >= ENOUGH))
            ),
        )
        return shape, Table(shape).judged(self._columns.take(trusted), scaled)

    def _follow(self, own: Moments, priors: Priors, warped: Floats) -> tuple[Priors, Floats, Mask]:
        """Move each kind to its latest level. The sample is scaled as if it had stayed there."""
        kinds, kind = len(self._kinds), self._of[self._group]
        centre, spread, _ = predict(own.take(self._group), priors.take(kind))
        wild = (np.abs(warped - centre) > _WILD * spread).any(axis=1)
        trusted = ~(self._unsettled[self._group] & wild)
        kind, group, warped = kind[trusted], self._group[trusted], warped[trusted]
        levels = find_levels(kind, warped - centre[trusted], spread[trusted], kinds)
        warped -= levels.then
        centre, spread, margin = predict(_others(own, group, warped), priors.take(kind))
        scaled = ((warped - centre) / spread).clip(-FAR, FAR)
        noise = deviations(kind, scaled, kinds)
        swing = levels.swing
        if not self._past.size.any():  # A first frame judges its own records, of every level.
            count = np.bincount(kind, minlength=kinds).clip(1)[:, None]
            swing = swing + sums_by(kind, (levels.then - levels.now[kind]) ** 2, kinds) / count
        priors = priors._replace(
            origin=priors.origin + levels.now, stretch=noise.clip(1), swing=swing
        )
        # Scaled by the whole margin, the sample would teach the baseline to take it back.
        return priors, scaled / noise[kind] / (margin / _MARGIN).clip(1), trusted

    def _likeness(self, past: History) -> float:
        own, theirs = {*self.usual, *self.numeric}, {*past.usual, *past.numeric}
        return len(own & theirs) / (len(own | theirs) or 1)

    def _recall(self, past: History | None, numbered: dict[Group, int]) -> None:
        """Lay a history out by this shape's groups and numbers. It may add groups."""
        groups = past.groups if past and self._likeness(past) else []
        found = [at for at, (kind, _) in enumerate(groups) if kind in self._kinds]
        places = [numbered.setdefault(groups[at], len(numbered)) for at in found]
        self._active, self._unsettled = np.zeros((2, len(numbered)), np.bool_)
        figures = np.zeros((4, len(numbered), len(self.numeric)))
        figures[0] = np.nan
        if past and found:
            self._active[places], self._unsettled[places] = (
                past.active[found],
                past.unsettled[found],
            )
            carried = np.array([past.knee, *past.moments])[:, found]
            for at, name in enumerate(self.numeric):
                if name in past.numeric:
                    figures[:, places, at] = carried[:, :, past.numeric.index(name)]
        self._past_knee, self._past = figures[0], Moments(*figures[1:])

    def _estimate(self, kinds: Indices) -> tuple[Moments, Priors, Floats]:
        """Each group's moments, each kind's priors, and the sample's warped values."""
        count, records, known = len(self._kinds), len(self._group), len(self.groups)
        numbers, kind = np.tile(self._columns.numbers, (len(kinds), 1)), kinds.ravel()
        group = np.append(known + kinds[:-1], self._group)
        of = np.append(self._of, np.arange(self._parents))
        before = np.full((count, len(self.numeric)), np.nan)
        np.fmax.at(before, self._of, self._past_knee)
        knee = fit_knees(numbers, kind, group, before)
        thin = (sums_by(kind, ~np.isnan(numbers), count) < _THIN) & np.isnan(before)
        parent = np.array([self._kinds[key[:-1]] for key in self._kinds])
        for _ in self._lineage[1:]:
            knee = np.where(thin, knee[parent], knee)

        warped = warp(numbers, knee[kind])
        own = moments_by(group, without_strays(group, warped, len(of)), len(of))
        past = rewarped(self._past, np.nan_to_num(self._past_knee, nan=1), knee[self._of])
        longer = past.size >= np.where(self._unsettled[:, None], 1, own.size[:known])
        for figure, carried in zip(own, past, strict=True):
            np.copyto(figure[:known], carried, where=longer)
        priors = fit_priors(numbers, kind, knee, own, of)
        priors.between[: self._parents] = 0
        spread = np.sqrt(priors.within + priors.step**2) * caution(priors.records - 1)
        borrows = (knee == knee[parent]) & (parent != np.arange(count))[:, None]
        priors = priors._replace(widest=np.where(borrows, spread[parent], FAR))
        own = own._replace(mean=np.where(own.size > 0, own.mean - priors.origin[of], 0))
        return own, priors, warped[-records:] - priors.origin[kinds[-1]]


def _others(own: Moments, group: Indices, warped: Floats) -> Moments:
    """For each record, the moments of the rest of its group: it would flatter its own."""
    whole = own.take(group)
    without = whole.merged(Moments(-np.minimum(whole.size, 1), warped, np.zeros(warped.shape)))
    # A value farther out than all of them together cannot have been among them.
    counted = (warped - whole.mean) ** 2 <= whole.squares + 1e-12
    return Moments(*np.where(counted, np.array(without), np.array(whole)))
