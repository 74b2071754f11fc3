"""Refits that someone asked for at any replica, on their way to the leader and back."""

import secrets
import time
from collections.abc import Iterable

from kref.schemas.errors import KrefError, Unavailable
from kref.state.documents import decode, encode
from kref.state.store import Change, Store

_TABLE = "refits"
_UNANSWERED = b"null"
"""The answer is a JSON string: why there is no new frame, or nothing."""
_PATIENCE_SECONDS = 120


def request_refit(store: Store) -> None:
    """Return once the leader has published the frame."""
    key, deadline = (_TABLE, secrets.token_hex(8)), time.monotonic() + _PATIENCE_SECONDS
    store.apply(Change(put={key: _UNANSWERED}))
    while (answer := store.get(*key)) == _UNANSWERED and time.monotonic() < deadline:
        time.sleep(0.05)
    store.apply(Change(put={key: None}))
    if answer is None or answer == _UNANSWERED:
        raise Unavailable("No replica has taken up the refit. See /v1/status, and ask again.")
    if error := decode(answer, str, "answer to a refit"):
        raise KrefError(error)


def unanswered(store: Store) -> list[str]:
    return [id for id, answer in store.table(_TABLE).items() if answer == _UNANSWERED]


def answer(store: Store, ids: Iterable[str], error: str) -> None:
    for id in ids:
        store.apply(Change(expect={(_TABLE, id): _UNANSWERED}, put={(_TABLE, id): encode(error)}))
