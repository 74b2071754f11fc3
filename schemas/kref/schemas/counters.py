"""The numbers that only count up, and are judged by their rates: part of a frame."""

from typing import Annotated

from msgspec import Meta, Struct

from kref.schemas.record import TimeFormat

RATE = ".rate"
READING = ".reading"
"""Where only some of a field's values are counters, those are moved to a field with this suffix."""


class Counter(Struct, frozen=True, omit_defaults=True):
    """A field whose change per second is the field `name.rate`."""

    name: str
    reason: str
    where: Annotated[
        str | None, Meta(description="The field that names the metric, if only some are counters.")
    ] = None
    among: Annotated[list[str], Meta(description="The metrics that are.")] = []
    step: Annotated[
        float, Meta(ge=0, le=1, description="What one more count adds to a rate, up to 1.")
    ] = 0.0


class Counters(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A stream's counters, and how to tell which earlier reading a new one follows."""

    fields: list[Counter] = []
    by: Annotated[
        list[str], Meta(description="The fields that tell one series of readings from another.")
    ] = []
    time: Annotated[
        str | None, Meta(description="The field with a reading's time; else the message's is used.")
    ] = None
    time_format: TimeFormat = "auto"

    @property
    def rates(self) -> dict[str, float]:
        """The fields that are derived, each with its step."""
        return {counter.name + RATE: counter.step for counter in self.fields}
