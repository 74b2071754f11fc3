"""Telling a batch of events from a record that merely holds a list, such as an order's items.

The rule goes by keys and types, never by a list's length, so a stream's messages all go one way.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Literal

from kref.formats.json_text import Document
from kref.formats.wrappers import pair_keys
from kref.records.names import hints, word_set, words
from kref.records.times import EARLIEST

_Role = Literal["time", "id", "count", "origin", "context", "content"]


_BATCHES = word_set(
    "batch records metrics spans series timeseries streams samples readings measurements "
    "observations datapoints"
)
"""Lists that hold events whoever sends them."""
_EVENTS = word_set("events logs data rows entries payload")
"""Lists that hold events, unless they are the history of something that has an id."""
_RESULTS = word_set("result results hits features alerts values points messages")
"""Lists that hold events, unless the object is one itself, with a time."""
_OF_NUMBERS = word_set(
    "series samples readings measurements observations data values points payload"
)
_COUNTS = word_set("count version v page pages offset limit seq sequence interval next cursor took")
_ORIGINS = word_set(
    "batch device sensor host hostname agent source app application service gateway instance node "
    "producer region zone env environment cluster site"
)
_CONTEXTS = word_set(
    "context metadata meta common resource labels tags attributes header headers bbox links "
    "pagination stream metric"
)
_OTHERS_IDS = word_set(
    "request client account tenant project stream message correlation trace schema"
)
"""Ids that a batch may carry, and so may an order."""
_CLOCKS = word_set("time timestamp ts t datetime")
_DEEPEST = 3


def split(
    document: Document, is_named: Callable[[str], bool], opened: Callable[[Any], Any]
) -> Iterator[Any] | None:
    """The events, each with the fields around its list. None if the document is one record.

    A list stays where `is_named` says that a setting or the frame refers to it by its path.
    `opened` takes an item out of its envelope.
    """
    lists: list[tuple[tuple[str, ...], list[Any]]] = []
    beside: set[_Role] = set()
    if not _survey(document, (), lists, beside):
        return None
    lists = [each for each in lists if each[1]] or lists
    if len(lists) != 1:
        return None
    ((path, items),) = lists
    if not _is_batch(path[-1], items, beside) or is_named(".".join(path)):
        return None
    outer = _without(document, path)
    return (_inherit(outer, as_record(opened(item))) for item in items)


def is_measurement(key: str) -> bool:
    """Whether a number under this key shows that its object is a record, and no batch."""
    return _role(key) == "content"


def may_be_events(key: str) -> bool:
    """Whether even an empty list under this key can make its object a batch."""
    return _list_name(key) in (_BATCHES | _EVENTS) - _OF_NUMBERS


def _is_batch(key: str, items: list[Any], beside: set[_Role]) -> bool:
    name = _list_name(key)
    if name in _BATCHES or beside <= {"count", "origin", "time"}:
        return True
    if "id" in beside:
        return False
    if name in _EVENTS:
        return True
    return "time" not in beside and (name in _RESULTS or any(map(_is_timed, items[:8])))


def _survey(
    part: Document,
    path: tuple[str, ...],
    lists: list[tuple[tuple[str, ...], list[Any]]],
    beside: set[_Role],
) -> bool:
    """Gather the lists of records and the roles of all else. False at the first measurement."""
    for key, value in part.items():
        kind, role = type(value), _role(key)
        if kind is list and (_are_records(key, value) if value else may_be_events(key)):
            lists.append(((*path, key), value))
        elif kind is dict and role not in ("context", "origin"):
            if len(path) >= _DEEPEST or not _survey(value, (*path, key), lists, beside):
                return False
        elif value is not None and not key.startswith("__"):  # Those are an envelope's.
            first = value[0] if kind is list and value else value
            if role == "content" and _is_number(first):
                return False
            beside.add(role)
    return True


def _are_records(key: str, items: list[Any]) -> bool:
    """Most must be, so that a bad item leaves the others as they would have been."""
    records = sum(type(item) is dict or is_reading(item) for item in items)
    return 2 * records >= len(items) and (_list_name(key) in _BATCHES or not pair_keys(key, items))


def is_reading(item: Any) -> bool:
    """`[time, value]`, as Prometheus, Loki, Datadog and Fluent Bit write an event."""
    if type(item) is not list or len(item) != 2:
        return False
    time = item[0]
    if type(time) is str:
        return len(time) >= 10 and time.isascii() and time.isdigit()
    return type(time) in (int, float) and time >= EARLIEST


def as_record(item: Any) -> Any:
    """A reading as an object, and anything else as it is."""
    if not is_reading(item):
        return item
    time, value = item
    if type(value) is dict:
        return {"timestamp": time} | value
    is_text = type(value) is str and " " in value
    return {"timestamp": time, "message" if is_text else "value": value}


def _is_number(value: Any) -> bool:
    """A price may be text, but so may an account's digits."""
    if type(value) is str:
        return "." in value and value.removeprefix("-").replace(".", "", 1).isdigit()
    return type(value) in (int, float)


def _is_timed(item: Any) -> bool:
    return is_reading(item) or (type(item) is dict and any(map(_is_clock, item)))


def _without(document: Document, path: tuple[str, ...]) -> Document:
    first, *inner = path
    rest = {key: value for key, value in document.items() if key != first}
    if inner and (left := _without(document[first], path[1:])):
        rest[first] = left
    return rest


def _inherit(outer: Document, event: Any) -> Any:
    """The event's own fields win. Objects that both have, such as tags, are joined."""
    if not outer or type(event) is not dict:
        return event
    joined = outer | event
    for key in outer.keys() & event.keys():
        if type(outer[key]) is type(event[key]) is dict:
            joined[key] = outer[key] | event[key]
    return joined


def _key_words(key: str) -> list[str]:
    return words(key[-64:])


def _list_name(key: str) -> str:
    said = _key_words(key)
    return "datapoints" if said[-2:] == ["data", "points"] else said[-1]


def _is_clock(key: str) -> bool:
    said = _key_words(key)
    return said[-1] in _CLOCKS and said[0] in ("event", said[-1])


def _role(key: str) -> _Role:
    return _short_role(key[-64:])


@lru_cache(4096)
def _short_role(key: str) -> _Role:
    said, name = _key_words(key), hints(key)
    if said[-1] in _COUNTS or said[0] in ("batch", "truncated", "num"):
        return "count"
    if name.identifier or name.serial:
        if _ORIGINS.intersection(said):
            return "origin"
        return "context" if _OTHERS_IDS.intersection(said) else "id"
    if name.stamp or name.day or _is_clock(key) or (name.time and "sent" in said):
        return "time"
    if said[-1] in _ORIGINS or (said[-1] == "name" and said[0] in _ORIGINS):
        return "origin"
    is_context = name.code or name.status or key.startswith("__") or said[-1] in _CONTEXTS
    return "context" if is_context else "content"
