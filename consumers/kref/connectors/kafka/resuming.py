"""Where a partition resumes, given the store, the group's commit and the log as it now is.

Each commit carries the partition's `Offsets` in its metadata, so either copy restores the other.
"""

import hashlib
import secrets
from collections.abc import Callable
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from kref.connectors.kafka.client import Commit
from kref.records.messages import UNREAD, Discontinuity, Start
from kref.schemas.stored.offsets import Offsets

BY_TIME = "first-at:"
"""Where brokers give topics no ids, the time of the message at offset 0 stands in for one."""

_NOTE, _FORMAT_1_NOTE = "kref2 ", "kref1 "


class Log(NamedTuple):
    """A partition as the brokers have it now. The functions ask them for more."""

    first: int
    end: int
    epoch: int | None
    topic_id: str | None
    id_by_time: Callable[[], str | None]
    first_after_epoch: Callable[[range, int], int]
    """The first of these offsets whose message is of a later leader epoch, or else their end."""


def commit_of(offsets: Offsets) -> Commit:
    return Commit(offsets.position, _NOTE + msgspec.json.encode(offsets).decode())


def resume(log: Log, group: str, commit: Commit | None, stored: Offsets | None) -> Start:
    noted = commit and noted_in(commit, stored)
    known = [offsets for offsets in (stored, noted) if offsets]
    current = [offsets for offsets in known if not _is_remade(offsets, log)]
    found: list[Discontinuity] = []
    if not known:
        first = min(commit.offset, log.end) if commit else log.first
        offsets = replace(UNREAD, position=first, counted=first)
    elif not current:
        latest = max(known, key=_progress)
        offsets = replace(UNREAD, generation=latest.generation + 1, suffix=suffix_of(log.topic_id))
        found.append(Discontinuity("remade", range(latest.counted)))
    else:
        offsets = max(current, key=_progress)
        if noted in current and noted and noted.suffix == offsets.suffix:
            offsets = replace(offsets, position=noted.position, group=group)
        if (cut := _intact_below(offsets, log)) < offsets.counted:
            found.append(Discontinuity("truncated", range(cut, offsets.counted)))
            offsets = replace(
                offsets,
                position=min(offsets.position, cut),
                counted=cut,
                generation=offsets.generation + 1,
                suffix=f"~{secrets.token_hex(3)}",
            )

    position = offsets.position
    if commit and not noted:
        position = min(commit.offset, log.end)
    elif offsets.group not in (None, group):
        position = log.first
    if position > offsets.position:
        found.append(Discontinuity("skipped", range(offsets.position, position)))
    if again := range(max(position, log.first), offsets.position):
        found.append(Discontinuity("rewound", again))
    if deleted := range(max(position, offsets.counted), log.first):
        found.append(Discontinuity("deleted", deleted))
    position = max(position, log.first)
    offsets = replace(
        offsets,
        position=position,
        counted=max(position, offsets.counted),
        epoch=log.epoch,
        topic_id=log.topic_id or offsets.topic_id,
        group=group,
    )
    return Start(offsets, found)


def suffix_of(topic_id: str | None) -> str:
    """The suffix of a topic that was made again, the same in all of its partitions."""
    return "~" + hashlib.sha256((topic_id or "").encode()).hexdigest()[:6]


def noted_in(commit: Commit, stored: Offsets | None) -> Offsets | None:
    """What kref had read, if it made this commit. Otherwise an operator has moved the group."""
    if commit.note.startswith(_FORMAT_1_NOTE):
        return stored and replace(stored, position=commit.offset)
    try:
        offsets = msgspec.json.decode(commit.note.removeprefix(_NOTE), type=Offsets)
    except msgspec.DecodeError:
        return None
    return offsets if offsets.position == commit.offset else None


def _progress(offsets: Offsets) -> tuple[int, int]:
    return offsets.generation, offsets.counted


def _is_remade(offsets: Offsets, log: Log) -> bool:
    """Whether there is proof that these offsets are of an earlier topic of the same name."""
    known = offsets.topic_id
    if known is None or known.startswith(BY_TIME):
        # An id says nothing of offsets from before the brokers had ids, but the first message may.
        return offsets.counted > 0 and log.id_by_time() not in (None, known)
    if log.topic_id is None or log.topic_id.startswith(BY_TIME):
        return False
    return known not in (log.topic_id, suffix_of(log.topic_id))


def _intact_below(offsets: Offsets, log: Log) -> int:
    """Up to where the log still has what was counted. Only a new leader can have less."""
    kept = range(log.first, min(offsets.counted, log.end))
    if offsets.epoch is None or offsets.epoch == log.epoch or not kept:
        return kept.stop
    return log.first_after_epoch(kept, offsets.epoch)
