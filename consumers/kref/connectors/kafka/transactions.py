"""Exactly once: a checkpoint's output and its offsets are committed together, or not at all."""

import secrets
from collections.abc import Mapping
from contextlib import closing

from kref.connectors.kafka.client import Commit, Producer
from kref.connectors.kafka.libraries import choose_client
from kref.connectors.kafka.topics import USUAL_SIZE_LIMIT, find_inputs
from kref.records.messages import Partition
from kref.schemas.errors import KrefError
from kref.schemas.settings.kafka import KafkaSettings


class Transaction:
    """A worker's open transaction, if it has one. Its sink begins it, and its source ends it."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self.is_open = False

    def begin(self) -> None:
        if not self.is_open:
            self._producer.begin()
            self.is_open = True

    def commit(self, commits: Mapping[Partition, Commit], membership: object) -> None:
        self._producer.add_offsets(commits, membership)
        self._producer.commit()
        self.is_open = False

    def abort(self) -> None:
        if self.is_open:
            self._producer.abort()
            self.is_open = False


def new_transactional_id(group: str) -> str:
    """It is the group that fences a worker, so the id need not outlive the worker's process."""
    return f"{group}.{secrets.token_hex(6)}"


def check_transactions(settings: KafkaSettings, group: str) -> None:
    """Raise unless the brokers give this user transactions that a group can fence."""
    client = choose_client(settings)
    with closing(client.admin()) as admin:
        # Brokers before 2.5 take any member's offsets, and only topic ids show both clients an age.
        if not all(topic.id for topic in find_inputs(admin, settings).values()):
            raise KrefError(
                f"--exactly-once needs Kafka 2.8 or later, and the brokers at {settings.brokers} "
                "seem older: they give topics no ids. Upgrade them, or leave it out."
            )
    client.producer(USUAL_SIZE_LIMIT, None, False, new_transactional_id(group)).close()
