"""What must hold of the topics before a service joins its group, and a look into them."""

import contextlib
import logging
import time
from collections.abc import Collection, Iterator, Mapping

from kref.schemas.errors import KrefError, Unavailable
from kref.schemas.settings import Settings
from kref.schemas.settings.kafka import KafkaSettings
from kref.stream.kafka import identity
from kref.stream.kafka.client import Admin, Client, Topic, When, choose_client
from kref.stream.kafka.runs import before
from kref.stream.kafka.trouble import RETRY_SECONDS, unavailable
from kref.stream.messages import Partition, Run

log = logging.getLogger(__name__)

STORE_HEADER = "kref-store"


def group_name(settings: Settings, *, store_id: str) -> str:
    """Processes share a group only if they share their state, so no topic is split between maps."""
    return _group(settings) if settings.redis else f"{_group(settings)}.{store_id}"


def _group(settings: KafkaSettings) -> str:
    return settings.group or f"kref.{settings.prefix}"


def check_topics(settings: KafkaSettings, *, store_id: str | None = None) -> dict[str, int]:
    """The partition counts of the inputs, and of the outputs that exist. It changes nothing.

    It raises if an input is missing, or if the outputs are not those of the store `store_id`.
    """
    client = choose_client(settings)
    with contextlib.closing(client.admin()) as admin:
        inputs = find_inputs(admin, settings)
        outputs = admin.topics(settings.outputs.values())
        if store_id is not None:
            check_owner(client, admin, settings, store_id)
    return {name: topic.partitions for name, topic in (inputs | outputs).items()}


def prepare_topics(settings: Settings, *, store_id: str) -> None:
    """Check the topics, create missing outputs, and place a new group at `start_from`."""
    check_topics(settings, store_id=store_id)
    with contextlib.closing(choose_client(settings).admin()) as admin:
        create_outputs(admin, settings)
        if settings.start != "earliest":
            _place_group(admin, settings, group_name(settings, store_id=store_id))


def peek(settings: KafkaSettings, count: int) -> list[Run]:
    """About `count` messages, evenly from the partitions, near where a new group would start."""
    client = choose_client(settings)
    with contextlib.closing(client.admin()) as admin:
        partitions = partitions_of(find_inputs(admin, settings))
        kept = _kept(admin, partitions)
        starts = _offsets_at(admin, partitions, settings.start)
    spans: dict[Partition, range] = {}
    for partition, offsets in sorted(kept.items(), key=lambda item: len(item[1])):
        share = min(len(offsets), -(-count // (len(kept) - len(spans))))
        first = max(offsets.start, min(starts[partition], offsets.stop - share))
        spans[partition] = range(first, first + share)
        count -= share
    return list(_read(client, settings, spans))


def find_inputs(admin: Admin, settings: KafkaSettings) -> dict[str, Topic]:
    topics = admin.topics(settings.topic)
    for name in settings.topic:
        if name not in topics:
            raise Unavailable(
                f"There is no topic {name} on Kafka at {settings.brokers}. "
                "Check --topic, or create it: kref never creates its input."
            )
    return topics


def create_outputs(admin: Admin, settings: KafkaSettings) -> None:
    """Each gets as many partitions as the widest input, and the brokers' usual replication."""
    names = settings.outputs.values()
    if not (missing := set(names) - admin.topics(names).keys()):
        return
    partitions = max(topic.partitions for topic in find_inputs(admin, settings).values())
    for name in sorted(missing):
        # Compaction would drop all but the last point of each key, and refuse those with none.
        admin.create(name, partitions, {"cleanup.policy": "delete"})
    deadline = time.monotonic() + settings.broker_timeout
    while missing := missing - admin.topics(missing).keys():
        if time.monotonic() > deadline:
            raise Unavailable(f"Kafka has created {min(missing)}, but does not list it yet.")
        time.sleep(RETRY_SECONDS)


def partitions_of(topics: Mapping[str, Topic]) -> list[Partition]:
    return [Partition(name, n) for name, topic in topics.items() for n in range(topic.partitions)]


def _place_group(admin: Admin, settings: KafkaSettings, group: str) -> None:
    """Commit the starting point now: resolved later, a crash or a new partition would move it."""
    topics = find_inputs(admin, settings)
    begun = {partition.topic for partition in admin.committed(group, partitions_of(topics))}
    if not (new := [p for p in partitions_of(topics) if p.topic not in begun]):
        return
    marks = identity.read_marks(admin, topics, new)
    starts = _offsets_at(admin, new, settings.start)
    placed = admin.commit(group, {p: identity.marked(starts[p], marks[p]) for p in new})
    if not placed and not admin.committed(group, new):
        raise KrefError(
            f"--start-from cannot place group {group} in {new[0].topic} while the group has "
            "members. Stop the other replicas first, or leave --start-from out."
        )


def _offsets_at(admin: Admin, partitions: list[Partition], when: When) -> dict[Partition, int]:
    found = admin.offsets(partitions, "latest") | admin.offsets(partitions, when)
    return {partition: at.offset for partition, at in found.items()}


def _kept(admin: Admin, partitions: Collection[Partition]) -> dict[Partition, range]:
    firsts, ends = admin.offsets(partitions, "earliest"), admin.offsets(partitions, "latest")
    return {
        partition: range(firsts[partition].offset, ends[partition].offset) for partition in ends
    }


def check_owner(client: Client, admin: Admin, settings: KafkaSettings, own: str) -> bool:
    """The outputs belong to whoever wrote their newest message. False while that is nobody."""
    if settings.take_over:
        return True
    outputs = admin.topics(settings.outputs.values())
    # The last offset may hold the marker that ends another program's transaction.
    spans = {p: offsets[-2:] for p, offsets in _kept(admin, partitions_of(outputs)).items()}
    lasts = [
        ((run.times and run.times[-1]) or 0, run.partition.topic, run.values[-1] or b"")
        for run in _read(client, settings, spans, STORE_HEADER)
        if run.partition
    ]
    if not lasts:
        return False
    _, topic, owner = max(lasts)
    if owner != own.encode():
        writer = (
            f"a kref with other state (store {owner[:32].decode(errors='replace')!r}, where this "
            f"one has {own!r})"
            if owner
            else "a program other than kref"
        )
        raise KrefError(
            f"{topic} was last written by {writer}, and its readers would get a mixture. "
            "Give this service outputs and a group of its own with --output-prefix NAME, "
            "or pass --take-over if it replaces that one."
        )
    return True


def _read(
    client: Client,
    settings: KafkaSettings,
    spans: Mapping[Partition, range],
    header: str | None = None,
) -> Iterator[Run]:
    """The messages at these offsets, read without joining a group."""
    ends = {partition: span.stop for partition, span in spans.items() if span}
    if not ends:
        return
    with contextlib.closing(client.consumer(_group(settings))) as consumer:
        consumer.assign({partition: spans[partition].start for partition in ends})
        done: set[Partition] = set()
        deadline = time.monotonic() + settings.broker_timeout
        while done != ends.keys():
            for run in consumer.fetch(1000, 0.2, header):
                deadline = time.monotonic() + settings.broker_timeout
                if run.partition and (wanted := before(run, ends[run.partition])):
                    yield wanted
            extents = consumer.extents()
            done = {p for p, end in ends.items() if (extents[p].position or 0) >= end}
            consumer.pause(done)
            if time.monotonic() > deadline:
                late = min(ends.keys() - done)
                raise unavailable(settings, f"read {late.topic}", "its messages do not come")
