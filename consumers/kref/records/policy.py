"""The field policy: what of a record may be read, stored and shown."""

import heapq
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from kref.records.flat import by_field
from kref.records.names import is_event_time
from kref.records.paths import Paths
from kref.records.secrets import LEAST_CARD, holds_secrets, masked, masked_text, suspects
from kref.schemas.fingerprint import fingerprint
from kref.schemas.frame import Frame
from kref.schemas.point import Point, Reason
from kref.schemas.record import LINE, TOPIC, Record, Scalar
from kref.schemas.settings import FieldSettings

_RULES = 1
"""Raise it when more comes to count as a secret, so that stores are redacted again."""
_OTHER_NAMES = 50
_SPELT = re.compile(r"true|false|\d{1,20}")
"""A category that may have come as no text."""


class FieldPolicy:
    """Whatever leaves a batch's cells passes through it, and so does what an older policy stored.

    An ignored field is nowhere, unless `--keep` copies it into points. Secrets are masked, except
    in a field that a setting names in full. With `--field`, the sample stores no other values.
    """

    def __init__(self, settings: FieldSettings) -> None:
        self._ignored, self._named = Paths(settings.ignore), Paths(settings.named)
        self._copied = [name for name in (*settings.keep, settings.label, settings.time) if name]
        self._copied_anyway = Paths(filter(self._ignored.__contains__, self._copied))
        self._stored, self._kept = None, Paths(self._copied)
        if settings.field:
            needed = [*settings.field, *settings.by, settings.label, settings.time, LINE, TOPIC]
            sources = [*settings.derived(".template"), *settings.derived(".rate")]
            self._stored = Paths(filter(None, [*needed, *sources]))
        self.digest = fingerprint(
            [_RULES, *map(sorted, (settings.ignore, settings.field, settings.named))]
        )
        self.hides = lru_cache(16384)(self._hides)
        self._is_whole = lru_cache(16384)(self._is_named)

    def copies(self, path: str) -> bool:
        """Whether points may carry a field that `--keep` covers."""
        return not self.hides(path) or path in self._copied_anyway

    def value(self, path: str, value: Scalar) -> Scalar:
        """A value of a field that is not hidden, as it may be stored and shown."""
        return value if self._is_whole(path) else masked(path, value)

    def forbids(self, path: str, value: Scalar | None = None) -> bool:
        """Whether something that was stored about a field, or about one of its values, must go."""
        if type(value) is str and _SPELT.fullmatch(value):
            value = int(value) if value.isdecimal() else None
        elif type(value) is float and value.is_integer():
            value = int(value)
        return self.hides(path) or (value is not None and self.value(path, value) != value)

    def values(self, path: str, values: list[Any]) -> list[Scalar]:
        """`value` for each. Most fields are cleared all at once."""
        kinds = set(map(type, values))
        if kinds <= {str} and not holds_secrets(path):
            shown = {text: self.value(path, text) for text in suspects(values)}
            return list(map(shown.get, values, values)) if shown else values
        if kinds <= {int, float} and not holds_secrets(path) and max(values) < LEAST_CARD:
            return values
        return [self.value(path, value) for value in values]

    def records(self, records: Sequence[Record]) -> list[Record]:
        """Flat records as they may be read. One that need not change is not copied."""
        columns = by_field(records)
        # Keys that are data are new each time, so most are cleared all at once.
        hidden = set(filter(self.hides, columns if self._ignored else suspects(list(columns))))
        shown = {path: self.values(path, v) for path, v in columns.items() if path not in hidden}
        masks = {path: iter(values) for path, values in shown.items() if values != columns[path]}
        if not (changing := hidden.union(masks)):
            return list(records)
        return [
            record
            if changing.isdisjoint(record)
            else {
                p: next(masks[p]) if p in masks else v for p, v in record.items() if p not in hidden
            }
            for record in records
        ]

    def sample(self, records: Sequence[Record]) -> list[Record]:
        """Records that may be read, as the sample may store them.

        The shortest other names stay, without their values, to mend a misspelt `--field` by.
        """
        if self._stored is None:
            return list(records)
        paths = {path for record in records for path in record}
        stored = set(filter(self._samples, paths))
        named = stored.union(heapq.nsmallest(_OTHER_NAMES, paths - stored, lambda p: (len(p), p)))
        return [
            {
                path: value if path in stored else True
                for path, value in each.items()
                if path in named
            }
            for each in records
        ]

    def document(self, value: Any, path: str = "") -> Any:
        """A whole record, or a kept part of one, as it may be stored and shown."""
        prefix = path and f"{path}."
        if type(value) is dict:
            return {
                key: item if type(item) is float and item < LEAST_CARD else self.document(item, at)
                for key, item in value.items()
                if not self.hides(at := prefix + key) or self._stays(at, item)
            }
        if type(value) is list:
            items = ((item, f"{prefix}{index}") for index, item in enumerate(value))
            return [self.document(it, at) if self._stays(at, it) else None for it, at in items]
        return self.value(path, value) if type(value) in (str, int, float) else value

    def record(self, record: dict[str, Any]) -> dict[str, Any]:
        """A whole record as it may be stored. With `--field`, only what samples and points hold."""
        shown: dict[str, Any] = self.document(record)
        return shown if self._stored is None else self._chosen(shown, "") or {}

    def point(self, point: Point) -> Point:
        """A stored point without what may no longer be shown."""

        def allowed(values: dict[str, str] | None) -> dict[str, str] | None:
            return {k: v for k, v in (values or {}).items() if not self.forbids(k, v)} or None

        kept = (point.keep or {}).items()
        return replace(
            point,
            why=[reason for reason in point.why or () if self._may_give(reason)] or None,
            missing=[name for name in point.missing or () if not self.hides(name)] or None,
            keep={k: self.document(v, k) for k, v in kept if self.copies(k)} or None,
            entity=allowed(point.entity),
            kind=allowed(point.kind),
        )

    def allows(self, frame: Frame) -> bool:
        """Whether a frame holds nothing that may not be stored."""
        listed = [(name, text) for name, texts in frame.categories.items() for text in texts]
        groups = frame.groups
        listed += [(name, text) for name, texts in groups.closed.items() for text in texts]
        keys = [(groups.entities, key) for key in groups.members]
        keys += [(groups.kinds, key) for shape in groups.shapes for key in shape.kinds]
        listed += [
            (n, text) for names, key in keys for n, text in zip(names, key, strict=False) if text
        ]
        return not (
            any(map(self.hides, frame.kinds))
            or any(self.forbids(name, 0) for name in frame.numeric)
            or any(self.forbids(name, category) for name, category in listed)
            or any(masked_text(name) != name for name in frame.left_out)
        )

    def _chosen(self, value: Any, path: str) -> Any:
        prefix = path and f"{path}."
        if type(value) is dict:
            inner = {key: self._chosen(item, f"{prefix}{key}") for key, item in value.items()}
            return {key: item for key, item in inner.items() if item is not None} or None
        if type(value) is list:
            items = [self._chosen(item, f"{prefix}{at}") for at, item in enumerate(value)]
            return items if any(item is not None for item in items) else None
        return value if path in self._kept or self._samples(path) else None

    def _samples(self, path: str) -> bool:
        return self._stored is None or path in self._stored or is_event_time(path)

    def _may_give(self, reason: Reason) -> bool:
        shown = (reason.value, *reason.usual)
        return not any(map(self.hides, reason.given or ())) and not any(
            self.forbids(reason.field, value) for value in shown
        )

    def _hides(self, path: str) -> bool:
        """Keys can be secrets too, as in a map of users by their addresses."""
        return path in self._ignored or (masked_text(path) != path and not self._is_whole(path))

    def _stays(self, path: str, value: object) -> bool:
        """An ignored field that points copy stays, and so do the objects that lead to it."""
        if self.copies(path):
            return True
        return type(value) in (dict, list) and any(c.startswith(f"{path}.") for c in self._copied)

    def _is_named(self, path: str) -> bool:
        """To name `user` is not to name the password in it, as to name `cookies` is each cookie."""
        if (pattern := self._named.covering(path)) is None:
            return False
        last = next((key for key in reversed(path.split(".")) if not key.isdecimal()), "")
        return holds_secrets(pattern) or pattern == path or pattern.rpartition(".")[2] == last
