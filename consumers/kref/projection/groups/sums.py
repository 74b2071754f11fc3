"""What a worker tells of its groups: sums of scaled numbers, and records of rare kinds."""

from collections.abc import Sequence

import numpy as np

from kref.projection.groups.presence import sums_by
from kref.projection.groups.tables import Grouped, Table
from kref.records.columns import Floats, Indices, Mask
from kref.schemas.groups import GroupSums, Key

UNMATCHED = 1
"""The stratum of records of a kind that the frame lacks."""

_TAME = 6.0
"""A value that was not flagged pulls its group's scale no harder than one this far out."""
_WILD = 1e6
_MOST_VALUES = 50_000
"""A summary has sums of no more numbers than this for a shape; other groups wait their turn."""


def group_sums(
    frame: str, batches: Sequence[tuple[Grouped, Mask, Mask]], random: np.random.Generator
) -> list[GroupSums]:
    """Each batch comes with which of its records count, and which are flagged."""
    tables = {part.shape: part.table for grouped, _, _ in batches for part in grouped.parts}
    found = (_shape_sums(frame, shape, tables[shape], batches, random) for shape in sorted(tables))
    return [sums for sums in found if sums.rows]


def read_sums(sums: GroupSums, numbers: int) -> tuple[Indices, Mask, Floats, Floats]:
    """For each row: its group, whether it is of flagged records, their number, and their sums."""
    rows, records = np.frombuffer(sums.rows, "<i4").astype(np.intp).reshape(2, -1)
    values = np.frombuffer(sums.sums, "<f4").reshape(len(rows), 3, numbers)
    return rows // 2, rows % 2 == 1, records.astype(float), values.astype(float)


def _shape_sums(
    frame: str,
    shape: int,
    table: Table,
    batches: Sequence[tuple[Grouped, Mask, Mask]],
    random: np.random.Generator,
) -> GroupSums:
    new: dict[tuple[int, Key], int] = {}
    labels, values = [], []
    for grouped, counted, flagged in batches:
        for part in (part for part in grouped.parts if part.shape == shape):
            wanted = np.flatnonzero((counted & ~grouped.unmatched)[part.records])
            records, row = part.records[wanted], part.row[wanted]
            unknown = np.flatnonzero(row >= len(table))
            entities = map(
                grouped.entities.keys.__getitem__, grouped.entities.rows[records[unknown]].tolist()
            )
            groups = zip(part.kind[wanted[unknown]].tolist(), entities, strict=True)
            row[unknown] = [len(table) + new.setdefault(group, len(new)) for group in groups]
            labels.append(2 * row + flagged[records])
            values.append(part.scaled[wanted])
    rows, label, records = np.unique(
        np.concatenate(labels), return_inverse=True, return_counts=True
    )
    scaled = np.concatenate(values)
    if (share := _MOST_VALUES / max(len(rows) * scaled.shape[1], 1)) < 1:
        kept = (random.random(len(table) + len(new)) < share)[rows // 2]
        scaled, label = scaled[kept[label]], (np.cumsum(kept) - 1)[label[kept[label]]]
        rows, records = rows[kept], records[kept]
    limit = np.where(rows % 2, _WILD, _TAME)[label, None]
    present = ~np.isnan(scaled)
    scaled = np.where(present, scaled.clip(-limit, limit), 0)
    sums = sums_by(label, np.hstack([present, scaled, scaled**2]))
    fresh, named = rows // 2 >= len(table), list(new)
    used, position = np.unique(rows[fresh] // 2 - len(table), return_inverse=True)
    rows[fresh] = 2 * (len(table) + position) + rows[fresh] % 2
    return GroupSums(
        frame,
        shape,
        np.array([rows, records], "<i4").tobytes(),
        sums.astype("<f4").tobytes(),
        [named[at] for at in used.tolist()],
    )


def rare_kinds(grouped: Grouped) -> Indices:
    """By record: a number for its kind if that is too rare for a random sample, or else 0."""
    strata = np.zeros(len(grouped.unmatched), np.intp)
    for part in grouped.parts:
        strata[part.records] = np.where(
            part.table.rare[part.kind], (1 + part.shape) << 32 | part.kind, 0
        )
    return np.where(grouped.unmatched, UNMATCHED, strata)


def stratified(strata: Indices, size: int, random: np.random.Generator) -> Indices:
    """Up to `size` positions, in order, taken from each stratum but 0 in turn."""
    shuffled = random.permutation(np.flatnonzero(strata))
    ordered = shuffled[np.argsort(strata[shuffled], kind="stable")]
    turn = np.arange(len(ordered)) - strata[ordered].searchsorted(strata[ordered])
    return np.sort(ordered[np.argsort(turn, kind="stable")[:size]])
