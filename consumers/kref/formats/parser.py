"""A batch of messages as documents, by the quickest way that each allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from kref.formats.json_text import Refused, parse, without_nan
from kref.formats.shapes import Shape
from kref.formats.unwrap import Unwrapper
from kref.records.columns import Indices
from kref.records.paths import Paths
from kref.schemas.settings import Settings

_LESSONS = 32
"""How many misfits a shape learns from at a time."""
_BYTES_A_PLACE = 200
"""Misfits of this many bytes cost about as much as building one place of a shape."""
_LARGEST_SHAPE = 10_000
_SHAPE_LIFE = 2**19
"""After this many messages a shape starts afresh, and so sheds keys that have gone."""


@dataclass(frozen=True)
class Parsed:
    rows: Indices
    documents: list[Any]
    """For each of `rows`: a struct that fits `shape`, or a dict."""
    shape: Shape
    texts: Sequence[Any]
    """By position in the batch: the JSON that a document came from."""
    rejects: dict[int, str]


class Parser:
    """Parses into structs what fits the shape of earlier messages, and the rest into dicts."""

    def __init__(self, settings: Settings, verbatim: Paths) -> None:
        self._unwrapper = Unwrapper(settings)
        self._verbatim = verbatim
        self._lessons: list[Any] = []
        self._mostly_wrapped = False
        self._age = 0
        self._start_afresh()

    def parse(self, values: Sequence[bytes | None], longest: int) -> Parsed:
        """`longest` is at least the length of each value."""
        self._learn()
        self._age += len(values)
        texts, rejects = list(values), dict[int, str]()
        # A short message that fits a shape with no envelope's keys needs no unwrapping.
        unwrap_all = self._mostly_wrapped or self._may_hide_envelope
        if unwrap_all := unwrap_all or self._unwrapper.may_be_too_big(longest):
            for position in range(len(texts)):
                self._unwrap(texts, position, rejects)
        documents, misfits = self._parse_fitting(texts)
        gaps = []
        for position in misfits:
            if not unwrap_all:
                self._unwrap(texts, position, rejects)
            text = texts[position]
            try:
                if text is not None:
                    documents[position] = self._parse_misfit(text, text is not values[position])
                    continue
            except Refused as refusal:
                rejects[position] = str(refusal)
            gaps.append(position)
        changed = range(len(texts)) if unwrap_all else misfits
        wrapped = sum(texts[at] is not values[at] and texts[at] is not None for at in changed)
        self._mostly_wrapped = 2 * wrapped > len(values)
        usable = np.ones(len(values), bool)
        for position in reversed(gaps):
            usable[position] = False
            del documents[position]
        (rows,) = usable.nonzero()
        return Parsed(rows, documents, self._shape, texts, rejects)

    def close(self) -> None:
        self._unwrapper.close()

    def _unwrap(self, texts: list[bytes | None], position: int, rejects: dict[int, str]) -> None:
        if (value := texts[position]) is not None:
            try:
                texts[position] = self._unwrapper.unwrap(value)
            except Refused as refusal:
                texts[position], rejects[position] = None, str(refusal)

    def _parse_fitting(self, texts: Sequence[Any]) -> tuple[list[Any], list[int]]:
        documents: list[Any] = []
        misfits = []
        remaining = map(self._decode, texts)
        while len(documents) < len(texts):
            try:
                documents.extend(remaining)  # Keeps what came before a failure.
            except (ValueError, TypeError):
                misfits.append(len(documents))
                documents.append(None)
        return documents, misfits

    def _parse_misfit(self, text: bytes, unwrapped: bool) -> Any:
        if (mended := without_nan(text)) is not text or unwrapped:
            try:
                return self._decode(mended)
            except ValueError:
                pass
        document = parse(text)
        self._misfit_bytes += len(text)
        if len(self._lessons) < _LESSONS and self._misfit_bytes >= self._size * _BYTES_A_PLACE:
            self._lessons.append(document)
        return document

    def _learn(self) -> None:
        """Widen the shape, between batches, once misfits have cost as much as doing so will."""
        lessons, self._lessons = self._lessons, []
        if self._age > _SHAPE_LIFE:
            self._start_afresh()
        elif lessons:
            self._misfit_bytes, changed = 0, False
            for document in lessons:
                changed |= self._shape.learn(document, self._verbatim)
                if changed and self._shape.size() > _LARGEST_SHAPE:
                    self._shape.loosen()
            if changed:
                self._size = self._shape.size()
                self._build()

    def _start_afresh(self) -> None:
        self._shape = Shape()
        self._size = self._age = self._misfit_bytes = 0
        self._build()

    def _build(self) -> None:
        shape = self._shape
        self._decode = msgspec.json.Decoder(shape.object_type()).decode
        self._may_hide_envelope = shape.loose or self._unwrapper.may_be_envelope(shape.keys or ())
