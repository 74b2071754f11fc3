"""Taking off what producers wrap around values: types, lists of pairs, and text that has fields."""

import base64
import re
import zlib
from collections.abc import Collection
from typing import Any

from kref.formats.json_text import (
    DEEPEST,
    Document,
    Refused,
    check_depth,
    check_values,
    parse_value,
    too_deep,
)
from kref.formats.lines import fields_of
from kref.formats.named import Named

DEEPEST_TEXT = 8
"""How many times text may hold more to read: JSON in a string in JSON is once."""
LINE_KEYS = frozenset({"message", "msg", "log", "line", "body", "MESSAGE", "textPayload", "_raw"})
"""Where log shippers put the line that they carry."""
MOST_GROWTH = 200
"""How many times its own size a message may come to, unzipped and with inherited fields."""

_TEXT_KEYS, _NESTED = LINE_KEYS | {"data"}, {dict, list}
_NUMBER, _WHOLE = (int, float), (int,)
_TYPES: dict[str, tuple[type, ...]] = {
    # Avro's JSON
    **dict.fromkeys(["int", "long"], _WHOLE),
    **dict.fromkeys(["float", "double"], _NUMBER),
    **dict.fromkeys(["string", "bytes"], (str,)),
    **{"boolean": (bool,), "array": (list,), "map": (dict,)},
    # DynamoDB
    **dict.fromkeys(["S", "N", "B"], (str,)),
    **dict.fromkeys(["L", "SS", "NS", "BS"], (list,)),
    **{"M": (dict,), "BOOL": (bool,), "NULL": (bool,)},
    # MongoDB's extended JSON
    **dict.fromkeys(["$numberInt", "$numberLong", "$numberDouble"], (str, *_NUMBER)),
    **dict.fromkeys(["$numberDecimal", "$oid", "$uuid", "$symbol"], (str,)),
    **{"$date": (str, int, dict), "$timestamp": (dict,)},
    # Protobuf's JSON for a `oneof`, as OpenTelemetry and Firestore write it
    **dict.fromkeys(["intValue", "integerValue", "doubleValue"], (str, *_NUMBER)),
    **dict.fromkeys(["stringValue", "timestampValue"], (str,)),
    **dict.fromkeys(["boolValue", "booleanValue"], (bool,)),
    **dict.fromkeys(["arrayValue", "kvlistValue", "mapValue"], (dict,)),
    "nullValue": (str, type(None)),
}
_INSIDE = {"$timestamp": "t", "arrayValue": "values", "kvlistValue": "values", "mapValue": "fields"}
_AVRO_NAME = re.compile(r"(?:[a-z_]\w*+\.){2,}+[A-Z]\w*+|(?:int|long)\.[a-z]++-[a-z]++").fullmatch
_DIGITS = re.compile(r"-?\d{1,19}").fullmatch

_PAIRS = (("key", "value"), ("Key", "Value"), ("name", "value"), ("Name", "Value"))
_NAMED_PAIRS = frozenset(
    {"labels", "tags", "attributes", "dimensions", "headers", "properties", "parameters", "fields"}
)
_JSON = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"', re.ASCII).match
BASE64_STARTS = ("eyJ", "H4sI")
"""Of `{"` and of gzip."""
_TYPE_KEYS = "|".join(map(re.escape, _TYPES)).encode()
_TYPED = re.compile(rb'\{\s*+"(?:(?:%b)"|[^"]*\.[A-Z]|(?:int|long)\.)' % _TYPE_KEYS).search


def may_be_wrapped(text: bytes) -> bool:
    """False for JSON with no type around a value, no list and no base64, however it is spelt."""
    return b"[" in text or b"\\u" in text or b'"data"' in text or bool(_TYPED(text))


def is_type(key: str) -> bool:
    """Whether an object with only this key may be a type around a value."""
    return key in _TYPES or ("." in key and bool(_AVRO_NAME(key)))


def may_be_pairs(key: str, item_keys: Collection[str]) -> bool:
    """Whether a list whose items have some of these keys may be a list of pairs."""
    return any(name in item_keys and value in item_keys for name, value in _pairs_under(key))


def pair_keys(key: str, items: list[Any]) -> tuple[str, str] | None:
    """The keys of each item's name and value, if this is a list of pairs."""
    for name, value in _pairs_under(key) if type(items[0]) is dict else ():
        allowed = {name, value, "type"}
        if all(
            type(item) is dict and type(item.get(name)) is str and allowed.issuperset(item)
            for item in items
        ) and any(value in item for item in items):
            return name, value
    return None


def _pairs_under(key: str) -> tuple[tuple[str, str], ...]:
    """An order's items may have a name and a value too, so there the list's own key must agree."""
    return _PAIRS if key.lower() in _NAMED_PAIRS else _PAIRS[:2]


def too_much_text() -> Refused:
    return Refused(
        f"expected text or envelopes nested at most {DEEPEST_TEXT} deep, got more; "
        "have the producer encode the record once"
    )


class Wrappers:
    """Opens the documents of one message at a time, in place. What is `named` stays as it is."""

    def __init__(self, named: Named, most_values: int, most_bytes: int) -> None:
        self._named, self._most_values, self._most_bytes = named, most_values, most_bytes
        self._changed, self._room = False, 0

    def begin(self, message: bytes) -> None:
        """All that one message unzips to shares one limit."""
        self._room = min(self._most_bytes, MOST_GROWTH * len(message))

    def gunzip(self, data: bytes) -> bytes | None:
        """None if it is damaged."""
        try:
            plain = (unzip := zlib.decompressobj(wbits=31)).decompress(data, max(self._room, 0) + 1)
        except zlib.error:
            return None
        self._room -= len(plain)
        if self._room < 0:
            raise Refused(
                f"expected a message that unzips to at most {MOST_GROWTH} times its size and "
                f"{self._most_bytes:,} bytes, got more; send smaller messages"
            )
        return plain if unzip.eof and not unzip.unused_data else None

    def open(self, document: Document, texts: int) -> bool:
        """Say whether anything changed. `texts` is how deep in text the document already is."""
        self._changed = False
        self._open_object(document, 1, texts, carries=True)
        return self._changed

    def _open_object(self, part: Document, depth: int, texts: int, *, carries: bool) -> None:
        opened = {}
        for key, value in part.items():
            if type(value) is str:
                if "{" not in value and key not in _TEXT_KEYS:
                    continue
            elif type(value) not in _NESTED:
                continue
            if depth == 1 and key in self._named.ignored:
                continue
            new = self._opened(key, value, depth, texts)
            if carries and key in LINE_KEYS and type(new) is str and (fields := fields_of(new)):
                new = self._opened_text(key, fields, depth, texts)
            if new is not value:
                opened[key] = new
        for key, new in opened.items():
            self._changed = True
            if key in self._named.texts and type(part[key]) is str:
                inner = new.items() if type(new) is dict else ()
                part.update((f"{key}.{name}", value) for name, value in inner)
            else:
                part[key] = new

    def _opened(self, key: str, value: Any, depth: int, texts: int) -> Any:
        kind = type(value)
        if kind is str:
            inner = self._json_in(key, value)
            return value if inner is None else self._opened_text(key, inner, depth, texts)
        if kind is not dict and kind is not list:
            return value
        if depth >= DEEPEST:
            raise too_deep()
        if kind is list:
            return self._opened_list(key, value, depth, texts)
        if len(value) == 1:
            ((name, inner),) = value.items()
            typed = type(inner) in _TYPES[name] if name in _TYPES else is_type(name)
            if typed and not self._named.has(key, name.partition(".")[0]):
                return self._opened(key, _untyped(name, inner), depth + 1, texts)
        self._open_object(value, depth + 1, texts, carries=False)
        return value

    def _opened_list(self, key: str, items: list[Any], depth: int, texts: int) -> Any:
        if items and (pair := pair_keys(key, items)):
            name, value = pair
            if not any(self._named.has(key, "*", each) for each in pair):
                named = {item[name]: item.get(value) for item in items}
                self._open_object(named, depth + 1, texts, carries=False)
                return named
        if not {dict, list, str}.isdisjoint(map(type, items)):
            for at, item in enumerate(items):
                if (new := self._opened("*", item, depth + 1, texts)) is not item:
                    items[at], self._changed = new, True
        return items

    def _opened_text(self, key: str, inner: Any, depth: int, texts: int) -> Any:
        if texts >= DEEPEST_TEXT:
            raise too_much_text()
        if type(inner) is list:
            return self._opened_list(key, inner, depth, texts + 1)
        self._open_object(inner, depth + 1, texts + 1, carries=True)
        return inner

    def _json_in(self, key: str, text: str) -> Any:
        """None if the text is anything else, such as JSON that a shipper has cut short."""
        if key == "data" and text.startswith(BASE64_STARTS):
            try:
                data = base64.b64decode(text, validate=True)
            except ValueError:
                return None
            data = data if text[0] == "e" else self.gunzip(data) or b""
        elif _JSON(text):
            data = text.encode(errors="surrogatepass")
        else:
            return None
        check_values(data, self._most_values, "message")
        check_depth(data)
        try:
            inner = parse_value(data)
        except Refused:
            return None
        return inner if type(inner) in (dict, list) else None


def _untyped(name: str, value: Any) -> Any:
    if name in _INSIDE:
        return value.get(_INSIDE[name])
    if name in ("NULL", "nullValue"):
        return None
    is_number = name == "N" or name.startswith(("$number", "int"))
    return int(value) if is_number and type(value) is str and _DIGITS(value) else value
