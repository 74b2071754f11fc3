"""Tells a topic from an earlier one of the same name, whose offsets no longer mean anything.

A partition's mark is its topic's id. Where brokers give none, it is the time of the message at
offset 0, for as long as that message is kept. Each commit carries the mark in its note.
"""

from collections.abc import Collection, Mapping

from kref.connectors.kafka.client import Admin, Commit, Topic
from kref.records.messages import Partition

_NOTE = "kref1 "
_BY_TIME = "first-at:"


def read_marks(
    admin: Admin, topics: Mapping[str, Topic], partitions: Collection[Partition]
) -> dict[Partition, str | None]:
    ids = {partition: topics[partition.topic].id for partition in partitions}
    return ids | _by_time(admin, [partition for partition, id in ids.items() if id is None])


def _by_time(admin: Admin, partitions: list[Partition]) -> dict[Partition, str]:
    return {
        partition: f"{_BY_TIME}{first.time}"
        for partition, first in admin.offsets(partitions, 0).items()
        if first.offset == 0
    }


def started_over(known: str | None, mark: str | None, position: int) -> bool:
    """Whether `mark` proves that a partition, read up to `position` as `known`, is a new one."""
    if mark is None or mark == known:
        return False
    if known is None:
        # Offset 0 had been deleted, and is back.
        return position > 0 and mark.startswith(_BY_TIME)
    # Marks of different kinds only mean that the brokers were upgraded.
    return mark.startswith(_BY_TIME) == known.startswith(_BY_TIME)


def respelt(known: str | None, mark: str | None, position: int) -> bool:
    """Whether a partition that was read up to `position` as `known` only has a new kind of mark."""
    return position > 0 and mark not in (None, known) and not started_over(known, mark, position)


def marked(offset: int, mark: str | None) -> Commit:
    return Commit(offset, _NOTE + (mark or ""))


def as_read(commit: Commit) -> tuple[str | None, int]:
    """The mark and position that kref had read. An operator's commit tells of no reading."""
    if not commit.note.startswith(_NOTE):
        return None, 0
    return commit.note.removeprefix(_NOTE) or None, commit.offset


def mark_to_compare(
    admin: Admin, partition: Partition, commit: Commit, mark: str | None
) -> str | None:
    """An id says nothing of a commit from before there were ids, but the first message may."""
    known, position = as_read(commit)
    return _by_time(admin, [partition]).get(partition) if respelt(known, mark, position) else mark


def is_stale(commit: Commit, mark: str | None) -> bool:
    """Whether a commit was made on an earlier topic."""
    known, position = as_read(commit)
    return started_over(known, mark, position)
