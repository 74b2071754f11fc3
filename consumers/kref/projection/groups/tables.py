"""A frame's groups made ready for batches: where each record belongs, and its scaled numbers."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import repeat
from typing import NamedTuple

import numpy as np

from kref.projection.groups.keys import Keys, group_keys
from kref.projection.groups.scales import FAR, Moments, Priors, predict, unwarp, warp
from kref.records.columns import Columns, Floats, Indices, Mask
from kref.schemas.groups import GROUP_FIGURES, KIND_FIGURES, Groups, Key, Shape

NONE = -1
QUOTA = 450
"""A shape is sampled until it has this many records, which is enough for a baseline."""
_LEAST_QUOTA, _SAMPLE = 16, 4096
_JUMP = 3.0
"""In a number that stands still, a smaller scaled value is rounding or a new group's constant."""


class Table:
    """One shape's scales. It has a row for each group, then one for each kind's new groups."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.numeric, self.nominal = tuple(shape.numeric), tuple(shape.nominal)
        self.kinds = {key: at for at, key in enumerate(shape.kinds)}
        self.kind, self.entity = np.frombuffer(shape.groups, "<i4").reshape(2, -1).astype(np.intp)
        self._keys = np.append(self.kind << 32 | self.entity, np.iinfo(np.intp).max)
        figures = np.frombuffer(shape.kind_figures, "<f8")
        self.priors = Priors(*figures.reshape(KIND_FIGURES, len(shape.kinds), len(self.numeric)))
        whole = np.array([len(key) for key in shape.kinds]) == len(shape.kinds[-1])
        self.quota = max(QUOTA // int(whole.sum()), _LEAST_QUOTA)
        self.rare: Mask = whole & (np.array(shape.shares) * _SAMPLE < self.quota)
        """By kind: whether a random sample has fewer than `quota` of its records."""
        self._unscaled = np.flatnonzero(np.isin(shape.numeric, shape.unscaled))
        self._constant = np.flatnonzero(np.isin(shape.numeric, shape.constant))

    def __len__(self) -> int:
        return len(self.kind)

    def moments(self) -> Moments:
        """By row."""
        stored = np.frombuffer(self.shape.group_figures, "<f4")
        stored = stored.reshape(GROUP_FIGURES, len(self), len(self.numeric))
        count, mean, deviation = np.pad(
            stored.astype(float), [(0, 0), (0, len(self.kinds)), (0, 0)]
        )
        return Moments(count, mean, count * deviation**2)

    @cached_property
    def scales(self) -> tuple[Floats, Floats]:
        """By row: the centre and the spread of warped values."""
        priors = self.priors.take(np.append(self.kind, np.arange(len(self.kinds))))
        centre, spread, margin = predict(self.moments(), priors)
        return centre + priors.origin, spread * margin

    def nearest_kind(self, key: Key) -> int:
        """The kind itself, or else its nearest parent."""
        while key not in self.kinds:
            key = key[:-1]
        return self.kinds[key]

    def rows(self, kind: Indices, entity: Indices) -> Indices:
        keys = kind << 32 | entity
        found = self._keys.searchsorted(keys)
        return np.where(self._keys[found] == keys, found, len(self) + kind)

    def scale(self, numbers: Floats, kind: Indices, row: Indices) -> Floats:
        """In standard deviations from the group's centre."""
        centre, spread = self.scales
        knees = self.priors.knee
        scaled = warp(numbers, knees if len(knees) == 1 else knees.take(kind, axis=0))
        scaled -= centre.take(row, axis=0)
        scaled /= spread.take(row, axis=0)
        return scaled.clip(-FAR, FAR, out=scaled)

    def judged(self, columns: Columns, scaled: Floats) -> Columns:
        """Records as they are scored. A number that stands still is exactly 0 unless it jumps."""
        if len(self._constant) or len(self._unscaled):
            scaled = scaled.copy()
            scaled[:, self._constant] *= np.abs(scaled[:, self._constant]) >= _JUMP
            scaled[:, self._unscaled] = columns.numbers[:, self._unscaled]
        return replace(columns, numbers=scaled)

    def unscale(self, scaled: Floats, field: Indices, kind: Indices, row: Indices) -> Floats:
        """Back to the units of the field beside each value."""
        centre, spread = self.scales
        warped = centre[row, field] + scaled * spread[row, field]
        numbers = unwarp(warped, self.priors.knee[kind, field])
        least: Floats = np.maximum(numbers, self.priors.least[kind, field])
        return least


class Part(NamedTuple):
    """The records of a batch that have one shape."""

    shape: int
    table: Table
    records: Indices
    kind: Indices
    row: Indices
    scaled: Floats
    columns: Columns
    """The shape's fields as its baseline reads them."""


class Grouped(NamedTuple):
    """A batch, sorted into shapes."""

    parts: list[Part]
    unmatched: Mask
    """By record: whether its kind or its shape is new."""
    entities: Keys


class Grouper:
    """Puts each record in a shape, a kind and a group."""

    def __init__(self, groups: Groups) -> None:
        self.groups = groups
        self.tables = [Table(shape) for shape in groups.shapes]
        self._members = {key: at for at, key in enumerate(groups.members)}
        self._marks = sorted({name for shape in groups.shapes for name in shape.usual})
        usual = [np.isin(self._marks, shape.usual) for shape in groups.shapes]
        self._usual = np.array(usual, np.float32).reshape(len(usual), len(self._marks)).T
        self._shapes_of: dict[Key, list[int]] = {}
        for at, shape in enumerate(groups.shapes):
            for key in shape.kinds:
                self._shapes_of.setdefault(key, []).append(at)

    def __call__(self, columns: Columns) -> Grouped:
        kinds, entities = (
            group_keys(columns, n) for n in (self.groups.kinds, self.groups.entities)
        )
        members = map(self._members.get, entities.keys, repeat(NONE))
        entity = np.fromiter(members, np.intp, len(entities.keys))[entities.rows]
        shapes, unmatched = self._shapes(columns, kinds)
        parts = []
        for shape in np.unique(shapes[shapes != NONE]).tolist():
            table, records = self.tables[shape], np.flatnonzero(shapes == shape)
            keys, key_of = np.unique(kinds.rows[records], return_inverse=True)
            named = [kinds.keys[key] for key in keys.tolist()]
            kind = np.array([table.nearest_kind(key) for key in named])[key_of]
            unmatched[records] |= np.array([key not in table.kinds for key in named])[key_of]
            own = columns if len(records) == len(columns) else columns.take(records)
            own = own.select(table.numeric, table.nominal)
            row = table.rows(kind, entity[records])
            scaled = table.scale(own.numbers, kind, row)
            own = table.judged(own, scaled)
            parts.append(Part(shape, table, records, kind, row, scaled, own))
        return Grouped(parts, unmatched, entities)

    def _shapes(self, columns: Columns, kinds: Keys) -> tuple[Indices, Mask]:
        """Each record's shape, and whether it lacks half of that shape's fields.

        A known kind has its shape, whatever a record lacks. Other records go by their fields.
        """
        named = np.zeros((len(kinds.keys), len(self.tables)), np.float32)
        for depth in range(1, len(self.groups.kinds) + 1):
            prefixes = enumerate(key[:depth] for key in kinds.keys)
            known = ((at, self._shapes_of.get(key, ())) for at, key in prefixes if any(key))
            named.put([at * len(self.tables) + one for at, some in known for one in some], depth)
        if (np.count_nonzero(named, axis=1) == 1).all():
            return named.argmax(axis=1)[kinds.rows], np.zeros(len(columns), np.bool_)
        present = _present(columns, self._marks)
        shared, sizes = present.astype(np.float32) @ self._usual, self._usual.sum(axis=0)
        fit = (shared + 1e-3) / (sizes + present.sum(axis=1, keepdims=True) - shared + 1e-3)
        shapes = (fit + 2 * named[kinds.rows]).argmax(axis=1)
        rows = np.arange(len(shapes))
        shared, new_name = shared[rows, shapes], np.array(list(map(any, kinds.keys)), np.bool_)
        unlike = (2 * shared < sizes[shapes]) & (named[kinds.rows, shapes] == 0)
        return np.where(unlike & (new_name[kinds.rows] | (shared == 0)), NONE, shapes), unlike


def with_scaled(columns: Columns, parts: Sequence[Part], names: Sequence[str]) -> Columns:
    """The columns with these numbers scaled. Records that no shape takes lack them."""
    numbers = columns.numbers.copy()
    for name in names:
        column = numbers[:, columns.numeric.index(name)]
        column[:] = np.nan
        for part in parts:
            if name in part.columns.numeric:
                column[part.records] = part.scaled[:, part.columns.numeric.index(name)]
    return replace(columns, numbers=numbers)


def _present(columns: Columns, names: Sequence[str]) -> Mask:
    position = {name: at for at, name in enumerate(columns.numeric + columns.nominal)}
    present = np.c_[~columns.absent(), np.zeros(len(columns), np.bool_)]
    found: Mask = present[:, [position.get(name, -1) for name in names]]
    return found
