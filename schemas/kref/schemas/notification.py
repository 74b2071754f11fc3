"""What goes to the incidents topic and to webhooks."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from kref.schemas.report import IncidentKind, Resolution, Severity

Event = Literal["opened", "changed", "closed"]


class Notification(Struct, kw_only=True):
    """An incident's opening, change or closing. From `id` on, it is the incident as it stood."""

    key: Annotated[str, Meta(description="The same each time that this one is sent again.")]
    event: Event
    time: Annotated[int, Meta(description="When it was made, by the service's clock.")]
    stream: str
    link: str
    paged: Annotated[bool, Meta(description="Webhooks and Alertmanager get it too.")]
    id: Annotated[int | None, Meta(description="Null in the summary of a storm.")]
    title: str
    severity: Severity
    kind: IncidentKind
    slice: dict[str, str]
    fields: dict[str, int]
    observed: float | None
    expected: float | None
    count: int
    start: int
    opened: int
    end: int
    ongoing: bool
    resolution: Resolution | None
