"""Numbers as spreadsheets and people write them: `1.234,5`, `(12)`, `$3.50`, `40 ms`."""

import re
import unicodedata
from typing import Literal, NamedTuple

Mark = Literal["point", "comma"]

CURRENCY = r"[$€£¥₹]"
UNIT = (
    r"%|°[CF]?|[nμm]?s|sec|min|h|[kcm]?m|[km]?g|lbs?|m?[lL]|[kKMGT]i?B|[kmg]b|[kMG]?Hz|[km]?[VW]h?|"
    r"hPa|dBm?|km/h|m/s|mph|rpm|USD|EUR|GBP|CHF"
)
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+]?)(?P<before>{CURRENCY}?) ?(?P<late_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '\u2019](?=[0-9]{3}))*)(?P<power>[eE][-+]?[0-9]{1,3})?"
    rf"(?P<last_sign>-?) ?(?P<after>{CURRENCY}|{UNIT})?(?(open)\))"
)
_POINT = re.compile(
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?:[, '\u2019][0-9]{3})+|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})"
    r"(?:\.(?P<part>[0-9]*))?"
)
_COMMA = re.compile(
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?:[. '\u2019][0-9]{3})+)(?:,(?P<part>[0-9]+))?"
)


class Number(NamedTuple):
    """A cell's value as JSON under each decimal mark, or None where it cannot be read so."""

    point: str | None
    comma: str | None
    unit: str


def read_number(cell: str) -> Number | None:
    """The readings of a cell, if it has any."""
    if len(cell) > 64:
        return None
    if plain := _PLAIN.fullmatch(cell):  # Most cells, at a fraction of the cost.
        whole_with_comma = not plain[1] or _THOUSANDS.fullmatch(cell)
        return Number(cell, cell.replace(".", "") if whole_with_comma else None, "")
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    match = _DRESSED.fullmatch(cell)
    if not match:
        return None
    negative = "-" in (match["sign"], match["late_sign"], match["last_sign"]) or match["open"]
    readings: list[str | None] = []
    for notation in (_POINT, _COMMA):
        if digits := notation.fullmatch(match["digits"]):
            whole = re.sub(r"\D", "", digits["whole"]).lstrip("0") or "0"
            part = f".{digits['part']}" if digits["part"] else ""
            readings.append(f"{'-' if negative else ''}{whole}{part}{match['power'] or ''}")
        else:
            readings.append(None)
    point, comma = readings
    return Number(point, comma, match["before"] + (match["after"] or "")) if any(readings) else None
