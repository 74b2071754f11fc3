"""Records from JSON Lines, a JSON array, or indented objects one after another."""

import json
import re
from collections.abc import Iterator
from itertools import chain

import msgspec

from kref.schemas.errors import KrefError
from kref.stream.files.text import LONGEST, Entries, Text

_skim = msgspec.json.Decoder(msgspec.Raw).decode
# Numbers stay unconverted: only the extent of each record matters here.
_lenient = json.JSONDecoder(parse_int=len, parse_float=len)
_GAP = re.compile(r"[\s,]*")
_LAST_TOKEN = 16
"""An error this near the end of the text so far may be no more than a token cut in two."""


def read_lines(text: Text) -> Iterator[Entries]:
    """A record for each line that is not blank."""
    number = 0
    for lines in text.lines():
        entries = Entries([], {})
        for line in lines:
            number += 1
            try:
                value = line.encode()
                _skim(value)
                sound = line[0] == "{"
            except (ValueError, RecursionError):
                sound = False
            if not sound:
                # Files that were joined end to end keep their byte-order marks.
                bare = line.lstrip("\ufeff\x1e").strip()
                if not bare:
                    continue
                if fault := _fault(bare, number, text):
                    entries.faults[len(entries.values)] = fault
                value = text.original(line) if fault else bare.encode()
            entries.values.append(value)
        yield entries


def _fault(line: str, number: int, text: Text) -> str | None:
    """What is wrong with a line, if more than a NaN or a margin."""
    try:
        line.encode()
        is_object = isinstance(_lenient.decode(line), dict)
    except UnicodeError:
        return text.undecodable(number)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        return f"line {number:,} is not valid JSON: {cause} at column {error.colno}"
    except RecursionError:
        return f"line {number:,} is nested too deeply"
    return None if is_object else f"line {number:,} is not a JSON object"


def read_document(text: Text) -> Iterator[Entries]:
    """A record for each item of an array, or each of several objects.

    After a syntax error there is no telling where the next record starts, so that ends the reading.
    """
    pending, line, in_array = "", 1, False
    retry_at = 0
    for block in chain(text.blocks(), [None]):
        pending += block or ""
        if block is not None and len(pending) < retry_at:
            continue
        entries, at, counted = Entries([], {}), 0, 0
        while (at := _skip_gap(pending, at)) < len(pending):
            if pending[at] == ("]" if in_array else "["):
                in_array, at = not in_array, at + 1
                continue
            line, counted = line + pending.count("\n", counted, at), at
            try:
                item, end = _lenient.raw_decode(pending, at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(pending) - _LAST_TOKEN
                if cut and block is not None and len(pending) - at <= LONGEST:
                    break
                yield entries
                where = line + pending.count("\n", at, error.pos)
                long = cut and block is not None
                cause = f"a record is longer than {LONGEST // 2**20} MiB" if long else error.msg
                raise _broken(text, where, cause) from None
            except RecursionError:
                raise _broken(text, line, "a record is nested too deeply") from None
            if not isinstance(item, dict) and end > len(pending) - 3 and block is not None:
                break  # A number may go on in the next block.
            _add(entries, pending[at:end], line, text)
            at = end
        line += pending.count("\n", counted, at)
        pending = pending[at:]
        # Parsing a long record anew for each block would take quadratic time.
        retry_at = min(2 * len(pending), LONGEST + 1) if len(pending) > 2**16 else 0
        yield entries
    if in_array:
        raise _broken(text, line, "the file ends before the array does")


def _skip_gap(pending: str, at: int) -> int:
    gap = _GAP.match(pending, at)
    return gap.end() if gap else at


def _add(entries: Entries, item: str, line: int, text: Text) -> None:
    try:
        value = item.encode()
        if item[0] != "{":
            entries.faults[len(entries.values)] = f"line {line:,}: the item is not a JSON object"
    except UnicodeError:
        value = text.original(item)
        entries.faults[len(entries.values)] = text.undecodable(line)
    entries.values.append(value)


def _broken(text: Text, line: int, cause: str) -> KrefError:
    return KrefError(
        f"{text.name}, line {line:,}: cannot read on as JSON: {cause.removesuffix(' at')}. "
        "Mend the file, or save it as JSON Lines, where a broken record spoils no other."
    )
