"""Lengths of stream: in its own time, or in records where it has none."""

from typing import NamedTuple

from kref.schemas.stored.leader import Moment


class Period(NamedTuple):
    """A length of stream, spelt both ways."""

    seconds: float
    records: float

    def between(self, earlier: Moment, later: Moment) -> float:
        """How many such periods have passed."""
        if later.time is None or earlier.time is None:
            return (later.records - earlier.records) / self.records
        return (later.time - earlier.time) / 1000 / self.seconds

    def passed_either_way(self, earlier: Moment, later: Moment) -> bool:
        return later.records - earlier.records >= self.records or self.between(earlier, later) >= 1
