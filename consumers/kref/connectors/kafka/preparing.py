"""What must hold of the topics before a service joins its group."""

import contextlib
from collections.abc import Mapping

from msgspec.structs import replace

from kref.connectors.kafka.client import Admin, Commit, Topic
from kref.connectors.kafka.errors import Denied
from kref.connectors.kafka.libraries import choose_client
from kref.connectors.kafka.ownership import check_owner, last_writer
from kref.connectors.kafka.resuming import commit_of, noted_in, suffix_of
from kref.connectors.kafka.topics import (
    create_outputs,
    find_inputs,
    find_outputs,
    offsets_at,
    partitions_of,
)
from kref.connectors.kafka.transactions import check_transactions
from kref.records.messages import UNREAD, Partition
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from kref.schemas.settings.kafka import KafkaSettings
from kref.schemas.stored.offsets import Offsets


def group_name(settings: Settings, *, store_id: str) -> str:
    """Processes share a group only if they share their state, so no topic is split between maps."""
    return settings.group_stem if settings.redis else f"{settings.group_stem}.{store_id}"


def check_topics(settings: KafkaSettings, *, store_id: str | None = None) -> dict[str, int]:
    """The partition counts of the inputs, and of the outputs that exist. It changes nothing.

    It raises if an input is missing, or if the outputs are not those of the store `store_id`.
    """
    client = choose_client(settings)
    with contextlib.closing(client.admin()) as admin:
        inputs = find_inputs(admin, settings)
        outputs = find_outputs(admin, settings)
        if store_id is not None:
            check_owner(client, admin, settings, store_id)
    return {name: topic.partitions for name, topic in (inputs | outputs).items()}


def prepare_topics(settings: Settings, *, store_id: str, stored: Mapping[str, Offsets]) -> None:
    """Check the topics, create missing outputs, and place a new group."""
    check_topics(settings, store_id=store_id)
    client, group = choose_client(settings), group_name(settings, store_id=store_id)
    if settings.exactly_once:
        check_transactions(settings, group)
    with contextlib.closing(client.admin()) as admin:
        create_outputs(admin, settings)
        if settings.start == "earliest" and not settings.take_over:
            return
        topics = find_inputs(admin, settings)
        begun = {partition.topic for partition in admin.committed(group, partitions_of(topics))}
        # A group's offsets expire while it is stopped, and go when their topic is made again.
        begun |= {p.rpartition(":")[0] for p, its in stored.items() if its.group in (None, group)}
        if not (new := [p for p in partitions_of(topics) if p.topic not in begun]):
            return
        # It is committed now: resolved later, a crash or a new partition would move it.
        commits = {p: Commit(at, "") for p, at in offsets_at(admin, new, settings.start).items()}
        last = last_writer(client, admin, settings) if settings.take_over else None
        if last and last[1] not in ("", store_id):
            unknown = [partition for partition in new if str(partition) not in stored]
            for p, offsets in _inherited(admin, settings, last[1], topics, unknown).items():
                commits[p] = commit_of(replace(offsets, position=commits[p].offset, group=group))
        if not admin.commit(group, commits) and not admin.committed(group, new):
            raise KrefError(
                f"Group {group} cannot be placed in {new[0].topic} while it has members. Stop the "
                "other replicas first, or leave out --start-from and --take-over."
            )


def _inherited(
    admin: Admin,
    settings: KafkaSettings,
    owner: str,
    topics: Mapping[str, Topic],
    partitions: list[Partition],
) -> dict[Partition, Offsets]:
    """The ids to go on with in outputs that the store `owner` wrote.

    If its group has no commit in a partition, that may be of a topic that was since made again.
    """
    commits: dict[Partition, Commit] = {}
    for group in settings.group_stem, f"{settings.group_stem}.{owner}":
        with contextlib.suppress(Denied):
            commits |= admin.committed(group, partitions)
    read = {partition.topic for partition in commits}
    inherited = {}
    for partition in partitions:
        id = topics[partition.topic].id
        unsure = replace(UNREAD, generation=1, suffix=suffix_of(id or owner))
        noted = noted_in(commits[partition], None) if partition in commits else None
        old = noted or (UNREAD if partition.topic in read else unsure)
        inherited[partition] = replace(
            UNREAD, topic_id=id, generation=old.generation, suffix=old.suffix
        )
    return inherited
