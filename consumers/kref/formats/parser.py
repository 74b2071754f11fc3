"""A batch of messages as documents, by the quickest way that each allows."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import repeat
from operator import is_
from typing import Any

import msgspec
import numpy as np

from kref.formats.events import Events
from kref.formats.json_text import Document, Refused, without_nan
from kref.formats.screen import Screen
from kref.formats.shapes import Shape
from kref.formats.unwrap import Unwrapper
from kref.formats.wrappers import LINE_KEYS
from kref.records.columns import Indices
from kref.records.paths import Paths
from kref.schemas.frame import Frame
from kref.schemas.settings import Settings

_OBJECT_STARTS = b"{ \t\r\n\xef\0\1"
"""With a byte-order mark and the wire format."""
_LESSONS = 32
"""How many misfits a shape learns from at a time."""
_BYTES_A_PLACE = 200
"""Misfits of this many bytes cost about as much as building one place of a shape."""
_LARGEST_SHAPE = 10_000
_SHAPE_LIFE = 2**19
"""After this many messages a shape starts afresh, and so sheds keys that have gone."""


@dataclass(frozen=True)
class Parsed:
    """A position counts the events of a message that holds several, and any other message once."""

    rows: Indices
    documents: list[Any]
    """For each of `rows`: a struct that fits `shape`, or a dict."""
    shape: Shape | None
    rejects: dict[int, str]
    several: dict[int, list[bytes]]
    """By message, for those that hold several events or none: each as a message of its own."""
    bare: bool = False
    """Each message is a record, and holds nothing else."""


class Parser:
    """Parses into structs the plain records that fit the shape of earlier ones.

    All else goes to `Events`, and comes back as dicts.
    """

    def __init__(self, settings: Settings, verbatim: Paths) -> None:
        self._settings = settings
        self._unwrapper = Unwrapper(settings)
        self._verbatim = verbatim
        copied = [*settings.keep, settings.label or ""]
        self._carriers = {k for k in LINE_KEYS if not any(p.startswith((k, "*")) for p in copied)}
        self._inner: dict[str, Parser] = {}
        """By key: for the JSON in its text."""
        self._lessons: list[Any] = []
        self._mostly_wrapped = False
        self._age = 0
        self._start_afresh()
        self.use(None)

    def use(self, frame: Frame | None) -> None:
        self._events = Events(self._settings, frame, self._unwrapper)

    def parse(self, values: Sequence[bytes | None]) -> Parsed:
        longest = max(map(len, filter(None, values)), default=0)
        documents, texts, doubtful = self._structs(values, longest)
        bare = not doubtful and texts == list(values)
        shape: Shape | None = self._shape
        if doubtful and self._open_carried(documents, doubtful, longest):
            shape = None
        if not doubtful:
            return Parsed(np.arange(len(values)), documents, shape, {}, {}, bare)
        return replace(self._with_events(values, documents, doubtful), shape=shape)

    def _structs(
        self, values: Sequence[bytes | None], longest: int
    ) -> tuple[list[Any], list[Any], set[int]]:
        """A struct or None for each, its JSON, and the positions where a struct will not do."""
        self._learn()
        self._age += len(values)
        unwrap_all = self._mostly_wrapped or self._unwrapper.may_be_too_big(longest)
        texts: list[Any] = list(map(self._unwrapped, values) if unwrap_all else values)
        documents, misfits = self._parse_fitting(texts)
        doubtful = set()
        for at in misfits:
            text = texts[at] if unwrap_all else self._unwrapped(texts[at])
            if text and (mended := without_nan(text)) is not texts[at]:
                with suppress(ValueError):
                    documents[at] = self._decode(mended)
            if documents[at] is None:
                doubtful.add(at)
            texts[at] = text
        changed = range(len(texts)) if unwrap_all else misfits
        wrapped = sum(texts[at] is not values[at] and texts[at] is not None for at in changed)
        self._mostly_wrapped = 2 * wrapped > len(values)
        if self._screen and doubtful:
            fit = [at for at in range(len(values)) if at not in doubtful]
            found = self._screen.doubtful([documents[at] for at in fit], [texts[at] for at in fit])
            doubtful.update(fit[at] for at in found)
        elif self._screen:
            doubtful = self._screen.doubtful(documents, texts)
        return documents, texts, doubtful

    def _open_carried(self, structs: list[Any], doubtful: set[int], longest: int) -> bool:
        """Settle the records that only carry a plain one as text, as a log shipper's do."""
        if not self._screen or self._unwrapper.may_be_too_big(longest):
            return False
        before, keys = len(doubtful), list(self._shape.keys or ())
        for key in filter(self._events.replaces, filter(self._carriers.__contains__, keys)):
            name = f"f{keys.index(key)}"
            found = ((at, getattr(structs[at], name, None)) for at in sorted(doubtful))
            texts = {at: t.encode() for at, t in found if type(t) is str and t.startswith('{"')}
            if not texts:
                continue
            if key not in self._inner:
                self._inner[key] = Parser(self._settings, Paths([]))
            inner = self._inner[key]._plain(list(texts.values()), longest)
            outer = [structs[at] for at in texts]
            deque(map(setattr, outer, repeat(name), repeat(None)), 0)
            others = self._screen.doubtful(outer, list(map(msgspec.json.encode, outer)))
            for number, (at, record) in enumerate(zip(texts, inner, strict=True)):
                if record is not None and number not in others:
                    setattr(structs[at], name, record)
                    doubtful.remove(at)
            break  # Another key's text has made these doubtful, whatever it holds.
        return len(doubtful) < before

    def _plain(self, values: list[bytes], longest: int) -> list[Any]:
        """A struct for each value that is a plain record, and None for any other."""
        structs, texts, doubtful = self._structs(values, longest)
        if misfits := [values[at] for at in doubtful if structs[at] is None][:_LESSONS]:
            self._with_events(misfits, [None] * len(misfits), set(range(len(misfits))))
        pairs = enumerate(zip(structs, map(is_, texts, values), strict=True))
        return [struct if bare and at not in doubtful else None for at, (struct, bare) in pairs]

    def _unwrapped(self, value: bytes | None) -> bytes | None:
        """None for whatever has no one object to try a struct on."""
        if not value:
            return None
        if value[0] not in _OBJECT_STARTS:
            return self._events.line_as_json(value)
        try:
            return self._unwrapper.unwrap(value)
        except Refused:
            return None

    def _with_events(
        self, values: Sequence[bytes | None], structs: list[Any], doubtful: set[int]
    ) -> Parsed:
        documents, rejects, several = list[Any](), dict[int, str](), dict[int, list[bytes]]()
        for at, value in enumerate(values):
            if at not in doubtful:
                documents.append(structs[at])
                continue
            events = [] if value is None else self._events.read(value)
            if len(events) != 1 and value is not None:
                several[at] = [event.text for event in events]
            if not events:
                documents.append(None)
            for text, record, fault in events:
                if fault:
                    rejects[len(documents)] = fault
                elif record and structs[at] is None:
                    self._note_misfit(record, len(text))
                documents.append(record)
        usable = [at for at, document in enumerate(documents) if document is not None]
        records = [documents[at] for at in usable]
        return Parsed(np.array(usable, np.intp), records, self._shape, rejects, several)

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

    def _note_misfit(self, record: Document, size: int) -> None:
        self._misfit_bytes += size
        if len(self._lessons) < _LESSONS and self._misfit_bytes >= self._size * _BYTES_A_PLACE:
            self._lessons.append(record)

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
        self._screen = Screen(shape) if self._settings.envelope == "auto" else None
