"""Random choices of records that depend on what the records hold, not on where they stand.

One record more or less then changes a sample by one record, so two fits to nearly the same data
give nearly the same map.
"""

import zlib

import numpy as np
from numpy.typing import NDArray

from kref.records.columns import Columns, Floats

Keys = NDArray[np.uint64]


def record_keys(columns: Columns, seed: int) -> Keys:
    """A random-looking number for each record, whatever the order of the fields."""
    numbers = np.where(np.isnan(columns.numbers), np.inf, columns.numbers)
    total = _sum_rows(numbers.view(np.uint64), _hashes(columns.numeric))
    for column, name in enumerate(columns.nominal):
        table = _hashes([*(f"{name}={value}" for value in columns.categories[column]), name])
        total += table[columns.codes[:, column]]
    return _distinct(total, seed)


def row_keys(features: Floats) -> Keys:
    """A random-looking number for each row."""
    bits = np.ascontiguousarray(features, np.float64).view(np.uint64)
    return _distinct(_sum_rows(bits, _mix(np.arange(bits.shape[1], dtype=np.uint64))), 0)


def _hashes(texts: list[str] | tuple[str, ...]) -> Keys:
    return _mix(np.array([zlib.crc32(ascii(text).encode()) for text in texts], np.uint64))


def _sum_rows(bits: Keys, salts: Keys) -> Keys:
    return np.asarray(_mix(bits ^ salts).sum(axis=1, dtype=np.uint64))


def _distinct(hashes: Keys, seed: int) -> Keys:
    """Number the copies of a repeated record, so that they do not stay together."""
    order = hashes.argsort(kind="stable")
    copy = np.empty_like(hashes)
    copy[order] = np.arange(len(order)) - hashes[order].searchsorted(hashes[order])
    return _mix(_mix(hashes + np.uint64(seed)) + copy)


def _mix(values: Keys) -> Keys:
    """The SplitMix64 finaliser: every input bit reaches every output bit."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    return values ^ (values >> np.uint64(31))
