"""Reads a few messages without joining a group."""

import contextlib
import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping

from kref.connectors.kafka.client import Client, choose_client
from kref.connectors.kafka.topics import (
    find_inputs,
    kept_offsets,
    offsets_at,
    partitions_of,
)
from kref.connectors.kafka.trouble import unavailable
from kref.records.messages import Partition, PartitionBatch
from kref.schemas.settings.kafka import KafkaSettings


def peek(settings: KafkaSettings, count: int) -> list[PartitionBatch]:
    """About `count` messages, evenly from the partitions, near where a new group would start."""
    client = choose_client(settings)
    with contextlib.closing(client.admin()) as admin:
        partitions = partitions_of(find_inputs(admin, settings))
        kept = kept_offsets(admin, partitions)
        starts = offsets_at(admin, partitions, settings.start)
    spans: dict[Partition, range] = {}
    for partition, offsets in sorted(kept.items(), key=lambda item: len(item[1])):
        share = min(len(offsets), -(-count // (len(kept) - len(spans))))
        first = max(offsets.start, min(starts[partition], offsets.stop - share))
        spans[partition] = range(first, first + share)
        count -= share
    return list(read_spans(client, settings, spans))


def read_spans(
    client: Client,
    settings: KafkaSettings,
    spans: Mapping[Partition, range],
    header: str | None = None,
) -> Iterator[PartitionBatch]:
    """The messages at these offsets, read without joining a group."""
    ends = {partition: span.stop for partition, span in spans.items() if span}
    if not ends:
        return
    with contextlib.closing(client.consumer(settings.group_stem)) as consumer:
        consumer.assign({partition: spans[partition].start for partition in ends})
        done: set[Partition] = set()
        deadline = time.monotonic() + settings.broker_timeout
        while done != ends.keys():
            for part in consumer.fetch(1000, 0.2, header):
                deadline = time.monotonic() + settings.broker_timeout
                if part.partition and (wanted := bisect_left(part.offsets, ends[part.partition])):
                    yield part.between(0, wanted)
            extents = consumer.extents()
            done = {p for p, end in ends.items() if (extents[p].position or 0) >= end}
            consumer.pause(done)
            if time.monotonic() > deadline:
                late = min(ends.keys() - done)
                raise unavailable(settings, f"read {late.topic}", "its messages do not come")
