"""Reads a request's body within limits, and cuts it into records without parsing them.

Each record's bytes go on unchanged, so the stream's decoder judges them exactly as it would a
Kafka message, and one bad record in an array costs the others nothing.
"""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Callable, Iterable
from itertools import islice, pairwise

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from kref.formats.events import GZIP
from kref.formats.json_text import is_json
from kref.formats.otlp import is_protobuf
from kref.formats.tables.headed import has_fields_header
from kref.runtime.service import MAX_RECORDS, check_count

MAX_BODY_BYTES = 32 * 2**20

_NESTING = np.zeros(256, np.int8)
_NESTING[list(b"[{")] = 1
_NESTING[list(b"]}")] = -1
_LINE = re.compile(rb"\S[^\n]*")
_FIRST_LINE_IS_A_RECORD = re.compile(rb"\{[^\n]+\}[ \r]*\n")


async def read_body(
    request: Request, limit: int = MAX_BODY_BYTES, admit: Callable[[int], None] = lambda _: None
) -> bytes:
    """The body as sent. `admit` is told the size of each piece, and may raise to refuse it."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    body = bytearray()
    try:
        async for piece in request.stream():
            admit(len(piece))
            body += piece
            if len(body) > limit:
                raise _too_large(limit)
    except ClientDisconnect:
        raise HTTPException(400, "The connection closed before the body ended.") from None
    return bytes(body)


def decompress(body: bytes, encoding: str) -> bytes:
    """Undo a Content-Encoding. The limit holds for the result as well."""
    if encoding.lower() == "identity":
        return body
    if encoding.lower() != "gzip":
        raise HTTPException(415, f"Content-Encoding {encoding!r} is not read. Use gzip or none.")
    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(body)).read(MAX_BODY_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise HTTPException(400, f"The body is marked as gzip, but is not: {error}.") from None
    if len(plain) > MAX_BODY_BYTES:
        raise _too_large(MAX_BODY_BYTES)
    return plain


def split_records(body: bytes) -> list[bytes]:
    """The records of a JSON array, of JSON Lines, or of objects that follow each other.

    Any other text gives a message a line, unless its lines can only be read together.
    """
    if is_protobuf(body) or body.startswith(GZIP) or _is_headed(body):
        return [body]
    body = body.removeprefix(codecs.BOM_UTF8).strip()
    if not body:
        raise HTTPException(400, "The body is empty. Send a JSON array of objects, or JSON Lines.")
    if body.startswith(b"[") and is_json(body.partition(b"\n")[0].rstrip()):
        records = _array_items(body)
    elif body.startswith(b"{"):
        records = _objects(body)
    else:
        records = None
    if records is None:
        records = (line[0].removesuffix(b"\r") for line in _LINE.finditer(body))
    taken = list(islice(records, MAX_RECORDS + 1))
    check_count(len(taken))
    return taken


def _is_headed(body: bytes) -> bool:
    return has_fields_header(body[: 2**16].decode("utf-8-sig", "replace"))


def _array_items(body: bytes) -> Iterable[bytes] | None:
    """None for JSON Lines whose first line happens to be an array."""
    syntax, depth = _outline(body)
    end = int((depth == 0).argmax())
    if depth[end] == 0 and 0 <= body.find(b"\n") - end <= len(b"]\r"):
        return None
    if end != len(body) - 1 or depth[end] != 0 or not body.endswith(b"]"):
        raise HTTPException(
            400,
            "The body starts as a JSON array, but its brackets or quotes do not close at its end. "
            "Nothing was taken from it.",
        )
    commas = np.flatnonzero((syntax == ord(",")) & (depth == 1))[: MAX_RECORDS + 1]
    items = [body[a + 1 : b].strip() for a, b in pairwise([0, *commas.tolist(), end])]
    return items if items[-1] else items[:-1]


def _objects(body: bytes) -> Iterable[bytes] | None:
    """One object over many lines, `jq`'s output, or lines that `curl -d` ran together."""
    if _FIRST_LINE_IS_A_RECORD.match(body):
        return None
    syntax, depth = _outline(body)
    if depth[-1] != 0 or depth.min() < 0 or syntax[-1] != ord("}"):
        return None
    ends = np.flatnonzero((syntax == ord("}")) & (depth == 0))[: MAX_RECORDS + 1] + 1
    return [body[a:b].strip() for a, b in pairwise([0, *ends.tolist()])]


def _outline(body: bytes) -> tuple[np.ndarray, np.ndarray]:
    """The bytes with the text of strings zeroed, and the depth of nesting after each byte."""
    codes = np.frombuffer(body.replace(b"\\\\", b"__").replace(b'\\"', b"__"), np.uint8)
    syntax = codes * ~np.logical_xor.accumulate(codes == ord('"'))
    depth = _NESTING[syntax].astype(np.int32)
    return syntax, np.cumsum(depth, out=depth)


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body is larger than {limit:,} bytes. Send less at a time.")
