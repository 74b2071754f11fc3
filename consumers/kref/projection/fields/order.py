"""The order of the fields."""

import heapq
from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from kref.records.names import natural
from kref.schemas.record import Record


def agreed_order(records: Sequence[Record], paths: Collection[str]) -> list[str]:
    """`paths` in the order that all records have them, as a table's do, or else by name."""
    sorter: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(paths, ()))
    neighbours: set[tuple[str, str]] = set()
    for keys in set(map(tuple, records)):
        neighbours.update(pairwise([key for key in keys if key in paths]))
    for before, after in neighbours:
        sorter.add(after, before)
    try:
        sorter.prepare()
    except CycleError:
        return sorted(paths, key=natural)
    order: list[str] = []
    ready: list[tuple[object, str]] = []
    while sorter.is_active():
        for path in sorter.get_ready():
            heapq.heappush(ready, (natural(path), path))
        order.append(heapq.heappop(ready)[1])
        sorter.done(order[-1])
    return order
