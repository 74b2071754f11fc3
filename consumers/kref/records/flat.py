"""Flat records by field. Most samples have one order of keys, and need no Python per value."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

from kref.records.tabular import joined
from kref.schemas.record import Record, Scalar


def by_field(records: Sequence[Record]) -> dict[str, list[Scalar]]:
    """Each field's values, without gaps. The fields are in the order in which they first come."""
    layout = list(records[0]) if records else []
    if all(map(layout.__eq__, map(list, records))):
        values = joined(map(dict.values, records))
        return {path: values[at :: len(layout)] for at, path in enumerate(layout)}
    columns: defaultdict[str, list[Scalar]] = defaultdict(list)
    for record in records:
        for path, value in record.items():
            columns[path].append(value)
    return dict(columns)


def field_counts(records: Sequence[Record]) -> Counter[str]:
    """How many of the records have each field."""
    layouts = Counter(map(tuple, records))
    counts = Counter(chain.from_iterable(layouts))
    for layout, count in layouts.items():
        for path in layout if count > 1 else ():
            counts[path] += count - 1
    return counts
