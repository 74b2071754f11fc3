"""Finds the fields that name a stream's kinds and entities, from a sample.

A field is worth grouping by if it decides which other fields are present, or explains most of a
number's spread. Fields are taken one at a time, each judged within the groups of those before it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kref.projection.groups.keys import combine
from kref.projection.groups.presence import cluster_shapes, decided_fields
from kref.projection.groups.priors import spiked
from kref.projection.groups.roles import Role, hinted_role, role_of, use_of
from kref.projection.groups.spread import FEWEST_REPEATS, comparable, explained, residuals
from kref.records.columns import MISSING, Columns, Floats, Mask
from kref.records.flat import field_counts
from kref.schemas.groups import GroupField
from kref.schemas.record import TOPIC, Kind, Record

_FEWEST_RECORDS = 100
_MOST_KIND_FIELDS, _MOST_ENTITY_FIELDS = 3, 2
_MOST_PATHS, _MOST_NUMBERS, _MOST_CANDIDATES = 2000, 400, 24
_LEFT = 0.5
"""The share of the numbers' spread that a new field may leave unexplained."""
_STILL = 1.5
"""A field that is in use may leave this many times more, so that groups do not come and go."""
_ALIKE = 3


class Grouping(NamedTuple):
    """What a sample shows of its groups."""

    by: list[GroupField]
    owned: frozenset[str]
    """The fields that belong to some kinds, and so are neither strays nor keys that are data."""


def find_groups(
    records: Sequence[Record],
    usable: Iterable[str],
    named: Sequence[str] = (),
    previous: Sequence[GroupField] = (),
    optional: Iterable[str] = (),
) -> Grouping:
    """Search the `usable` paths of a sample in stream order, unless fields are `named`.

    The `optional` numbers may be explained, but their presence means nothing.
    """
    if tuple(named) == ("none",) or not (named or len(records) >= _FEWEST_RECORDS):
        return Grouping([], frozenset())
    search = _Search(
        records, usable, optional, named, {field.name: field.role for field in previous}
    )
    if named:
        return search.named(named)
    search.kinds_by_presence()
    search.by_spread("kind", _MOST_KIND_FIELDS)
    search.entity_by_name()
    search.by_spread("entity", _MOST_ENTITY_FIELDS)
    return Grouping(search.chosen, search.owned)


class _Search:
    """A sample, and its groups under the fields that are chosen so far."""

    def __init__(
        self,
        records: Sequence[Record],
        usable: Iterable[str],
        optional: Iterable[str],
        named: Sequence[str],
        before: Mapping[str, Role],
    ) -> None:
        self.chosen: list[GroupField] = []
        self.owned = frozenset[str]()
        self._before = before
        counts, wanted = field_counts(records), set(usable)
        self._paths = sorted(wanted, key=lambda path: (-counts[path], path))[:_MOST_PATHS]
        self._present = _presence(records, self._paths)
        kinds: dict[str, Kind] = dict.fromkeys(sorted(optional), "numeric")
        for path, rows in zip(self._paths, self._present.T, strict=True):
            if kind := use_of(path, [records[at][path] for at in np.flatnonzero(rows)[:9]]):
                kinds[path] = kind
        nominal = [path for path, kind in kinds.items() if kind == "nominal"]
        nominal.sort(key=lambda path: path not in before and hinted_role(path) is None)
        nominal = list(named or nominal[:_MOST_CANDIDATES])
        numeric = [path for path, kind in kinds.items() if kind == "numeric" and nominal]
        self._numbers = Columns.of(records, dict.fromkeys(numeric[:_MOST_NUMBERS], "numeric"))
        numbers = self._numbers.numbers
        self._warped = comparable(np.where(spiked(numbers), np.nan, numbers))
        self._moving = int((np.fmax.reduce(numbers) > np.fmin.reduce(numbers)).sum())
        texts = Columns.of(records, dict.fromkeys(nominal, "nominal"))
        self._codes = dict(zip(nominal, texts.codes.T, strict=True))
        self._roles = {
            path: before.get(path) or role_of(path, values)
            for path, values in zip(nominal, texts.categories, strict=True)
            if named or len(values) > 1
        }
        self._labels = np.zeros(len(records), np.intp)

    def named(self, names: Sequence[str]) -> Grouping:
        for path in sorted(dict.fromkeys(names), key=lambda path: self._roles[path] == "entity"):
            self._own(self._decided(path))
            self._take(path, "named by --by")
        self._unnamed_kinds()
        return Grouping(self.chosen, self.owned)

    def kinds_by_presence(self) -> None:
        if TOPIC in self._candidates("kind"):
            self._own(self._decided(TOPIC))
            self._take(TOPIC, "each topic is a kind of its own")
        if self._present.all():
            return
        while len(self.chosen) < _MOST_KIND_FIELDS - 1:
            decided = {path: self._decided(path) for path in self._candidates("kind")}
            best = max(decided, key=lambda path: int(decided[path].sum()), default=None)
            if best is None or not decided[best].any():
                break
            self._own(decided[best])
            self._take(best, "it decides which other fields a record has")
        self._unnamed_kinds()

    def _unnamed_kinds(self) -> None:
        shapes = cluster_shapes(self._present)
        # `users.ann.visits` and `users.bob.visits` are one kind of record with data in its keys.
        leaves = [path.rpartition(".")[2] for path in self._paths]
        uses = Counter(leaves)
        self._own(decided_fields(self._present, shapes) & [uses[leaf] < _ALIKE for leaf in leaves])
        self._labels = combine(self._labels, shapes)

    def by_spread(self, role: Role, most: int) -> None:
        while sum(field.role == role for field in self.chosen) < most:
            found = []
            within = residuals(self._warped, self._labels)
            for path in self._candidates(role):
                if role == "kind" and self._splits_hosts_again(path):
                    continue
                shares = self._explained(path, within)
                if self._is_enough(shares, _STILL if path in self._before else 1):
                    found.append((path in self._before, shares.sum(), path, shares))
            if not found:
                return
            *_, path, shares = max(found, key=lambda each: each[:2])
            number = self._numbers.numeric[shares.argmax()]
            self._take(path, f"it explains {shares.max():.0%} of the spread of {number}")

    def entity_by_name(self) -> None:
        """Hosts that are all alike still have their own counters, and can each go silent."""
        found = []
        for path in self._candidates("entity"):
            counts = np.bincount(self._codes[path] + 1)[1:]
            # The first thousand records of a large fleet are each from another device.
            common = 2 * counts.sum() > len(self._labels)
            repeats = counts.sum() - len(counts) >= FEWEST_REPEATS
            if hinted_role(path) == "entity" and (common or repeats or path in self._before):
                found.append((path in self._before, common, repeats, len(counts), path))
        if found:
            self._take(max(found)[-1], "it is named as a host or device is")

    def _is_enough(self, shares: Floats, slack: float) -> bool:
        """Grouping thins the evidence on all numbers, so one among many must gain all the more."""
        numbers = max(self._moving, 1)
        left = min((1 - shares.max(initial=0)) * numbers ** (1 / 3), 1 - shares.sum() / numbers)
        return bool(left <= _LEFT * slack)

    def _splits_hosts_again(self, path: str) -> bool:
        """Hosts have one role. Their other labels would only single them out, little by little."""
        for entity in self._candidates("entity"):
            hosts = combine(self._codes[entity])
            fixed = (
                combine(hosts, self._codes[name]).max() == hosts.max()
                for name in (path, *(f.name for f in self.chosen))
            )
            if hinted_role(entity) == "entity" and next(fixed) and any(fixed):
                return True
        return False

    def _candidates(self, role: Role) -> list[str]:
        """In order of preference. A field that splits no group has nothing to add."""
        groups = self._labels.max() + 1
        return [
            path
            for path, codes in self._codes.items()
            if self._roles.get(path) == role
            and all(field.name != path for field in self.chosen)
            and (role == "entity" or combine(self._labels, codes).max() >= groups)
        ]

    def _decided(self, path: str) -> Mask:
        rows = self._codes[path] != MISSING
        return decided_fields(self._present[rows], self._codes[path][rows], self._labels[rows])

    def _explained(self, path: str, within: Floats) -> Floats:
        codes = self._codes[path]
        values = codes[codes != MISSING]
        # Values that come in turn, such as dates, explain whatever changes with time.
        in_turn = np.count_nonzero(np.diff(values)) < 2 * (values.max(initial=0) + 1)
        if in_turn and path not in self._before:
            return np.zeros(0)
        return explained(within, combine(self._labels, codes))

    def _own(self, fields: Mask) -> None:
        self.owned |= {self._paths[at] for at in np.flatnonzero(fields).tolist()}

    def _take(self, path: str, reason: str) -> None:
        self.chosen.append(GroupField(path, self._roles[path], reason))
        self._labels = combine(self._labels, self._codes[path])


def _presence(records: Sequence[Record], paths: Sequence[str]) -> Mask:
    position = {path: at for at, path in enumerate(paths)}
    layouts: dict[tuple[str, ...], int] = {}
    rows = [layouts.setdefault(tuple(record), len(layouts)) for record in records]
    table = np.zeros((len(layouts), len(paths) + 1), np.bool_)
    for row, layout in zip(table, layouts, strict=True):
        row[[position.get(path, -1) for path in layout]] = True
    return table[rows, :-1]
