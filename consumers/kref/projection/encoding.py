"""Chooses the features that stand for each category of a nominal field."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from kref.records.columns import MISSING, Floats, Indices
from kref.schemas.frame import Distance, NominalField

MOST_CATEGORIES = 256
"""Rarer categories share one bucket with those never seen."""

MOST_FEATURES = 32
"""The most categories (overlap) or classes (VDM) that get a feature of their own in one field."""


def rate_field(name: str, codes: Indices, categories: Sequence[str]) -> NominalField:
    """The kRef paper's encoding: a category is its occurrence rate, and an unknown one is 0."""
    counts = _count(codes, categories)
    rates = np.array(list(counts.values()))[:, None] / max(1, counts.total())
    return _field(name, [name], counts, rates[:MOST_CATEGORIES], np.zeros(1))


def overlap_field(
    name: str, codes: Indices, categories: Sequence[str], distance: Distance = "euclidean"
) -> NominalField:
    """Equal categories are 0 apart and different ones 1 apart."""
    counts = _count(codes, categories)
    features = [f"{name}={category}" for category in list(counts)[:MOST_FEATURES]] + [f"{name}=*"]
    rows = np.eye(len(features)) * (math.sqrt(0.5) if distance == "euclidean" else 0.5)
    return _field(name, features, counts, rows[:-1], rows[-1])


def vdm_field(
    name: str, codes: Indices, categories: Sequence[str], labels: Sequence[str | None]
) -> NominalField:
    """Wilson and Martinez's value difference metric: a category is P(class | category).

    An unknown category has probability 0 for every class, as they define it.
    """
    counts = _count(codes, categories)
    classes = list(_ranked(Counter(label for label in labels if label is not None)))
    joint = Counter(zip(codes.tolist(), labels, strict=True))
    code_of = {category: code for code, category in enumerate(categories)}
    listed = [code_of[category] for category in list(counts)[:MOST_CATEGORIES]]
    classes = classes[:MOST_FEATURES]
    rows = np.array([[joint[code, label] for label in classes] for code in listed], float)
    rows = rows.reshape(len(listed), len(classes))
    rows /= np.maximum(rows.sum(axis=1, keepdims=True), 1)
    features = [f"{name}|{label}" for label in classes]
    return _field(name, features, counts, rows, np.zeros(len(classes)))


def _count(codes: Indices, categories: Sequence[str]) -> Counter[str]:
    counts = np.bincount(codes[codes != MISSING], minlength=len(categories)).tolist()
    return _ranked(Counter({name: n for name, n in zip(categories, counts, strict=True) if n}))


def _ranked(counts: Counter[str]) -> Counter[str]:
    """Commonest first. Names break ties, so the order of the records does not matter."""
    return Counter(dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))))


def _field(
    name: str, features: list[str], counts: Counter[str], rows: Floats, other: Floats
) -> NominalField:
    """`rows` are for the commonest of `counts`; a missing value gets the mean over all."""
    if len(counts) < 2:
        # A constant field adds nothing to the map, even when it moves.
        rows, other = np.zeros_like(rows), np.zeros_like(other)
    shares = np.array(list(counts.values())[: len(rows)]) / max(1, counts.total())
    return NominalField(
        name=name,
        features=features,
        categories=dict(zip(counts, rows.tolist(), strict=False)),
        other=other.tolist(),
        missing=(shares @ rows + (1 - shares.sum()) * other).tolist(),
    )
