"""Telling a table's header from the titles above it and the records below."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from kref.formats.tables.numbers import CURRENCY, UNIT, read_number
from kref.records.columns import NO_VALUE

MOST_TITLE_ROWS = 50

_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{UNIT}|{CURRENCY}|units?", re.IGNORECASE)


class Row(NamedTuple):
    """A row that is not blank, and the line that it ends on."""

    line: int
    cells: list[str]


def find_header(rows: Sequence[Row]) -> tuple[Row | None, int]:
    """The fullest row above the first record, if there is one, and the position of that record."""
    top, numeric = rows[:MOST_TITLE_ROWS], _numeric_columns(rows)
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
    filled = [min(width, sum(map(_has_value, row.cells))) for row in top]
    held = [[row.cells[at] for at in numeric if at < len(row.cells)] for row in top]
    numbered = [_are_numbers([cell for cell in cells if _has_value(cell)]) for cells in held]
    # A padded line such as `Rows,120,,,` is still a part of the title.
    full = [at for at, count in enumerate(filled) if 2 * count > max(filled)] or [0]
    first = next((at for at in full if numbered[at] and len(top[at].cells) >= width), None)

    if first is None:  # Without numbers to go by, it is the first row that spans the table.
        at = next((at for at in full if len(top[at].cells) >= width), full[0])
    elif first > full[0]:
        # Of equally full rows, a title is set off by a gap and a bad record follows the header.
        at = max(range(first), key=lambda at: (filled[at], top[at].line - at, -at))
    else:
        # Lines of `key,number` above a narrow table look like records, until a gap and names.
        after_gap = (at for at in full[1:10] if top[at].line > top[at - 1].line + 1)
        named = [
            at for at in after_gap if filled[at] == width and not any(map(is_number, held[at]))
        ]
        sparse = [at for at in range(first) if not numbered[at]]
        if not (named or sparse):
            return None, 0
        at = (
            named[0] if named else max(sparse, key=lambda at: (len(top[at].cells), filled[at], -at))
        )
    units = first == at + 2 and _are_units(top[at + 1].cells)
    return top[at], at + 1 + units


def is_number(cell: str) -> bool:
    """In any notation."""
    return read_number(cell.strip()) is not None


def _has_value(cell: str) -> bool:
    return bool(cell.strip()) and cell.strip().lower() not in NO_VALUE


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that mostly hold numbers, judged below any title."""
    later = rows[len(rows) // 2 :][:30]
    width = Counter(len(row.cells) for row in later).most_common(1)[0][0]
    columns = zip(*(row.cells for row in later if len(row.cells) == width), strict=True)
    filled = (list(filter(_has_value, cells)) for cells in columns)
    return [at for at, cells in enumerate(filled) if 2 * sum(map(is_number, cells)) > len(cells)]


def _are_numbers(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_number, cells)) >= len(cells) > 0 and not _are_numbered_names(cells)


def _are_units(cells: Sequence[str]) -> bool:
    """Or else dashes that underline the header."""
    texts = [cell.strip() for cell in cells if cell.strip(" -")]
    return not texts or 2 * sum(bool(_UNIT_CELL.fullmatch(text)) for text in texts) > len(texts)


def _are_numbered_names(cells: Sequence[str]) -> bool:
    """As in `0,1,2,3` or `2023,2024`."""
    if len(cells) < 2 or not all(cell.strip().isdecimal() and len(cell) < 9 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    counting = all(b - a == 1 for a, b in pairwise(numbers))
    return counting and (1900 <= numbers[0] <= 2100 or (numbers[0] <= 1 and len(numbers) > 3))
