"""A bounded random sample that favours recent records."""

import heapq
import math
from collections.abc import Iterable, Sequence
from operator import attrgetter

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from kref.schemas.record import Record
from kref.schemas.summary import Sampled

MOST = 4096
_FEWEST = 1000
_VALUES = 1_000_000


class Entrant(Struct, frozen=True):
    """A sampled record with its claim to a place."""

    id: str
    record: Record
    order: int
    """Roughly its number in the stream."""
    priority: float
    suspect: bool = False
    """Whether it is part of an incident."""


def entrants(
    sample: Sequence[Sampled], population: int, first: int, age: float, random: np.random.Generator
) -> list[Entrant]:
    """Rank a sample of the `population` records from number `first` on.

    Keeping the top ranks by log-weight plus Gumbel noise is weighted sampling without replacement.
    A record weighs as many as it stands for, and e times more for each unit of `age`.
    """
    if not sample:
        return []
    stands_for = max(population / len(sample), 1)
    priorities = (age + math.log(stands_for) + random.gumbel(size=len(sample))).tolist()
    return [
        Entrant(sampled.id, sampled.record, first + int(number * stands_for), priority)
        for number, (sampled, priority) in enumerate(zip(sample, priorities, strict=True))
    ]


class Reservoir:
    """The entrants of highest priority. One that is offered twice has one place."""

    def __init__(self, members: Iterable[Entrant] = ()) -> None:
        self.members: dict[str, Entrant] = {}
        self._ranks: list[tuple[float, str]] = []
        self._values = 0
        self.offer(members)

    def __len__(self) -> int:
        return len(self.members)

    @property
    def capacity(self) -> int:
        """Fewer when records are wide, which bounds memory."""
        return min(MOST, max(_FEWEST, _VALUES * len(self) // max(self._values, 1)))

    def offer(self, candidates: Iterable[Entrant]) -> None:
        for entrant in candidates:
            if entrant.id not in self.members:
                self.members[entrant.id] = entrant
                self._values += len(entrant.record)
                heapq.heappush(self._ranks, (entrant.priority, entrant.id))
        for _ in range(len(self) - self.capacity):
            self._values -= len(self.members.pop(heapq.heappop(self._ranks)[1]).record)

    def records(self) -> list[Record]:
        """In stream order."""
        return [e.record for e in sorted(self.members.values(), key=attrgetter("order", "id"))]

    def renewed(self, newer: Iterable[Entrant], since: int, old_per_new: float) -> "Reservoir":
        """A sample in which the records from number `since` on have at least their due.

        They come from `newer` as well as from this one. Older records give way only as far as
        there would be more than `old_per_new` of them for each new one.
        """
        pool = sorted(
            (self.members | {entrant.id: entrant for entrant in newer}).values(),
            key=attrgetter("priority"),
            reverse=True,
        )
        new = [entrant for entrant in pool if entrant.order >= since]
        old = [entrant for entrant in pool if entrant.order < since]
        room = self.capacity
        earned = sum(entrant.order >= since for entrant in pool[:room])
        new = new[: max(earned, math.ceil(room / (1 + old_per_new)))]
        # A frame of very few records could not tell anomalies.
        old = old[: min(room - len(new), max(int(len(new) * old_per_new), _FEWEST // 2 - len(new)))]
        # Those who were let in early must not be the first to go, or the change would be undone.
        lift = max(old[-1].priority - new[-1].priority, 0) if old and new else 0
        return Reservoir(old + [replace(e, priority=e.priority + lift, suspect=False) for e in new])
