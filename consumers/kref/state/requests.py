"""What someone asked for at any replica, on its way to the leader and back."""

import secrets
import time
from collections.abc import Iterable
from typing import NamedTuple

from kref.schemas.errors import KrefError, Unavailable
from kref.state.documents import decode, encode
from kref.state.store import Change, Store

_UNANSWERED = b"null"
"""The answer is a JSON string: why it was not done, or nothing."""


class Requests(NamedTuple):
    """A table of them. Each one's name is a random word, a space, and its subject."""

    table: str
    patience_seconds: float

    def ask(self, store: Store, subject: str = "") -> None:
        """Return once the leader has done it."""
        key = self.table, f"{secrets.token_hex(8)} {subject}"
        deadline = time.monotonic() + self.patience_seconds
        store.apply(Change(put={key: _UNANSWERED}))
        while (answer := store.get(*key)) == _UNANSWERED and time.monotonic() < deadline:
            time.sleep(0.05)
        store.apply(Change(put={key: None}))
        if answer is None or answer == _UNANSWERED:
            raise Unavailable("No replica has taken that up. See /v1/status, and ask again.")
        if error := decode(answer, str, "answer to a request"):
            raise KrefError(error)

    def unanswered(self, store: Store) -> list[str]:
        return [name for name, answer in store.table(self.table).items() if answer == _UNANSWERED]

    def answer(self, store: Store, names: Iterable[str], error: str) -> None:
        for key in ((self.table, name) for name in names):
            store.apply(Change(expect={key: _UNANSWERED}, put={key: encode(error)}))


REFITS = Requests("refits", 120)
VERDICTS = Requests("verdicts", 20)
"""The subject is an incident's id, and 1 to accept it or 0 to take that back."""
