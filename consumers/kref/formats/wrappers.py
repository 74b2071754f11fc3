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
from kref.schemas.frame import Frame, NominalField
from kref.schemas.settings import Settings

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


def gunzip(data: bytes, most: int) -> bytes:
    """Raises `Refused` if it is damaged, or comes to more than `most` bytes."""
    most = min(most, MOST_GROWTH * len(data))
    try:
        plain = (unzip := zlib.decompressobj(wbits=31)).decompress(data, most + 1)
    except zlib.error:
        plain = b""
    if len(plain) > most:
        raise Refused(
            f"expected at most {most:,} bytes once unzipped, got more; send smaller messages"
        )
    if not unzip.eof or unzip.unused_data:
        raise Refused("expected one whole gzip stream, got a damaged one; compress it again")
    return plain


class Wrappers:
    """Opens documents in place. What a setting or the frame names by its wrapped path stays so."""

    def __init__(self, settings: Settings, frame: Frame | None, most_values: int) -> None:
        self._changed = False
        self._most_values, self._most_bytes = most_values, settings.max_message_bytes
        wanted = [*settings.field, *settings.nominal, *settings.keep]
        wanted += filter(None, [settings.label, settings.time])
        given = [_steps(path) for path in (*wanted, *settings.ignore)]
        fitted = [_steps(path) for path in (frame.kinds if frame else ())]
        self._named = {
            steps[at : at + length]
            for steps in (*given, *fitted)
            for length in (2, 3)
            for at in range(len(steps) - 1)
        }
        """Each two and three keys in a row, with `*` for an index."""
        self._texts = {path.rpartition(".")[2] for path in wanted}
        self._texts.update(_steps(path)[-2] for path in wanted if path.endswith(".template"))
        self._texts.update(
            field.name.rpartition(".")[2]
            for field in (frame.fields if frame else ())
            if isinstance(field, NominalField) and not field.name.endswith(".template")
            if any(_JSON(text) or fields_of(text) for text in field.categories)
        )
        """Keys whose text is wanted as it came. Its fields go beside it."""
        lists = [steps for steps in fitted if "*" in steps]
        # A frame that also has the items' fields at the top was fitted to the events.
        split = {_head(s) for s in lists if s[s.index("*") + 1 :] in fitted}
        self._lists = {_head(steps) for steps in lists if steps[-1] != "*"} - split
        self._lists.update(map(_head, (steps for steps in given if "*" in steps)), settings.ignore)

    def names_list(self, path: str) -> bool:
        """Whether the list at this path is referred to as a part of its record."""
        return any(path == name or path.startswith(f"{name}.") for name in self._lists)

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
            new = self._opened(key, value, depth, texts)
            if carries and key in LINE_KEYS and type(new) is str and (fields := fields_of(new)):
                new = self._opened_text(key, fields, depth, texts)
            if new is not value:
                opened[key] = new
        for key, new in opened.items():
            self._changed = True
            if key in self._texts and type(part[key]) is str:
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
            if typed and (key, name.partition(".")[0]) not in self._named:
                return self._opened(key, _untyped(name, inner), depth + 1, texts)
        self._open_object(value, depth + 1, texts, carries=False)
        return value

    def _opened_list(self, key: str, items: list[Any], depth: int, texts: int) -> Any:
        if items and (pair := pair_keys(key, items)):
            name, value = pair
            if self._named.isdisjoint([(key, "*", name), (key, "*", value)]):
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
            data = data if text[0] == "e" else gunzip(data, self._most_bytes)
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


def _steps(path: str) -> tuple[str, ...]:
    return tuple("*" if key.isdecimal() else key for key in path.split("."))


def _head(steps: tuple[str, ...]) -> str:
    return ".".join(steps[: steps.index("*")])
