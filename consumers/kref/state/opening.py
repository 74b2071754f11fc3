"""Opens the store that the settings name, and knows it again by its id."""

import secrets

from msgspec import Struct

from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from kref.state.documents import decode, encode
from kref.state.sqlite_store import SqliteStore
from kref.state.store import Change, Store

FORMAT = 1
"""The version of everything in a store but the frames, which carry their own."""

_KEY = ("meta", "identity")


class _Identity(Struct):
    format: int
    id: str = ""


def stream_name(settings: Settings) -> str:
    return settings.stream or settings.prefix or "http"


def open_store(settings: Settings) -> Store:
    if settings.redis is None:
        return SqliteStore(settings.state_dir, stream_name(settings))
    from kref.state.redis_store import RedisStore  # redis-py is slow to import.

    url = settings.redis.get_secret_value()
    return RedisStore(url, stream_name(settings), cluster=settings.redis_cluster)


def read_id(store: Store) -> str | None:
    """The store's id, if it has been used. A format that this kref does not know is refused."""
    document = store.get(*_KEY)
    if document is None:
        return None
    identity = decode(document, _Identity, "identity")
    if identity.format != FORMAT:
        raise KrefError(
            f"The stored state is in format {identity.format}, and this kref reads format "
            f"{FORMAT}. Upgrade kref, or start afresh with another --stream."
        )
    return identity.id


def claim_id(store: Store, known: str | None = None) -> str:
    """The store's id. An empty store takes `known`, so that an emptied one is still itself."""
    while (found := read_id(store)) is None:
        identity = _Identity(FORMAT, known or secrets.token_hex(6))
        store.apply(Change(expect={_KEY: None}, put={_KEY: encode(identity)}))
    return found
