"""One message as JSON: its limits, what is forgiven in it, and why it is refused."""

import json
import math
import re
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

Document = dict[str, Any]

DEEPEST = 64
"""The most objects and arrays that may lie one inside another."""

_LONGEST_INTEGER = 4300  # Characters, beyond which neither msgspec nor Python converts one.
_STRINGS = re.compile(rb'"[^"]*+"?')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_ARRAY_OR_STRING = re.compile(
    rb'\[\s*+(?:[{\["]|[-\d.,\s]*+(?:\]?$|\{"))|"\s*+[{\[]|"(?:[^"\\]++|\\.)*+"$'
)
_KINDS = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


class Refused(Exception):
    """Why one message cannot be used. The reason never quotes the message's values."""


def too_deep() -> Refused:
    return Refused(
        f"expected at most {DEEPEST} levels of nesting, got more; flatten the record at its source"
    )


def too_many_values(most: int, where: str = "record") -> Refused:
    return Refused(
        f"expected at most {most:,} values in a {where}, got more; "
        f"send smaller {where}s or raise --max-record-values"
    )


def not_an_object(value: object) -> Refused:
    kind = _KINDS.get(type(value), "a number")
    return Refused(f"expected a JSON object, got {kind}; send each record as one object")


def is_json(start: bytes) -> bool:
    """Whether a line is meant as JSON, sound or not. `[main] ready` and `"Done" at 9` are not."""
    return start.startswith(b"{") or bool(_ARRAY_OR_STRING.match(start))


def is_whole(line: bytes) -> bool:
    """Whether a line of JSON closes all that it opens, as the first of an indented one does not."""
    structure = _structure(line)
    return sum(map(structure.count, b"[{")) == sum(map(structure.count, b"]}"))


def check_values(text: bytes, most: int, where: str = "record") -> None:
    """Refuse before parsing, which takes some fifty times a message's size at worst."""
    if len(text) > most and _separators(text) > most:
        structure = _structure(text).translate(None, b" \t\r\n")
        if _separators(structure) - structure.count(b"[]") - structure.count(b"{}") > most:
            check_depth(structure)  # The more telling of the two faults.
            raise too_many_values(most, where)


def _separators(text: bytes) -> int:
    """Each value in an object or array comes after one of these."""
    return text.count(b",") + text.count(b"{") + text.count(b"[")


def parse(text: bytes) -> Document:
    """The object in `text`."""
    check_depth(text)
    if not isinstance(document := parse_value(text), dict):
        raise not_an_object(document)
    return document


def parse_value(text: bytes) -> Any:
    """Any JSON, whose depth has been checked."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        return msgspec.json.decode(repair(text))


def parse_events(text: bytes) -> Any:
    """JSON that may hold many records, with the faults of single ones left for later to find.

    One may be nested somewhat too deep, or have lone surrogates for bytes that are not UTF-8.
    """
    check_depth(text, 2 * DEEPEST)
    try:
        return parse_value(text)
    except Refused:
        if b"[" in text and not text.isascii():
            with suppress(ValueError):
                return _LENIENT.decode(text.decode(errors="surrogateescape"))
        raise


def check_depth(text: bytes, deepest: int = DEEPEST) -> None:
    if text.count(b"{") + text.count(b"[") > deepest:
        steps = np.frombuffer(_structure(text).translate(_STEPS, _NOT_BRACKETS), np.int8)
        if steps.cumsum(dtype=np.int32).max(initial=0) > deepest:
            raise too_deep()


def without_nan(text: bytes) -> bytes:
    """A quick `repair` for the commonest flaw, whose result holds only if it parses.

    A raw tab is white space between values and an error inside a string, so text is never altered.
    """
    for word in (b"NaN", b"-Infinity", b"Infinity"):
        text = text.replace(word, b"\tnull")
    return text


def repair(text: bytes) -> bytes:
    """Strict JSON for text whose only flaws are unusable numbers and halves of surrogate pairs."""
    try:
        document = _LENIENT.decode(text.decode())
    except UnicodeDecodeError as error:
        raise Refused(
            f"expected JSON in UTF-8, got the byte 0x{text[error.start]:02x} at position "
            f"{error.start}; have the producer write UTF-8 JSON or use a Schema Registry"
        ) from None
    except json.JSONDecodeError as error:
        raise Refused(f"expected a JSON object, got {_describe(error)}") from None
    strict = json.dumps(document, ensure_ascii=False)
    return strict.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def _describe(error: json.JSONDecodeError) -> str:
    if not error.doc or error.doc.isspace():
        return "an empty message; send one object, or a null value for a tombstone"
    if error.msg == "Extra data":
        return f"more after the first value, at character {error.pos}; send one object a message"
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return f"JSON that breaks off after {len(error.doc)} characters; send each record whole"
    fault = error.msg.removesuffix(" at")
    return (
        f"text that is not JSON ({fault[0].lower()}{fault[1:]} at character {error.pos}); "
        "have the producer write JSON"
    )


def _structure(text: bytes) -> bytes:
    """The text with a letter in place of each string."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # In slices, since a substitution holds on to every piece until it ends.
    pieces, inside = [], False
    for start in range(0, len(unescaped), 2**16):
        piece = b'"' * inside + unescaped[start : start + 2**16]
        pieces.append(_STRINGS.sub(b"s", piece))
        inside = piece.count(b'"') % 2 == 1
    return b"".join(pieces)


_LENIENT = json.JSONDecoder(
    parse_constant=lambda _: None,
    parse_float=lambda digits: number if math.isfinite(number := float(digits)) else None,
    parse_int=lambda digits: int(digits) if len(digits) <= _LONGEST_INTEGER else digits,
)
