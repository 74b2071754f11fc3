"""Notifications on their way out. The leader writes them, and each destination has its progress."""

import logging
from collections.abc import Callable, Collection, Sequence

from kref.schemas.stored.incidents import OutboxEntry, OutboxHead
from kref.state.documents import encode, readable
from kref.state.store import Change, Key, Store

log = logging.getLogger(__name__)

MOST = 20_000
"""Past this many entries that some destination has yet to take, the oldest are dropped."""

_HEAD = ("meta", "outbox")
_ENTRIES, _DELIVERED = "outbox", "delivered"


class Outbox:
    """One leader's hold on it. What `changes` returns must be stored before its next call.

    A destination's name is its type, a colon, and whatever tells it from others of that type.
    """

    def __init__(self, store: Store, destinations: Collection[str]) -> None:
        self._store, self._stored_head = store, store.get(*_HEAD)
        known = _progress(store)
        self.head = read_head(store)
        self._puts: dict[Key, bytes | None] = {}
        self.progress = {name: known[name] for name in destinations if name in known}
        """By destination: the number of the last entry that it has taken."""
        gone = known.keys() - destinations
        for name in set(destinations) - known.keys():
            # A URL that was mended takes over what waited for the old one.
            waiting = [known[old] for old in gone if type_of(old) == type_of(name)]
            self.progress[name] = min(waiting, default=self.head.last)
            self._puts[_DELIVERED, name] = encode(self.progress[name])
        self._puts |= {(_DELIVERED, name): None for name in gone}

    def redact(self, redacted: Callable[[OutboxEntry], OutboxEntry]) -> None:
        for name, document in self._store.table(_ENTRIES).items():
            entry = readable(document, OutboxEntry, "notification")
            if entry and (changed := redacted(entry)) != entry:
                self._puts[_ENTRIES, name] = encode(changed)

    def changes(self, entries: Sequence[OutboxEntry]) -> dict[Key, bytes | None]:
        """`entries` are the new ones, which the head has counted."""
        head, puts, self._puts = self.head, self._puts, {}
        if head.first <= head.last:
            known = _progress(self._store)
            self.progress = {name: known.get(name, at) for name, at in self.progress.items()}
        for number, entry in enumerate(entries, head.last - len(entries) + 1):
            puts[_ENTRIES, str(number)] = encode(entry)
        taken = min(self.progress.values(), default=head.last)
        if max(taken, head.first - 1) < head.last - MOST:
            log.error("The outbox is full, and its oldest notifications are dropped undelivered.")
        first = max(head.first, taken + 1, head.last - MOST + 1)
        puts |= {(_ENTRIES, str(number)): None for number in range(head.first, first)}
        head.first = first
        if (document := encode(head)) != self._stored_head:
            puts[_HEAD] = self._stored_head = document
        return puts


def type_of(destination: str) -> str:
    return destination.partition(":")[0]


def read_head(store: Store) -> OutboxHead:
    """If it is damaged, the entries go on from the last that anything knows of."""
    if head := readable(store.get(*_HEAD), OutboxHead, "outbox"):
        return head
    numbers = list(map(int, store.table(_ENTRIES)))
    last = max([0, *numbers, *_progress(store).values()])
    return OutboxHead(min(numbers, default=last + 1), last, {}, [], None, "")


def read_entry(store: Store, number: int) -> OutboxEntry | None:
    return readable(store.get(_ENTRIES, str(number)), OutboxEntry, "notification")


def read_progress(store: Store, destination: str) -> int | None:
    """None until a leader has heard of this destination."""
    return _progress(store).get(destination)


def advance(store: Store, destination: str, number: int) -> None:
    """A leader that has been replaced may set it back, which only sends some entries again."""
    store.apply(Change(put={(_DELIVERED, destination): encode(number)}))


def _progress(store: Store) -> dict[str, int]:
    """A destination whose progress is damaged gets all that is still there."""
    return {
        name: readable(document, int, "destination's progress") or 0
        for name, document in store.table(_DELIVERED).items()
    }
