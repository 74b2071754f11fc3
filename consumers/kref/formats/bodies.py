"""Cuts a request's body into records without parsing them.

Each record's bytes go on unchanged, so the stream's decoder judges them exactly as it would a
Kafka message, and one bad record in an array costs the others nothing.
"""

import codecs
import re
from collections.abc import Iterable
from itertools import islice, pairwise

import numpy as np

from kref.formats.events import GZIP
from kref.formats.json_text import is_json
from kref.formats.otlp import is_protobuf
from kref.formats.tables.headed import has_fields_header

_NESTING = np.zeros(256, np.int8)
_NESTING[list(b"[{")] = 1
_NESTING[list(b"]}")] = -1
_LINE = re.compile(rb"\S[^\n]*")
_FIRST_LINE_IS_A_RECORD = re.compile(rb"\{[^\n]+\}[ \r]*\n")


def split_body(body: bytes, most: int) -> list[bytes]:
    """Up to `most` records of a JSON array, of JSON Lines, or of objects that follow each other.

    Any other text gives a message a line, unless its lines can only be read together.
    """
    if is_protobuf(body) or body.startswith(GZIP) or _is_headed(body):
        return [body]
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    if not body:
        raise ValueError("The body is empty. Send a JSON array of objects, or JSON Lines.")
    if body.startswith(b"[") and is_json(body.partition(b"\n")[0].rstrip()):
        records = _array_items(body, most)
    elif body.startswith(b"{"):
        records = _objects(body, most)
    else:
        records = None
    if records is None:
        records = (line[0].removesuffix(b"\r") for line in _LINE.finditer(body))
    return list(islice(records, most))


def _is_headed(body: bytes) -> bool:
    return has_fields_header(body[: 2**16].decode("utf-8-sig", "replace"))


def _array_items(body: bytes, most: int) -> Iterable[bytes] | None:
    """None for JSON Lines whose first line happens to be an array."""
    syntax, depth = _outline(body)
    end = int((depth == 0).argmax())
    if depth[end] == 0 and 0 <= body.find(b"\n") - end <= len(b"]\r"):
        return None
    if end != len(body) - 1 or depth[end] != 0 or not body.endswith(b"]"):
        raise ValueError(
            "The body starts as a JSON array, but its brackets or quotes do not close at its end. "
            "Nothing was taken from it."
        )
    commas = np.flatnonzero((syntax == ord(",")) & (depth == 1))[:most]
    items = [body[a + 1 : b].strip() for a, b in pairwise([0, *commas.tolist(), end])]
    return items if items[-1] else items[:-1]


def _objects(body: bytes, most: int) -> Iterable[bytes] | None:
    """One object over many lines, `jq`'s output, or lines that `curl -d` ran together."""
    if _FIRST_LINE_IS_A_RECORD.match(body):
        return None
    syntax, depth = _outline(body)
    if depth[-1] != 0 or depth.min() < 0 or syntax[-1] != ord("}"):
        return None
    ends = np.flatnonzero((syntax == ord("}")) & (depth == 0))[:most] + 1
    return [body[a:b].strip() for a, b in pairwise([0, *ends.tolist()])]


def _outline(body: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The bytes with the text of strings zeroed, and the depth of nesting after each byte."""
    codes = np.frombuffer(body.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    syntax = codes * ~np.logical_xor.accumulate(codes == ord('"'))
    depth = _NESTING[syntax].astype(np.int32)
    return syntax, np.cumsum(depth, out=depth)
