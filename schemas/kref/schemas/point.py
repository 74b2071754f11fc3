"""What goes downstream: a point for each good record and a reject for each bad one."""

from typing import Annotated, Any

from msgspec import Meta, Struct


class Reason(Struct, omit_defaults=True, gc=False):
    """One field's part in an anomaly, in the user's own units."""

    field: str
    value: Annotated[float | str | None, Meta(description="Null for a field that is missing.")]
    usual: Annotated[
        list[float | str], Meta(description="The usual range, or the usual categories.")
    ]
    share: Annotated[float, Meta(ge=0, le=1, description="This field's share of the score.")]
    given: Annotated[
        list[str] | None,
        Meta(description="`usual` is for records like this one in these fields, such as its host."),
    ] = None


class Point(Struct, omit_defaults=True, gc=False):
    """One record on the map."""

    id: Annotated[
        str,
        Meta(description="`topic:partition:offset[:event]`, or a file's record number."),
    ]
    frame: Annotated[str, Meta(description="The frame that placed and scored the record.")]
    kref: Annotated[list[float], Meta(description="The 3D view. An anomaly's third is raised.")]
    hov3: Annotated[list[float], Meta(description="The features times the frame's axes.")]
    score: Annotated[float, Meta(description="Grows with strangeness; comparable across frames.")]
    anomaly: bool
    ts: Annotated[int | None, Meta(description="The source's time in milliseconds.")] = None
    why: list[Reason] | None = None
    missing: Annotated[list[str] | None, Meta(description="Fields that were imputed.")] = None
    keep: Annotated[dict[str, Any] | None, Meta(description="Fields copied as they came.")] = None
    features: Annotated[list[float] | None, Meta(description="The normalised vector.")] = None
    entity: Annotated[
        dict[str, str] | None, Meta(description="The host, device or such that it is about.")
    ] = None
    kind: Annotated[
        dict[str, str] | None, Meta(description="For an anomaly: the kind that it was judged as.")
    ] = None
    cluster: Annotated[int | None, Meta(description="The id of one of the frame's clusters.")] = (
        None
    )


class Reject(Struct, omit_defaults=True, kw_only=True):
    """A message that could not be projected, with all that is needed to send it again."""

    id: Annotated[str, Meta(description="The source position, spelt as a point's id.")]
    ts: int | None = None
    reason: str
    size: Annotated[int, Meta(description="The length of the original message in bytes.")]
    original: Annotated[bytes, Meta(description="The original bytes, in base64.")]
    truncated: Annotated[
        bool, Meta(description="True if `original` was cut short to fit the rejects topic.")
    ] = False
