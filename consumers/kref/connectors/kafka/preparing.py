"""What must hold of the topics before a service joins its group."""

import contextlib
from collections.abc import Mapping

from kref.connectors.kafka.client import Admin, Commit, choose_client
from kref.connectors.kafka.ownership import check_owner
from kref.connectors.kafka.topics import (
    create_outputs,
    find_inputs,
    offsets_at,
    partitions_of,
)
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
        outputs = admin.topics(settings.outputs.values())
        if store_id is not None:
            check_owner(client, admin, settings, store_id)
    return {name: topic.partitions for name, topic in (inputs | outputs).items()}


def prepare_topics(settings: Settings, *, store_id: str, stored: Mapping[str, Offsets]) -> None:
    """Check the topics, create missing outputs, and place a new group at `start_from`."""
    check_topics(settings, store_id=store_id)
    with contextlib.closing(choose_client(settings).admin()) as admin:
        create_outputs(admin, settings)
        if settings.start != "earliest":
            _place_group(admin, settings, group_name(settings, store_id=store_id), stored)


def _place_group(
    admin: Admin, settings: KafkaSettings, group: str, stored: Mapping[str, Offsets]
) -> None:
    """Commit the starting point now: resolved later, a crash or a new partition would move it."""
    topics = find_inputs(admin, settings)
    begun = {partition.topic for partition in admin.committed(group, partitions_of(topics))}
    # A group's offsets expire while it is stopped, and go when their topic is made again.
    begun |= {name.rpartition(":")[0] for name, its in stored.items() if its.group in (None, group)}
    if not (new := [p for p in partitions_of(topics) if p.topic not in begun]):
        return
    starts = offsets_at(admin, new, settings.start)
    placed = admin.commit(group, {p: Commit(starts[p], "") for p in new})
    if not placed and not admin.committed(group, new):
        raise KrefError(
            f"--start-from cannot place group {group} in {new[0].topic} while the group has "
            "members. Stop the other replicas first, or leave --start-from out."
        )
