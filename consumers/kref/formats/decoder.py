"""A batch of messages as cells, and all that is read from those."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from kref.formats.flattener import Flattener
from kref.formats.parser import Parser
from kref.formats.plan import FieldPlan
from kref.records.cells import Cells
from kref.records.columns import Columns, Indices
from kref.records.policy import FieldPolicy
from kref.records.tabular import Rows
from kref.records.timestamps import to_times
from kref.schemas.frame import Frame
from kref.schemas.record import Record
from kref.schemas.settings import Settings

_SLICE_BYTES = 2**18
"""A batch is parsed in slices, whose objects stay in the processor's cache until they are read."""
_FEWEST_IN_SLICE = 64
"""Fewer messages would not repay the Python that runs for each field."""


@dataclass(frozen=True)
class Decoded:
    """Each position of a batch is a row, a reject or a tombstone.

    A message has one position, or if it holds several events, one for each of those.
    """

    rows: Indices
    """The positions that are records, ascending."""
    rejects: dict[int, str]
    """The reason, by position."""
    tombstones: int
    several: dict[int, list[bytes]]
    """By message, for those that hold several events or none: each as a message of its own."""
    _flat: Flattener = field(repr=False)
    _plan: FieldPlan = field(repr=False)
    _settings: Settings = field(repr=False)
    _bare: bool = False

    @property
    def cells(self) -> Cells:
        """The values as they came. Nothing may be stored or shown straight from here."""
        return self._flat.cells

    def derive(self, source: str, name: str, values: list[Any]) -> None:
        """Add the field `source.name`, with a value or None for each row, before `columns` or
        `kept` is first read."""
        path, rows = f"{source}.{name}", np.arange(len(values))
        self.cells.add(source, (path,), values, rows)
        # To keep a field is not to keep what is derived from it.
        if path in self._plan.named or (path in self._plan.keep and source not in self._plan.keep):
            self._flat.kept[path].append((values, rows))

    @cached_property
    def columns(self) -> Columns:
        """The frame's fields, then other candidates in this batch, each with a guessed kind."""
        return self._plan.columns(self.cells)

    @cached_property
    def times(self) -> list[int | None] | None:
        """By row, the time field in epoch milliseconds; None if there is no such field."""
        name = self._plan.time
        return to_times(self.cells.column(name), self._settings.time_format) if name else None

    def timed(self, sent: Sequence[int | None]) -> Sequence[int | None]:
        """Each row's time, given its message's. That stands in, unless under `--time`."""
        own = self.times
        if own is None or self._settings.time or None not in own:
            return sent if own is None else own
        return [other if time is None else time for time, other in zip(own, sent, strict=True)]

    @cached_property
    def kept(self) -> list[dict[str, Any]] | None:
        """By row, the values of `--keep` and `--label`; None without those settings."""
        if not self._plan.keep:
            return None
        kept: list[dict[str, Any]] = [{} for _ in self.rows]
        shown = self._plan.policy.document
        for path, parts in sorted(self._flat.kept.items()):
            for values, rows in parts:
                for row, value in zip(rows.tolist(), values, strict=True):
                    if value is None:
                        continue
                    if path not in self._plan.named or type(value) in (dict, list):
                        value = shown(value, path)
                    if path in kept[row]:
                        value = max(kept[row][path], value, key=msgspec.json.encode)
                    kept[row][path] = value
        return kept

    def records(self, rows: Iterable[int] | Indices) -> list[Record]:
        """Some rows, ascending, as flat records with every field that may be read."""
        return self._plan.records(self._flat.records(np.fromiter(rows, np.intp)))

    def to_redact(self, policy: FieldPolicy) -> list[str] | None:
        """The paths at which the messages hold what may not be stored; None if it cannot tell."""
        if not (self._bare and self._flat.is_whole):
            return None
        columns = ((path, list(filter(None, self.cells.column(path)))) for path in self.cells)
        return [p for p, values in columns if policy.hides(p) or policy.values(p, values) != values]

    def needs_no_redaction(self) -> bool:
        return self.to_redact(self._plan.policy) == []

    def sample(self, rows: Indices) -> list[Record]:
        """The same, with only what a sample may store."""
        return self._plan.policy.sample(self.records(rows))


class Decoder:
    """Decodes one batch at a time, on one thread at a time.

    It gets quicker as it learns the shape of a stream. What becomes of a message, and its values
    in the frame's fields, never depend on other messages.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._frame: Frame | None = None
        self._plan = FieldPlan(settings, None)
        self._parser = Parser(settings, verbatim=self._plan.keep)

    def decode(self, values: Sequence[bytes | None], frame: Frame | None) -> Decoded:
        if frame is not self._frame:
            self._frame, self._plan = frame, FieldPlan(self._settings, frame)
            self._parser.use(frame)
        flat, several, positions = Flattener(self._plan), dict[int, list[bytes]](), 0
        if isinstance(values, Rows):
            # The objects around nested fields count towards the limit too.
            few = sum(1 + path.count(".") for path in values.columns)
            if few <= self._settings.max_record_values and flat.take(values):
                every = np.arange(len(values))
                return Decoded(every, {}, 0, {}, flat, self._plan, self._settings)
            values = list(values)
        rows, rejects, bare = [np.empty(0, np.intp)], dict[int, str](), True
        usual = sum(map(len, filter(None, spaced := values[:: len(values) // 16 + 1])))
        step = max(_FEWEST_IN_SLICE, _SLICE_BYTES * len(spaced) // (1 + usual))
        for start in range(0, len(values), step):
            parsed = self._parser.parse(values[start : start + step])
            flat.enter("", parsed.documents, flat.cells.grow(len(parsed.rows)), parsed.shape)
            bare &= parsed.bare
            rows.append(positions + parsed.rows)
            rejects.update((positions + at, reason) for at, reason in parsed.rejects.items())
            several.update((start + at, events) for at, events in parsed.several.items())
            positions += min(step, len(values) - start)
            positions += sum(len(events) - 1 for events in parsed.several.values() if events)
            del parsed  # The next slice takes its place in the cache.
        flat.cells.seal()
        tombstones = positions - flat.cells.height - len(rejects)
        return Decoded(
            np.concatenate(rows),
            rejects,
            tombstones,
            several,
            flat,
            self._plan,
            self._settings,
            bare,
        )
