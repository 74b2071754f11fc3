"""What sets each cluster apart, in the user's own units. Labels number the clusters from 0."""

import numpy as np

from kref.projection.traits import traits as compared
from kref.records.columns import Columns, Indices, Mask, as_category
from kref.records.names import words
from kref.schemas.incident import Trait

_TRAITS = 3
_FEW_VALUES = 30
_TELLING, _MOSTLY = 0.35, 0.8
"""A part of a name has at least this separation, and is true of this share of the cluster."""
_SHORTLIST, _LONGEST = 3, 50
_DURATIONS = frozenset({"ms", "millis", "latency", "duration", "elapsed"})


def traits(columns: Columns, labels: Indices, cluster: int) -> list[Trait]:
    """The few fields whose median or category tells this cluster from the rest, the best first."""
    found = compared(columns.take(labels == cluster), columns.take(labels != cluster))
    found = [trait for trait in found if trait.inside != trait.outside]
    return [trait for trait in found[:_TRAITS] if trait.separation > found[0].separation / 2]


def name_of(columns: Columns, member: Mask, earlier: str = "") -> str:
    """Such as "route /checkout, slow". Each part tells the members from those that fit it so far.

    Of parts that do so nearly as well, those of the `earlier` name are preferred.
    """
    inside, others = columns.take(member), columns.take(~member)
    parts: dict[str, str] = {}
    for _ in range(_TRAITS):
        fields = _promising(inside, others, earlier), columns.nominal
        found = compared(inside.select(*fields), others.select(*fields), bins=False)
        said = [(t, *_said(t, inside, others)) for t in found if t.separation >= _TELLING]
        said = [each for each in said if each[1] and each[1] != parts.get(each[0].field)]
        if not said:
            break
        # A category says more than a number does.
        trait, text, alike = max(
            said,
            key=lambda each: (
                each[0].separation
                + 0.1 * (each[1] in earlier.split(", "))
                + 0.15 * (each[0].kind == "nominal")
            ),
        )
        parts[trait.field] = f"middling {trait.field}" if trait.field in parts else text
        others = others.take(alike)
        if len(others) < 0.15 * len(inside) or sum(map(len, parts.values())) > _LONGEST / 2:
            break
    return ", ".join(dict.fromkeys(parts.values())) or "the rest"


def _promising(inside: Columns, others: Columns, earlier: str) -> tuple[str, ...]:
    """The few numbers whose members lie most to one side of the others, or are missing."""
    ours, theirs = inside.numbers[:200], others.numbers[:200]
    if len(inside.numeric) <= _SHORTLIST or not len(theirs):
        return inside.numeric
    theirs = theirs[np.arange(len(ours)) % len(theirs)]
    lean = abs(np.mean(ours > theirs, axis=0) - np.mean(ours < theirs, axis=0))
    lean += abs(np.isnan(ours).mean(axis=0) - np.isnan(theirs).mean(axis=0))
    lean += [0.1 * (name in earlier) for name in inside.numeric]
    return tuple(inside.numeric[at] for at in np.argsort(-lean, kind="stable")[:_SHORTLIST])


def _said(trait: Trait, inside: Columns, others: Columns) -> tuple[str, Mask]:
    """A trait in words, if it is true of most members, and which of the others it is true of."""
    field, middle = trait.field, trait.inside
    if trait.kind == "nominal":
        return _said_of_categories(field, inside, others)
    ours, theirs = (side.numbers[:, side.numeric.index(field)] for side in (inside, others))
    if middle is None:
        return f"no {field}", np.isnan(theirs)
    if trait.outside is None:
        return f"has {field}", ~np.isnan(theirs)
    if middle.is_integer() and np.mean(ours == middle) >= _MOSTLY:
        return f"{field} {as_category(middle)}", theirs == middle
    high, duration = middle >= trait.outside, not _DURATIONS.isdisjoint(words(field))
    low_end, high_end = np.quantile(ours[~np.isnan(ours)], [0.1, 0.9])
    if high:
        return "slow" if duration else f"high {field}", theirs >= low_end
    return "fast" if duration else f"low {field}", theirs <= high_end


def _said_of_categories(field: str, inside: Columns, others: Columns) -> tuple[str, Mask]:
    at = inside.nominal.index(field)
    names = [name[:_LONGEST] + "…" * (len(name) > _LONGEST) for name in inside.categories[at]]
    names, codes = ["missing", *names], others.codes[:, at] + 1
    ours, theirs = (
        np.bincount(each, minlength=len(names)) / len(each)
        for each in (inside.codes[:, at] + 1, codes)
    )
    order = np.argsort(theirs - ours, kind="stable")
    for chosen in (order[:1], order[:2]):
        if ours[chosen].sum() >= _MOSTLY and (ours > theirs)[chosen].all():
            return f"{field} {' or '.join(names[code] for code in chosen)}", np.isin(codes, chosen)
    lacking = order[-1]
    return f"{field} not {names[lacking]}" if ours[lacking] < 0.1 else "", codes != lacking


def deciding_fields(columns: Columns, labels: Indices) -> list[str]:
    """Fields of few values that all but fix the cluster by themselves, as a class column does."""
    names = []
    for name, values in zip(
        columns.numeric + columns.nominal, [*columns.numbers.T, *columns.codes.T], strict=True
    ):
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) <= min(_FEW_VALUES, len(labels) / 5):
            table = np.zeros((len(distinct), labels.max() + 1))
            np.add.at(table, (codes, labels), 1)
            if (table.max(axis=1).sum() - np.bincount(labels).max()) >= 0.98 * (labels > 0).sum():
                names.append(name)
    return names
