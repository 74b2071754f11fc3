"""Telling a table from lines of other text, which may have commas and semicolons too."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from kref.formats.lines import read_line
from kref.formats.tables.header import Row, find_header, is_number
from kref.formats.tables.layout import DECLARED, sniff_separator
from kref.records.times import is_time_text

_STUDIED = 200
_TABLE_NAME = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)
_NO_NAME = re.compile(r"\d:\d\d|[a-z]:\w|\w=\S|^\W*(?:DEBUG|INFO|WARN|WARNING|ERROR)\W+\w")
_LOGGED = re.compile(r'\{"|[^,]*\d:\d\d:\d\d,\d{3}\]? ')
"""JSON, or a time such as `08:30:00,123`, whose commas part no cells."""


def is_table(name: str, head: Sequence[str]) -> bool:
    """Whether the first lines have a header, or else rows of equal width that hold values."""
    lines = [line[:5000] for line in head[:_STUDIED] if line.strip()]
    if not lines or DECLARED.match(lines[0]):
        return True
    separator = sniff_separator(lines)
    rows = [
        Row(number, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))
        for number, line in enumerate(lines, 1)
    ]
    body = rows[len(rows) // 2 :]
    ((width, count),) = Counter(len(row.cells) for row in body).most_common(1)
    header, start = find_header(rows)
    names = header.cells if header else []
    named = len(names) >= min(width, 2) and _are_names(names, rows[start:], separator)
    if named and len(names) == width > 1 and separator != " " and 2 * count >= len(body):
        return True
    if 3 * sum(bool(_LOGGED.match(line)) or _has_fields(line) for line in lines) > len(lines):
        return False
    if _TABLE_NAME.search(name):
        return True
    if named and len(names) > 2 and separator != " " and (width > 1 or len(rows) < 5):
        return True  # Its rows do not fit its header, and the table's reader will say how.
    columns = list(zip(*(row.cells for row in body if len(row.cells) == width), strict=True))
    if separator == " ":
        numeric = [2 * sum(map(is_number, cells)) > len(cells) for cells in columns]
        return named or 2 * sum(numeric) > width
    if width == 1:
        values = sum(is_number(cell) or is_time_text(cell) for cell in columns[0])
        below = {row.cells[0].split()[0] for row in rows[start:] if row.cells[0].strip()}
        titled = len(names) == 1 and below.isdisjoint(names[0].split()) and _is_value(names[0])
        return 2 * values > count or (titled and 10 * sum(map(_is_value, columns[0])) > 9 * count)
    plain = sum(2 * sum(map(_is_value, cells)) > len(cells) for cells in columns)
    return 3 * count >= 2 * len(body) and 2 * plain > width


def _are_names(cells: Sequence[str], body: Sequence[Row], separator: str) -> bool:
    """A line of a log has a time or a level, or words that the lines after it repeat."""
    if 2 * sum(bool(_NO_NAME.search(cell)) for cell in cells) >= len(cells):
        return False
    if _NO_NAME.search(cells[0]) and len(cells[0].split()) > 1:
        return False
    words = {word for word in " ".join(cells).split() if word[:1].isalpha()}
    # A header may be repeated whole, where files were joined.
    others = [" ".join(row.cells).split() for row in body if row.cells != cells]
    firsts = {each[0] for each in others if each}
    alike = sum(3 * len(words.intersection(each)) > len(words) for each in others)
    spaced = separator == " " or any(cell.strip().count(" ") >= 2 for cell in cells)
    return not (spaced and (alike > 1 or " ".join(cells).split()[0] in firsts))


def _has_fields(line: str) -> bool:
    fields = read_line(line)
    return fields.get("message") != line or bool(fields.keys() - {"message", "time", "level"})


def _is_value(cell: str) -> bool:
    cell = cell.strip()
    return (cell.count(" ") < 2 and not _NO_NAME.search(cell)) or is_time_text(cell)
