"""Kafka as a source and a sink, through kafka-python or confluent-kafka."""

from kref.stream.kafka.client import client_name
from kref.stream.kafka.sink import Publisher, open_sink
from kref.stream.kafka.source import open_source
from kref.stream.kafka.topics import check_topics, group_name, peek, prepare_topics

__all__ = [
    "Publisher",
    "check_topics",
    "client_name",
    "group_name",
    "open_sink",
    "open_source",
    "peek",
    "prepare_topics",
]
