"""One message as JSON: its limits, what is forgiven in it, and why it is refused."""

import json
import math
import re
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
_KINDS = {list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


class Refused(Exception):
    """Why one message cannot be used. The reason never quotes the message's values."""


def too_deep() -> Refused:
    return Refused(
        f"expected at most {DEEPEST} levels of nesting, got more; flatten the record at its source"
    )


def too_many_values(most: int) -> Refused:
    return Refused(
        f"expected at most {most:,} values in a record, got more; "
        "send smaller records or raise --max-record-values"
    )


def check_values(text: bytes, most: int) -> None:
    """Refuse before parsing, which takes some fifty times a message's size at worst."""
    if len(text) > most and _separators(text) > most:
        structure = _structure(text).translate(None, b" \t\r\n")
        if _separators(structure) - structure.count(b"[]") - structure.count(b"{}") > most:
            check_depth(structure)  # The more telling of the two faults.
            raise too_many_values(most)


def _separators(text: bytes) -> int:
    """Each value in an object or array comes after one of these."""
    return text.count(b",") + text.count(b"{") + text.count(b"[")


def parse(text: bytes) -> Document:
    """The object in `text`."""
    check_depth(text)
    try:
        document = msgspec.json.decode(text)
    except ValueError:
        document = msgspec.json.decode(repair(text))
    if not isinstance(document, dict):
        kind = _KINDS.get(type(document), "a number")
        raise Refused(f"expected a JSON object, got {kind}; send each record as one object")
    return document


def check_depth(text: bytes) -> None:
    if text.count(b"{") + text.count(b"[") > DEEPEST:
        steps = np.frombuffer(_structure(text).translate(_STEPS, _NOT_BRACKETS), np.int8)
        if steps.cumsum(dtype=np.int32).max(initial=0) > DEEPEST:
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
