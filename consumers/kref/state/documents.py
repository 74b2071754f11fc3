"""Stored documents are JSON, so that an operator can read them."""

import logging
from typing import TypeVar

import msgspec

from kref.schemas.errors import KrefError

log = logging.getLogger(__name__)

T = TypeVar("T")

encode = msgspec.json.encode


class Damaged(KrefError):
    """Something in the store is not as kref wrote it."""


def decode(document: bytes, kind: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(document, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Damaged(
            f"The stored {what} is damaged: {error}. Restore the state from a backup, or start "
            "afresh with another --stream."
        ) from None


def readable(document: bytes | None, kind: type[T], what: str) -> T | None:
    """For a document that kref can do without."""
    try:
        return None if document is None else decode(document, kind, what)
    except Damaged:
        log.error("A stored %s is damaged, and kref goes on without it.", what)
        return None
