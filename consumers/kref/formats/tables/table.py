"""Records from CSV and its relatives."""

import csv
import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain, repeat
from operator import itemgetter
from typing import Any, cast

import msgspec

from kref.formats.tables.column import AmbiguousNumber, Column, plain_numbers, settle_marks
from kref.formats.tables.layout import Layout, find_layout
from kref.formats.tables.rows import Rows, split_rows
from kref.formats.text import LONGEST, Entries, Text
from kref.formats.trees import to_rows
from kref.records.paths import Paths
from kref.records.tabular import joined
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings

STUDIED_LINES = 1100

_FEWEST_REGULAR = 128
"""Fewer lines would not repay the Python that runs for each column."""
_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_TOTAL = re.compile(r"\s*(grand total|totals?|sum|summe|gesamt):?\s*", re.IGNORECASE)
_SURROGATE = re.compile("[\ud800-\udfff]")


def read_table(text: Text, settings: Settings, note: Callable[[str], None]) -> Iterator[Entries]:
    """A record for each row that is not blank. `note` is told what had to be inferred."""
    csv.field_size_limit(2 * LONGEST)
    head = text.head.split("\n", STUDIED_LINES)
    # The last piece may be half a line.
    layout = find_layout(text.name, head[:-1] if len(head) > 20 else head, settings)
    if any(map(_SURROGATE.search, layout.names)):
        raise KrefError(f"{text.name}: {text.undecodable(layout.header_line)}.")
    if not layout.names:
        return
    table = _Table(text, layout, settings)
    for remark in table.remarks():
        note(remark)
    held = Rows([], [], [])
    where = layout.separator, layout.widths, layout.skipped_lines
    for rows in split_rows(text.lines(), *where, otherwise=table.regular):
        if isinstance(rows, Entries):
            yield from (table.entries(held), rows) if held.cells else (rows,)
            held = Rows([], [], [])
            continue
        if held.cells:
            rows = Rows(
                held.cells + rows.cells, [*held.lines, *rows.lines], [*held.texts, *rows.texts]
            )
        # A row called "Total" is a record only if others follow it.
        end = table.start_of_totals(rows)
        held = Rows(rows.cells[end:], rows.lines[end:], rows.texts[end:])
        yield table.entries(Rows(rows.cells[:end], rows.lines[:end], rows.texts[:end]))
    if held.cells:
        fault = f"line {held.lines[0]:,} is a row of totals"
        yield Entries([text.original(held.texts[0])], {0: fault})


class _Table:
    def __init__(self, text: Text, layout: Layout, settings: Settings) -> None:
        self._text = text
        self._layout = layout
        sample = [row for row in layout.sample if not _SURROGATE.search("".join(row))]
        heads = zip(*sample, strict=True) if sample else [()] * len(layout.names)
        keep = Paths(settings.keep)
        self.columns = [
            Column(name, head, settings.missing_value, kept=name in keep)
            for name, head in zip(layout.names, heads, strict=True)
        ]
        settle_marks(self.columns, layout.separator, settings.decimal_mark)
        self._not_plain = [at for at, c in enumerate(self.columns) if not c.takes_plain_numbers]
        self._longest = (settings.max_message_bytes - 16 * len(",".join(layout.names))) // 8
        """A line that is no longer than this is within the limit on size as JSON."""
        self._may_be_regular = layout.separator.isascii() and layout.separator != " "
        self._total_is_a_category = sum(map(_is_total, sample)) > 1

    def remarks(self) -> Iterator[str]:
        layout = self._layout
        if layout.separator != ",":
            yield f"cells are separated by {layout.separator!r}"
        if any(column.marks and column.mark == "comma" for column in self.columns):
            yield "numbers have decimal commas"
        if not layout.header:
            yield "there is no header, so the columns are column_1, column_2 and so on"
        elif layout.header_line > 1:
            yield f"the header is on line {layout.header_line}"
        if layout.skipped_lines > layout.header_line:
            yield f"the records start after line {layout.skipped_lines}"

    def start_of_totals(self, rows: Rows) -> int:
        """The position of the last row that is not blank if it is called a total, else the end."""
        for at in reversed(range(len(rows.cells))):
            cells = rows.cells[at]
            if cells is None or any(map(str.strip, cells)):
                total = cells and not self._total_is_a_category and _is_total(cells)
                return at if total else len(rows.cells)
        return len(rows.cells)

    def regular(self, lines: list[str]) -> Entries | None:
        """Many lines at once, if each plainly is a record. A row's JSON is made the usual way."""
        separator = self._layout.separator
        if len(lines) < _FEWEST_REGULAR or not self._may_be_regular or not self._are_plain(lines):
            return None
        from kref.formats.tables.regular import read_regular

        @cache
        def as_json() -> list[bytes]:
            [rows, _] = split_rows(iter([lines]), separator, self._layout.widths, skip=0)
            return self.entries(rows).values

        try:
            tree = read_regular(lines, self.columns, separator)
        except (AmbiguousNumber, UnicodeError):
            return None
        table = to_rows(tree, list(range(len(lines))), lambda row: as_json()[row])
        self._may_be_regular = bool(table or not tree)
        return Entries(cast(list[bytes], table), {}) if table else None

    def _are_plain(self, lines: list[str]) -> bool:
        """Whether none is too long, blank or like the header, and the last is no total."""
        separator, header = self._layout.separator, self._layout.header
        bare = list(map(str.lstrip, lines, repeat(f'{_SPACES}"{separator}')))
        name = next(filter(None, map(str.strip, header)), "\n").partition('"')[0]
        named = tuple(name + after for after in (separator, '"', " "))
        if not all(bare) or any(map(str.startswith, bare, repeat(named))):
            return False
        last = lines[-1].replace('"', "").split(separator)
        return max(map(len, lines)) <= self._longest and not _is_total(last)

    def entries(self, rows: Rows) -> Entries:
        width, header = len(self.columns), self._layout.header
        damaged = not (whole := "".join(rows.texts)).isascii() and _SURROGATE.search(whole)
        if not damaged and self._are_records(rows.cells):
            return Entries(self._objects(cast(list[list[str]], rows.cells), rows), {})
        good: list[list[str]] = []
        faults: dict[int, str] = {}
        originals: list[bytes] = []
        for cells, line, text in zip(*rows, strict=True):
            if cells is not None and (not any(map(str.strip, cells)) or cells == header):
                continue
            if cells is None:
                fault = f"line {line:,} opens a quote that is never closed"
            elif damaged and _SURROGATE.search(text):
                fault = self._text.undecodable(line)
            elif len(cells) == width:
                good.append(cells)
                continue
            elif len(cells) in self._layout.widths and not "".join(cells[width:]).strip():
                good.append(cells[:width])
                continue
            else:
                count = f"{len(cells):,} cell{'s' * (len(cells) != 1)}"
                fault = f"line {line:,} has {count}, but the table has {width:,} columns"
            faults[len(good) + len(faults)] = fault
            originals.append(self._text.original(text))
        values = self._objects(good, rows) if good else []
        if faults:
            sound, broken = iter(values), iter(originals)
            values = [
                next(broken if at in faults else sound) for at in range(len(good) + len(faults))
            ]
        return Entries(values, faults)

    def _are_records(self, rows: list[Any]) -> bool:
        """Whether each plainly is one. This runs no Python for each."""
        if not all(rows) or set(map(len, rows)) != {len(self.columns)}:
            return False
        return self._layout.header not in rows and all(map(str.strip, map(itemgetter(0), rows)))

    def _objects(self, good: list[list[str]], rows: Rows) -> list[bytes]:
        width = len(self.columns)
        cells = joined(good)
        # Checking all the plain numbers at once is much quicker than a column at a time.
        values: list[Any] = cells.copy()
        for at in self._not_plain:
            values[at::width] = ["0"] * len(good)
        plain = plain_numbers(values)
        values = plain or values
        for at in self._not_plain if plain else range(width):
            try:
                values[at::width] = self.columns[at].values(cells[at::width])
            except AmbiguousNumber as error:
                raise self._ambiguous(str(error), at, rows) from None
        names = self._layout.names

        def as_json(start: int) -> bytes:
            return msgspec.json.encode(dict(zip(names, values[start : start + width], strict=True)))

        starts = list(range(0, len(values), width))
        columns = {name: values[at::width] for at, name in enumerate(names)}
        numeric = {*names} - {names[at] for at in self._not_plain} if plain else ()
        short = max(map(len, rows.texts)) <= self._longest
        table = short and to_rows({**columns}, starts, as_json, numeric)
        return cast(list[bytes], table or list(map(as_json, starts)))

    def _ambiguous(self, cell: str, column: int, rows: Rows) -> KrefError:
        holding = (
            line
            for cells, line in zip(rows.cells, rows.lines, strict=True)
            if cells and cell in "".join(cells[column : column + 1])
        )
        return KrefError(
            f"{self._text.name}, line {next(chain(holding, rows.lines)):,}: {cell!r} in column "
            f"{self.columns[column].name!r} could be a decimal or a number of thousands, and the "
            "first rows do not show which. Add --decimal-mark point or --decimal-mark comma."
        )


def _is_total(cells: list[str]) -> bool:
    return bool(_TOTAL.fullmatch(next((cell for cell in cells if cell.strip()), "")))
