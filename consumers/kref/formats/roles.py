"""What is wanted of each path, given the settings and a frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from kref.formats.flat import LONGEST_PATH
from kref.records.columns import as_number
from kref.records.paths import Paths, is_starred
from kref.schemas.record import Kind
from kref.schemas.settings import Settings

Keys = tuple[str, ...] | range
"""An object's keys, or an array's indexes."""

_MOST_REMEMBERED = 20_000


@dataclass
class Plan:
    """What to do with each column of a table of sibling values, by position."""

    numeric: dict[int, str] = field(default_factory=dict)
    nominal: dict[int, str] = field(default_factory=dict)
    unguessed: dict[int, str] = field(default_factory=dict)
    """Candidates that have had no value yet."""
    kept: dict[int, str] = field(default_factory=dict)
    time: int | None = None
    entered: dict[int, str] = field(default_factory=dict)
    """Where objects and arrays may hold something that is wanted."""


class Roles:
    """Which paths are columns, which are kept and which need no visit. Its memory is bounded."""

    def __init__(
        self, settings: Settings, kinds: Mapping[str, Kind], left_out: Mapping[str, str]
    ) -> None:
        label = [settings.label] if settings.label else []
        self.kinds = kinds
        self.ignore = Paths(settings.ignore)
        self.keep = Paths([*settings.keep, *label])
        self.time, self.time_format = settings.time, settings.time_format
        self._only = Paths(settings.field)
        self._codes = Paths(settings.nominal)
        self._left_out = left_out
        self._unwanted = Paths([*settings.ignore, *label, *filter(is_starred, left_out)])
        self._keeps_any_key = any(map(is_starred, [*settings.keep, *label]))
        named = [*kinds, *settings.keep, *label, *([self.time] if self.time else [])]
        self._needed = {
            ".".join(keys[:end])
            for keys in (path.split(".") for path in named)
            for end in range(1, len(keys) + 1)
        }
        self._guesses: dict[str, Kind] = {}
        self._plans: dict[tuple[str, Keys], Plan] = {}
        self._remembered = 0

    def needs(self, path: str) -> bool:
        """Whether a point may depend on something at or under `path`."""
        return path in self._needed or self._keeps_any_key or path in self.keep

    def plan(self, prefix: str, keys: Keys) -> Plan:
        plan = self._plans.get((prefix, keys))
        if plan is None:
            plan = self._plans[prefix, keys] = self._plan(prefix, keys)
            self._remembered += 1 + len(keys)
        return plan

    def guess(self, plan: Plan, position: int, cells: Sequence[Any]) -> None:
        """Give a candidate the kind that most of its first values have, if it has any."""
        values = list(islice((cell for cell in cells if cell is not None and cell != ""), 15))
        if values:
            path = plan.unguessed.pop(position)
            numbers = sum(map(_is_quantity, values))
            numeric = 2 * numbers >= len(values) and path not in self._codes
            kind = self._guesses.setdefault(path, "numeric" if numeric else "nominal")
            (plan.numeric if kind == "numeric" else plan.nominal)[position] = path

    def tidy(self) -> None:
        """Between batches, forget what keys that are data have piled up."""
        if self._remembered > _MOST_REMEMBERED:
            self._plans, self._remembered = {}, 0
        if len(self._guesses) > _MOST_REMEMBERED:
            self._plans, self._remembered, self._guesses = {}, 0, {}

    def _plan(self, prefix: str, keys: Keys) -> Plan:
        plan = Plan()
        inside_kept = bool(prefix) and prefix[:-1] in self.keep
        for position, key in enumerate(keys):
            path = f"{prefix}{key}"
            if len(path) > LONGEST_PATH:
                continue
            if self._is_column(path):
                kind = self.kinds.get(path) or self._guesses.get(path)
                by_kind = {"numeric": plan.numeric, "nominal": plan.nominal, None: plan.unguessed}
                by_kind[kind][position] = path
            if not inside_kept and path in self.keep:
                plan.kept[position] = path
            if path == self.time:
                plan.time = position
            if self.needs(path) or f"{path}." not in self._unwanted:
                plan.entered[position] = path
        return plan

    def _is_column(self, path: str) -> bool:
        if path in self.kinds:
            return path not in self.ignore
        if path in self._left_out or path in self._unwanted:
            return False
        return not self._only or path in self._only


def _is_quantity(value: object) -> bool:
    return not isinstance(value, bool) and not math.isnan(as_number(value))
