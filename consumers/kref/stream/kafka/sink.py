"""The output topics, and a way into the input topic for records that arrive by HTTP."""

import contextlib
import threading
from collections.abc import Collection, Sequence

from kref.schemas.errors import KrefError, Unavailable
from kref.schemas.settings.kafka import KafkaSettings
from kref.stream.kafka.client import Admin, Client, Producer, Receipt, choose_client
from kref.stream.kafka.topics import STORE_HEADER, check_owner, create_outputs, find_inputs
from kref.stream.kafka.trouble import unavailable
from kref.stream.messages import Outlet, Sink

MOST_IN_FLIGHT = 48 << 20
MESSAGE_OVERHEAD = 500
"""What a client holds for each message in flight, beside its bytes."""
USUAL_SIZE_LIMIT = 1_000_000
CLIENT_SIZE_LIMIT = 64 << 20
FRAMING = 256
"""What a batch of one message takes up, beside its key and value."""


def open_sink(settings: KafkaSettings, *, store_id: str) -> Sink:
    return KafkaSink(choose_client(settings), settings, store_id)


class KafkaSink:
    def __init__(self, client: Client, settings: KafkaSettings, store_id: str) -> None:
        self._topics = settings.outputs
        self._client, self._settings, self._store_id = client, settings, store_id
        with contextlib.closing(client.admin()) as admin:
            create_outputs(admin, settings)
            self._claimed = check_owner(client, admin, settings, store_id)
            limit = min(USUAL_SIZE_LIMIT, _size_limit(admin, self._topics.values()))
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

    def close(self) -> None:
        self._producer.close()


class Publisher:
    """Writes to the first input topic, from any thread. It connects when it needs to."""

    def __init__(self, settings: KafkaSettings) -> None:
        self._settings = settings
        self._client = choose_client(settings)
        self._turn = threading.Lock()
        self._producer: Producer | None = None
        self._largest = 0

    def publish(self, values: Sequence[bytes]) -> list[Receipt]:
        """Return once all are acknowledged. After `Unavailable`, some may have been written."""
        topic = self._settings.topic[0]
        if not self._turn.acquire(timeout=self._settings.broker_timeout):
            raise unavailable(self._settings, f"write to {topic}", "earlier writes are waiting")
        try:
            producer = self._producer or self._connect(topic)
            for number, value in enumerate(values, 1):
                if len(value) > self._largest:
                    raise KrefError(
                        f"Record {number} has {len(value):,} bytes, and {topic} takes at most "
                        f"{self._largest:,}. Nothing was written. Send it smaller, or raise the "
                        "topic's max.message.bytes."
                    )
            producer.send(topic, values, None)
            return producer.flush()
        except Unavailable:
            self.close()
            raise
        finally:
            self._turn.release()

    def _connect(self, topic: str) -> Producer:
        with contextlib.closing(self._client.admin()) as admin:
            find_inputs(admin, self._settings)
            limit = _size_limit(admin, [topic])
        self._largest = limit - FRAMING
        self._producer = self._client.producer(limit, None, receipts=True)
        return self._producer

    def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer:
            producer.close()


def _size_limit(admin: Admin, topics: Collection[str]) -> int:
    limits = (admin.size_limit(topic) or USUAL_SIZE_LIMIT for topic in topics)
    return min(CLIENT_SIZE_LIMIT, *limits)
