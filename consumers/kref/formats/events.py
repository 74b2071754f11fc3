"""The events in one message, whatever its format. This defines what a message means.

`Parser` reads plain records faster, and must always agree with it.
"""

import json
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec

from kref.formats import batches, otlp
from kref.formats.envelopes import may_be_envelope
from kref.formats.json_text import (
    DEEPEST,
    Document,
    Refused,
    check_depth,
    check_values,
    is_json,
    is_whole,
    not_an_object,
    parse,
    parse_events,
)
from kref.formats.lines import as_plain, may_have_fields, read_line
from kref.formats.named import Named
from kref.formats.tables.headed import HeadedTable, has_fields_header
from kref.formats.unwrap import Unwrapper
from kref.formats.wrappers import (
    DEEPEST_TEXT,
    LINE_KEYS,
    MOST_GROWTH,
    Wrappers,
    may_be_wrapped,
    too_much_text,
)
from kref.schemas.frame import Frame
from kref.schemas.record import LINE
from kref.schemas.settings import Settings

MOST_EVENTS = 100_000
RECORDS_WORTH = 100
"""A message of many events may hold this many times the values that one record may."""
GZIP = b"\x1f\x8b"
STRAY = "expected a JSON object, got text that is not JSON; have the producer write JSON"

_LEAST_ROOM, _MOST_ROOM = 2**16, 2**27
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f\x7f]")
_LINE = re.compile(rb"\S[^\n]*+")
_MAY_HOLD_MANY = re.compile(rb'\[\s*+(?:\{|"\{|\[\s*+[{"\d])|\}\s*\n\{')

_PLAIN = b'{"message":"%%b","%b":true}' % LINE.encode()
_STAMPED = b'{"time":"%b","level":%b,' + _PLAIN[1:]
_NESTED = frozenset({dict, list})
_encode = msgspec.json.Encoder().encode


class Event(NamedTuple):
    """A record, or the reason why it is not one. A tombstone has neither."""

    text: bytes
    """As a message of its own, which reads as this event again."""
    record: Document | None
    fault: str = ""


class Events:
    """Reads messages under one frame, which says whether lines of text are records or strays."""

    def __init__(self, settings: Settings, frame: Frame | None, unwrapper: Unwrapper) -> None:
        self._unwrapper = unwrapper
        self._most_bytes, self._most_values = settings.max_message_bytes, settings.max_record_values
        self._most_in_message = RECORDS_WORTH * self._most_values
        self._shortest_limit = min(self._most_bytes, self._most_values // 2)
        self._opens = settings.envelope == "auto"
        self._named = Named(settings, frame)
        self._wrappers = Wrappers(self._named, self._most_in_message, self._most_bytes)
        self._takes_lines = frame is None or LINE in frame.left_out

    def read(self, message: bytes) -> list[Event]:
        """Takes time and memory in proportion to the message's size."""
        events: list[Event] = []
        room = most = min(_LEAST_ROOM + MOST_GROWTH * len(message), _MOST_ROOM)
        try:
            for found in self._in_message(message):
                events.append(event := found if type(found) is Event else self._checked(found))
                room -= len(event.text)
                if room < 0:
                    raise Refused(
                        f"expected events of at most {most:,} bytes in all, with the fields that "
                        "they share, got more; send fewer in a message"
                    )
                if len(events) > MOST_EVENTS:
                    raise Refused(
                        f"expected at most {MOST_EVENTS:,} events in a message, got more; "
                        "send smaller batches"
                    )
        except Refused as refusal:
            return [Event(message, None, str(refusal))]
        return events

    def line_as_json(self, message: bytes) -> bytes | None:
        """A message that is one short line of text, as a record that reads as the line would."""
        if not self._takes_lines or len(message) > self._shortest_limit:
            return None
        if plain := as_plain(message):
            time, level = plain.group("time", "level")
            if not time:
                return _PLAIN % message
            return _STAMPED % (time, b'"%b"' % level if level else b"null", message)
        try:
            line = message.decode().strip("\r\n ")
        except UnicodeError:
            return None
        if not (line and line.isprintable()) or (line[:1] in '["' and is_json(line.encode())):
            return None
        record = read_line(line)
        record[LINE] = True
        return _encode(record)

    def replaces(self, key: str) -> bool:
        """Whether JSON in the text at this key of a record simply takes the text's place."""
        return key not in self._named.texts and key not in self._named.ignored

    def _checked(self, record: Any) -> Event:
        try:
            text = _encode(record)
        except UnicodeError:
            return _undecodable(record)
        try:
            check_values(text, self._most_values)
            check_depth(text)
        except Refused as refusal:
            return Event(text, None, str(refusal))
        return Event(text, record)

    def _in_message(self, message: bytes) -> Iterable[Document | Event]:
        data = self._unwrapper.unframe(message)
        self._wrappers.begin(message)
        if data.startswith(GZIP):
            if (plain := self._wrappers.gunzip(data)) is None:
                raise Refused(
                    "expected one whole gzip stream, got a damaged one; compress it again"
                )
            data = plain.removeprefix(BOM_UTF8)
        if data.startswith(b"\n") and otlp.is_protobuf(data):
            return self._in_value(otlp.from_protobuf(data, self._most_in_message), 0)
        return self._in_text(data, 0)

    def _in_text(self, data: bytes, depth: int) -> Iterable[Document | Event]:
        first, more, _ = data.strip().partition(b"\n")
        if is_json(first):
            if more and is_whole(first):
                return self._in_lines(data, depth)
            return self._in_json(data, depth)
        if first and not _BINARY.search(data):
            if more and has_fields_header(text := data.decode(errors="surrogateescape")):
                return _in_table(text)
            if self._takes_lines and more:
                return self._in_lines(data, depth)
            if self._takes_lines:
                return self._in_line(first, depth)
        elif first and self._takes_lines and data.isascii():
            raise Refused(
                "expected JSON or a line of text, got control characters; "
                "have the producer write text or use a Schema Registry"
            )
        check_values(data, self._most_values)
        return [parse(data)]  # Only to say what is wrong.

    def _in_lines(self, data: bytes, depth: int) -> Iterator[Document | Event]:
        for line in _LINE.finditer(data):
            try:
                yield from self._in_text(line[0], depth)
            except Refused as refusal:
                yield Event(line[0], None, str(refusal))

    def _in_line(self, line: bytes, depth: int) -> Iterable[Document | Event]:
        try:
            record = read_line(line.decode())
        except UnicodeError:
            return [parse(line)]
        record[LINE] = True
        return self._in_record(record, depth)

    def _in_json(self, text: bytes, depth: int) -> Iterable[Document | Event]:
        if len(text) > self._most_values and _MAY_HOLD_MANY.search(text):
            check_values(text, self._most_in_message, "message")
        else:
            check_values(text, self._most_values)
        if (record := self._unwrapper.open(text)) is None:
            return [Event(text, None)]
        if record is not text:
            return self._in_json(record, _deeper(depth))
        return self._in_value(parse_events(text), depth)

    def _in_value(self, value: Any, depth: int) -> Iterable[Document | Event]:
        if type(value) is list and batches.is_reading(value) and type(value[1]) is dict:
            value = batches.as_record(value)
        if type(value) is dict:
            return self._in_record(value, depth)
        if type(value) is str and (self._takes_lines or value.lstrip()[:1] in ("{", "[")):
            return self._in_text(value.encode(errors="surrogatepass"), _deeper(depth))
        if type(value) is list and (not value or any(map(_is_event, value))):
            return self._in_each(value, depth)
        raise not_an_object(value)

    def _in_record(self, record: Document, depth: int) -> Iterable[Document | Event]:
        if not self._opens:
            return [record]
        flat = _NESTED.isdisjoint(map(type, record.values()))
        # Splitting first lets a fault in one event's wrappers cost that event alone.
        items = None if flat else self._split(record)
        if items is None and self._wrappers.open(record, depth):
            items = self._split(record)
        return [record] if items is None else self._in_each(items, depth)

    def _split(self, record: Document) -> Iterator[Any] | None:
        if (events := otlp.events(record)) and not any(map(self._named.has_list, record)):
            return events
        return batches.split(record, self._named.has_list, self._opened)

    def _if_plain(self, record: Document) -> Event | None:
        """Most events of a batch hold nothing to open, which their text shows sooner."""
        text = _encode(record)
        if b"\\" in text or may_be_wrapped(text) or len(text) > self._most_values:
            return None
        for key in LINE_KEYS.intersection(record):
            if type(line := record[key]) is str and may_have_fields(line):
                return None
        return Event(text, record) if text.count(b"{") < DEEPEST else None

    def _opened(self, item: Any) -> Any:
        """An item without its envelope, which the fields around its list would disguise."""
        if type(item) is dict and may_be_envelope(item):
            try:
                return parse(self._unwrapper.open(_encode(item)) or b"{}")
            except (Refused, UnicodeError):
                pass
        return item

    def _in_each(self, items: Iterable[Any], depth: int) -> Iterator[Document | Event]:
        for item in items:
            try:
                if not _is_event(item):
                    raise not_an_object(item)
                if type(item) is dict and self._opens and may_be_envelope(item):
                    found = iter(self._in_json(_encode(item), depth))
                elif type(item) is dict and (event := self._if_plain(item)):
                    yield event
                    continue
                else:
                    found = iter(self._in_value(item, depth))
                # An empty batch among the items is a tombstone, and so counts towards the limits.
                yield Event(_encode(item), None) if (first := next(found, None)) is None else first
                yield from found
            except Refused as refusal:
                yield Event(_as_sent(item), None, str(refusal))
            except UnicodeError:
                yield _undecodable(item)


def is_line(message: bytes) -> bool:
    """Whether this is text that is a record or a stray, as the rest of its stream decides."""
    text = message.removeprefix(BOM_UTF8).strip()
    if not text or is_json(text.partition(b"\n")[0]) or _BINARY.search(text):
        return False
    return not (b"\n" in text and has_fields_header(text.decode(errors="replace")))


def _is_event(item: Any) -> bool:
    """An object, JSON in a string, or a list of more."""
    if type(item) is list:
        return any(type(each) is dict for each in item)
    return type(item) is dict or (type(item) is str and item.lstrip().startswith("{"))


def _in_table(text: str) -> Iterator[Document | Event]:
    table = HeadedTable()
    for line in text.lstrip().split("\n"):
        try:
            if (row := table.read(line)) is not None:
                yield row
        except Refused as refusal:
            yield Event(line.encode(errors="surrogateescape"), None, str(refusal))


def _deeper(depth: int) -> int:
    if depth >= DEEPEST_TEXT:
        raise too_much_text()
    return depth + 1


def _undecodable(item: Any) -> Event:
    fault = "expected an event in UTF-8, got other bytes; have the producer write UTF-8"
    return Event(_as_sent(item), None, fault)


def _as_sent(item: Any) -> bytes:
    text = json.dumps(item, ensure_ascii=False, separators=(",", ":"))
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeError:
        return text.encode(errors="backslashreplace")
