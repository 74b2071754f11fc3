"""Kafka as a source and a sink, through kafka-python or confluent-kafka."""

from kref.connectors.kafka.checking import check_rights, output_risks
from kref.connectors.kafka.libraries import client_name
from kref.connectors.kafka.peeking import peek
from kref.connectors.kafka.preparing import check_topics, group_name, prepare_topics
from kref.connectors.kafka.publisher import Publisher
from kref.connectors.kafka.sink import open_sink
from kref.connectors.kafka.source import open_source
from kref.connectors.kafka.transactions import check_transactions, new_transactional_id

__all__ = [
    "Publisher",
    "check_rights",
    "check_topics",
    "check_transactions",
    "client_name",
    "group_name",
    "new_transactional_id",
    "open_sink",
    "open_source",
    "output_risks",
    "peek",
    "prepare_topics",
]
