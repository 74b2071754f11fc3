"""OpenTelemetry's logs, metrics and spans, from OTLP as JSON or as bare Protobuf."""

import base64
import math
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from kref.formats.json_text import Document, Refused, too_many_values
from kref.records.columns import as_number

ROOTS = {
    "resourceLogs": ("scopeLogs", "logRecords"),
    "resourceMetrics": ("scopeMetrics", "metrics"),
    "resourceSpans": ("scopeSpans", "spans"),
}

# Field 1 with its length, and then a field of a resource's message. No text has 0x12.
_START = re.compile(rb"\n[\x80-\xff]{0,4}[\0-\x7f](?:\x12|\n[^\x12]*+\x12)")
_METRIC_TYPES = ("gauge", "sum", "histogram", "exponentialHistogram", "summary")
_SPAN_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
_STATUSES = ("unset", "ok", "error")
_LEVELS = ("trace", "debug", "info", "warn", "error", "fatal")


def is_protobuf(data: bytes) -> bool:
    """Whether the bytes start as OTLP's do."""
    return bool(_START.match(data))


def from_protobuf(data: bytes, most_values: int) -> Document:
    """The message as OTLP's JSON would have it.

    Nothing on the wire names the signal, but the types of its records' fields tell them apart.
    """
    from google.protobuf.message import DecodeError

    read = False
    for message_class, is_its_record in _signals():
        try:
            message = message_class.FromString(data)
        except DecodeError:
            continue
        read = True
        resources = _records_in(message)
        records = (r for each in resources for s in _records_in(each) for r in _records_in(s))
        if any(map(is_its_record, records)):
            return _Converter(most_values).convert(message)
    if read and next(records, None) is None:
        return {"resourceLogs": []}
    raise Refused(
        "expected OTLP logs, metrics or spans, got Protobuf that is damaged or is something else; "
        "send other Protobuf through a Schema Registry"
    )


def events(document: Document) -> Iterator[Any] | None:
    """A record for each log record, span or data point. None if this is not OTLP."""
    if not ROOTS.keys() >= document.keys() or not document:
        return None
    return _events(document) if all(type(each) is list for each in document.values()) else None


def _events(document: Document) -> Iterator[Any]:
    for root, resources in document.items():
        scopes, records = ROOTS[root]
        for resource in resources:
            shared = {"resource": _attributes(_at(resource, "resource"))}
            for scope in _list(resource, scopes):
                outer = shared | {"scope": _at(_at(scope, "scope"), "name")}
                for record in _list(scope, records):
                    read = _READERS[records](record) if type(record) is dict else [record]
                    yield from (outer | each if type(each) is dict else each for each in read)


def _log(log: Document) -> Iterator[Document]:
    level = _name(log.get("severityNumber"), [None, *(name for name in _LEVELS for _ in "1234")])
    yield {
        "time": _whole(log.get("timeUnixNano")) or _whole(log.get("observedTimeUnixNano")) or None,
        "level": log.get("severityText") or (level and level.upper()),
        "event": log.get("eventName"),
        "body": _value(log.get("body")),
        "attributes": _attributes(log),
        "trace_id": log.get("traceId"),
        "span_id": log.get("spanId"),
    }


def _span(span: Document) -> Iterator[Document]:
    start, end = _whole(span.get("startTimeUnixNano")), _whole(span.get("endTimeUnixNano"))
    status = span.get("status")
    yield {
        "time": end or start or None,  # A span is sent when it ends.
        "name": span.get("name"),
        "kind": _name(span.get("kind"), _SPAN_KINDS),
        "duration_ms": (end - start) / 1e6 if start and end else None,
        "status": _name(_at(status, "code"), _STATUSES),
        "message": _at(status, "message"),
        "attributes": _attributes(span),
        "trace_id": span.get("traceId"),
        "span_id": span.get("spanId"),
        "parent_span_id": span.get("parentSpanId"),
    }


def _metric(metric: Document) -> Iterator[Any]:
    for kind in filter(metric.__contains__, _METRIC_TYPES):
        for point in _list(metric[kind], "dataPoints"):
            if type(point) is not dict:
                yield point
                continue
            record = {
                "time": _whole(point.get("timeUnixNano")) or None,
                "name": metric.get("name"),
                "attributes": _attributes(point),
            }
            if kind in ("gauge", "sum"):
                # A running total has a name of its own, as it is judged by its rate.
                total = _at(metric[kind], "isMonotonic") and _is_cumulative(metric[kind])
                value = point.get("asDouble", _whole(point.get("asInt")))
                record["total" if total else "value"] = value
            else:
                record["count"] = count = _whole(point.get("count", 0))
                record |= {key: point.get(key) for key in ("sum", "min", "max")}
                if count and kind != "summary" and not _is_cumulative(metric[kind]):
                    mean = as_number(record["sum"]) / count
                    record["mean"] = None if math.isnan(mean) else mean
                for each in _list(point, "quantileValues"):
                    percent = 100 * as_number(_at(each, "quantile") or 0)
                    record[f"p{percent:g}".replace(".", "_")] = _at(each, "value") or 0
            yield record


_READERS = {"logRecords": _log, "metrics": _metric, "spans": _span}


def _is_cumulative(data: Any) -> bool:
    return _at(data, "aggregationTemporality") in (2, "AGGREGATION_TEMPORALITY_CUMULATIVE")


def _attributes(holder: Any, key: str = "attributes") -> Document:
    pairs = (pair for pair in _list(holder, key) if type(pair) is dict)
    return {str(pair.get("key")): _value(pair.get("value")) for pair in pairs}


def _value(holder: Any) -> Any:
    """What an `AnyValue` holds."""
    if type(holder) is not dict:
        return holder
    for kind, value in holder.items():
        if kind == "kvlistValue":
            return _attributes(value, "values")
        if kind == "arrayValue":
            return list(map(_value, _list(value, "values")))
        return _whole(value) if kind == "intValue" else value
    return None


def _name(code: Any, names: Any) -> Any:
    """An enum's name, from its number or from a name such as `SPAN_KIND_SERVER`."""
    if type(code) is str:
        return code.rpartition("_")[2].lower()
    return names[code if type(code) is int and 0 <= code < len(names) else 0]


def _whole(value: Any) -> int | None:
    """A 64-bit integer, which JSON has as text."""
    try:
        return number if abs(number := int(value)) < 2**64 else None
    except (TypeError, ValueError, OverflowError):
        return None


def _at(holder: Any, key: str) -> Any:
    return holder.get(key) if type(holder) is dict else None


def _list(holder: Any, key: str) -> list[Any]:
    return items if type(items := _at(holder, key)) is list else []


@cache
def _signals() -> list[tuple[Any, Any]]:
    from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
    from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
    from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

    return [
        (LogsData, lambda log: log.time_unix_nano or log.observed_time_unix_nano),
        (TracesData, lambda span: span.start_time_unix_nano),
        (MetricsData, lambda metric: metric.name and metric.WhichOneof("data")),
        (LogsData, lambda log: log.HasField("body") or log.attributes),
    ]


def _records_in(message: Any) -> Any:
    """At each level of OTLP, one field is repeated."""
    return next(getattr(message, f.name) for f in message.DESCRIPTOR.fields if f.is_repeated)


class _Converter:
    """Several times quicker than `MessageToDict`, and bounded."""

    def __init__(self, most_values: int) -> None:
        self._most = self._room = most_values
        self._attributes: dict[bytes, Document] = {}

    def convert(self, message: Any) -> Document:
        document = {}
        for field, value in message.ListFields():
            name, repeated, nested = _about(field)
            self._room -= len(value) if repeated else 1
            if self._room < 0:
                raise too_many_values(self._most, "message")
            if nested:
                convert = self._attribute if name == "attributes" else self.convert
                value = list(map(convert, value)) if repeated else convert(value)
            elif type(value) is bytes:
                value = value.hex() if name.endswith("Id") else base64.b64encode(value).decode()
            elif type(value) is float and not math.isfinite(value):
                value = None
            document[name] = value
        return document

    def _attribute(self, pair: Any) -> Document:
        """A message repeats most of its keys and scalars many times."""
        if known := self._attributes.get(data := pair.SerializeToString()):
            self._room -= 3
            return known
        room, converted = self._room, self.convert(pair)
        if room - self._room == 3:
            self._attributes[data] = converted
        return converted


@cache
def _about(field: Any) -> tuple[str, bool, bool]:
    """A descriptor builds its attributes afresh at each reading."""
    return field.json_name, field.is_repeated, bool(field.message_type)
