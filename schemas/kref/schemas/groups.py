"""The kinds of record and the entities in a stream: the part of a frame that scales by group."""

from typing import Annotated, Literal

from msgspec import Meta, Struct


class GroupField(Struct, frozen=True):
    """A field that records are grouped by."""

    name: str
    role: Annotated[
        Literal["kind", "entity"],
        Meta(description="It names a sort of record, or a thing that reports again and again."),
    ]
    reason: str


class Groups(Struct, frozen=True, kw_only=True):
    """How records are grouped. By default they are not."""

    by: Annotated[list[GroupField], Meta(description="Kinds, broadest first; then entities.")] = []

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.by)

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.by if field.role == "kind")

    @property
    def entities(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.by if field.role == "entity")
