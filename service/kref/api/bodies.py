"""Reads a request's body within limits."""

import gzip
import io
import zlib
from collections.abc import Callable

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from kref.runtime.service import messages_in

MAX_BODY_BYTES = 32 * 2**20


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
    try:
        return messages_in(body)
    except ValueError as error:
        raise HTTPException(400, str(error)) from None


def _too_large(limit: int) -> HTTPException:
    return HTTPException(413, f"The body is larger than {limit:,} bytes. Send less at a time.")
