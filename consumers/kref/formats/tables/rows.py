"""Splitting lines into rows, so that a stray quote spoils only its own line."""

import csv
import re
from collections.abc import Callable, Container, Generator, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple, TypeVar

from kref.formats.text import LONGEST

T = TypeVar("T")

MOST_LINES = 1000
"""In one row. A quote still open after them, or after `LONGEST` characters, is a mistake."""
_SLICE = 2**18
"""Characters split at a time: as cells, they take up some twenty times the room."""


class Rows(NamedTuple):
    """Consecutive rows of a table."""

    cells: list[list[str] | None]
    """None for a line with a quote that is never closed."""
    lines: Sequence[int]
    texts: Sequence[str]


def split_rows(
    blocks: Iterator[list[str]],
    separator: str,
    widths: Container[int],
    skip: int,
    otherwise: Callable[[list[str]], T | None] = lambda _: None,
) -> Iterator[Rows | T]:
    """The rows after the first `skip` lines, as soon as each is complete.

    Lines that start a row are first offered to be read `otherwise`, and are not split if they are.
    """
    pending: list[str] = []
    first = 1
    for block in blocks:
        in_quote = bool(pending)
        pending += block
        if first <= skip:
            skipped = min(len(pending), skip - first + 1)
            pending, first = pending[skipped:], first + skipped
        if in_quote and _may_grow(pending) and not any('"' in line for line in block):
            continue  # Looking through it all again for each block would take quadratic time.
        if not in_quote and (read := otherwise(pending)):
            yield read
            pending, first = [], first + len(pending)
            continue
        # An open quote swallows the blank line at the end, and so shows in the count.
        cells: list[list[str] | None] = [] if in_quote else list(_parse([*pending, ""], separator))
        if len(cells) > len(pending):
            used = len(pending)
            yield Rows(cells[:-1], range(first, first + used), pending)
        else:
            used = yield from _split_with_care(pending, first, separator, widths, more=True)
        pending, first = pending[used:], first + used
    yield from _split_with_care(pending, first, separator, widths, more=False)


def _may_grow(row: Sequence[str]) -> bool:
    return len(row) < MOST_LINES and sum(map(len, row)) <= LONGEST


def _parse(lines: Sequence[str], separator: str) -> Iterator[list[str]]:
    text = separator + separator.join(lines)
    if '"' in text or (" " in text and f"{separator} " in text):
        return csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return map(str.split, lines, repeat(separator))  # Twice as fast.


def _split_with_care(
    lines: list[str], first: int, separator: str, widths: Container[int], *, more: bool
) -> Generator[Rows, None, int]:
    """Returns the number of lines that the rows use up."""
    cells: list[list[str] | None] = []
    numbers, texts = [], []
    at = size = 0
    while at < len(lines):
        row: list[str] | None
        row, *closed = _parse([lines[at], ""], separator)
        end = at + 1
        if not closed:
            close = _closing_line(lines, at, separator)
            if close is None and more and _may_grow(lines[at : at + MOST_LINES]):
                break
            row = next(_parse(["\n".join(lines[at : close + 1])], separator)) if close else None
            if close and row and len(row) in widths:
                end = close + 1
            else:
                row = None
        cells.append(row)
        numbers.append(first + at)
        texts.append("\n".join(lines[at:end]))
        at, size = end, size + len(texts[-1])
        if size > _SLICE:
            yield Rows(cells, numbers, texts)
            cells, numbers, texts, size = [], [], [], 0
    yield Rows(cells, numbers, texts)
    return at


def _closing_line(lines: list[str], start: int, separator: str) -> int | None:
    """Where a row that runs over its line ends: 0 if it ends badly, None if not in these lines."""
    closes = re.compile(rf'(?:[^"]|"")*+" *(?:{re.escape(separator)}|$)')
    size = 0
    for at in range(start + 1, min(len(lines), start + MOST_LINES)):
        line, size = lines[at], size + len(lines[at - 1])
        if size > LONGEST:
            return 0
        if '"' in line.replace('""', ""):
            if not closes.match(line):
                return 0
            if len(list(_parse([f'"{line}', ""], separator))) == 2:
                return at
    return None
