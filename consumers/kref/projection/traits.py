"""What sets a group of records apart from others, in the user's own units."""

from collections.abc import Mapping, Sequence

import numpy as np

from kref.records.columns import Columns, Floats, Indices
from kref.schemas.errors import TooLarge
from kref.schemas.incident import Bins, Trait
from kref.schemas.record import Kind

Values = Sequence[Mapping[str, float | str | None]]

_MOST_CELLS = 5_000_000
_BINS = 28
_ENDS = 0.02, 0.98
_WIDE = 20
"""A positive range whose ends differ by more than this factor is binned by logarithms."""


def traits(inside: Columns, outside: Columns, *, bins: bool = True) -> list[Trait]:
    """How each field tells the sides apart, the most telling first. They have the same fields."""
    if not (split := len(inside)) or not len(outside):
        return []
    both = Columns.stacked([inside, outside])
    found = [
        _of_numbers(name, values[:split], values[split:], bins)
        for name, values in zip(both.numeric, both.numbers.T, strict=True)
    ]
    found += [
        _of_categories(name, codes[:split], codes[split:], names)
        for name, codes, names in zip(both.nominal, both.codes.T, both.categories, strict=True)
    ]
    return sorted(found, key=lambda trait: -trait.separation)


def traits_of(inside: Values, outside: Values) -> list[Trait]:
    """The same for flat records. A field that has any text is nominal."""
    kinds: dict[str, Kind] = {}
    for record in (*inside, *outside):
        for name, value in record.items():
            if isinstance(value, str):
                kinds[name] = "nominal"
            elif value is not None:
                kinds.setdefault(name, "numeric")
    if len(kinds) * (len(inside) + len(outside)) > _MOST_CELLS:
        raise TooLarge(f"Records times fields come to more than {_MOST_CELLS:,}. Send fewer.")
    return traits(Columns.of(inside, kinds), Columns.of(outside, kinds))


def _of_numbers(field: str, inside: Floats, outside: Floats, bins: bool) -> Trait:
    """By the Kolmogorov-Smirnov distance, in which a missing value is the lowest."""
    sides = [np.sort(np.fmax(side, -np.inf)) for side in (inside, outside)]
    both = np.concatenate(sides)
    ours, theirs = (side.searchsorted(both, "right") / len(side) for side in sides)
    known = [side[np.isfinite(side)] for side in sides]
    medians = [
        _middle(some) if 2 * len(some) >= len(side) else None
        for some, side in zip(known, sides, strict=True)
    ]
    return Trait(
        field=field,
        kind="numeric",
        separation=float(np.abs(ours - theirs).max()),
        inside=medians[0],
        outside=medians[1],
        bins=_bins(known) if bins else None,
    )


def _middle(ordered: Floats) -> float:
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2


def _of_categories(field: str, inside: Indices, outside: Indices, names: Sequence[str]) -> Trait:
    """By the total variation distance, in which missing is one more category."""
    counts, others = (np.bincount(s + 1, minlength=len(names) + 1) for s in (inside, outside))
    ours, theirs = counts / len(inside), others / len(outside)
    leader = int(np.where(counts, ours - theirs, -np.inf).argmax())
    return Trait(
        field=field,
        kind="nominal",
        # Without those seen once, or a field of unique ids would separate any two groups.
        separation=float((ours - theirs).clip(0)[counts > 1].sum()),
        category=names[leader - 1] if leader else None,
        inside=float(ours[leader]),
        outside=float(theirs[leader]),
    )


def _bins(sides: list[Floats]) -> Bins | None:
    if not (ends := [float(end) for s in sides if len(s) for end in np.quantile(s, _ENDS)]):
        return None
    low, high = min(ends), max(ends)
    logarithmic = 0 < _WIDE * low < high
    edges = (np.geomspace if logarithmic else np.linspace)(low, high, _BINS + 1)[1:-1]
    places = [edges.searchsorted(s) if high > low else np.full(len(s), _BINS // 2) for s in sides]
    inside, outside = (
        (np.bincount(at, minlength=_BINS) / max(len(at), 1)).round(4).tolist() for at in places
    )
    return Bins(low=low, high=high, logarithmic=logarithmic, inside=inside, outside=outside)
