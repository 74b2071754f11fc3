"""Opens the store that the settings name, and knows it again by its id."""

import secrets

from kref.schemas.errors import NewerFormat
from kref.schemas.settings import Settings
from kref.schemas.stored import FORMAT, Identity
from kref.state.documents import decode, encode
from kref.state.migration import migrate
from kref.state.sqlite_store import SqliteStore
from kref.state.store import Change, Store

_IDENTITY = ("meta", "identity")


def stream_name(settings: Settings) -> str:
    return settings.stream or settings.prefix or "http"


def open_store(settings: Settings) -> Store:
    if settings.redis is None:
        return SqliteStore(settings.state_dir, stream_name(settings))
    from kref.state.redis_store import RedisStore  # redis-py is slow to import.

    url = settings.redis.get_secret_value()
    return RedisStore(url, stream_name(settings), cluster=settings.redis_cluster)


def read_id(store: Store) -> str | None:
    """The store's id, if it has been used. It changes nothing."""
    document = store.get(*_IDENTITY)
    return None if document is None else _identity(document).id


def claim_id(store: Store, known: str | None = None) -> str:
    """Make the store ready for this release, and return its id.

    An empty store takes `known`, so that an emptied one is still itself.
    """
    while True:
        if (document := store.get(*_IDENTITY)) is None:
            new = Identity(FORMAT, known or secrets.token_hex(6))
            store.apply(Change(expect={_IDENTITY: None}, put={_IDENTITY: encode(new)}))
        elif (identity := _identity(document)).format < FORMAT:
            migrate(store, document)
        else:
            return identity.id


def is_outdated(store: Store) -> bool:
    """Whether an earlier release wrote it. Until `claim_id` has run, only its id can be read."""
    document = store.get(*_IDENTITY)
    return document is not None and _identity(document).format < FORMAT


def _identity(document: bytes) -> Identity:
    identity = decode(document, Identity, "identity")
    if identity.format > FORMAT:
        raise NewerFormat(
            f"The stored state is in format {identity.format}, and this kref reads up to format "
            f"{FORMAT}. Upgrade kref, or start afresh with another --stream."
        )
    return identity
