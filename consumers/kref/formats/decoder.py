"""A batch of messages as columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kref.formats.flat import flatten
from kref.formats.json_text import parse
from kref.formats.parser import Parser
from kref.formats.roles import Roles
from kref.formats.sheet import Sheet
from kref.formats.walk import Walk
from kref.records.columns import Columns, Indices
from kref.records.paths import Paths
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.settings import Settings

_SLICE_BYTES = 2**16
"""A batch is parsed in slices, whose objects stay in the processor's cache until they are read."""
_FEWEST_IN_SLICE = 64
"""Fewer messages would not repay the Python that runs for each field."""


@dataclass(frozen=True)
class Decoded:
    """Each message of a batch is a row, a reject or a tombstone."""

    rows: Indices
    """The positions of the messages that are records, ascending."""
    columns: Columns
    """The frame's fields, then other candidates in this batch, each with a guessed kind."""
    kept: list[dict[str, Any]] | None
    """By row, the values of `--keep` and `--label`; None without those settings."""
    times: list[int | None] | None
    """By row, the `--time` field in epoch milliseconds; None without that setting."""
    rejects: dict[int, str]
    """The reason, by position."""
    tombstones: int
    _texts: Sequence[Any] = field(repr=False)
    _ignore: Paths = field(repr=False)

    def records(self, indices: Iterable[int] | Indices) -> list[Record]:
        """Some rows as flat records, with every field that is not ignored. This is for samples."""
        return [flatten(parse(self._texts[self.rows[index]]), self._ignore) for index in indices]


class Decoder:
    """Decodes one batch at a time, on one thread at a time.

    It gets quicker as it learns the shape of a stream. What becomes of a message, and its values
    in the frame's fields, never depend on other messages.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._frame: Frame | None = None
        self._roles = Roles(settings, {}, {})
        self._parser = Parser(settings, verbatim=self._roles.keep)

    def decode(self, values: Sequence[bytes | None], frame: Frame | None) -> Decoded:
        """Raises `Unavailable` if a schema is needed and the registry cannot give it now."""
        if frame is not self._frame:
            kinds, left_out = (frame.kinds, frame.left_out) if frame else ({}, {})
            self._frame, self._roles = frame, Roles(self._settings, kinds, left_out)
        roles = self._roles
        sheet = Sheet(roles)
        rows, texts, rejects = [np.empty(0, np.intp)], list[Any](), dict[int, str]()
        lengths = list(map(len, filter(None, values)))
        longest = max(lengths, default=0)
        step = max(_FEWEST_IN_SLICE, _SLICE_BYTES * len(values) // (1 + sum(lengths)))
        for start in range(0, len(values), step):
            parsed = self._parser.parse(values[start : start + step], longest)
            added = sheet.grow(len(parsed.rows))
            Walk(roles, sheet).enter("", parsed.documents, added, parsed.shape)
            roles.tidy()
            rows.append(start + parsed.rows)
            texts += parsed.texts
            rejects.update((start + at, reason) for at, reason in parsed.rejects.items())
        columns = sheet.columns()
        return Decoded(
            rows=np.concatenate(rows),
            columns=columns,
            kept=sheet.kept() if roles.keep else None,
            times=sheet.times() if roles.time else None,
            rejects=dict(sorted(rejects.items())),
            tombstones=len(values) - len(columns) - len(rejects),
            _texts=texts,
            _ignore=roles.ignore,
        )

    def close(self) -> None:
        """Let go of the connection to the registry."""
        self._parser.close()
