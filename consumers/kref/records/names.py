"""What a field's name suggests. A hint settles only what the values leave open."""

import re
from typing import NamedTuple

_WORD = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+")


def word_set(text: str) -> frozenset[str]:
    """The words of a text, which is shorter to write than their set."""
    return frozenset(text.split())


_SIDES = word_set("new old before after prev previous next value")
_IDS = word_set(
    "id ids uuid guid pid ppid tid txid xid lsn rowid userid revision rev seq seqno etag"
)
_SERIALS = word_set("number no nr num key sequence serial hash token phone")
_CODES = word_set("code port zip zipcode postcode partition shard namespace errno")
_IDENTITIES = word_set(
    "name user username email ip addr address session title comment message msg description text "
    "summary body note notes"
)
_STAMPS = word_set("timestamp ts date datetime dt epoch at")
_DAYS = word_set("date day created updated modified expires expiry")
_TIMES = _STAMPS | _DAYS | word_set("time exp iat since when")
_EVENT_TIMES = word_set("timestamp ts time datetime")
_OF_EVENT_TIMES = word_set("event source utc unix epoch ms us ns millis micros nano")
_DURATIONS = word_set("duration elapsed latency took response wait delay cpu timeout")
_SIZES = word_set("bytes byte size mem memory rss heap disk free used capacity volume bits")
_MEASURES = word_set(
    "ms kb mb gb kg km cm mm latency duration price amount cost salary income revenue age temp "
    "temperature pressure humidity weight height length width depth size speed rate ratio percent "
    "pct score level load usage used free mem memory heap rss queue lag quantity qty rating "
    "distance voltage power population balance"
)
_TALLIES = word_set(
    "total count counter sum sent received rx tx requests errors uptime offset index idx row "
    "time t tick step cumulative odometer xx fails failed failures dropped drops discarded "
    "packets restarts retries"
)


class Hints(NamedTuple):
    """Several may hold at once."""

    identifier: bool
    reference: bool
    """An id of something else, such as `store_id`, of which there may be only a few."""
    serial: bool
    code: bool
    status: bool
    identity: bool
    """Names or describes something, so it is a category only if there are few of them."""
    stamp: bool
    time: bool
    day: bool
    size: bool
    measure: bool
    tally: bool


def words(path: str) -> list[str]:
    """The words of a path in lower case, of which there is at least one."""
    return [word.lower() for word in _WORD.findall(path)] or [""]


def hints(path: str) -> Hints:
    """Read the last key that says something: `revision` in `revision.new`, `ms` in `ms.0`."""
    words = [""]
    for key in reversed(path.split(".")):
        found = [word.lower() for word in _WORD.findall(key)]
        if found:
            words = found
            if len(found) > 1 or found[0] not in _SIDES:
                break
    last, present = words[-1], set(words)
    identifier = last in _IDS or words[0] == "id"
    tally = bool(present & _TALLIES) and not (len(words) > 1 and present & _DURATIONS)
    return Hints(
        identifier=identifier,
        reference=identifier and len(words) > 1 and "id" in present,
        serial=last in _SERIALS,
        code=last in _CODES,
        status=last == "status",
        identity=last in _IDENTITIES,
        stamp=last in _STAMPS or words[0] in ("ts", "timestamp"),
        time=bool(present & _TIMES) and not present & {*_DURATIONS, "per"},
        day=last in _DAYS and "per" not in present,
        size=bool(present & (_SIZES | _DURATIONS)),
        measure=bool(present & _MEASURES) and not tally,
        tally=tally,
    )


def is_event_time(path: str) -> bool:
    """Whether a name, such as `ts` or `event.time_ms`, can mean only the event's own time."""
    own = set(words(path))
    return own <= _EVENT_TIMES | _OF_EVENT_TIMES and not own.isdisjoint(_EVENT_TIMES)


def natural(path: str) -> tuple[list[str | tuple[int, str]], str]:
    """A sort key that puts `v.2` before `v.10`."""
    parts = re.split(r"([0-9]+)", path)
    return [(len(part), part) if at % 2 else part for at, part in enumerate(parts)], path
