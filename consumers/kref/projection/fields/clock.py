"""Which field, if any, says when each event happened."""

from collections.abc import Sequence

import numpy as np

from kref.records.columns import Floats
from kref.records.flat import field_counts
from kref.records.names import hints, is_event_time, words
from kref.records.paths import Paths
from kref.records.times import epoch_span
from kref.records.timestamps import doubt_about, to_times
from kref.schemas.frame import Clock
from kref.schemas.record import Record
from kref.schemas.settings import Settings

_PRESENT = 0.95
_JUDGED = 2000
_FEWEST_STEPS = 10
_JITTER, _JITTER_OF_SPAN = 60_000, 0.05
"""Partitions and producers interleave, so a time may fall by a minute, or this much of the span."""
_DAY = 86_400_000

_OF_THINGS = frozenset({"created", "creation", "inserted", "start", "started", "first"})
_OTHER_DAYS = frozenset(
    {"expires", "expiry", "exp", "expiration", "due", "deadline", "until", "valid", "next", "birth"}
)
_MOST_FALLS = (0.15, 0.05, 0.01)
"""The share of steps that may fall further, by `_rank`."""
_CHANGE_FEED = "__op"


def find_clock(records: Sequence[Record], settings: Settings, before: Clock | None) -> Clock:
    """A field that was taken, or found to be out of step, stays so: stream time must not jump."""
    if settings.time:
        return Clock(field=settings.time_field, reason=f"--time is {settings.time}", given=True)
    records, before = records[-_JUDGED:], before if before and not before.given else None
    counts = field_counts(records)
    if before and before.field and 2 * counts[before.field] >= len(records):
        return before
    wanted, ignored = Paths(settings.field or ["*"]), Paths(settings.ignore)
    out_of_step = set(before.out_of_step if before else ())
    found = []
    for path, count in counts.items():
        if count < _PRESENT * len(records) or path in ignored:
            continue
        if path not in wanted and not is_event_time(path):  # A service's sample lacks its values.
            continue
        times = _times(path, records, settings)
        if times is None or path in out_of_step or _OTHER_DAYS.intersection(words(path)):
            continue
        rank, steps = _rank(path), np.diff(times)
        jitter = max(_JITTER, _JITTER_OF_SPAN * np.ptp(np.quantile(times, [0.05, 0.95])))
        falls = np.count_nonzero(steps < -jitter) / max(len(steps), 1)
        backwards = np.count_nonzero(steps < 0) > 2 * np.count_nonzero(steps > 0)
        # A snapshot lists rows as they were created, which says nothing of later changes.
        of_row = _CHANGE_FEED in counts and not path.startswith("__")
        if falls > _MOST_FALLS[rank] or backwards or of_row:
            out_of_step.update([path] if len(steps) >= 10 * _FEWEST_STEPS else [])
        elif np.count_nonzero(steps) >= _FEWEST_STEPS or (not rank and (times % _DAY).any()):
            found.append((rank, falls, -np.count_nonzero(steps), path))
    passed = sorted(out_of_step)
    if found:
        return Clock(field=min(found)[-1], reason="it runs in step with the stream")
    reason = "no field holds a time that moves with the stream"
    if passed:
        reason = f"the times in {', '.join(map(repr, passed))} are out of step with the stream"
    return Clock(field=None, reason=reason, out_of_step=passed)


def doubt_about_time(records: Sequence[Record], settings: Settings) -> str | None:
    """For a stream with no time field: why one that is named as the time was not read."""
    for path, value in records[len(records) // 2].items() if records else ():
        doubt = doubt_about(value, settings.time_format) if is_event_time(path) else None
        if doubt and "Add --time-format" in doubt:
            return f"Records are not timed by {path!r}, which {doubt}"
    return None


def _rank(path: str) -> int:
    """0 for a name that means the event's own time, 2 for one that is often some older thing's."""
    return 0 if is_event_time(path) else 2 if _OF_THINGS.intersection(words(path)) else 1


def _times(path: str, records: Sequence[Record], settings: Settings) -> Floats | None:
    """None unless nearly all are times beyond doubt. A number must be named as one."""
    first = next(record[path] for record in records[len(records) // 2 :] if path in record)
    form = settings.time_format
    if doubt_about(first, form):
        return None
    is_number = not isinstance(first, str) or first.replace(".", "", 1).isdecimal()
    if is_number and not (hints(path).time and epoch_span(np.array([float(first)]))):
        return None
    values = [record[path] for record in records if path in record]
    times = np.array(to_times(values, form), np.float64)
    times = times[~np.isnan(times)]
    return times if len(times) >= _PRESENT * len(values) else None
