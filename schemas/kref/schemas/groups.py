"""The kinds of record and the entities in a stream: the part of a frame that scales by group."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from kref.schemas.baseline import Baseline

Key = tuple[str | None, ...]
"""A value for each of some fields; None where a record lacks the field."""

KIND_FIGURES, GROUP_FIGURES = 10, 3


class GroupField(Struct, frozen=True):
    """A field that records are grouped by."""

    name: str
    role: Annotated[
        Literal["kind", "entity"],
        Meta(description="It names a sort of record, or a thing that reports again and again."),
    ]
    reason: str


class Shape(Struct, frozen=True, kw_only=True):
    """The records that have one set of fields: their kinds, their groups, and what is normal.

    A group is one entity's records of one kind. Arrays are little-endian, the last index varying
    fastest. `kref.projection.groups.scales` says what their figures mean.
    """

    numeric: list[str]
    nominal: list[str]
    usual: Annotated[list[str], Meta(description="The fields that most of these records have.")]
    kinds: Annotated[
        list[Key], Meta(description="Values of the first so many kind fields, from none to all.")
    ]
    counts: Annotated[list[int], Meta(description="By kind: the records that it was fitted to.")]
    shares: Annotated[list[float], Meta(description="By kind: its share of the stream.")]
    kind_figures: Annotated[bytes, Meta(description="float64, by figure, kind and number.")]
    groups: Annotated[bytes, Meta(description="int32: each group's kind, then each one's entity.")]
    group_figures: Annotated[bytes, Meta(description="float32, by figure, group and number.")]
    constant: Annotated[list[str], Meta(description="Numbers that stand still in each group.")]
    unscaled: Annotated[
        list[str],
        Meta(description="Numbers that mostly hold one value, which `baseline` reads raw."),
    ] = []
    baseline: Annotated[
        Baseline | None, Meta(description="Of scaled numbers. Null if there are too few records.")
    ] = None

    def __post_init__(self) -> None:
        numbers, kinds, groups = len(self.numeric), len(self.kinds), len(self.groups) / 8
        sizes = len(self.kind_figures), len(self.group_figures), len(self.counts), len(self.shares)
        figures = 8 * KIND_FIGURES * kinds * numbers, 4 * GROUP_FIGURES * groups * numbers
        if () not in self.kinds or groups % 1 or sizes != (*figures, kinds, kinds):
            raise ValueError("a shape's arrays do not fit its kinds, groups and numbers")


class GroupSums(Struct, frozen=True):
    """Sums of one shape's scaled numbers, by group. Those made under one frame add up."""

    frame: str
    shape: int
    rows: bytes
    """int32: twice each group's position, and one more for its flagged records; then how many."""
    sums: bytes
    """float32: by row, the counts, sums and sums of squares of each number."""
    new: list[tuple[int, Key]]
    """The kind and entity of groups that the frame lacks, which are numbered after its own."""


class Groups(Struct, frozen=True, kw_only=True):
    """How records are grouped. By default they are not."""

    by: Annotated[list[GroupField], Meta(description="Kinds, broadest first; then entities.")] = []
    shapes: Annotated[list[Shape], Meta(description="Commonest first.")] = []
    members: Annotated[list[Key], Meta(description="The entities that have scales.")] = []
    left_over: Annotated[int, Meta(description="Groups past the limit, at the least.")] = 0
    closed: Annotated[
        dict[str, list[str]], Meta(description="The values of fields in which a new one is odd.")
    ] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.by)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.by if field.role == "kind")

    @property
    def entities(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.by if field.role == "entity")
