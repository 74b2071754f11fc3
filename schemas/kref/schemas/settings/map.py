"""How records are placed."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from kref.schemas.frame import FARTHEST
from kref.schemas.measure import parse_measure, parse_numbers
from kref.schemas.settings.group import Group

MOST_REFERENCES = 256


class MapSettings(Group):
    """The two views."""

    scaling: Literal["robust", "minmax"] = "robust"
    """How numbers are normalised; `minmax` is the papers' way."""
    nominal_encoding: Literal["rate", "overlap", "vdm"] = "rate"
    """How categories become numbers: by occurrence rate, as equal or not, or by their mix of
    `--label` classes (Wilson and Martinez's value difference metric)."""
    placement: Literal["fitted", "corners"] = "fitted"
    """Where kRef's reference points go; `corners` is the paper's way, and gives plain distances."""
    references: int | None = Field(None, ge=3, le=MOST_REFERENCES)
    """Give plain distances to this many reference points, in place of the mix of three."""
    reference_point: tuple[str, ...] = Field((), max_length=MOST_REFERENCES)
    """A reference point of your own, such as `0.1,0.9,0`: a coordinate for each feature, where 0
    and 1 are its bounds. Give three or more; they replace `--placement`."""
    distance: Literal["euclidean", "manhattan"] = "euclidean"
    """How kRef measures the distance to a reference point."""
    axes: Literal["fitted", "even"] = "fitted"
    """How HOV³'s axes are laid out; `even` is the paper's way."""
    measure: str | None = None
    """Weights for HOV³'s axes, such as `std^3*mean`: a product of std, var, mean, median, iqr,
    mad, cv or a list like `[1,0.5,2]`, each with an optional power."""
    axis_scale: dict[str, float] = Field(default_factory=dict)
    """Stretch one field's axis, as FIELD=FACTOR."""
    axis_rotate: dict[str, float] = Field(default_factory=dict)
    """Turn one field's axis anticlockwise, as FIELD=DEGREES."""
    axis_off: tuple[str, ...] = ()
    """Switch these fields' axes off. They still count in kRef and in the score."""
    seed: int = Field(0, ge=0, lt=2**32)
    """The seed of every random choice."""

    @field_validator("measure")
    @classmethod
    def _measure_parses(cls, measure: str | None) -> str | None:
        if measure is not None:
            parse_measure(measure)
        return measure

    @field_validator("reference_point")
    @classmethod
    def _points_can_triangulate(cls, points: tuple[str, ...]) -> tuple[str, ...]:
        if points:
            check_references([parse_numbers(point) for point in points])
        return points

    @model_validator(mode="after")
    def _one_number_of_references(self) -> Self:
        given = len(self.reference_point)
        if given and self.references not in (None, 3, given):
            raise ValueError(
                f"references is {self.references} but {given} reference points are given; "
                "leave references out"
            )
        return self


def check_references(points: Sequence[Sequence[float]]) -> None:
    """Raise ValueError unless distances to these points can tell records apart."""
    if len(points) < 3:
        raise ValueError(f"expected at least 3 reference points, but got {len(points)}")
    if len(lengths := sorted({len(point) for point in points})) > 1:
        raise ValueError(f"expected reference points of one length, but got lengths {lengths}")
    if not all(abs(coordinate) <= FARTHEST for point in points for coordinate in point):
        raise ValueError(f"expected coordinates within ±{FARTHEST:g}; a field's bounds are 0 and 1")
    gaps = sorted(
        (math.dist(points[a], points[b]), a, b) for a, b in combinations(range(len(points)), 2)
    )
    (least, first, second), (span, start, end) = gaps[0], gaps[-1]
    tolerance = 1e-6 * span
    if least <= max(tolerance, 1e-9):
        raise ValueError(
            f"reference points {first + 1} and {second + 1} are coincident; move them apart"
        )
    along = [(b - a) / span for a, b in zip(points[start], points[end], strict=True)]
    for point in points:
        offset = [b - a for a, b in zip(points[start], point, strict=True)]
        reach = sum(a * b for a, b in zip(offset, along, strict=True))
        if math.dist(offset, [reach * step for step in along]) > tolerance:
            return
    raise ValueError(
        "the reference points are collinear, so records on opposite sides of their line would "
        "land together; move one off the line"
    )
