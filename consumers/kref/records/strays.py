"""Whether a stream's lines of text are its records, or strays among its JSON."""

from collections import Counter
from collections.abc import Sequence

from kref.schemas.record import LINE, TOPIC, Record


def are_records(lines: int, total: int) -> bool:
    """The rule, for so many lines among so many messages."""
    return 2 * lines > total or (lines >= 20 and 4 * lines > total)


def without_strays(records: Sequence[Record], settled: bool) -> tuple[Sequence[Record], bool]:
    """A sample with its strays emptied and other lines unmarked, and whether lines are records.

    They are if that is `settled` already, or holds for any one topic.
    """
    totals = Counter(record.get(TOPIC) for record in records)
    lines = Counter(record.get(TOPIC) for record in records if LINE in record)
    if not lines:
        return records, settled
    read = settled or any(are_records(lines[topic], totals[topic]) for topic in lines)
    return [
        {path: value for path, value in record.items() if path != LINE}
        if read or LINE not in record
        else {}
        for record in records
    ], read
