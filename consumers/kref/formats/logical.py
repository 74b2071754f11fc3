"""Decimals and times as Avro, Kafka Connect and Debezium encode them, made plain JSON values."""

import base64
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

from kref.records.timestamps import EPOCH

Convert = Callable[[Any], Any]
"""Gives None for a value that is out of range or malformed, so that it alone goes missing."""

CONVERTER = "kref"
"""In an Avro schema, the one logical type, and the key of its `Convert`. fastavro's own logical
types fail a whole record for one date out of range."""

_LONGEST_DECIMAL = 256


def decimal(unscaled: Any, scale: Any) -> Any:
    """From big-endian two's complement bytes, or those in base64. Connect may send a number."""
    if isinstance(unscaled, int | float):
        return unscaled
    try:
        digits = base64.b64decode(unscaled, validate=True) if type(unscaled) is str else unscaled
        if not isinstance(digits, bytes) or len(digits) > _LONGEST_DECIMAL:
            return None
        whole = int.from_bytes(digits, signed=True)
        return whole if int(scale) == 0 else float(f"{whole}e{-int(scale)}")
    except (ValueError, TypeError):
        return None


def instant(ticks: int, per_second: int) -> str | None:
    """ISO 8601 in UTC, which no one mistakes for a quantity."""
    try:
        return (EPOCH + timedelta(microseconds=ticks * 10**6 // per_second)).isoformat()
    except OverflowError:
        return None


def _date(days: Any) -> str | None:
    moment = instant(days * 86_400, 1) if isinstance(days, int) else None
    return moment and moment[:10]


def _ticks(per_second: int) -> Convert:
    return lambda ticks: instant(ticks, per_second) if isinstance(ticks, int) else None


def _variable_decimal(parts: Any) -> Any:
    return decimal(parts.get("value"), parts.get("scale")) if isinstance(parts, dict) else None


def converter(name: object, scale: object) -> Convert | None:
    """For an Avro `logicalType` or a Connect schema's `name`; None if values are plain already."""
    if name in ("decimal", "org.apache.kafka.connect.data.Decimal"):
        return partial(decimal, scale=scale)
    return _BY_NAME.get(name) if isinstance(name, str) else None


_BY_NAME: dict[str, Convert] = {
    "date": _date,
    "timestamp-millis": _ticks(10**3),
    "timestamp-micros": _ticks(10**6),
    "timestamp-nanos": _ticks(10**9),
    "local-timestamp-millis": _ticks(10**3),
    "local-timestamp-micros": _ticks(10**6),
    "local-timestamp-nanos": _ticks(10**9),
    "org.apache.kafka.connect.data.Date": _date,
    "org.apache.kafka.connect.data.Timestamp": _ticks(10**3),
    "io.debezium.time.Date": _date,
    "io.debezium.time.Timestamp": _ticks(10**3),
    "io.debezium.time.MicroTimestamp": _ticks(10**6),
    "io.debezium.time.NanoTimestamp": _ticks(10**9),
    "io.debezium.data.VariableScaleDecimal": _variable_decimal,
}
