"""What a document means as a flat record. The columnar code must always agree with this."""

import math
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from kref.formats.json_text import Document
from kref.records.columns import as_category, as_number
from kref.records.paths import Paths
from kref.schemas.record import Record, Scalar

LONGEST_TEXT = 256
LONGEST_PATH = 512
"""Fields with longer paths are not read: each would repeat its parents' keys."""


def flatten(document: Document, ignore: Paths) -> Record:
    """The document's values by dotted path."""
    record: Record = {}
    _flatten("", document.items(), record)
    if ignore:
        return {path: value for path, value in record.items() if path not in ignore}
    return record


def plain(value: Scalar) -> Scalar:
    """The value in a form of bounded size that any store can hold. Unequal texts stay unequal."""
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        value = str(value)
    if not isinstance(value, str) or len(value) <= LONGEST_TEXT:
        return value
    if not math.isnan(number := as_number(value)):
        return number
    digest = blake2b(value.encode(), digest_size=8).hexdigest()
    return f"{value[: LONGEST_TEXT - len(digest) - 1]}…{digest}"


def greater(one: Scalar | None, other: Scalar | None) -> Scalar | None:
    """Settle `{"a.b": 1, "a": {"b": 2}}` in a way that the order of the keys cannot change."""
    if one is None or one == "":
        return other
    if other is None or other == "":
        return one
    return max(one, other, key=_rank)


def _rank(value: Scalar) -> tuple[float, str | None, str]:
    number = as_number(value)
    return -math.inf if math.isnan(number) else number, as_category(plain(value)), repr(value)


def _flatten(prefix: str, items: Iterable[tuple[object, Any]], record: Record) -> None:
    for key, value in items:
        path = f"{prefix}{key}"
        if value is None or value == "" or len(path) > LONGEST_PATH:
            continue
        kind = type(value)
        if kind is dict:
            _flatten(f"{path}.", value.items(), record)
        elif kind is list:
            _flatten(f"{path}.", enumerate(value), record)
        else:
            if path in record:
                value = greater(record[path], value)
            record[path] = value if kind is float else plain(value)
