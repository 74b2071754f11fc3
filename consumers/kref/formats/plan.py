"""What is wanted of each path, given the settings and a frame."""

import math
from collections import defaultdict
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from kref.records.cells import Cells
from kref.records.columns import Columns, as_number, by_kind
from kref.records.lists import MAX, SUM, VARYING, list_of, summaries
from kref.records.names import hints
from kref.records.paths import Paths, is_starred
from kref.records.policy import FieldPolicy
from kref.records.secrets import holds_secrets, masked
from kref.records.spellings import Spellings, respelt
from kref.records.times import clock_field
from kref.schemas.frame import Frame
from kref.schemas.record import Kind, Record, Scalar
from kref.schemas.settings import FieldSettings

Keys = tuple[str, ...] | range
"""An object's keys, or an array's indexes."""

LONGEST_PATH = 512
"""Fields with longer paths are not read: each would repeat its parents' keys."""
MOST_CANDIDATES = 4096
"""The most columns in a batch besides the frame's."""
MOST_RARE = 256
"""How many of those may be fields that under an eighth of the batch has."""
_MOST_REMEMBERED, _MOST_SCREENED = 20_000, 50_000


class TablePlan(NamedTuple):
    """What to do with each column of a table of sibling values, by position."""

    paths: tuple[str, ...]
    unread: list[int]
    kept: list[int]
    put_off: set[int]
    """Where objects and arrays hold nothing that a point or the totals need."""
    numeric: list[int]
    """The frame's numbers, for which a sample need not tell 2 from 2.0."""
    nominal: list[int]


class FieldPlan:
    """Which paths are columns, which are kept and which need no visit. Its memory is bounded."""

    def __init__(self, settings: FieldSettings, frame: Frame | None) -> None:
        label = [settings.label] if settings.label else []
        kinds, left_out = (frame.kinds, frame.left_out) if frame else ({}, {})
        self.policy = FieldPolicy(settings)
        self.named = frozenset([*settings.keep, *label])
        self.keep = Paths(self.named)
        self._kinds, self._left_out = kinds, left_out
        self._readable = {path: kind for path, kind in kinds.items() if not self.policy.hides(path)}
        self._categories = frame.categories if frame else {}
        self._spellings = {path: Spellings(known) for path, known in self._categories.items()}
        self._only = Paths(settings.field)
        self._codes = Paths(settings.nominal)
        self._unwanted = Paths([*settings.ignore, *label, *filter(is_starred, left_out)])
        self._keeps_any_key = any(map(is_starred, [*settings.keep, *label]))
        self.time = clock_field(settings, frame)
        lists = [name.removesuffix(".*") for name, why in left_out.items() if why == VARYING]
        named = [*kinds, *self.named, *([self.time] if self.time else [])]
        summed = summaries(named, lists)
        self._needed = {summed.get(path, path) for path in named}
        self._entered = {
            ".".join(keys[:end])
            for keys in (path.split(".") for path in self._needed)
            for end in range(1, len(keys))
        }
        vectors = {*filter(None, map(list_of, kinds))}
        self._vectors = vectors - {*lists, *summaries(named, vectors).values()}
        self._summed = {path for path in named if path.endswith((SUM, MAX))}
        self._guesses: dict[str, Kind | None] = {}
        self._tables: dict[tuple[str, Keys], TablePlan] = {}
        self._remembered = 0
        self._unchanged: defaultdict[str, set[Scalar]] = defaultdict(set)
        self._room = _MOST_SCREENED

    @cached_property
    def unnamed(self) -> "FieldPlan":
        """A plan for values that are taken out of their place, where paths mean nothing."""
        return FieldPlan(FieldSettings(), None)

    def needs(self, path: str) -> bool:
        """Whether a point may depend on something at or under `path`."""
        return path in self._needed or self._needs_inside(path)

    def sums_up(self, path: str) -> bool:
        """Whether a list here gives its length and so on. One whose items are fields does not."""
        return not (path[:1] in ("", ".") or path in self._vectors or list_of(f"{path}."))

    def adds_up(self, path: str, rest: str, items: Cells) -> bool:
        """Whether the field at `rest` in the items of a list holds quantities that may be shown."""
        name, first = hints(path + rest), next(items.values(rest), None)
        if self.policy.hides(item := f"{path}.0{rest}") or first is None:
            return False
        if not self._summed.isdisjoint([f"{path}{rest}.{SUM}", f"{path}{rest}.{MAX}"]):
            return True
        label = name.identifier or name.serial or name.code or name.status or name.stamp
        return not (label or list_of(f"_{rest}")) and _is_quantity(masked(item, first))

    def table(self, prefix: str, keys: Keys) -> TablePlan:
        plan = self._tables.get((prefix, keys))
        if plan is None:
            if self._remembered > _MOST_REMEMBERED:  # Keys that are data pile up.
                self._tables, self._remembered = {}, 0
            plan = self._tables[prefix, keys] = self._plan(prefix, keys)
            self._remembered += 1 + len(keys)
        return plan

    def columns(self, cells: Cells) -> Columns:
        """The frame's fields, then the other candidates among the cells by name."""
        candidates = self._candidates(cells)
        columns = cells.columns(self._readable | candidates, self._read)
        return columns.select(*by_kind({**self._kinds, **candidates}))

    def records(self, records: list[Record]) -> list[Record]:
        """Flat records with their values as the columns have them."""
        return list(respelt(self.policy.records(records), self._categories))

    def _needs_inside(self, path: str) -> bool:
        return path in self._entered or self._keeps_any_key or path in self.keep

    def _read(self, path: str, values: list[Scalar]) -> list[Scalar]:
        """Texts that come in every batch, as the names of a fleet do, are screened only once."""
        if path not in self._kinds:
            return self._read_afresh(path, values)
        if (unchanged := self._unchanged[path]).issuperset(values):
            return values
        read = self._read_afresh(path, values)
        if read == values and self._room >= len(values) and set(map(type, values)) == {str}:
            self._room += len(unchanged)
            unchanged.update(values)
            self._room -= len(unchanged)
        return read

    def _read_afresh(self, path: str, values: list[Scalar]) -> list[Scalar]:
        """What a frame lists stays as it is, so that an older frame keeps its points."""
        spell = self._spellings.get(path)
        if spell is None:
            return self.policy.values(path, values)
        new = [value for value in values if value not in spell.known]
        shown = iter(self.policy.values(path, new))
        return [value if value in spell.known else spell(next(shown)) for value in values]

    def _candidates(self, cells: Cells) -> dict[str, Kind]:
        if len(self._guesses) > _MOST_REMEMBERED:
            self._guesses = {}
        others = sorted(path for path in cells if path not in self._kinds)
        found = {path: kind for path in others if (kind := self._guess(path, cells))}
        if len(found) <= MOST_RARE:
            return found
        counts = {path: cells.count(path) for path in found}
        common = sum(8 * count >= cells.height for count in counts.values())
        ranked = sorted(found, key=counts.__getitem__, reverse=True)
        chosen = ranked[: min(common + MOST_RARE, MOST_CANDIDATES)]
        return {path: found[path] for path in sorted(chosen)}

    def _guess(self, path: str, cells: Cells) -> Kind | None:
        """A candidate has the kind that most of its first values had."""
        if path in self._guesses:
            return self._guesses[path]
        if (
            path in self._left_out
            or path in self._unwanted
            or self.policy.hides(path)
            or (self._only and path not in self._only)
        ):
            return self._guesses.setdefault(path, None)
        if values := self.policy.values(path, list(islice(cells.values(path), 15))):
            numeric = 2 * sum(map(_is_quantity, values)) >= len(values) and path not in self._codes
            return self._guesses.setdefault(path, "numeric" if numeric else "nominal")
        return None

    def _plan(self, prefix: str, keys: Keys) -> TablePlan:
        paths = [f"{prefix}{key}" for key in keys]
        plan = TablePlan(tuple(path[: LONGEST_PATH + 1] for path in paths), [], [], set(), [], [])
        inside_kept = bool(prefix) and prefix[:-1] in self.keep
        for position, path in enumerate(paths):
            if len(path) > LONGEST_PATH:
                plan.unread.append(position)
                continue
            if not inside_kept and path in self.keep and self.policy.copies(path):
                plan.kept.append(position)
            if not self._needs_inside(path) and f"{path}." in self._unwanted:
                plan.put_off.add(position)
            if (kind := self._readable.get(path)) == "nominal":
                plan.nominal.append(position)
            elif kind and path != self.time and not holds_secrets(path, numbers=True):
                plan.numeric.append(position)
        return plan


def _is_quantity(value: object) -> bool:
    return not isinstance(value, bool) and not math.isnan(as_number(value))
