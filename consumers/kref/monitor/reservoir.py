"""A bounded random sample that favours recent records."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

import numpy as np
from msgspec.structs import replace

from kref.schemas.record import Record
from kref.schemas.stored.leader import SampledRecord
from kref.schemas.stored.summary import Summary

MOST = 4096
_FEWEST = 1000
_VALUES = 1_000_000


def ranked(
    summary: Summary, held: Sequence[bool], first: int, age: float, random: np.random.Generator
) -> list[SampledRecord]:
    """Give priorities to a summary's sample, whose records are numbered from `first` on.

    Keeping the top ranks by log-weight plus Gumbel noise is weighted sampling without replacement.
    A record weighs as many as it stands for, and e times more for each unit of `age`.
    """
    sample = summary.sample
    stands_for = max(summary.population / max(len(sample), 1), 1)
    priorities = (age + math.log(stands_for) + random.gumbel(size=len(sample))).tolist()
    return [
        SampledRecord(one.id, one.record, first + int(at * stands_for), priorities[at], held[at])
        for at, one in enumerate(sample)
    ]


class Reservoir:
    """The sampled records of highest priority. One that is offered twice has one place."""

    def __init__(self, members: Iterable[SampledRecord] = ()) -> None:
        self.members: dict[str, SampledRecord] = {}
        self._ranks: list[tuple[float, str]] = []
        self._values = 0
        self.offer(members)

    def __len__(self) -> int:
        return len(self.members)

    def __iter__(self) -> Iterator[SampledRecord]:
        return iter(self.members.values())

    @property
    def capacity(self) -> int:
        """Fewer when records are wide, which bounds memory."""
        return min(MOST, max(_FEWEST, _VALUES * len(self) // max(self._values, 1)))

    def offer(self, candidates: Iterable[SampledRecord]) -> None:
        for member in candidates:
            if member.id not in self.members:
                self.members[member.id] = member
                self._values += len(member.record)
                heapq.heappush(self._ranks, (member.priority, member.id))
        for _ in range(len(self) - self.capacity):
            self._values -= len(self.members.pop(heapq.heappop(self._ranks)[1]).record)

    def records(self) -> list[Record]:
        """In stream order."""
        return [member.record for member in sorted(self, key=attrgetter("order", "id"))]

    def renewed(
        self, newer: Iterable[SampledRecord], since: int, old_per_new: float
    ) -> "Reservoir":
        """A sample in which the records from number `since` on have at least their due.

        They come from `newer` as well as from this one. Older records give way only as far as
        there would be more than `old_per_new` of them for each new one.
        """
        pool = sorted(
            (self.members | {member.id: member for member in newer}).values(),
            key=attrgetter("priority"),
            reverse=True,
        )
        new = [member for member in pool if member.order >= since]
        old = [member for member in pool if member.order < since]
        room = self.capacity
        earned = sum(member.order >= since for member in pool[:room])
        new = new[: max(earned, math.ceil(room / (1 + old_per_new)))]
        # A frame of very few records could not tell anomalies.
        old = old[: min(room - len(new), max(int(len(new) * old_per_new), _FEWEST // 2 - len(new)))]
        # Those who were let in early must not be the first to go, or the change would be undone.
        lift = max(old[-1].priority - new[-1].priority, 0) if old and new else 0
        return Reservoir(
            old + [replace(e, priority=e.priority + lift, quarantined=False) for e in new]
        )
