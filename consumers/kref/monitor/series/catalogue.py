"""Which series there are, and where each one's state is kept."""

import numpy as np

from kref.monitor.series.arrays import Keys, PerSeries
from kref.records.columns import Indices

WIDTH = 6
"""The most fields that a slice has."""
UNKNOWN = -1


class Catalogue(PerSeries):
    """By slot. A key is the sum of a measure's hash and its values'; a free slot has 0."""

    def __init__(self, size: int) -> None:
        self.keys = np.zeros(size, np.uint64)
        self.values = np.zeros((WIDTH, size), np.uint64)
        self.cuts = np.zeros(size, np.int16)
        self.born = np.zeros(size, np.int64)
        self.seen = np.zeros(size, np.int64)
        self.incidents = np.zeros(size, np.int64)
        """The incident that its episode belongs to, or 0."""
        self.announced = np.zeros(size, np.bool_)
        """It has been reported as new."""


class Lookup:
    """Finds many keys at once. It holds while the catalogue's keys stay as they are."""

    def __init__(self, keys: Keys) -> None:
        self._slots = np.append(np.argsort(keys), UNKNOWN)
        self._keys = np.append(keys[self._slots[:-1]], np.uint64(2**64 - 1))
        self.size = int(np.count_nonzero(keys))

    def __call__(self, keys: Keys) -> Indices:
        at = self._keys.searchsorted(keys)
        return np.where(self._keys[at] == keys, self._slots[at], UNKNOWN)
