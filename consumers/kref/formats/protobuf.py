"""Protobuf bodies as JSON, with fields under the names that the `.proto` file gives them."""

from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from kref.formats.descriptors import find_message, load_file
from kref.formats.json_text import too_many_values
from kref.formats.logical import Convert, decimal, instant

_WRAPPERS = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
_WELL_KNOWN: dict[str, Convert] = {
    **{f"google.protobuf.{name}Value": attrgetter("value") for name in _WRAPPERS},
    "google.protobuf.Timestamp": lambda at: instant(at.seconds * 10**9 + at.nanos, 10**9),
    "google.protobuf.Duration": lambda span: span.seconds + span.nanos / 1e9,
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.type.Decimal": attrgetter("value"),
    "google.type.Money": lambda money: {
        "currency_code": money.currency_code,
        "amount": money.units + money.nanos / 1e9,
    },
    "confluent.type.Decimal": lambda number: decimal(number.value, number.scale),
}
_TRANSPARENT = ("google.protobuf.Struct", "google.protobuf.ListValue", "google.protobuf.Value")
"""Messages that stand for whichever one of their fields is set."""


class ProtobufReader:
    """Raises `ValueError` for a schema that it cannot use.

    A field without presence reads as its default, which the wire leaves out: 0 is not missing.
    """

    def __init__(self, files: FileDescriptorSet, most_values: int) -> None:
        self._file = load_file(files)
        self._most_values = most_values
        self._budget = 0
        self._converters: dict[str, Convert] = dict(_WELL_KNOWN)
        self._last: tuple[bytes, Any, Convert] | None = None

    def read(self, body: bytes) -> bytes:
        if self._last is None or not body.startswith(self._last[0]):
            message, end = find_message(self._file, body)
            self._last = (body[:end], GetMessageClass(message), self._converter(message))
        indexes, message_class, convert = self._last
        # Only a guard against a few bytes that stand for very many defaults, and so generous:
        # the exact limit is applied to the JSON.
        self._budget = 8 * self._most_values
        try:
            return msgspec.json.encode(convert(message_class.FromString(body[len(indexes) :])))
        except (DecodeError, RecursionError, UnicodeError):
            raise ValueError("Protobuf that is damaged, breaks off or is nested too deep") from None

    def _spend(self, values: int) -> None:
        self._budget -= values
        if self._budget < 0:
            raise too_many_values(self._most_values)

    def _converter(self, message: Any) -> Convert:
        if message.full_name not in self._converters:
            self._converters[message.full_name] = self._build(message)
        return self._converters[message.full_name]

    def _build(self, message: Any) -> Convert:
        plain: list[str] = []
        others: list[tuple[str, bool, Convert | None]] = []
        for field in message.fields:
            convert = self._field_converter(field)
            if convert or field.has_presence:
                others.append((field.name, field.has_presence, convert))
            else:
                plain.append(field.name)
        # The extra names make the result a tuple even of no field or of one.
        get_plain = attrgetter(*plain, "DESCRIPTOR", "DESCRIPTOR")
        width = len(message.fields)

        def to_dict(value: Any) -> dict[str, Any]:
            self._spend(width)
            record = dict(zip(plain, get_plain(value), strict=False))
            for name, has_presence, convert in others:
                if not has_presence or value.HasField(name):
                    inner = getattr(value, name)
                    record[name] = convert(inner) if convert else inner
            return record

        if message.full_name in _TRANSPARENT:
            return lambda value: next(iter(to_dict(value).values()), None)
        return to_dict

    def _field_converter(self, field: Any) -> Convert | None:
        message = field.message_type
        if message and message.GetOptions().map_entry:
            return partial(self._to_object, self._value_converter(message.fields_by_name["value"]))
        convert = self._value_converter(field)
        return partial(self._to_array, convert) if field.is_repeated else convert

    def _value_converter(self, field: Any) -> Convert | None:
        if message := field.message_type:
            # Looked up on use, since a type may contain itself.
            return lambda value: self._converter(message)(value)
        if not (enum := field.enum_type):
            return None
        if enum.full_name == "google.protobuf.NullValue":
            return lambda _: None
        names = {value.number: value.name for value in reversed(enum.values)}
        return lambda number: names.get(number, number)

    def _to_array(self, convert: Convert | None, items: Any) -> list[Any]:
        self._spend(len(items))
        return list(map(convert, items) if convert else items)

    def _to_object(self, convert: Convert | None, entries: Any) -> dict[str, Any]:
        self._spend(len(entries))
        return {
            str(key).lower() if isinstance(key, bool) else str(key): (
                convert(entries[key]) if convert else entries[key]
            )
            for key in entries
        }
