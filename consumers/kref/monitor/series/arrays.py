"""State that is kept as arrays with a last axis of series, so that one call serves them all."""

import copy
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kref.records.columns import Indices
from kref.schemas.stored.series import Array

Reals = NDArray[np.floating[Any]]
Keys = NDArray[np.uint64]

MINUTE = 60_000
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY


class PerSeries:
    """A subclass makes its blank arrays in `__init__`, and has no other attributes."""

    def __init__(self, size: int) -> None:
        raise NotImplementedError

    def grow(self, size: int) -> None:
        for name, blank in vars(type(self)(size)).items():
            held = getattr(self, name)
            blank[..., : held.shape[-1]] = held
            setattr(self, name, blank)

    def view(self, block: slice) -> Self:
        """Some of its series. Whatever changes their arrays must do so in place."""
        view = copy.copy(self)
        vars(view).update({name: array[..., block] for name, array in vars(self).items()})
        return view

    def clear(self, slots: Indices) -> None:
        for name, blank in vars(type(self)(1)).items():
            held = getattr(self, name)
            held[..., slots[slots < held.shape[-1]]] = blank

    def load(self, stored: Mapping[str, Array]) -> None:
        for name in vars(self):
            setattr(self, name, unpacked(stored[name]))


def zeros(*shape: int) -> Reals:
    """Single precision halves the memory, and is far finer than any series' noise."""
    return np.zeros(shape, np.float32)


def packed(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Array]:
    """Arrays as they are stored."""
    return {name: Array(a.dtype.str, list(a.shape), a.tobytes()) for name, a in arrays.items()}


def unpacked(stored: Array) -> NDArray[Any]:
    """A stored array."""
    return np.frombuffer(stored.data, stored.type).reshape(stored.shape).copy()
