"""Kafka as a source and a sink, through kafka-python or confluent-kafka."""

from kref.stream.kafka.client import client_name
from kref.stream.kafka.peeking import peek
from kref.stream.kafka.preparing import check_topics, group_name, prepare_topics
from kref.stream.kafka.publisher import Publisher
from kref.stream.kafka.sink import open_sink
from kref.stream.kafka.source import open_source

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
