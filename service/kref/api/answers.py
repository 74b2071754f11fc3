"""The bodies that only the HTTP API has, and how any model becomes a response."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from starlette.responses import Response

from kref.schemas.frame import Axis
from kref.schemas.point import Point
from kref.schemas.report import FeedChunk, Incident

MOST_PLACED = 20_000
MOST_COMPARED = 2000


class Message(Struct):
    """A sentence for people, such as why a request was refused and what to do about it."""

    detail: str


class Rejection(Struct):
    """A record that could not be projected."""

    id: str
    reason: str


class Receipt(Struct):
    """Records that have joined the stream."""

    ids: Annotated[list[str], Meta(description="One for each record sent, in order.")]
    rejected: list[Rejection]


class PartlyProjected(Struct):
    """Some records could not be projected; the points of the others are here."""

    detail: str
    rejected: list[Rejection]
    points: list[Point]


class Anomalies(Struct):
    """Recent anomalies from all replicas, newest first."""

    incidents: list[Incident]
    recent: Annotated[list[Point], Meta(description="The latest, in an incident or not.")]


class Comparison(Struct, forbid_unknown_fields=True):
    """Two groups of records, each as its values by field. A field of numbers alone is numeric."""

    inside: Annotated[list[dict[str, float | str | None]], Meta(max_length=MOST_COMPARED)]
    outside: Annotated[list[dict[str, float | str | None]], Meta(max_length=MOST_COMPARED)]


class AxesChange(Struct, forbid_unknown_fields=True):
    """New HOV³ axes for the current frame."""

    frame: Annotated[str, Meta(description="The frame that the axes were drawn on.")]
    axes: Annotated[list[Axis], Meta(description="[x, y] for each of the frame's features.")]


class ToPlace(Struct, forbid_unknown_fields=True):
    """Points, as their values in the feed and the scores and flags that give their height."""

    fields: list[str]
    values: Annotated[list[list[float | str | None]], Meta(min_length=1, max_length=MOST_PLACED)]
    scores: list[float]
    anomalies: list[bool]

    def __post_init__(self) -> None:
        lengths = {len(self.values), len(self.scores), len(self.anomalies)}
        if set(map(len, self.values)) != {len(self.fields)} or len(lengths) > 1:
            raise ValueError("each row needs a value for each field, a score and a flag")


class IncidentPoints(Struct):
    """An incident's records, and normal ones."""

    records: FeedChunk
    normal: FeedChunk


class Missed(Struct):
    """A part of the live feed that one viewer will not get."""

    chunks: int
    points: Annotated[
        int | None, Meta(description="Null if they were gone before this replica read them.")
    ]


def answer(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Strict JSON: msgspec writes NaN and infinity as null."""
    return Response(msgspec.json.encode(body), status, headers, "application/json")


def refusal(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    retry = {"retry-after": "1"} if status == 503 else {}
    return answer(Message(detail), status, {**retry, **(headers or {})})
