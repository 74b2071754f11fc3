"""Per-field drift: how far recent windows of records are from those that the frame saw."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from kref.records.columns import MISSING, Columns, Floats
from kref.records.flat import field_counts
from kref.schemas.record import Kind, Record
from kref.schemas.stored.leader import Reference

_EDGES = 9
_BINS = 2 * _EDGES + 2
"""Numbers: between the deciles, on them, or missing. Categories: the commonest, other, missing."""

_MATTERS = 0.1
"""A smaller distance is not worth moving the map for, however sure it is."""
_SMOOTHING = 0.3
_COMMON = 0.05
"""A field that this share of records have is part of the stream's shape."""


def reference_of(frame: str, records: Sequence[Record], kinds: Mapping[str, Kind]) -> Reference:
    columns = Columns.of(records, kinds)
    levels = np.linspace(0, 1, _EDGES + 2)[1:-1]
    edges = []
    for ordered in np.sort(columns.numbers.T):
        present = ordered[: ordered.searchsorted(np.nan)]
        places = levels * (len(present) - 1), np.arange(len(present))
        edges.append(np.interp(*places, present).tolist() if len(present) else [0.0] * _EDGES)
    categories = []
    for codes, names in zip(columns.codes.T, columns.categories, strict=True):
        commonest = Counter(codes[codes != MISSING].tolist()).most_common(_BINS - 2)
        categories.append([names[code] for code, _ in commonest])
    return Reference(
        frame=frame,
        records=len(records),
        edges=edges,
        categories=categories,
        shares=_shares(columns, edges, categories).tolist(),
        presence=_presence(records, _COMMON / 2),
    )


class Drift:
    """Feeds each window's distance from the reference to a Page-Hinkley detector for each field."""

    def __init__(self, reference: Reference, fields: Sequence[str]) -> None:
        self.reference = reference
        self.distance = dict.fromkeys(fields, 0.0)
        self._detectors: dict[str, _PageHinkley] = defaultdict(_PageHinkley)
        self.drifting: dict[str, int | None] = {}
        """By field: the stream time since which it has."""

    def observe(self, window: Columns, began: int | None = None) -> None:
        for name, distance in zip(self.distance, self._distances(window).tolist(), strict=True):
            self.distance[name] += _SMOOTHING * (max(distance, 0) - self.distance[name])
            if name in self.drifting:
                if self.distance[name] < _MATTERS / 2:
                    del self.drifting[name]
                continue
            if self._detectors[name].has_risen(distance):
                del self._detectors[name]
                self.drifting[name] = began

    def worst(self) -> list[str]:
        """The fields whose drift matters, the farthest first."""
        names = (name for name in sorted(self.drifting) if self.distance[name] >= _MATTERS)
        return sorted(names, key=self.distance.__getitem__, reverse=True)

    def reshaped(self, window: Sequence[Record]) -> list[str]:
        """Fields that have come, and fields of the frame that have gone."""
        before, now = self.reference.presence, _presence(window, 0)
        came = [n for n, share in now.items() if share >= 2 * _COMMON and n not in before]
        gone = [n for n in self.distance if before.get(n, 0) >= _COMMON and n not in now]
        return [name for name in came if name not in self.distance] + gone

    def _distances(self, window: Columns) -> Floats:
        """Total variation distance, less what samples of these sizes show by chance."""
        expected = np.array(self.reference.shares)
        found = _shares(window, self.reference.edges, self.reference.categories)
        variance = expected * (1 - expected) * (1 / len(window) + 1 / self.reference.records)
        chance = np.minimum(np.sqrt(2 / np.pi * variance).sum(axis=1) / 2, 0.5)
        distances: Floats = (np.abs(found - expected).sum(axis=1) / 2 - chance) / (1 - chance)
        return distances


class _PageHinkley:
    """Page's test for a rise over a series' own mean. river has one, but takes a second to load."""

    def __init__(self) -> None:
        # It starts from a past in which nothing had drifted.
        self._count, self._mean, self._excess = 30, 0.0, 0.0

    def has_risen(self, distance: float) -> bool:
        self._count += 1
        self._mean += (distance - self._mean) / self._count
        self._excess = max(self._excess + distance - self._mean - _MATTERS / 2, 0)
        return self._excess > 0.25


def _shares(columns: Columns, edges: list[list[float]], categories: list[list[str]]) -> Floats:
    numbers, cuts = columns.numbers, np.array(edges).reshape(-1, _EDGES).T[:, None].copy()
    bins = [np.vstack([numbers > cuts, numbers >= cuts]).sum(axis=0, dtype=np.uint8)]
    for codes, names, common in zip(columns.codes.T, columns.categories, categories, strict=True):
        place = {category: at for at, category in enumerate(common)}
        bins.append(np.array([place.get(name, _BINS - 2) for name in names] + [0])[codes, None])
    binned = np.where(columns.absent(), _BINS - 1, np.hstack(bins))
    fields = binned.shape[1]
    counts = np.bincount((binned + _BINS * np.arange(fields)).ravel(), minlength=fields * _BINS)
    return counts.reshape(fields, _BINS) / len(columns)


def _presence(records: Sequence[Record], least: float) -> dict[str, float]:
    counts = field_counts(records)
    return {name: n / len(records) for name, n in counts.items() if n >= least * len(records)}
