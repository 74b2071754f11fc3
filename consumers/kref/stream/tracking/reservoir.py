"""A bounded random sample that favours recent records."""

import heapq
import math
from collections.abc import Iterable, Sequence
from operator import attrgetter

import numpy as np
from msgspec import Struct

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

    def following(self, order: int, old_per_new: float) -> "Reservoir":
        """The records from `order` on, with just enough older ones to keep this ratio."""
        new = [entrant for entrant in self.members.values() if entrant.order >= order]
        old = [entrant for entrant in self.members.values() if entrant.order < order]
        # A frame of very few records could not tell anomalies.
        kept = max(int(len(new) * old_per_new), _FEWEST // 2 - len(new))
        return Reservoir(new + heapq.nlargest(kept, old, key=attrgetter("priority")))
