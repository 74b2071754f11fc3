"""Records inside Kafka Connect, Debezium and CloudEvents envelopes."""

import base64
from collections.abc import Collection
from typing import Any, Literal

import msgspec
from msgspec import Raw

from kref.formats.json_text import Refused, check_depth, parse, repair
from kref.formats.logical import Convert, converter

_NULL = Raw(b"null")
_MOST_SCHEMA_BYTES = 2**22


class _Connect(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    schema: Raw
    payload: Raw


class _Origin(msgspec.Struct, gc=False):
    connector: str
    ts_ms: int | None = None


class _Change(msgspec.Struct, gc=False):
    op: Literal["c", "r", "u", "d", "t", "m"]
    source: _Origin
    before: Raw = Raw()
    after: Raw = Raw()


class _CloudEvent(msgspec.Struct, gc=False):
    specversion: Literal["1.0", "0.3"]
    id: str
    source: str
    type: str
    subject: str | None = None
    time: str | None = None
    data: Raw = _NULL
    data_base64: str | None = None
    iodebeziumop: str | None = None


class _Rows(msgspec.Struct, gc=False):
    before: Raw = Raw()
    after: Raw = Raw()


_CONNECT = msgspec.json.Decoder(_Connect)
_CHANGE = msgspec.json.Decoder(_Change)
_CLOUD_EVENT = msgspec.json.Decoder(_CloudEvent)
_ROWS = msgspec.json.Decoder(_Rows)


def may_be_envelope(keys: Collection[str]) -> bool:
    """Whether an object with some of these keys could be an envelope."""
    return (
        "specversion" in keys
        or ("payload" in keys and "schema" in keys)
        or ("op" in keys and "source" in keys)
    )


class Envelopes:
    """Opens envelopes without parsing the records in them, where that can be done."""

    def __init__(self) -> None:
        self._converters: dict[bytes, Convert | bool] = {}
        self._schema_bytes = 0

    def open(self, text: bytes) -> bytes | None:
        """The record's JSON: `text` itself if it is no envelope, or None for a tombstone."""
        # In the order in which Debezium's converters nest them.
        if b'"specversion"' in text and (event := _read(_CLOUD_EVENT, text)):
            attributes = {
                "__id": event.id,
                "__source": event.source,
                "__type": event.type,
                "__subject": event.subject,
                "__time": event.time,
            }
            record = self._open_connect(_data_of(event)) or b"{}"
            if event.iodebeziumop in ("c", "r", "u", "d") and (rows := _read(_ROWS, record)):
                attributes["__op"] = event.iodebeziumop
                record = _row_of(rows, event.iodebeziumop)
            return _with(_open_change(record), msgspec.json.encode(attributes)[1:-1])
        payload = self._open_connect(text)
        return payload and _open_change(payload)

    def _open_connect(self, text: bytes) -> bytes | None:
        if b'"payload"' not in text or not (envelope := _read(_CONNECT, text)):
            return text
        schema, payload = bytes(envelope.schema), bytes(envelope.payload)
        convert = self._converters.get(schema)
        if convert is None:
            if self._schema_bytes > _MOST_SCHEMA_BYTES:
                self._converters, self._schema_bytes = {}, 0
            convert = self._converters[schema] = _read_connect_schema(schema)
            self._schema_bytes += len(schema) + 100
        if convert is False:
            return text
        if payload == b"null":
            return None
        return payload if convert is True else msgspec.json.encode(convert(parse(payload)))


def _read(decoder: msgspec.json.Decoder[Any], text: bytes) -> Any:
    """The envelope, or None if `text` is some other JSON."""
    try:
        return decoder.decode(text)
    except msgspec.ValidationError:
        return None
    except (ValueError, RecursionError):
        check_depth(text)
    try:
        return decoder.decode(repair(text))
    except msgspec.ValidationError:
        return None


def _open_change(text: bytes) -> bytes:
    if b'"connector"' not in text or not (change := _read(_CHANGE, text)):
        return text
    if change.op in "tm" and change.source.ts_ms is not None:
        raise Refused(
            "expected a Debezium change to a row, got a truncation or a logical message; "
            "nothing needs doing, as it has no row to project"
        )
    if change.op in "tm" or not (change.before or change.after):
        return text
    members = b'"__op":"%b"' % change.op.encode()
    if change.source.ts_ms is not None:
        members += b',"__source_ts_ms":%d' % change.source.ts_ms
    return _with(_row_of(change, change.op), members)


def _row_of(change: _Change | _Rows, op: str) -> bytes:
    row = bytes(change.before if op == "d" else change.after)
    if row.startswith(b'"'):  # MongoDB's connector sends each document as a string.
        row = parse(b'{"":%b}' % row)[""].strip().encode()
    return b"{}" if row in (b"", b"null") else row


def _data_of(event: _CloudEvent) -> bytes:
    if event.data_base64 is None:
        return bytes(event.data)
    try:
        data = base64.b64decode(event.data_base64).strip()
    except ValueError:
        data = b""
    if not data.startswith(b"{"):
        raise Refused(
            "expected a JSON object in the CloudEvent's data_base64, got other bytes; "
            "send the data as JSON, or set --envelope none to read the attributes alone"
        )
    return data


def _with(record: bytes, members: bytes) -> bytes:
    """The record with more members, which its own override. What is no object becomes `data`."""
    if not record.startswith(b"{"):
        return b'{%b,"data":%b}' % (members, record)
    rest = record[1:].lstrip()
    return b"{%b%b%b" % (members, b"" if rest.startswith(b"}") else b",", rest)


def _read_connect_schema(text: bytes) -> Convert | bool:
    """How to convert a payload: True if it needs nothing, False if this is no Connect schema."""
    if text == b"null":
        return True
    schema = parse(text) if text.startswith(b"{") else {}
    is_struct = schema.get("type") == "struct" and isinstance(schema.get("fields"), list)
    parts = {"map": "keys", "array": "items", "string": "optional"}.get(str(schema.get("type")))
    if is_struct or parts in schema:
        return _connect_converter(schema) or True
    return False


def _connect_converter(schema: Any) -> Convert | None:
    if not isinstance(schema, dict):
        return None
    parameters = schema.get("parameters")
    scale = parameters.get("scale", 0) if isinstance(parameters, dict) else 0
    name = schema.get("name")
    if "." in str(name) and (convert := converter(name, scale)):
        return convert
    if each := _connect_converter(schema.get("items") or schema.get("values")):
        return lambda values: _convert_each(each, values)
    fields = schema.get("fields")
    converters = [
        (str(field.get("field")), convert)
        for field in (fields if isinstance(fields, list) else ())
        if (convert := _connect_converter(field))
    ]

    def convert_fields(record: Any) -> Any:
        if isinstance(record, dict):
            for key, convert in converters:
                if record.get(key) is not None:
                    record[key] = convert(record[key])
        return record

    return convert_fields if converters else None


def _convert_each(convert: Convert, values: Any) -> Any:
    if isinstance(values, dict):
        return {key: convert(value) for key, value in values.items()}
    return list(map(convert, values)) if isinstance(values, list) else values
