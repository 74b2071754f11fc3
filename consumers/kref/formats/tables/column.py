"""Turning a table's cells into JSON values, a column at a time."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from kref.formats.tables.numbers import Mark, Number, read_number
from kref.records.columns import NO_VALUE
from kref.records.units import in_unit, quantity
from kref.schemas.record import Scalar

_parse_numbers = msgspec.json.Decoder(list[float | int | None]).decode
_NULLS = dict.fromkeys(["", "NaN", *NO_VALUE, *map(str.upper, NO_VALUE)], "null")
_ZERO_PADDED = re.compile(r"0[0-9]+")
_SHORT_CODE = re.compile(r"[A-Z]{2,5}")


class AmbiguousNumber(Exception):
    """A cell such as `1,234`, in a file that does not show its decimal mark."""


def tidy(cell: str) -> str:
    """Without padding, and with each accent spelt in one way."""
    return cell.strip() if cell.isascii() else unicodedata.normalize("NFC", cell.strip())


def plain_numbers(cells: list[str]) -> list[Any] | None:
    """The values, with no call for each, if all cells are JSON numbers or plainly missing."""
    return _json_numbers(cells) or _json_numbers(list(map(_NULLS.get, cells, cells)))


def _json_numbers(cells: list[str]) -> list[Any] | None:
    try:
        numbers = _parse_numbers(f"[{','.join(cells)}]")
    except ValueError:
        return None
    return numbers if len(numbers) == len(cells) else None


class Column:
    """How to read one column, as its first cells suggest."""

    def __init__(
        self, name: str, head: Sequence[str], missing: Collection[str], *, kept: bool
    ) -> None:
        self.name = name
        self._kept = kept
        cells: Counter[str] = Counter()
        for cell, count in Counter(head).items():
            cells[tidy(cell)] += count
        self._missing = {"", *(map(str.casefold, missing) if missing else NO_VALUE)}
        present = {cell: n for cell, n in cells.items() if cell.casefold() not in self._missing}
        if not missing and present and all(map(_SHORT_CODE.fullmatch, present)):
            self._missing.remove("na")  # Beside EU and APAC, it is North America.

        if _json_numbers(list(present)):
            # Reading every one of them would take a wide table most of a second.
            present = dict(list(present.items())[:50])
        numbers = {cell: number for cell in present if (number := read_number(cell))}
        self.numeric = 2 * sum(present[cell] for cell in numbers) >= sum(present.values())
        self._quick = self.numeric and not kept and not missing and "na" in self._missing
        numbers = numbers if self.numeric else {}
        units = {number.unit for number in numbers.values()} - {""}
        self._unit = units.pop() if len(units) == 1 else ""
        self.marks: Counter[Mark] = Counter()
        """How many cells can be read with only this decimal mark."""
        for cell, number in numbers.items():
            if not (number.point and number.comma):
                self.marks["point" if number.point else "comma"] += present[cell]
        self.mark: Mark | None = None
        self.lone_point_is_decimal = True

        self._boolean = all(cell.casefold() in ("true", "false") for cell in present)
        self._value = lru_cache(1024)(self._read)

    @property
    def takes_plain_numbers(self) -> bool:
        """Whether `plain_numbers` reads this column as `values` does."""
        return self._quick and self.mark != "comma" and self.lone_point_is_decimal

    def values(self, cells: list[str]) -> list[Any]:
        if self._quick and (plain := self._as_plain_numbers(cells)):
            return plain
        if not (self.numeric or self._boolean) and "".join(cells).isascii():
            words = list(map(str.strip, cells))
            if self._missing.isdisjoint(map(str.lower, words)):
                return words
        return list(map(self._value, cells))

    def _as_plain_numbers(self, cells: list[str]) -> list[Any] | None:
        """What `_read` would give, if the cells are simple enough."""
        if not self.takes_plain_numbers:
            joined = "\n".join(cells)
            if "." in joined or joined.count("\n") >= len(cells):
                return None
            if self.mark == "comma":
                cells = joined.replace(",", ".").split("\n")
        return plain_numbers(cells)

    def _read(self, cell: str) -> Scalar | None:
        cell = tidy(cell)
        folded = cell.casefold()
        if folded in self._missing:
            return None
        if self._boolean and folded in ("true", "false"):
            return folded == "true"
        if self.numeric and not _ZERO_PADDED.fullmatch(cell):
            number = read_number(cell)
            if number and number.unit in ("", self._unit) and (value := self._choose(number, cell)):
                # As a number, version 1.10 would come out as 1.1, and order 12E3 as 12000.
                altered = self._kept and value == cell != repr(float(value)).removesuffix(".0")
                return (
                    cell if altered or math.isinf(float(value)) else _parse_numbers(f"[{value}]")[0]
                )
            if self._unit and not self._kept and not math.isnan(quantity(cell)):
                # Left as text, it would be read in another unit than the rest of the column.
                converted = in_unit(cell, self._unit)
                return converted if math.isfinite(converted) else None
        return cell

    def _choose(self, number: Number, cell: str) -> str | None:
        if not (number.point and number.comma) or number.point == number.comma:
            return number.point or number.comma
        if self.mark:
            return number.point if self.mark == "point" else number.comma
        if "." in cell and self.lone_point_is_decimal:
            return number.point
        raise AmbiguousNumber(cell)


def settle_marks(columns: Sequence[Column], separator: str, given: Mark | None) -> None:
    """Decide how each column reads `1,234` and `1.234`: as its other cells, or else the file's."""
    overall = sum((column.marks for column in columns), Counter[Mark]())
    for column in columns:
        column.mark = given or _prevailing(column.marks) or _prevailing(overall)
        # Semicolons are the separator of the countries that write thousands with a point.
        column.lone_point_is_decimal = column.mark == "point" or separator != ";"


def _prevailing(marks: Counter[Mark]) -> Mark | None:
    return next((mark for mark, count in marks.items() if count >= 0.9 * marks.total()), None)
