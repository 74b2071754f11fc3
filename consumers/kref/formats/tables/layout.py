"""Finding the table in the first lines of a file: its separator, header and columns."""

import re
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_high

from kref.formats.tables.column import tidy
from kref.formats.tables.header import MOST_TITLE_ROWS, Row, find_header, is_number
from kref.formats.tables.rows import split_rows
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings

SEPARATORS = [",", ";", "\t", "|"]

DECLARED = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)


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


def find_layout(name: str, lines: Sequence[str], settings: Settings) -> Layout:
    """Study the first lines. Whatever `settings` give is taken as it stands."""
    declared = DECLARED.match(lines[0]) if lines else None
    separator = settings.separator or (declared[1] if declared else sniff_separator(lines))
    rows = [
        Row(line + text.count("\n"), cells)
        for some in split_rows(iter([list(lines)]), separator, range(1, sys.maxsize), skip=0)
        for cells, line, text in zip(*some, strict=True)
        if cells and any(map(str.strip, cells))
    ]
    rows = rows[1:] if declared else rows
    if not rows:
        return Layout(separator, [], [], 0, 0, set(), [])
    if (width := median_high(len(row.cells) for row in rows)) > settings.max_record_values:
        raise KrefError(
            f"{name}: expected at most {settings.max_record_values:,} columns, got {width:,} "
            "or more. Export fewer, or raise --max-record-values."
        )
    if settings.header_line is None:
        header, start = find_header(rows)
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
                f"{name}, line {header.line}: split at {separator!r}, most rows have {usual} cells "
                f"but the header has {len(cells)}. Give each column a name, or say how to "
                "read the file with --separator or --header-line."
            )
        width = usual = len(cells)
    widths_read = {width, usual}
    while header and width > 1 and _is_void(width - 1, [header, *body]):
        width -= 1
    return Layout(
        separator=separator,
        names=_unique_names(cells[:width]),
        header=header.cells if header else [],
        header_line=header.line if header else 0,
        skipped_lines=rows[start - 1].line if start else int(bool(declared)),
        widths={width, *widths_read},
        sample=[row.cells[:width] for row in body if len(row.cells) in widths_read],
    )


def _is_void(column: int, rows: Sequence[Row]) -> bool:
    return not any("".join(row.cells[column : column + 1]).strip() for row in rows)


def sniff_separator(lines: Sequence[str]) -> str:
    """A comma, if nothing speaks for another."""
    sample: list[str] = []
    size = 0
    for line in lines[: 2 * MOST_TITLE_ROWS]:
        if line.strip() and (size < 20_000 or len(sample) < 3):
            sample.append(line[:5000])
            size += len(sample[-1])
    text = "\n".join(sample).encode(errors="replace").decode().replace("\0", "")
    present = [separator for separator in SEPARATORS if separator in text]
    if not present:
        counts = {len(line.split()) for line in sample}
        aligned = len(counts) == 1 and counts != {1} and any(map(is_number, sample[-1].split()))
        return " " if aligned else ","
    if len(present) == 1:
        return present[0]
    from clevercsv import Detector

    dialect = Detector().detect(text, delimiters=present)
    return str(dialect.delimiter) if dialect and dialect.delimiter else present[0]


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
