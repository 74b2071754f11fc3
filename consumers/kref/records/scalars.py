"""Many JSON scalars at once as numbers or categories, with the loops left to C."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kref.records.columns import (
    MISSING,
    Coder,
    Floats,
    Indices,
    as_category,
    as_number,
    as_numbers,
)
from kref.schemas.record import Scalar

LONGEST_TEXT = 256


@dataclass(frozen=True, eq=False)
class Coded:
    """A column of text or null, whose rows share their texts."""

    codes: Indices
    """By row: a position in `texts`, or MISSING."""
    texts: list[Any]
    """They may repeat or be null, and some may not occur."""

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | Indices) -> "Coded":
        return Coded(self.codes[rows], self.texts)

    def tolist(self) -> list[Any]:
        texts = self.texts
        return [None if code == MISSING else texts[code] for code in self.codes.tolist()]


def plain(value: Scalar) -> Scalar:
    """The value in a form of bounded size that any store can hold. Unequal texts stay unequal."""
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        value = str(value)
    if not isinstance(value, str) or len(value) <= LONGEST_TEXT:
        return value
    if not math.isnan(number := as_number(value)):
        return number
    digest = blake2b(value.encode(), digest_size=8).hexdigest()
    return f"{value[: LONGEST_TEXT - len(digest) - 1]}…{digest}"


def are_plain(values: Sequence[Any]) -> bool:
    """Whether none is missing, and `plain` would surely change none."""
    if (types := set(map(type, values))) == {str}:
        return all(values) and max(map(len, values)) <= LONGEST_TEXT
    return types == {float} or (types <= {int, float, bool} and max(map(abs, values)) < 2**63)


def greater(one: Any, other: Any) -> Any:
    """Settle `{"a.b": 1, "a": {"b": 2}}` in a way that the order of the keys cannot change."""
    if one is None or one == "":
        return other
    if other is None or other == "":
        return one
    return max(one, other, key=_rank)


def _rank(value: Scalar) -> tuple[float, str, str]:
    number = as_number(value)
    return -math.inf if math.isnan(number) else number, as_category(plain(value)) or "", repr(value)


def to_numbers(cells: list[Any] | NDArray[Any] | Coded) -> Floats:
    """Each cell as a number, or NaN. One that is too large is left for `bounded`."""
    if isinstance(cells, Coded):
        return as_numbers([*cells.texts, math.nan])[cells.codes]
    return as_numbers(cells) if isinstance(cells, list) else np.asarray(cells, np.float64)


def to_cells(numbers: Floats) -> list[float | None]:
    """Numbers as cells, with None for NaN."""
    cells = numbers.astype(object)
    cells[np.isnan(numbers)] = None
    return list(cells.tolist())


def to_codes(
    cells: list[Any] | Coded, read: Callable[[list[Scalar]], list[Scalar]] = list
) -> tuple[Indices, Sequence[str]]:
    """`as_category` of each cell, as positions among the distinct categories.

    `read` may change the distinct values first.
    """
    if isinstance(cells, Coded):
        merged, categories = to_codes(cells.texts, read)
        return np.append(merged, MISSING)[cells.codes], categories
    codes, distinct = _number_off(cells)
    if set(map(type, distinct)) <= {str}:
        if max(map(len, distinct), default=0) <= LONGEST_TEXT and read(distinct) == distinct:
            return codes, distinct
    elif len(kinds := set(map(type, cells)) & {int, bool, float}) > 1 or float in kinds:
        # To a dict 1 is True and 0.0 is -0.0, but they are different categories.
        spellings = list(map(repr, cells))
        codes, _ = _number_off(spellings)
        distinct = list(dict(zip(spellings, cells, strict=True)).values())
    merged, categories = _number_off(list(map(as_category, read(list(map(plain, distinct))))))
    return np.append(merged, MISSING)[codes], categories


def _number_off(cells: list[Any]) -> tuple[Indices, list[Any]]:
    coder = Coder()
    return coder.codes(cells), coder.distinct
