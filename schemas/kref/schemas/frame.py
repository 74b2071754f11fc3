"""A frame: everything needed to place and score a record, fixed and named by its content."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from kref.schemas.baseline import Baseline
from kref.schemas.counters import Counters
from kref.schemas.errors import KrefError, NewerFormat
from kref.schemas.fingerprint import fingerprint
from kref.schemas.groups import Groups
from kref.schemas.record import Kind

FORMAT = 2
"""A frame of an earlier format is one of this format whose later fields hold their defaults."""

FARTHEST = 1e6
"""The largest coordinate of a reference point or an axis. Farther out, rounding blurs the map."""

NARROWEST = 1e-150
"""A smaller span or knee would overflow when a large value is divided by it."""

Distance = Literal["euclidean", "manhattan"]
Coordinate = Annotated[float, Meta(ge=-FARTHEST, le=FARTHEST)]
Value = Annotated[float, Meta(ge=-1e100, le=1e100)]
Axis = tuple[Coordinate, Coordinate]
Vector = tuple[Value, Value, Value]


class Warp(Struct, frozen=True):
    """Spreads a heavy-tailed field out: x becomes asinh((x - origin) / knee) before scaling."""

    origin: Value
    knee: Annotated[float, Meta(ge=NARROWEST)]


class NumericField(Struct, frozen=True, kw_only=True, tag="numeric", tag_field="kind"):
    """One feature: 0 at `low` and 1 at `high`, or always 0 if the two are equal.

    A value that scales to e beyond either bound is placed 0.1 ln(1 + e / 0.1) beyond it.
    """

    name: str
    low: Value
    high: Value
    warp: Warp | None = None
    missing: Annotated[Coordinate, Meta(description="The feature of a missing value.")]
    scaled: Annotated[
        bool, Meta(description="It maps standard deviations from the group's centre, not values.")
    ] = False


class NominalField(Struct, frozen=True, kw_only=True, tag="nominal", tag_field="kind"):
    """A table from categories to features. By default that is one feature, the occurrence rate."""

    name: str
    features: Annotated[list[str], Meta(min_length=1, description="The name of each feature.")]
    categories: dict[str, list[Coordinate]]
    other: Annotated[list[Coordinate], Meta(description="For a category that is not listed.")]
    missing: list[Coordinate]


MapField = NumericField | NominalField


class Clock(Struct, frozen=True, kw_only=True):
    """Where a record's time comes from, unless `--time` says."""

    field: Annotated[str | None, Meta(description="Null for the message's own timestamp.")]
    reason: str
    given: Annotated[bool, Meta(description="`--time` chose it.")] = False
    out_of_step: Annotated[list[str], Meta(description="Times that are not the events' own.")] = []


class Mix(Struct, frozen=True, kw_only=True):
    """kRef's three coordinates, as weighted sums of features and distances to reference points."""

    linear: Annotated[list[Vector], Meta(description="The weights of each feature.")]
    weights: Annotated[list[Vector], Meta(description="Those of each distance.")]
    offset: Vector
    height: Annotated[Value, Meta(description="The least third coordinate of an anomaly.")]


class Cluster(Struct, frozen=True, kw_only=True):
    """Records that lie together on the kRef map, with a gap between them and all others."""

    id: Annotated[int, Meta(ge=1, lt=2**31, description="It lasts as long as the cluster does.")]
    name: Annotated[str, Meta(description="What sets it apart.")]
    share: Annotated[float, Meta(ge=0, le=1, description="Of the frame's sample.")]
    kref: Annotated[list[Value], Meta(description="Its centre.")]
    hov3: tuple[Value, Value]
    cells: Annotated[
        list[list[Value]],
        Meta(min_length=1, description="A record is in the cluster of the nearest of these."),
    ]
    reach: Annotated[Value, Meta(description="Unless it is farther from that than this.")]


class Chart(Struct, frozen=True, kw_only=True):
    """The part of a frame that places records."""

    format: int = FORMAT
    id: Annotated[str, Meta(description="A hash of everything else.")] = ""
    records: Annotated[int, Meta(ge=1, description="How many records it was fitted to.")]
    fields: Annotated[list[MapField], Meta(min_length=1, description="In the features' order.")]
    distance: Distance
    references: Annotated[
        list[list[Coordinate]], Meta(min_length=3, description="kRef's reference points.")
    ]
    mix: Annotated[Mix | None, Meta(description="Without one, kRef is the distances.")] = None
    provisional: Annotated[
        bool, Meta(description="Its views are fitted afresh when the sample has grown.")
    ] = False
    axes: Annotated[list[Axis], Meta(description="HOV³'s axis for each feature.")]
    layout: Annotated[
        list[Axis], Meta(description="The axes before any measure, scale, rotation or edit.")
    ]
    axes_applied: Annotated[bool, Meta(description="A user set the axes; refits keep them.")] = (
        False
    )
    settings: Annotated[
        dict[str, str], Meta(description="The map settings that are not defaults, each as JSON.")
    ] = {}
    given_for: Annotated[
        list[str], Meta(description="The features that lists of numbers in the settings refer to.")
    ] = []

    @property
    def features(self) -> list[str]:
        """The name of each element of a point's `features`."""
        return [name for field in self.fields for name in feature_names(field)]

    @property
    def dimensions(self) -> int:
        """The length of a point's `kref`."""
        return 3 if self.mix else len(self.references)


class Frame(Chart, frozen=True, kw_only=True):
    """An immutable snapshot. A point is a pure function of its record and its frame."""

    left_out: Annotated[dict[str, str], Meta(description="Why other fields are not used.")]
    clusters: Annotated[list[Cluster], Meta(description="Largest first.")] = []
    last_cluster: Annotated[int, Meta(ge=0, description="The highest id ever given to one.")] = 0
    baseline: Baseline
    groups: Groups = msgspec.field(default_factory=Groups)
    templates: Annotated[
        dict[str, list[str]],
        Meta(description="For each text field that has a template, the patterns that were learnt."),
    ] = {}
    counters: Counters = msgspec.field(default_factory=Counters)
    clock: Clock | None = None
    doubt: Annotated[str | None, Meta(description="Why to distrust its map.")] = None

    @classmethod
    def of(cls, chart: Chart, **rest: Any) -> "Frame":
        """A frame in today's format, yet to be identified."""
        placing = {name: getattr(chart, name) for name in Chart.__struct_fields__}
        return cls(**{**placing, "format": FORMAT, "id": "", **rest})

    @property
    def numeric(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields if isinstance(field, NumericField))

    @property
    def scaled(self) -> tuple[str, ...]:
        """The numbers that the map shows on their group's scale."""
        return tuple(f.name for f in self.fields if isinstance(f, NumericField) and f.scaled)

    @property
    def nominal(self) -> tuple[str, ...]:
        """Those on the map, and then any that are read only to tell groups apart."""
        mapped = (field.name for field in self.fields if isinstance(field, NominalField))
        return tuple(dict.fromkeys([*mapped, *self.groups.names]))

    @property
    def kinds(self) -> dict[str, Kind]:
        """The numeric fields and then the nominal ones, as a batch's columns are laid out."""
        kinds: dict[str, Kind] = dict.fromkeys(self.numeric, "numeric")
        kinds.update(dict.fromkeys(self.nominal, "nominal"))
        return kinds

    @property
    def categories(self) -> dict[str, list[str]]:
        """Those that each nominal field on the map lists."""
        return {f.name: list(f.categories) for f in self.fields if isinstance(f, NominalField)}

    @property
    def calibrated(self) -> bool:
        """Whether the sample was large enough for records to be flagged."""
        return self.baseline.calibrated


def feature_names(field: MapField) -> list[str]:
    """The features that a field becomes."""
    return field.features if isinstance(field, NominalField) else [field.name]


def identified(frame: Frame) -> Frame:
    """The frame with the id that its content calls for."""
    # A default is not hashed, and `format`'s default rises with releases, so it stands apart.
    content = msgspec.structs.replace(frame, id="", format=FORMAT)
    return msgspec.structs.replace(frame, id=fingerprint([frame.format, content]))


def encode_frame(frame: Frame) -> bytes:
    """A frame as plain JSON."""
    return msgspec.json.encode(frame)


_UPGRADE = "Upgrade kref, or fit the frame again."


class _Version(Struct):
    format: Annotated[int, Meta(ge=1)]


def decode_frame(data: bytes, where: str) -> Frame:
    """Read and check a frame. `where` names its source in errors."""
    remedy = "Make one with `kref fit` or `kref frames export`."
    try:
        version = msgspec.json.decode(data, type=_Version).format
        if version > FORMAT:
            raise NewerFormat(
                f"{where} is a frame in format {version}, and this kref reads up to "
                f"format {FORMAT}. {_UPGRADE}"
            )
        frame = msgspec.json.decode(data, type=Frame)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise KrefError(f"{where} is not a frame: {error}. {remedy}") from None
    if fault := next(_faults(frame), None):
        read = msgspec.json.decode(encode_frame(frame))
        if key := next(_unknown_keys(msgspec.json.decode(data), read), None):
            raise NewerFormat(f"{where} is from a later kref, which added {key!r}. {_UPGRADE}")
        raise KrefError(f"{where} is a damaged frame: {fault}. {remedy}")
    return frame


def _unknown_keys(given: object, read: object) -> Iterator[str]:
    if isinstance(given, dict) and isinstance(read, dict):
        for key, value in given.items():
            yield from _unknown_keys(value, read[key]) if key in read else [key]
    elif isinstance(given, list) and isinstance(read, list):
        for pair in zip(given, read, strict=False):
            yield from _unknown_keys(*pair)


def _faults(frame: Frame) -> Iterator[str]:
    names = {field.name for field in frame.fields}
    if len(names) != len(frame.fields) or not set(frame.numeric).isdisjoint(frame.groups.names):
        yield "a field is listed twice"
    for field in frame.fields:
        if isinstance(field, NumericField):
            if field.low != field.high and field.high - field.low < NARROWEST:
                yield f"the bounds of {field.name!r} are {field.low} to {field.high}"
        elif any(
            len(row) != len(field.features)
            for row in (field.other, field.missing, *field.categories.values())
        ):
            yield f"not every category of {field.name!r} has {len(field.features)} features"
    width = len(frame.features)
    if any(len(point) != width for point in frame.references):
        yield f"not every reference point has {width} coordinates, one for each feature"
    if len(frame.axes) != width or len(frame.layout) != width:
        yield f"its axes or their layout do not number {width}, one for each feature"
    mix = frame.mix
    if mix and (len(mix.linear), len(mix.weights)) != (width, len(frame.references)):
        yield "its mix is for other features or reference points"
    if any(len(p) != frame.dimensions for c in frame.clusters for p in (c.kref, *c.cells)):
        yield f"not every place in its clusters has {frame.dimensions} coordinates"
    scored, point = frame.baseline.fields, frame.baseline.point
    numbers = {field.name for field in scored.numbers}
    categories = {field.name for field in scored.categories}
    if not (numbers <= set(frame.numeric) and categories <= set(frame.nominal)):
        yield "its baseline scores a field that it lacks"
    if point and len(point.numbers) != frame.dimensions:
        yield "its baseline is for another number of reference points"
    if frame.id != (expected := identified(frame).id):
        yield f"its id is {frame.id!r} but its content hashes to {expected!r}, so it was edited"
