"""Chooses the few records that go to the leader whole, in case an incident needs them."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import chain, count
from typing import Any, Literal

import numpy as np

from kref.pipeline.pipeline import Processed
from kref.pipeline.summarise import Selection
from kref.records.batch import pick
from kref.records.columns import MISSING, Columns, Indices, Mask
from kref.schemas.incident import Example
from kref.schemas.point import Point
from kref.schemas.stored.incidents import Wanted

Draw = Literal["usual", "rare", "suspect", "wanted"]
Budget = Callable[[Draw, int, float], int]
"""How many of so many records a draw may take, if each costs this much."""

_USUAL_BYTES, _HIGHEST_COST = 1000, 64


def draw_examples(
    selections: Sequence[Selection],
    wanted: Sequence[Wanted],
    budget: Budget,
    random: np.random.Generator,
) -> dict[str, list[Example]]:
    """By stratum: `usual`, `failed`, `flagged`, `wanted`, or `FIELD=VALUE` for a rare value."""
    parts = [(s.processed, rows) for s in selections if len(rows := s.points())]
    if not parts or not (tallier := parts[-1][0].tallier):
        return {}
    parts = [part for part in parts if part[0].tallier is tallier]
    layout, last = tallier.layout, parts[-1][0]
    statuses = tuple(name for name in layout.outcomes if name in layout.numbers)
    sliced = ((p.tallied.select(statuses, layout.fields), rows) for p, rows in parts)
    columns = Columns.stacked([c if len(c) == len(rows) else c.take(rows) for c, rows in sliced])
    flagged = np.concatenate([p.projection.anomaly[rows] for p, rows in parts if p.projection])
    marks = {"failed": tallier.failed(columns), "flagged": flagged}
    size = len(last.batch.values[last.positions[0]] or b"")
    cost = min(max(1, size / _USUAL_BYTES), _HIGHEST_COST)

    def some(rows: Indices | int, size: int) -> Indices:
        return random.choice(rows, size, replace=False)

    chosen = {"usual": some(len(columns), budget("usual", len(columns), cost))}
    chosen |= _rare(columns, lambda values: budget("rare", values, cost), random)
    suspects = {name: np.flatnonzero(mark) for name, mark in marks.items()}
    room = budget("suspect", sum(map(len, suspects.values())), cost)
    # The scarcer sort goes first, and takes up to half.
    for left, name in zip((2, 1), sorted(marks, key=lambda n: len(suspects[n])), strict=True):
        chosen[name] = some(suspects[name], min(len(suspects[name]), -(-room // left)))
        room -= len(chosen[name])
    matches = [np.zeros(0, np.intp)]
    for want in wanted:
        rows = np.flatnonzero(_within(columns, want.slices) & marks.get(want.only or "", True))
        matches.append(some(rows, min(len(rows), want.room)))
    rows = np.unique(np.concatenate(matches))
    chosen["wanted"] = some(rows, budget("wanted", len(rows), cost))

    every = np.unique(np.concatenate(list(chosen.values())))
    examples = dict(zip(every.tolist(), _examples(parts, every, marks["failed"]), strict=True))
    return {name: [examples[r] for r in sorted(rows)] for name, rows in chosen.items() if len(rows)}


def _examples(parts: list[tuple[Processed, Indices]], rows: Indices, failed: Mask) -> list[Example]:
    """`rows` are ascending, and count the parts' fresh points end to end."""
    points, values, events, start = list[Point](), list[Any](), list[bytes | None](), 0
    for processed, fresh in parts:
        chosen = fresh[rows[(start <= rows) & (rows < start + len(fresh))] - start]
        start += len(fresh)
        if len(chosen):
            points += processed.points.take(chosen).structs()
            values += processed.columns.take(chosen).values()
            events += pick(processed.batch.values, processed.positions[chosen])
    # They share a frame, and reading records again costs least all at once.
    names, read = processed.columns.numeric + processed.columns.nominal, processed.originals
    records = read(events) if read and events else []
    known = ({n: v for n, v in zip(names, row, strict=True) if v is not None} for row in values)
    return [
        Example(point=point, record=record, values=its, failed=mark)
        for point, record, its, mark in zip(
            points, records, known, failed[rows].tolist(), strict=True
        )
    ]


def _rare(
    columns: Columns, budget: Callable[[int], int], random: np.random.Generator
) -> Iterator[tuple[str, Indices]]:
    """The last record of some values, the rarer the likelier, for the day that one goes silent."""
    counts = [np.bincount(codes + 1, minlength=1)[1:] for codes in columns.codes.T]
    every = np.concatenate([np.zeros(0, np.intp), *counts])
    present, starts = np.flatnonzero(every), np.cumsum([0, *map(len, counts)])
    turns = np.argsort(random.exponential(every[present]))
    for at in present[turns[: budget(min(len(present), len(columns)))]].tolist():
        field = int(starts.searchsorted(at, "right")) - 1
        code = at - starts[field]
        name = f"{columns.nominal[field]}={columns.categories[field][code]}"
        yield name, np.flatnonzero(columns.codes[:, field] == code)[-1:]


def _within(columns: Columns, slices: list[dict[str, str]]) -> Mask:
    """Which records are in any of these."""
    sliced = columns.select((), tuple(dict.fromkeys(chain(*slices))))
    known = {
        field: (codes, {"": MISSING} | dict(zip(names, count())))
        for field, codes, names in zip(
            sliced.nominal, sliced.codes.T, sliced.categories, strict=True
        )
    }
    inside = np.zeros(len(columns), np.bool_)
    for slice in slices:
        matches = (known[f][0] == known[f][1].get(value, MISSING - 1) for f, value in slice.items())
        inside |= reduce(np.logical_and, matches, np.True_)
    return inside
