"""Finding the table in the first lines of a file: its separator, header and columns."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from kref.schemas.errors import KrefError
from kref.schemas.settings.files import FileSettings
from kref.stream.files.cells import MISSING, tidy
from kref.stream.files.numbers import UNIT, read_number

SEPARATORS = [",", ";", "\t", "|"]
MOST_TITLE_ROWS = 50

_DECLARED = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)
_UNIT_CELL = re.compile(rf"[(\[].*[)\]]|{UNIT}|units?|-|", re.IGNORECASE)


class Row(NamedTuple):
    """A row that is not blank, and the line that it ends on."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Layout:
    """Where a table lies in its file."""

    separator: str
    names: list[str]
    header: list[str]
    """The header's cells as they stand, or none."""
    header_line: int
    skipped_lines: int
    """How many lines come before the records."""
    widths: set[int]
    """How many cells a row may have; any after the named ones must be empty."""
    sample: list[list[str]]


def find_layout(name: str, lines: Sequence[str], settings: FileSettings) -> Layout:
    """Study the first lines. Whatever `settings` give is taken as it stands."""
    declared = _DECLARED.match(lines[0]) if lines else None
    separator = settings.separator or (declared[1] if declared else _sniff(lines))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = [Row(reader.line_num, cells) for cells in reader if any(map(str.strip, cells))]
    rows = rows[1:] if declared else rows
    if not rows:
        return Layout(separator, [], [], 0, 0, set(), [])
    numeric = _numeric_columns(rows)
    if settings.header_line is None:
        header, start = _find_header(rows, numeric)
    else:
        start = sum(row.line <= settings.header_line for row in rows)
        header = rows[start - 1] if start else None
        if settings.header_line and (not header or header.line != settings.header_line):
            raise KrefError(
                f"{name}: --header-line is {settings.header_line}, but that line is blank or "
                "absent. Give the line that names the columns, counting from 1."
            )
    body = rows[start:]
    widths = Counter(len(row.cells) for row in body)
    cells = header.cells if header else [""] * widths.most_common(1)[0][0]
    usual = max([len(cells), *widths], key=widths.__getitem__)
    # A separator may end the header and not the rows, or the reverse.
    width = min(len(cells), usual)
    spare = [*cells[width:], *(c for r in body if len(r.cells) == usual for c in r.cells[width:])]
    if any(map(str.strip, spare)):
        if header and settings.header_line is None and widths[len(cells)] < 0.1 * len(body):
            raise KrefError(
                f"{name}, line {header.line}: the header has {len(cells)} cells, but most rows "
                f"have {usual}, split at {separator!r}. Give each column a name, or say how to "
                "read the file with --separator or --header-line."
            )
        width = usual = len(cells)
    return Layout(
        separator=separator,
        names=_unique_names(cells[:width]),
        header=header.cells if header else [],
        header_line=header.line if header else 0,
        skipped_lines=rows[start - 1].line if start else int(bool(declared)),
        widths={width, usual},
        sample=[row.cells[:width] for row in body if len(row.cells) in (width, usual)],
    )


def _sniff(lines: Sequence[str]) -> str:
    from clevercsv import Detector

    sample: list[str] = []
    size = 0
    for line in lines[: 2 * MOST_TITLE_ROWS]:
        if line.strip() and (size < 20_000 or len(sample) < 3):
            sample.append(line[:5000])
            size += len(sample[-1])
    text = "\n".join(sample).encode(errors="replace").decode().replace("\0", "")
    present = [separator for separator in SEPARATORS if separator in text]
    if len(present) < 2:
        return present[0] if present else ","
    dialect = Detector().detect(text, delimiters=present)
    return str(dialect.delimiter) if dialect and dialect.delimiter else present[0]


def _is_number(cell: str) -> bool:
    return read_number(cell.strip()) is not None


def _numeric_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that mostly hold numbers, judged below any title."""
    later = rows[len(rows) // 2 :][:30]
    width = Counter(len(row.cells) for row in later).most_common(1)[0][0]
    columns = zip(*(row.cells for row in later if len(row.cells) == width), strict=True)
    filled = ([c for c in cells if c.strip() and c.lower() not in MISSING] for cells in columns)
    return [at for at, cells in enumerate(filled) if 2 * sum(map(_is_number, cells)) > len(cells)]


def _find_header(rows: Sequence[Row], numeric: Sequence[int]) -> tuple[Row | None, int]:
    """The fullest row above the first record, and the position of that record."""
    top = rows[:MOST_TITLE_ROWS]
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in top]
    width = Counter(len(row.cells) for row in rows).most_common(1)[0][0]

    def is_record(cells: list[str]) -> bool:
        held = [cells[at] for at in numeric if at < len(cells) and cells[at].strip()]
        mostly = 2 * sum(map(_is_number, held)) >= len(held) > 0
        return mostly and len(cells) >= width and not _are_numbered_names(held)

    # A padded line such as `Rows,120,,,` is still a part of the title.
    full = [at for at, count in enumerate(filled) if 2 * count > max(filled)]
    first = next((at for at in full if is_record(top[at].cells)), None)
    if first == full[0]:
        later = (at for at in full[:10] if _are_names(top[at].cells, numeric, max(filled)))
        # Lines of `key,number` above a narrow table look like records.
        at = next(later, None)
        if at is None or top[at].line == top[at - 1].line + 1:
            return None, next(at for at, row in enumerate(top) if len(row.cells) >= width)
    elif first is None:
        fitting = [at for at in full if len(top[at].cells) == width]
        at = full[0] if not fitting or len(top[full[0]].cells) > width else fitting[0]
    else:
        above = [at for at in range(first) if not _are_units(top[at].cells)] or [0]
        # Of equally full rows, a title is set off by a gap and a bad record comes after the header.
        at = max(above, key=lambda at: (filled[at], _block(top, at), -at))
    units = first == at + 2 and _are_units(top[at + 1].cells)
    return top[at], at + 1 + units


def _block(rows: Sequence[Row], at: int) -> int:
    """How many blank lines come before a row."""
    return rows[at].line - at


def _are_names(cells: Sequence[str], numeric: Sequence[int], fullest: int) -> bool:
    return sum(bool(cell.strip()) for cell in cells) == fullest and not any(
        _is_number(cells[at]) or cells[at].lower() in MISSING for at in numeric if at < len(cells)
    )


def _are_units(cells: Sequence[str]) -> bool:
    texts = [cell.strip() for cell in cells if cell.strip()]
    return 2 * sum(bool(_UNIT_CELL.fullmatch(text)) for text in texts) > len(texts)


def _are_numbered_names(cells: Sequence[str]) -> bool:
    """As in `0,1,2,3` or `2023,2024`."""
    if len(cells) < 2 or not all(cell.strip().isdecimal() and len(cell) < 9 for cell in cells):
        return False
    numbers = [int(cell) for cell in cells]
    counting = all(b - a == 1 for a, b in pairwise(numbers))
    return counting and (1900 <= numbers[0] <= 2100 or (numbers[0] <= 1 and len(numbers) > 3))


def _unique_names(cells: Sequence[str]) -> list[str]:
    """An empty name becomes `column_3`, and the second `ms` becomes `ms_2`."""
    wanted = [" ".join(tidy(cell).split()) or f"column_{at}" for at, cell in enumerate(cells, 1)]
    taken, uses = set(wanted), Counter[str]()
    names = []
    for name in wanted:
        unique = name
        uses[name] += 1
        while uses[name] > 1 and (unique := f"{name}_{uses[name]}") in taken:
            uses[name] += 1
        taken.add(unique)
        names.append(unique)
    return names
