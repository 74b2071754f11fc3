"""What normal traffic looks like: the part of a frame that scores records."""

from collections.abc import Sized
from typing import Annotated

from msgspec import Meta, Struct

GRAIN = 1024

Scale = Annotated[float, Meta(ge=1e-100)]
Index = Annotated[int, Meta(ge=0, lt=2**31)]


class Side(Struct, frozen=True, array_like=True):
    """How values fall away on one side of their median."""

    rarity: Annotated[float, Meta(ge=0, le=100)]
    """The surprise, in nats, of being on this side at all."""
    scale: Scale
    bend: Annotated[float, Meta(ge=0.001, le=10)]
    """Near 0 for a Gaussian tail; the sigma of a log-normal one."""


class Tails(Struct, frozen=True, array_like=True):
    """The distribution of one quantity, as far as is needed to say how surprising a value is."""

    median: float
    below: Side
    above: Side
    freedom: Annotated[float, Meta(ge=1)] | None = None
    """If the tails are heavier than the sides say: the degrees of freedom of a Student's t."""


class NumberField(Struct, frozen=True, omit_defaults=True):
    """The usual values of a numeric field."""

    name: str
    tails: Tails
    usual: tuple[float, float]
    """The middle 95% of values."""
    extent: tuple[float, float]
    """The middle 99%."""
    spread: Annotated[float, Meta(ge=0)]
    """The unit in which this field is compared with others; 0 if it is constant."""
    missing: Index
    """How many records had no value."""
    step: Annotated[float, Meta(ge=0)] | None = None
    """Only for a counter's rate, whose absence is no surprise: a change that means nothing."""


class CategoryField(Struct, frozen=True):
    """The usual values of a nominal field."""

    name: str
    categories: list[str]
    """Commonest first."""
    counts: list[Index]
    """For each of `categories`, then for all others together, then for no value."""

    def __post_init__(self) -> None:
        _expect("counts", self.counts, len(self.categories) + 2)


class Whitening(Struct, frozen=True):
    """How numbers are scaled before whole records are compared."""

    units: list[Annotated[float, Meta(ge=0)]]
    """For each numeric field, a typical distance from its median; 0 if it is constant."""
    factors: list[list[Annotated[int, Meta(ge=-GRAIN, le=GRAIN)]]]
    """What fields do together, which counts for less: each numeric field's weight, in 1,024ths."""


class Crowd(Struct, frozen=True):
    """A few records that stand for the sample, and how far from them a record usually is."""

    levels: list[list[Annotated[int, Meta(ge=-127, le=127)]]]
    """For each numeric field, each member's value in steps from the median."""
    slots: list[list[Index]]
    """For each nominal field, each member's position in the field's `counts`."""
    median: float
    """Of the distance from a record to the crowd."""
    scale: Scale
    """The further distance that makes a record e times rarer."""
    whitening: Whitening | None = None
    """Without one, levels are in the fields' spreads, and a value adds distance for being rare."""


class Term(Struct, frozen=True, array_like=True):
    """A numeric field, or whether a nominal field has one category, with its weight."""

    field: Index
    """A position among the numeric fields followed by the nominal ones."""
    category: Index | None
    weight: float


class Relation(Struct, frozen=True):
    """A weighted sum that stays nearly constant: the first term, less its prediction."""

    terms: Annotated[list[Term], Meta(min_length=2)]
    residual: Tails


class Model(Struct, frozen=True):
    """All that is usual in a sample: in each field, between fields, and in whole records."""

    records: Annotated[int, Meta(ge=1, lt=2**31)]
    numbers: list[NumberField]
    categories: list[CategoryField]
    relations: list[Relation]
    crowd: Crowd

    def __post_init__(self) -> None:
        _expect("levels", self.crowd.levels, len(self.numbers))
        _expect("slots", self.crowd.slots, len(self.categories))
        if whitening := self.crowd.whitening:
            _expect("units", whitening.units, len(self.numbers))
            for weights in whitening.factors:
                _expect("a factor", weights, len(self.numbers))
        sizes = {len(members) for members in self.crowd.levels + self.crowd.slots}
        if len(sizes) != 1 or 0 in sizes:
            raise ValueError(f"expected one size of crowd in all fields, got {sorted(sizes)}")
        for field, slots in zip(self.categories, self.crowd.slots, strict=True):
            if max(slots) >= len(field.counts):
                raise ValueError(f"the crowd has a category that {field.name!r} lacks")
        known: set[tuple[int, int | None]] = {(at, None) for at in range(len(self.numbers))}
        for at, field in enumerate(self.categories, len(self.numbers)):
            known.update((at, category) for category in range(len(field.categories)))
        for relation in self.relations:
            if not known.issuperset((term.field, term.category) for term in relation.terms):
                raise ValueError("a relation names a field or category that the baseline lacks")


class Baseline(Struct, frozen=True, kw_only=True):
    """A model of normal records, and the score above which one is flagged."""

    fields: Model
    point: Model | None = None
    """Format 1 only: a model of the kRef coordinates, which then gives the score."""
    knee: float
    """Evidence from single fields and relations counts in full up to this, and less beyond."""
    threshold: float
    calibrated: bool
    """Whether the sample was large enough to support the false-alarm rate."""
    background: float
    """The share of the sample itself that is above the threshold."""
    steady: bool
    """False if some field wandered, so that the sample may not have shown all that is normal."""


def _expect(name: str, items: Sized, length: int) -> None:
    if len(items) != length:
        raise ValueError(f"expected {length} items in {name}, got {len(items)}")
