"""From documents to cells, a level at a time: Python runs per field, and C per record."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import reduce
from itertools import chain, compress, repeat
from operator import iadd, is_
from typing import Any

import numpy as np
from msgspec.structs import astuple

from kref.formats.roles import Keys, Roles
from kref.formats.scalars import to_numbers
from kref.formats.shapes import Shape
from kref.formats.sheet import MOST_RARE, Sheet
from kref.records.columns import Indices

_SCALARS = frozenset({float, int, str, bool, type(None)})


class Walk:
    """Writes values to a sheet. Each method takes the values at one place, and their rows.

    A shape is what those values are known to fit, or None for plain dicts and lists.
    """

    def __init__(self, roles: Roles, sheet: Sheet) -> None:
        self._roles = roles
        self._sheet = sheet

    def enter(self, prefix: str, values: list[Any], rows: Indices, shape: Shape | None) -> bool:
        """Visit whichever of the values are objects or arrays, and say whether there were any."""
        types = set(map(type, values))
        containers = sorted(types - _SCALARS, key=lambda kind: kind.__name__)
        for kind in containers:
            alike, their_rows = values, rows
            if len(types) > 1:
                mask = bytes(map(is_, map(type, values), repeat(kind)))
                alike, their_rows = list(compress(values, mask)), rows[np.frombuffer(mask, bool)]
            if kind is dict:
                self._dicts(prefix, alike, their_rows)
            elif kind is list:
                self._lists(prefix, alike, their_rows, shape.item if shape else None)
            elif shape and shape.keys:
                cells = _joined(map(astuple, alike))
                self._table(prefix, tuple(shape.keys), cells, their_rows, [*shape.keys.values()])
        return bool(containers)

    def _lists(self, prefix: str, lists: list[Any], rows: Indices, item: Shape | None) -> None:
        lengths = np.fromiter(map(len, lists), np.intp, len(lists))
        for length in np.unique(lengths[lengths > 0]).tolist():
            chosen = np.flatnonzero(lengths == length)
            cells = _joined(map(lists.__getitem__, chosen.tolist()))
            shapes = [item] * length if item else None
            self._table(prefix, range(length), cells, rows[chosen], shapes)

    def _dicts(self, prefix: str, dicts: list[dict[str, Any]], rows: Indices) -> None:
        keys: Collection[str] = set().union(*dicts)
        if len(keys) > 2 * min(map(len, dicts)):
            counts = Counter(chain.from_iterable(dicts))
            keys = [key for key, count in counts.items() if 8 * count >= len(dicts)]
            for key in keys:
                del counts[key]
            self._rare_keys(prefix, dicts, rows, counts)
        if common := tuple(sorted(keys)):
            cells = _joined(map(each.get, common) for each in dicts)
            self._table(prefix, common, cells, rows, None)

    def _rare_keys(
        self, prefix: str, dicts: list[dict[str, Any]], rows: Indices, counts: Counter[str]
    ) -> None:
        """Visit rare keys one by one, as a table of them would be nearly all gaps."""
        chosen = set(counts)
        if len(chosen) > MOST_RARE // 2:
            chosen = {key for key in counts if self._roles.needs(prefix + key)}
            chosen.update(key for key, count in counts.most_common(MOST_RARE // 2) if count > 1)
        holders = defaultdict(list)
        for position, each in enumerate(dicts):
            for key in chosen.intersection(each):
                holders[key].append(position)
        for key, positions in sorted(holders.items()):
            self._table(prefix, (key,), [dicts[at][key] for at in positions], rows[positions], None)

    def _table(
        self,
        prefix: str,
        keys: Keys,
        cells: list[Any],
        rows: Indices,
        shapes: Sequence[Shape] | None,
    ) -> None:
        """Take `cells`, which has a value for each key, row after row. It is used up."""
        plan, width = self._roles.plan(prefix, keys), len(keys)
        for position, path in plan.kept.items():
            self._sheet.keep(path, cells[position::width], rows)

        if shapes is not None:
            nested = [position for position, shape in enumerate(shapes) if not shape.scalar]
        else:
            nested = [] if _SCALARS.issuperset(map(type, cells)) else list(range(width))
        for position in nested:
            values, shape = cells[position::width], shapes[position] if shapes else None
            inner = plan.entered.get(position)
            if inner is None or self.enter(f"{inner}.", values, rows, shape):
                cells[position::width] = _scalars(values)

        for position in list(plan.unguessed):
            self._roles.guess(plan, position, cells[position::width])
        for position, path in plan.nominal.items():
            self._sheet.add_categories(path, cells[position::width], rows)
        if plan.time is not None:
            self._sheet.add_times(cells[plan.time :: width], rows)
        if plan.numeric:
            positions = list(plan.numeric)
            if 2 * len(positions) > width:
                # Converting the whole table in order is much quicker than picking columns out.
                zeros = [0.0] * len(rows)
                for position in set(range(width)).difference(positions):
                    cells[position::width] = zeros
                numbers = to_numbers(cells).reshape(len(rows), width).take(positions, axis=1)
            else:
                picked = _joined(cells[position::width] for position in positions)
                numbers = to_numbers(picked).reshape(len(positions), len(rows)).T
            self._sheet.add_numbers(tuple(plan.numeric.values()), numbers, rows)


def _joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, parts, [])


def _scalars(values: list[Any]) -> list[Any]:
    """The values, with None for each object and array."""
    if (_SCALARS - {type(None)}).isdisjoint(map(type, values)):
        return [None] * len(values)
    return [value if type(value) in _SCALARS else None for value in values]
