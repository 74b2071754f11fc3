"""From documents to cells, a level at a time: Python runs per field, and C per record."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, compress, repeat
from operator import is_
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from kref.formats.plan import LONGEST_PATH, MOST_RARE, FieldPlan, Keys, TablePlan
from kref.formats.shapes import NUMBER, TEXT, Shape
from kref.records.cells import Cells, common
from kref.records.columns import Indices
from kref.records.lists import LENGTH, MAX, SUM, sums_and_greatest
from kref.records.scalars import to_cells
from kref.records.siblings import Packing
from kref.records.tabular import Rows, as_list, joined
from kref.schemas.record import Record

_SCALARS = frozenset({float, int, str, bool, type(None)})


class Flattener:
    """Writes one batch's documents to cells. Each method takes the values at one place, and
    their rows. A shape is what those values are known to fit, or None.

    Keys that are data would cost Python for each record, and no point needs them. It puts them off
    until a sample asks for their rows.
    """

    def __init__(self, plan: FieldPlan) -> None:
        self.cells = Cells()
        self.kept: defaultdict[str, list[tuple[list[Any], Indices]]] = defaultdict(list)
        """The values that points copy, objects and arrays too, with their rows."""
        self._unread = False
        self._plan = plan
        self._put_off: list[tuple[str, list[Any], Indices]] = []

    @property
    def is_whole(self) -> bool:
        """Whether every value is in the cells."""
        return not (self._unread or self._put_off)

    def enter(self, prefix: str, values: list[Any], rows: Indices, shape: Shape | None) -> None:
        """Visit whichever of the values are objects or arrays."""
        types = set(map(type, values))
        for kind in sorted(types - _SCALARS, key=lambda kind: kind.__name__):
            alike, their_rows = values, rows
            if len(types) > 1:
                mask = bytes(map(is_, map(type, values), repeat(kind)))
                alike, their_rows = list(compress(values, mask)), rows[np.frombuffer(mask, bool)]
            if kind is dict:
                self._dicts(prefix, alike, their_rows)
            elif kind is list:
                self._lists(prefix, alike, their_rows, shape.item if shape else None)
            elif keys := alike[0].__struct_encode_fields__:
                shapes = [*shape.keys.values()] if shape and shape.keys else None
                self.table(prefix, keys, joined(map(astuple, alike)), their_rows, shapes)

    def table(
        self,
        prefix: str,
        keys: Keys,
        values: list[Any],
        rows: Indices,
        shapes: Sequence[Shape] | None = None,
    ) -> None:
        """Take over `values`, which has one for each key, row after row."""
        plan, width = self._plan.table(prefix, keys), len(keys)
        for position in plan.kept:
            self.kept[plan.paths[position]].append((values[position::width], rows))
        if shapes is not None:
            nested = [position for position, shape in enumerate(shapes) if not shape.scalar]
        else:
            nested = [] if _SCALARS.issuperset(map(type, values)) else list(range(width))
        for position in plan.unread:
            values[position::width], self._unread = [None] * len(rows), True
        for position in nested:
            inner, inside = values[position::width], f"{plan.paths[position]}."
            if (types := set(map(type, inner))) <= _SCALARS:
                continue
            if list in types and self._plan.sums_up(plan.paths[position]):
                self._sum_up(plan.paths[position], inner, rows)
            if position in plan.put_off:
                self._put_off.append((inside, inner, rows))
            else:
                self.enter(inside, inner, rows, shapes[position] if shapes else None)
            mixed = types & _SCALARS - {type(None)}
            scalars = [v if type(v) in _SCALARS else None for v in inner] if mixed else None
            values[position::width] = scalars or [None] * len(rows)
        self.cells.add(prefix[:-1], plan.paths, values, rows, _packing(plan, shapes))

    def take(self, table: Rows) -> bool:
        """Take all of a batch as columns, unless one of its objects is to be kept as it came."""
        paths, columns = tuple(table.columns), list(table.columns.values())
        plan, keep = self._plan.table("", paths), self._plan.keep
        if plan.unread or (keep and any(path.rpartition(".")[0] in keep for path in paths)):
            return False
        rows = self.cells.grow(len(table))
        for position in plan.kept:
            self.kept[paths[position]].append((as_list(columns[position]), rows))
        self.cells.add_columns(paths, columns, rows)
        return True

    def records(self, rows: Indices) -> list[Record]:
        """Some rows, which are ascending, as flat records. What was put off is among them."""
        records, owners, values = self.cells.records(rows), [], list[Any]()
        for prefix, containers, their_rows in self._put_off:
            for record, at in zip(*common(rows, their_rows), strict=True):
                each = containers[at]
                each = msgspec.to_builtins(each) if isinstance(each, msgspec.Struct) else each
                if type(each) not in _SCALARS:
                    keys = each if type(each) is dict else range(len(each))
                    owners += [(records[record], f"{prefix}{key}") for key in keys]
                    values += map(each.__getitem__, keys)
        if values:
            # With a row for each key, what lies under the keys is regular again.
            items = self._each_a_row(values).records(np.arange(len(values)))
            for (owner, path), item in zip(owners, items, strict=True):
                for rest, value in item.items():
                    if len(path) + len(rest) <= LONGEST_PATH:
                        owner.setdefault(path + rest, value)
        return records

    def _lists(self, prefix: str, lists: list[Any], rows: Indices, item: Shape | None) -> None:
        lengths = np.fromiter(map(len, lists), np.intp, len(lists))
        for length in np.unique(lengths[lengths > 0]).tolist():
            chosen = np.flatnonzero(lengths == length)
            values = joined(map(lists.__getitem__, chosen.tolist()))
            shapes = [item] * length if item else None
            self.table(prefix, range(length), values, rows[chosen], shapes)

    def _sum_up(self, path: str, values: list[Any], rows: Indices) -> None:
        """Each list's length, and the sum and greatest of each number in its items."""
        mask = bytes(map(is_, map(type, values), repeat(list)))
        lists, rows = list(compress(values, mask)), rows[np.frombuffer(mask, bool)]
        lengths = np.fromiter(map(len, lists), np.intp, len(lists))
        self.table(f"{path}.", (LENGTH,), lengths.tolist(), rows)
        items = self._each_a_row(joined(lists)).cells
        if fields := [rest for rest in items if self._plan.adds_up(path, rest, items)]:
            numbers = items.columns(dict.fromkeys(fields, "numeric")).numbers
            found = sums_and_greatest(numbers, lengths).ravel()
            keys = tuple(f"{rest}.{name}"[1:] for rest in fields for name in (SUM, MAX))
            self.table(f"{path}.", keys, to_cells(found), rows)

    def _each_a_row(self, values: list[Any]) -> "Flattener":
        """Its paths are what follows a value's own: nothing, or `.key`."""
        items = Flattener(self._plan.unnamed)
        if values:
            items.table("", ("",), values, items.cells.grow(len(values)))
        return items

    def _dicts(self, prefix: str, dicts: list[dict[str, Any]], rows: Indices) -> None:
        keys: Collection[str] = set().union(*dicts)
        if len(keys) > 2 * min(map(len, dicts)):
            counts = Counter(chain.from_iterable(dicts))
            keys = {key for key, count in counts.items() if 8 * count >= len(dicts)}
            for key in keys:
                del counts[key]
            self._rare_keys(prefix, dicts, rows, counts)
        widest = [key for key in max(dicts, key=len) if key in keys]
        if usual := tuple(dict.fromkeys(chain(widest, sorted(keys)))):
            self.table(prefix, usual, joined(map(each.get, usual) for each in dicts), rows)

    def _rare_keys(
        self, prefix: str, dicts: list[dict[str, Any]], rows: Indices, counts: Counter[str]
    ) -> None:
        """Visit rare keys one by one, as a table of them would be nearly all gaps."""
        chosen = set(counts)
        if len(chosen) > MOST_RARE // 2:
            chosen = {key for key in counts if self._plan.needs(prefix + key)}
            chosen.update(key for key, count in counts.most_common(MOST_RARE // 2) if count > 1)
            self._put_off.append((prefix, dicts, rows))
        holders = defaultdict(list)
        for position, each in enumerate(dicts):
            for key in chosen.intersection(each):
                holders[key].append(position)
        for key, positions in sorted(holders.items()):
            self.table(prefix, (key,), [dicts[at][key] for at in positions], rows[positions])


def _packing(plan: TablePlan, shapes: Sequence[Shape] | None) -> Packing | None:
    if shapes and (numbers := tuple(at for at in plan.numeric if shapes[at].sort is NUMBER)):
        return Packing(numbers, tuple(at for at in plan.nominal if shapes[at].sort is TEXT))
    return None
