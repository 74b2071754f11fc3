"""Protobuf bodies as JSON, with fields under the names that the `.proto` file gives them."""

from collections.abc import Sequence
from functools import cache, partial
from itertools import compress, repeat
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import msgspec
import numpy as np
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from kref.formats.descriptors import find_message, load_file, parser_of_many
from kref.formats.json_text import Refused, too_many_values
from kref.formats.logical import Convert, decimal, instant
from kref.formats.trees import DEEPEST, MOST_COLUMNS, Tree, with_gaps
from kref.records.columns import Coder, as_numbers
from kref.records.scalars import Coded
from kref.records.tabular import Column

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
_SCALARS = frozenset({int, str, bool, type(None)})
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
        self._untabled: set[bytes] = set()
        """The indexes of the types that `read_many` has given up on."""
        self._parser_of_many = cache(parser_of_many)
        self._last: tuple[bytes, Any, Convert] | None = None

    def read(self, body: bytes) -> bytes:
        indexes, message_class, convert = self._type_of(body)
        # Only a guard against a few bytes that stand for very many defaults, and so generous:
        # the exact limit is applied to the JSON.
        self._budget = 8 * self._most_values
        try:
            return msgspec.json.encode(convert(message_class.FromString(body[len(indexes) :])))
        except (DecodeError, RecursionError, UnicodeError):
            raise ValueError("Protobuf that is damaged, breaks off or is nested too deep") from None

    def read_many(self, bodies: Sequence[bytes]) -> Tree | None:
        """As columns, if all are sound and of one type, and none has a list or a map."""
        self._budget = MOST_COLUMNS
        try:
            indexes, message_class, _ = self._type_of(bodies[0])
            if indexes in self._untabled or not all(map(bytes.startswith, bodies, repeat(indexes))):
                return None
            rest = list(map(itemgetter(slice(len(indexes), None)), bodies))
            message = message_class.DESCRIPTOR
            return self._tree(message, self._parser_of_many(message)(rest))
        except Refused:
            self._untabled.add(indexes)
        except (DecodeError, ValueError):
            pass
        return None

    def _type_of(self, body: bytes) -> tuple[bytes, Any, Convert]:
        if self._last is None or not body.startswith(self._last[0]):
            message, end = find_message(self._file, body)
            self._last = (body[:end], GetMessageClass(message), self._converter(message))
        return self._last

    def _tree(self, message: Any, values: list[Any], depth: int = 0) -> Tree:
        if depth > DEEPEST or message.full_name in (*_TRANSPARENT, *_WELL_KNOWN):
            raise Refused("it is no table")
        self._spend(len(message.fields))
        tree: Tree = {}
        for field in sorted(message.fields, key=self._is_converted):
            own, present = values, b""
            if field.has_presence:
                present = bytes(map(methodcaller("HasField", field.name), values))
                own = list(compress(values, present))
            if own:
                column = self._column(field, list(map(attrgetter(field.name), own)), depth)
                mask = np.frombuffer(present, bool)
                tree[field.name] = column if mask.all() else with_gaps(column, mask)
        return tree

    def _column(self, field: Any, values: list[Any], depth: int) -> Column | Tree:
        inner = field.message_type
        if field.is_repeated or (inner and inner.full_name == "google.type.Money"):
            raise Refused("it is no table")
        if inner and inner.full_name not in _WELL_KNOWN:
            return self._tree(inner, values, depth + 1)
        if field.type in (field.TYPE_DOUBLE, field.TYPE_FLOAT):
            return as_numbers(values)
        if field.type == field.TYPE_STRING:
            coded = Coded((coder := Coder(empty=None)).codes(values), coder.distinct)
            if bytes not in map(type, coded.texts):  # proto2 gives those for what is not UTF-8.
                return coded
        if convert := self._value_converter(field):
            values = list(map(convert, values))
        if not _SCALARS.issuperset(map(type, values)):  # Bytes become base64, and NaN null.
            values = msgspec.json.decode(msgspec.json.encode(values))
        return values

    def _is_converted(self, field: Any) -> bool:
        return bool(field.has_presence or self._field_converter(field))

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
            if self._is_converted(field):
                others.append((field.name, field.has_presence, self._field_converter(field)))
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
