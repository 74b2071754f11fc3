"""The output topics."""

import contextlib
from collections.abc import Sequence

from kref.connectors.kafka.client import Client, choose_client
from kref.connectors.kafka.errors import throttle_notice
from kref.connectors.kafka.ownership import STORE_HEADER, check_owner
from kref.connectors.kafka.topics import FRAMING, USUAL_SIZE_LIMIT, create_outputs, size_limit
from kref.records.messages import Outlet, Sink
from kref.schemas.settings.kafka import KafkaSettings

MOST_IN_FLIGHT = 48 << 20
MESSAGE_OVERHEAD = 500
"""What a client holds for each message in flight, beside its bytes."""


def open_sink(settings: KafkaSettings, *, store_id: str) -> Sink:
    return KafkaSink(choose_client(settings), settings, store_id)


class KafkaSink:
    def __init__(self, client: Client, settings: KafkaSettings, store_id: str) -> None:
        self._topics = settings.outputs
        self._client, self._settings, self._store_id = client, settings, store_id
        with contextlib.closing(client.admin()) as admin:
            create_outputs(admin, settings)
            self._claimed = check_owner(client, admin, settings, store_id)
            limit = min(USUAL_SIZE_LIMIT, size_limit(admin, self._topics.values()))
        self.largest = limit - FRAMING
        self._producer = client.producer(limit, (STORE_HEADER, store_id.encode()), receipts=False)
        self._in_flight = 0

    def send(
        self, outlet: Outlet, values: Sequence[bytes], keys: Sequence[bytes | None] | None
    ) -> None:
        if not values:
            return
        if not self._claimed:
            # The outputs were empty, and another service may have begun to fill them since.
            with contextlib.closing(self._client.admin()) as admin:
                check_owner(self._client, admin, self._settings, self._store_id)
            self._claimed = True
        size = sum(map(len, values)) + sum(map(len, filter(None, keys or ())))
        size += MESSAGE_OVERHEAD * len(values)
        if self._in_flight + size > MOST_IN_FLIGHT:
            self.flush()
        self._in_flight += size
        self._producer.send(self._topics[outlet], values, keys)

    def flush(self) -> None:
        if self._in_flight:
            self._producer.flush()
            self._in_flight = 0

    def throttle(self) -> str | None:
        return throttle_notice(self._settings, "producer", self._producer.throttled_until())

    def close(self) -> None:
        self._producer.close()
