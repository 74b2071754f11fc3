"""Stream time: the time before which no more records are expected, in any partition."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from statistics import median_low

from kref.schemas.stored.leader import Clocks, PartitionClock
from kref.schemas.stored.summary import PartitionTime

_SECOND, _MINUTE, _DAY = 1000, 60_000, 86_400_000

_REMEMBERED, _RUN, _FEWEST = 32, 8, 5
"""How many of a partition's last times judge one another."""
_NEAR = 10 * _SECOND
"""A time this little ahead of the others is always believed."""
_IDLE = 3 * _SECOND
"""A partition that is caught up, and has given nothing for this long, holds no other back."""

_LEAST_GRACE, _MARGIN = 2 * _SECOND, 1500
_BUCKETS = 13
"""Lateness is counted in powers of two seconds. What is later than the last is not waited for."""
_COVERED = 0.95
"""The grace is 1.5 times what this share of the records need, less `_STRAGGLERS`."""
_STRAGGLERS = 3
_MEMORY = 10 * _MINUTE


class Watermark:
    """The least time that partitions have reached, less a grace for records out of order.

    A partition moves only on a worker's word, so lag and kref's own downtime hold time still. The
    wall clock counts only for a partition that is caught up: then silence is the stream's own.
    """

    def __init__(self, clocks: Clocks | None = None) -> None:
        self.clocks = clocks or Clocks({}, None, [0.0] * _BUCKETS, _LEAST_GRACE, 0, 0)

    @property
    def time(self) -> int | None:
        return None if self.clocks.time is None else self.clocks.time - self.clocks.grace

    @property
    def backlog(self) -> dict[str, int | None]:
        """How far each partition that has more to give has been read."""
        return {name: c.latest for name, c in self.clocks.partitions.items() if not c.caught_up}

    def typical(self, times: Iterable[int | None]) -> int | None:
        """The median of some records' times, kept between those that the stream has reached."""
        known, least = list(filter(None, times)), self.clocks.time
        if least is None or not known:
            return least
        most = _greatest(least, *(clock.latest for clock in self.clocks.partitions.values()))
        return min(max(median_low(known), least - 60 * _MINUTE), most or least)

    def expect(self, partitions: Collection[str]) -> None:
        """Wait for exactly these partitions, heard from or not."""
        known = self.clocks.partitions
        self.clocks.partitions = {name: known.get(name) or _unheard() for name in partitions}

    def restart(self) -> None:
        """Forget every time so far."""
        self.clocks.partitions = {name: _unheard() for name in self.clocks.partitions}
        self.clocks.time = None

    def lose(self, until: int) -> None:
        """Records may be missing up to this time, through no fault of the stream."""
        self.clocks.lost_until = max(self.clocks.lost_until, until)

    def lose_downtime(self, now: int) -> None:
        """Where records come by HTTP, none can come while no worker is heard from."""
        if self.clocks.heard_at and now - self.clocks.heard_at > _NEAR / 2:
            self.lose((self._head(now) or 0) + _NEAR)

    def observe(self, reports: Mapping[str, PartitionTime], records: int, now: int) -> None:
        """Take in a summary of so many records, which was made at `now` by the wall clock."""
        clocks = self.clocks
        self._learn_grace([time for report in reports.values() for time in report.times], records)
        for name, report in reports.items():
            clock = clocks.partitions.setdefault(name, _unheard())
            clock.caught_up, clock.lost = report.caught_up, clock.lost or report.lost
            if report.times:
                clock.times, clock.read_at = (clock.times + report.times)[-_REMEMBERED:], now
        for name, report in reports.items():
            if report.times:
                self._read(clocks.partitions[name], now)
        for name, report in reports.items():
            clock = clocks.partitions[name]
            if clock.caught_up:
                idle = now - clock.read_at >= _IDLE
                clock.reached = _greatest(clock.reached, self._head(now) if idle else clock.latest)
            if clock.lost and (report.times or report.caught_up):
                self.lose(max([clock.reached or 0, *report.times[:1]]))
                clock.lost = False
        clocks.heard_at = max(clocks.heard_at, now)
        reached = [clock.reached for clock in clocks.partitions.values()]
        if reached and None not in reached:
            time = min(filter(None, reached), default=0)
            if clocks.time is not None and time > clocks.time:
                fading = math.exp((clocks.time - time) / _MEMORY)
                clocks.lateness = [count * fading for count in clocks.lateness]
            clocks.time = _greatest(clocks.time, time)

    def _read(self, clock: PartitionClock, now: int) -> None:
        times, known = clock.times, _greatest(clock.latest, clock.reached)
        if len(times) < _FEWEST and clock.caught_up:
            times = [time for other in self.clocks.partitions.values() for time in other.times]
        if len(times) < _FEWEST or not (times := _plausible(times, known, now)):
            return
        middle = times[(len(times) - 1) // 2]
        latest, near = max(middle, clock.reached or middle), middle - times[len(times) // 4]
        # A time beyond a wide gap is believed once most are there, or all of the last few.
        if len(clock.times) >= _RUN and (lately := min(clock.times[-_RUN:])) <= times[-1]:
            latest = max(latest, lately) if clock.caught_up else latest
        for time in times:
            if latest < time <= latest + max(near, _NEAR):
                latest = time
        clock.latest = _greatest(clock.latest, latest)
        # With more to come at once, waiting for records out of order costs nothing.
        clock.reached = _greatest(clock.reached, middle)

    def _head(self, now: int) -> int | None:
        """The greatest time read, moved on by as long as the whole stream has been idle."""
        clocks = self.clocks.partitions.values()
        latest = _greatest(*(clock.latest for clock in clocks))
        return latest and latest + max(now - max(clock.read_at for clock in clocks) - _IDLE, 0)

    def _learn_grace(self, times: Sequence[int], records: int) -> None:
        clocks = self.clocks
        if clocks.time is None or not times:
            return
        for time in times:
            if (bucket := (max(clocks.time - time, 0) // _SECOND).bit_length()) < _BUCKETS:
                clocks.lateness[bucket] += records / len(times)
        total = sum(clocks.lateness)
        enough = min(_COVERED * total, total - _STRAGGLERS)
        bucket = sum(count < enough for count in accumulate(clocks.lateness))
        clocks.grace = max(_MARGIN << bucket, _LEAST_GRACE)


def _plausible(times: Sequence[int], latest: int | None, now: int) -> list[int]:
    """In order, but without the future if the stream has leapt to it, as a wrong clock does."""
    present = sorted(time for time in times if time <= now + _MINUTE)
    future = sorted(time for time in times if time > now + _MINUTE)
    before = _greatest(latest, *present[-1:])
    if not future or before is None or before > now + _MINUTE:
        return present + future
    leap = future[0] - before
    gradual = leap <= 4 * (future[(len(future) - 1) // 2] - future[0])
    # All its clocks may have changed their zone.
    lasting = not present and leap < _DAY and now - before > _MEMORY
    return present + future if gradual or lasting else present


def _unheard() -> PartitionClock:
    return PartitionClock(
        times=[], latest=None, reached=None, read_at=0, caught_up=False, lost=False
    )


def _greatest(*times: int | None) -> int | None:
    return max((time for time in times if time is not None), default=None)
