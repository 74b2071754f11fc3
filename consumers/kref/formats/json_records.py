"""Records from JSON Lines, a JSON array, or indented objects one after another."""

import json
import re
from collections import deque
from collections.abc import Iterator
from itertools import chain
from operator import itemgetter

import msgspec
import numpy as np

from kref.formats.text import LONGEST, Entries, Text
from kref.schemas.errors import KrefError

_skim = msgspec.json.Decoder(msgspec.Raw).decode
# Numbers stay unconverted: only the extent of each record matters here.
_lenient = json.JSONDecoder(parse_int=len, parse_float=len)
_STARTS = ("{", "[{", '"{')
_RECORDS = re.compile(r'[\s\["\\]*+\{')
_GAP = re.compile(r"[\s,]*")
_LAST_TOKEN = 16
"""An error this near the end of the text so far may be no more than a token cut in two."""
_MOST_PARSED = 2**19
"""Characters. Parsing can take thirty times as many bytes, so the decoder judges longer records."""
_STEPS = np.array([(code in b"[{") - (code in b"]}") for code in range(256)])


def read_lines(text: Text) -> Iterator[Entries]:
    """A record for each line that is not blank."""
    number = 0
    for lines in text.lines():
        if values := _all_objects(lines):
            number += len(lines)
            yield Entries(values, {})
            continue
        entries = Entries([], {})
        for line in lines:
            number += 1
            try:
                value = line.encode()
                _skim(value)
                sound = line.startswith(_STARTS)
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


def _all_objects(lines: list[str]) -> list[bytes] | None:
    """The lines, if none has anything wrong with it. This runs no Python for each."""
    try:
        values = list(map(str.encode, lines))
        deque(map(_skim, values), 0)
    except (ValueError, RecursionError):
        return None
    return values if set(map(itemgetter(0), values)) == {ord("{")} else None


def _fault(line: str, number: int, text: Text) -> str | None:
    """What is wrong with a line, if more than a NaN or a margin."""
    try:
        line.encode()
        is_object = len(line) > _MOST_PARSED or _holds_records(_lenient.decode(line))
    except UnicodeError:
        return text.undecodable(number)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        return f"line {number:,} is not valid JSON: {cause} at column {error.colno}"
    except RecursionError:
        return f"line {number:,} is nested too deeply"
    return None if is_object else f"line {number:,} is not a JSON object"


def _holds_records(value: object) -> bool:
    """An object, or objects in an array or written out in a string."""
    if isinstance(value, list):
        return not value or any(map(_holds_records, value))
    return isinstance(value, dict) or (isinstance(value, str) and bool(_RECORDS.match(value)))


def read_document(text: Text) -> Iterator[Entries]:
    """A record for each item of an array, or each of several objects.

    After a syntax error there is no telling where the next record starts, so that ends the reading.
    """
    pending, line, in_array = "", 1, False
    blocks = (
        block[at : at + _MOST_PARSED]
        for block in text.blocks()
        for at in range(0, len(block), _MOST_PARSED)
    )
    for block in chain(blocks, [None]):
        pending += block or ""
        entries, at, counted = Entries([], {}), 0, 0
        while (at := _skip_gap(pending, at)) < len(pending):
            if pending[at] == ("]" if in_array else "["):
                in_array, at = not in_array, at + 1
                continue
            line, counted = line + pending.count("\n", counted, at), at
            try:
                _, end = _lenient.raw_decode(pending, at)
            except json.JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(pending) - _LAST_TOKEN
                if not cut or block is None:
                    yield entries
                    where = line + pending.count("\n", at, error.pos)
                    raise _broken(text, where, error.msg) from None
                if len(pending) - at <= _MOST_PARSED:
                    break
                yield entries
                pending, end = _read_long(chain([pending[at:]], blocks), line, text)
                entries, at, counted = Entries([], {}), 0, 0
            except RecursionError:
                raise _broken(text, line, "a record is nested too deeply") from None
            number = pending[at] not in '{["' and end - at <= _MOST_PARSED
            if number and end > len(pending) - 3 and block is not None:
                break  # A number may go on in the next block.
            _add(entries, pending[at:end], line, text)
            at = end
        line += pending.count("\n", counted, at)
        pending = pending[at:]
        yield entries
    if in_array:
        raise _broken(text, line, "the file ends before the array does")


def _read_long(blocks: Iterator[str], line: int, text: Text) -> tuple[str, int]:
    """Text that starts with a whole item, and where that ends by its brackets and quotes alone."""
    taken, size = [], 0
    escape, quotes, depth = b"", 0, 0
    for block in blocks:
        # A byte for each character, so that positions carry over.
        plain = escape + block.encode("ascii", "replace")
        plain = plain.replace(b"\\\\", b"__").replace(b'\\"', b"__")[len(escape) :]
        codes = np.frombuffer(plain, np.uint8)
        quoted = (quotes + np.cumsum(codes == ord('"'))) % 2
        depths = depth + np.cumsum(_STEPS[codes] * (1 - quoted))
        ends = np.flatnonzero(depths + quoted == 0)
        taken.append(block)
        size += int(ends[0]) + 1 if len(ends) else len(block)
        if size > LONGEST:
            raise _broken(text, line, f"a record is longer than {LONGEST // 2**20} MiB")
        if len(ends):
            return "".join(taken), size
        escape, quotes, depth = b"\\" * plain.endswith(b"\\"), quoted[-1], depths[-1]
    raise _broken(text, line, "the file ends before this record does")


def _skip_gap(pending: str, at: int) -> int:
    gap = _GAP.match(pending, at)
    return gap.end() if gap else at


def _add(entries: Entries, item: str, line: int, text: Text) -> None:
    try:
        value = item.encode()
        if not _RECORDS.match(item):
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
