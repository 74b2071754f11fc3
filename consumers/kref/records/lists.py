"""What a list of varying length gives: `items.length`, `items.price.sum` and `items.price.max`."""

import re
from collections.abc import Iterable

import numpy as np

from kref.records.columns import Floats, Indices
from kref.records.paths import Paths

VARYING = "a list of varying length"
"""Why a frame leaves such a list's items out."""
LENGTH, SUM, MAX = "length", "sum", "max"

_ITEM = re.compile(r"(.+?)\.\d+(?:\.|$)")


def list_of(path: str) -> str | None:
    """The outermost list that a path leads through."""
    found = _ITEM.match(path)
    return found[1] if found else None


def summaries(paths: Iterable[str], lists: Iterable[str]) -> dict[str, str]:
    """Those of the paths that sum one of these lists up, each with its list."""
    covering = Paths(lists).covering
    ending = (path for path in paths if path.endswith((f".{LENGTH}", f".{SUM}", f".{MAX}")))
    return {path: name for path in ending if not list_of(path) and (name := covering(path))}


def sums_and_greatest(numbers: Floats, lengths: Indices) -> Floats:
    """From a row for each item, a row for each list, with two columns in place of each one."""
    found = np.full((len(lengths), numbers.shape[1], 2), np.nan)
    filled = lengths > 0
    starts = (np.cumsum(lengths) - lengths)[filled]
    found[filled, :, 0] = np.add.reduceat(np.nan_to_num(numbers), starts)
    found[filled, :, 1] = np.fmax.reduceat(numbers, starts)
    found[np.isnan(found[:, :, 1])] = np.nan
    return found.reshape(len(lengths), -1)
