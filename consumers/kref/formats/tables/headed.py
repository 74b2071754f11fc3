"""Logs that name their columns in a `#fields` line, as Zeek's, IIS's and CloudFront's do."""

import re

from kref.formats.json_text import Document, Refused

_HEADER = re.compile(r"(?:#.*+\n|[^\S\n]*+\n)*?#fields(?::|\t| )", re.IGNORECASE)
_TITLE = re.compile(r"\s*+(?:[^#\d\s][^\t\n]{0,200}+\s++){0,5}")
"""A row has tabs, or starts with a date."""
_FIELDS = re.compile(r"#fields:?\s*+", re.IGNORECASE)
_CELL = re.compile(r'"((?:[^"]|"")*+)"(?!\S)|(\S++)')
_NO_VALUE = ("-", "(empty)", "")


def has_fields_header(text: str) -> bool:
    """Whether such a line is among the comments that the text starts with."""
    return text.lstrip().startswith("#") and bool(_HEADER.match(text[: 2**16]))


def without_title(text: str) -> str:
    """A file's start, with blank lines in the place of a title above its `#fields` line."""
    end = title.end() if (title := _TITLE.match(text)) else 0
    return "\n" * text.count("\n", 0, end) + text[end:] if has_fields_header(text[end:]) else text


class HeadedTable:
    """Takes the lines in order. A later header replaces an earlier one."""

    def __init__(self) -> None:
        self._names: list[str] = []

    def read(self, line: str) -> Document | None:
        """None for a comment or a blank line."""
        if line.startswith("#") or not line.strip():
            if start := _FIELDS.match(line):
                names = line[start.end() :].strip()
                self._names = names.split("\t" if "\t" in names else None)
            return None
        cells = line.split("\t")
        if len(cells) == 1:
            cells = [quoted.replace('""', '"') or bare for quoted, bare in _CELL.findall(line)]
        while len(cells) > len(self._names) and not cells[-1].strip():
            cells.pop()
        if len(cells) != len(self._names):
            raise Refused(
                f"expected {len(self._names):,} cells, as in the #fields line, got {len(cells):,}; "
                "send each row whole"
            )
        pairs = zip(self._names, map(str.strip, cells), strict=True)
        row = {name: cell for name, cell in pairs if cell not in _NO_VALUE}
        if "date" in row and "time" in row:
            row["time"] = f"{row.pop('date')}T{row['time']}"
        return row
