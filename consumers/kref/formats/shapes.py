"""The structure that a stream's messages have had, as a type that msgspec parses quickly.

A shape affects speed alone. A message that does not fit is parsed into plain dicts and lists.
"""

import re
from itertools import pairwise
from typing import Any

import msgspec

from kref.records.paths import Paths

NUMBER: Any = float | int | None
TEXT: Any = str | None
_SCALAR: Any = float | int | str | bool | None
_SORTS = {float: NUMBER, int: NUMBER, str: TEXT, bool: _SCALAR}
_DEEPEST = 16
_WIDEST = 4096
_UNNAMEABLE = re.compile(r'["\\\x00-\x1f]')


def _loose(depth: int) -> Any:
    """Any JSON down to a depth, so that what fits a shape is within the limit on nesting."""
    if not depth:
        return _SCALAR
    inner = _loose(depth - 1)
    return _SCALAR | list[inner] | dict[str, inner]  # type: ignore[valid-type]


_LOOSE = _loose(4)


class Shape:
    """What has been seen at one place in the messages."""

    def __init__(self) -> None:
        self.keys: dict[str, Shape] | None = None
        """Set once an object has been seen here."""
        self.item: Shape | None = None
        """Set once an array has been seen here."""
        self.loose = False
        """A struct does not suit this place, which is parsed into dicts and lists."""
        self.sort: Any = None
        """The type of the scalars here: null alone, `NUMBER`, `TEXT`, or any beside a container."""
        self._widest = 0

    @property
    def scalar(self) -> bool:
        return self.keys is None and self.item is None and not self.loose

    def size(self) -> int:
        inner = [*(self.keys or {}).values(), *([self.item] if self.item else [])]
        return 1 + sum(shape.size() for shape in inner)

    def learn(self, value: object, verbatim: Paths, prefix: str = "", depth: int = 0) -> bool:
        """Widen to fit `value`, leaving `verbatim` places loose. Say whether anything changed."""
        if self.loose or value is None:
            return False
        before, sort = self.sort, _SORTS.get(type(value), _SCALAR)
        self.sort = sort if before in (None, sort) else _SCALAR
        if not isinstance(value, dict | list):
            return self.sort is not before
        if depth >= _DEEPEST or len(prefix) > _WIDEST or (depth and prefix[:-1] in verbatim):
            return self.loosen()
        changed = self.item is None if isinstance(value, list) else self.keys is None
        if isinstance(value, list):
            self.item = self.item or Shape()
            for index, item in enumerate(value):
                changed |= self.item.learn(item, verbatim, f"{prefix}{index}.", depth + 1)
            return changed
        known = self.keys or {}
        new = [key for key in value if key not in known]
        # The widest object sets the order, which a sample's records then have.
        order = [*value, *known] if new and len(value) > self._widest else [*known, *new]
        self.keys = keys = {key: known.get(key) or Shape() for key in order}
        self._widest = max(self._widest, len(value))
        keys_are_data = len(keys) > min(64 + 8 * self._widest, _WIDEST)
        if keys_are_data or any(map(_UNNAMEABLE.search, new)) or _shuffled(value, keys):
            return self.loosen()
        for key, inner in value.items():
            changed |= keys[key].learn(inner, verbatim, f"{prefix}{key}.", depth + 1)
        return changed or bool(new)

    def object_type(self) -> Any:
        """The type of the objects here. A struct's fields are in the order of `keys`."""
        if self.loose:
            return dict[str, _LOOSE]  # type: ignore[valid-type]
        keys = self.keys or {}
        names = {f"f{position}": key for position, key in enumerate(keys)}
        return msgspec.defstruct(
            "Object",
            [(name, keys[key]._type(), None) for name, key in names.items()],
            rename=names,
            forbid_unknown_fields=True,
            omit_defaults=True,
            gc=False,
        )

    def _type(self) -> Any:
        if self.loose:
            return _LOOSE
        union = self.sort
        if self.keys is not None:
            union |= self.object_type()
        if self.item is not None:
            union |= list[self.item._type()]  # type: ignore[misc]
        return union

    def loosen(self) -> bool:
        self.keys, self.item, self.loose = None, None, True
        return True


def _shuffled(value: dict[str, Any], keys: dict[str, Shape]) -> bool:
    """msgspec scans a struct's fields for each key, which is quadratic when their order varies."""
    if len(value) < 32:
        return False
    place = {key: position for position, key in enumerate(keys)}
    return sum(place[one] > place[other] for one, other in pairwise(value)) > 10
