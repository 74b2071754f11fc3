"""Splitting lines into rows, so that a stray quote spoils only its own line."""

import csv
import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

MOST_LINES = 1000
"""In one row. A quote that is still open after them is a mistake."""


class Rows(NamedTuple):
    """Consecutive rows of a table."""

    cells: list[list[str] | None]
    """None for a line with a quote that is never closed."""
    lines: Sequence[int]
    texts: Sequence[str]


def split_rows(
    blocks: Iterator[list[str]], separator: str, widths: Container[int], skip: int
) -> Iterator[Rows]:
    """The rows after the first `skip` lines, as soon as each is complete."""
    pending: list[str] = []
    first = 1
    for block in blocks:
        in_quote = bool(pending)
        pending += block
        if first <= skip:
            skipped = min(len(pending), skip - first + 1)
            pending, first = pending[skipped:], first + skipped
        if in_quote and len(pending) < MOST_LINES and not any('"' in line for line in block):
            continue  # Looking through it all again for each block would take quadratic time.
        # An open quote swallows the blank line at the end, and so shows in the count.
        cells: list[list[str] | None] = [] if in_quote else list(_parse([*pending, ""], separator))
        if len(cells) > len(pending):
            rows, used = Rows(cells[:-1], range(first, first + len(pending)), pending), len(pending)
        else:
            rows, used = _split_with_care(pending, first, separator, widths, more=True)
        yield rows
        pending, first = pending[used:], first + used
    yield _split_with_care(pending, first, separator, widths, more=False)[0]


def _parse(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _split_with_care(
    lines: list[str], first: int, separator: str, widths: Container[int], *, more: bool
) -> tuple[Rows, int]:
    """Some rows and the number of lines that they use up."""
    cells: list[list[str] | None] = []
    numbers, texts = [], []
    at = 0
    while at < len(lines):
        row: list[str] | None
        row, *closed = _parse([lines[at], ""], separator)
        end = at + 1
        if not closed:
            close = _closing_line(lines, at, separator)
            if close is None and more and len(lines) - at < MOST_LINES:
                break
            row = next(_parse(["\n".join(lines[at : close + 1])], separator)) if close else None
            if close and row and len(row) in widths:
                end = close + 1
            else:
                row = None
        cells.append(row)
        numbers.append(first + at)
        texts.append("\n".join(lines[at:end]))
        at = end
    return Rows(cells, numbers, texts), at


def _closing_line(lines: list[str], start: int, separator: str) -> int | None:
    """Where a row that runs over its line ends: 0 if it ends badly, None if not in these lines."""
    closes = re.compile(rf'(?:[^"]|"")*+" *(?:{re.escape(separator)}|$)')
    for at in range(start + 1, min(len(lines), start + MOST_LINES)):
        line = lines[at]
        if '"' in line.replace('""', ""):
            if not closes.match(line):
                return 0
            if len(list(_parse([f'"{line}', ""], separator))) == 2:
                return at
    return None
