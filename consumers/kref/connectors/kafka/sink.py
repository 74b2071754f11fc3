"""The output topics."""

import contextlib
from collections.abc import Sequence
from itertools import repeat

import msgspec

from kref.connectors.kafka.client import Client
from kref.connectors.kafka.errors import throttle_notice
from kref.connectors.kafka.libraries import choose_client
from kref.connectors.kafka.ownership import STORE_HEADER, check_owner, first_write
from kref.connectors.kafka.topics import (
    FRAMING,
    USUAL_SIZE_LIMIT,
    create_outputs,
    is_compacted,
    size_limit,
)
from kref.connectors.kafka.transactions import Transaction
from kref.records.messages import Outlet
from kref.schemas.settings.kafka import KafkaSettings

MOST_IN_FLIGHT = 48 << 20
MESSAGE_OVERHEAD = 500
"""What a client holds for each message in flight, beside its bytes."""
_LONGEST_ID = 300


def open_sink(
    settings: KafkaSettings, *, store_id: str, transactional_id: str | None = None
) -> "KafkaSink":
    return KafkaSink(choose_client(settings), settings, store_id, transactional_id)


class KafkaSink:
    def __init__(
        self, client: Client, settings: KafkaSettings, store_id: str, transactional_id: str | None
    ) -> None:
        self._topics = settings.outputs
        self._client, self._settings, self._store_id = client, settings, store_id
        with contextlib.closing(client.admin()) as admin:
            create_outputs(admin, settings)
            self._claimed = check_owner(client, admin, settings, store_id)
            configs = {outlet: admin.config(topic) for outlet, topic in self._topics.items()}
        self._compacted = {outlet for outlet, config in configs.items() if is_compacted(config)}
        limit = min(USUAL_SIZE_LIMIT, size_limit(configs.values()))
        self.largest = limit - FRAMING - (_LONGEST_ID if self._compacted else 0)
        header = STORE_HEADER, store_id.encode()
        self._producer = client.producer(limit, header, False, transactional_id)
        self.transaction = Transaction(self._producer) if transactional_id else None
        self._in_flight = 0

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        if not values:
            return
        if outlet in self._compacted:
            keys = list(map(_key_or_id, keys or repeat(None), values))
        if self._claimed:
            self._queue(outlet, values, keys)
            return
        # The outputs were empty, and another service may be about to fill them too.
        with first_write(self._client, self._settings, self._store_id):
            self._queue(outlet, values, keys)
            self.flush()
        self._claimed = True

    def _queue(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        size = sum(map(len, values)) + sum(map(len, filter(None, keys or ())))
        size += MESSAGE_OVERHEAD * len(values)
        if self._in_flight + size > MOST_IN_FLIGHT:
            self.flush()
        self._in_flight += size
        if self.transaction:
            self.transaction.begin()
        self._producer.send(self._topics[outlet], values, keys)

    def flush(self) -> None:
        if self._in_flight:
            self._producer.flush()
            self._in_flight = 0

    def throttle(self) -> str | None:
        return throttle_notice(self._settings, "producer", self._producer.throttled_until())

    def close(self) -> None:
        self._producer.close()


class _Identified(msgspec.Struct):
    id: str


def _key_or_id(key: bytes | None, value: bytes) -> bytes:
    """A compacted topic refuses a message without a key. Under its own id, it is kept."""
    return msgspec.json.decode(value, type=_Identified).id.encode() if key is None else key
