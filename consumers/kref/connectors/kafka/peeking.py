"""Reads a few messages without joining a group."""

import contextlib
import time
from bisect import bisect_left
from functools import partial

from kref.connectors.kafka.client import Client, Consumer, Isolation, Position
from kref.connectors.kafka.errors import unavailable
from kref.connectors.kafka.libraries import choose_client
from kref.connectors.kafka.parts import WithHeaders, values_for
from kref.connectors.kafka.topics import find_inputs, kept_offsets, offsets_at, partitions_of
from kref.records.messages import Partition, PartitionBatch
from kref.schemas.settings import Settings
from kref.schemas.settings.kafka import KafkaSettings

_WIDENING = 8


def peek(settings: Settings, count: int) -> list[PartitionBatch]:
    """About `count` messages, evenly from the partitions, near where a new group would start."""
    client = choose_client(settings)
    with contextlib.closing(client.admin()) as admin:
        partitions = partitions_of(find_inputs(admin, settings))
        kept = kept_offsets(admin, partitions)
        starts = offsets_at(admin, partitions, settings.start)
    parts: list[PartitionBatch] = []
    with contextlib.closing(Peeker(client, settings, values_for(settings))) as peeker:
        for done, partition in enumerate(sorted(kept, key=lambda p: len(kept[p]))):
            share = -(-(count - _size(parts)) // (len(kept) - done))
            onward = peeker.first(partition, range(starts[partition], kept[partition].stop), share)
            whole = _size(onward) == share or starts[partition] == kept[partition].start
            parts += onward if whole else peeker.last(partition, kept[partition], share)
    return parts


class Peeker:
    """Reads by offset. Many offsets may have no message, after compaction or transactions."""

    def __init__(
        self,
        client: Client,
        settings: KafkaSettings,
        values: WithHeaders | None = None,
        isolation: Isolation = "read_committed",
    ) -> None:
        self._settings, self._open = settings, partial(client.consumer, None, values, isolation)
        self._consumer: Consumer | None = None

    def first(self, partition: Partition, span: range, count: int) -> list[PartitionBatch]:
        """The first `count` messages in `span`, or all that it has."""
        if not (span and count):
            return []
        consumer = self._consumer = self._consumer or self._open()
        consumer.read_from({partition: Position(span.start, None)})
        parts: list[PartitionBatch] = []
        position, deadline = span.start, time.monotonic() + self._settings.broker_timeout
        while position < span.stop and (wanted := count - _size(parts)):
            for part in consumer.fetch(min(wanted, 1000), 0.2):
                if inside := bisect_left(part.offsets, span.stop):
                    parts.append(part.between(0, inside))
            if position < (position := consumer.positions()[partition]):
                deadline = time.monotonic() + self._settings.broker_timeout
            elif time.monotonic() > deadline:
                doing = f"read {partition.topic}"
                raise unavailable(self._settings, doing, "its messages do not come")
        return parts

    def last(self, partition: Partition, span: range, count: int) -> list[PartitionBatch]:
        """The last `count` messages in `span`, or all that it has."""
        parts: list[PartitionBatch] = []
        width = count
        while span and _size(parts) < count:
            parts[:0] = self.first(partition, span[-width:], width)
            span, width = span[:-width], min(width * _WIDENING, max(count, 100_000))
        while (excess := _size(parts) - count) > 0:
            head = parts.pop(0)
            parts[:0] = [head.between(excess, len(head.offsets))] * (excess < len(head.offsets))
        return parts

    def first_after_epoch(self, partition: Partition, span: range, epoch: int) -> int:
        """The first offset in `span` with a message of a later leader epoch, or else its end."""

        def later(offset: int) -> int | None:
            """The offset of the next message, unless that is of `epoch` or an earlier one."""
            for part in self.first(partition, range(offset, span.stop), 1):
                return part.offsets[0] if (part.epoch or 0) > epoch else None
            return span.stop

        # Epochs never fall along a log, and nearly always its last message settles the matter.
        width = 1
        while width < len(span) and later(span[-width]) is not None:
            width *= _WIDENING
        tail = span[-width:]
        found = later(tail.start + bisect_left(tail, True, key=lambda at: later(at) is not None))
        return span.stop if found is None else found

    def close(self) -> None:
        if self._consumer:
            self._consumer.close()


def _size(parts: list[PartitionBatch]) -> int:
    return sum(len(part.offsets) for part in parts)
