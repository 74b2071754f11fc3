"""Which of the messages that fit a shape may be more than the plain records that they seem.

Most shapes rule that out by their keys, so that most streams pay nothing for each message.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import compress
from operator import attrgetter
from typing import Any

from kref.formats import batches, otlp
from kref.formats.envelopes import may_be_envelope
from kref.formats.lines import fields_of, may_have_fields
from kref.formats.shapes import Shape
from kref.formats.wrappers import BASE64_STARTS, LINE_KEYS, is_type, may_be_pairs, may_be_wrapped

_JSON_IN_TEXT = re.compile(rb"(?:\{|\\u007[bB])(?:\s|\\[nrtf])*+\\")


class Screen:
    """It may pick out a plain record, but never passes anything else."""

    def __init__(self, shape: Shape) -> None:
        keys = shape.keys or {}
        getters = {key: attrgetter(f"f{position}") for position, key in enumerate(keys)}
        self._all = (
            shape.loose
            or not keys.keys().isdisjoint(otlp.ROOTS)
            or may_be_envelope([key for key in keys if key != "source" or not keys[key].scalar])
            or any(_has_wrappers(key, inner) for key, inner in keys.items())
        )
        self._partly_loose = _has_loose_part(shape)
        self._lines = [getters[key] for key in keys if key in LINE_KEYS]
        self._data = getters.get("data")
        self._may_be_batch = any(_may_hold_events(key, inner) for key, inner in keys.items())
        measured = (key for key in keys if keys[key].scalar and batches.is_measurement(key))
        self._measurements = [getters[key] for key in measured] if self._may_be_batch else []

    def doubtful(self, documents: list[Any], texts: Sequence[bytes]) -> set[int]:
        """Positions among these documents, which are structs, and the JSON of each."""
        positions = range(len(documents))
        if self._all:
            return set(positions)
        found: set[int] = set()
        if b"\\" in (joined := b"".join(texts)) and _JSON_IN_TEXT.search(joined):
            found.update(compress(positions, map(_JSON_IN_TEXT.search, texts)))
        if self._partly_loose and may_be_wrapped(joined):
            found.update(compress(positions, map(may_be_wrapped, texts)))
        for getter in self._lines:
            lines = _as_text(map(getter, documents))
            likely = compress(positions, map(may_have_fields, lines))
            found.update(at for at in likely if fields_of(lines[at]))
        if self._data:
            data = _as_text(map(self._data, documents))
            found.update(at for at in positions if data[at].startswith(BASE64_STARTS))
        if self._may_be_batch:
            found.update(self._unmeasured(documents))
        return found

    def _unmeasured(self, documents: list[Any]) -> Iterable[int]:
        """An object with a measurement of its own is no batch."""
        remaining: Sequence[int] = range(len(documents))
        for getter in self._measurements:
            remaining = [at for at in remaining if type(getter(documents[at])) not in (int, float)]
        return remaining


def _as_text(values: Iterable[Any]) -> list[str]:
    return [value if type(value) is str else "" for value in values]


def _has_wrappers(key: str, shape: Shape) -> bool:
    keys = shape.keys or {}
    if "data" in keys or any(map(is_type, keys)):
        return True
    item = shape.item
    if item and (may_be_pairs(key, item.keys or ()) or _has_wrappers("*", item)):
        return True
    return any(_has_wrappers(name, inner) for name, inner in keys.items())


def _has_loose_part(shape: Shape) -> bool:
    inner = [*(shape.keys or {}).values(), *([shape.item] if shape.item else [])]
    return shape.loose or any(map(_has_loose_part, inner))


def _may_hold_events(key: str, shape: Shape) -> bool:
    if shape.item and (not shape.item.scalar or batches.may_be_events(key)):
        return True
    return any(_may_hold_events(name, inner) for name, inner in (shape.keys or {}).items())
