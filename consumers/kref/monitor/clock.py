"""Periods in the records' own time, or in records where they have none."""

from typing import NamedTuple

from msgspec import Struct


class Period(NamedTuple):
    """A length of stream, spelt both ways."""

    seconds: float
    records: float

    def scaled(self, factor: float) -> "Period":
        return Period(self.seconds * factor, self.records * factor)


class Moment(Struct, frozen=True):
    """How far the stream has come."""

    records: int = 0
    time: int | None = None

    def after(self, records: int, time: int | None) -> "Moment":
        """Time never runs back: partitions are read unevenly, and records come late."""
        return Moment(self.records + records, max(filter(None, (self.time, time)), default=None))

    def since(self, earlier: "Moment", period: Period) -> float:
        """How many periods have passed."""
        if self.time is None or earlier.time is None:
            return (self.records - earlier.records) / period.records
        return (self.time - earlier.time) / 1000 / period.seconds
