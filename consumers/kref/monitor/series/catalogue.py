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

    def subjects(self) -> Keys:
        """The hash of what each series measures."""
        return np.asarray(self.keys - self.values.sum(axis=0))


class Lookup:
    """Finds many keys at once. It holds while the catalogue's keys stay as they are."""

    def __init__(self, keys: Keys) -> None:
        self.size = int(np.count_nonzero(keys))
        self._slots = np.append(np.argsort(keys)[len(keys) - self.size :], UNKNOWN)
        self._keys = np.append(keys[self._slots[:-1]], np.uint64(2**64 - 1))
        # Keys are hashes, so their top bits all but tell their place: much quicker than a search.
        bits = self.size.bit_length() + 2
        self._shift = np.uint64(64 - bits)
        counts = np.bincount((self._keys[:-1] >> self._shift).view(np.intp), minlength=2**bits)
        self._starts = np.cumsum(counts) - counts

    def __call__(self, keys: Keys) -> Indices:
        at = self._starts.take((keys >> self._shift).view(np.intp))
        early = self._keys.take(at) < keys
        at[early] = self._keys.searchsorted(keys[early])
        return np.where(self._keys.take(at) == keys, self._slots.take(at), UNKNOWN)
