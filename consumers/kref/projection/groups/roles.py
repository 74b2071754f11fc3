"""What a field could be to a grouping, going by its name and a few of its values."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from kref.records.columns import as_number
from kref.records.names import hints, words
from kref.records.times import is_time_text
from kref.schemas.record import Kind

Role = Literal["kind", "entity"]

_MOST_KINDS = 1000
"""A field with more values than this names entities."""
_ENTITIES = frozenset(
    words(
        "host hostname node instance pod container device sensor machine server vm station "
        "meter vehicle turbine gateway asset equipment"
    )
)
_KINDS = frozenset(
    words(
        "type kind name metric measurement event topic route path endpoint operation op action "
        "method template category service app role table model"
    )
)
_OUTCOMES = frozenset(
    words(
        "status level severity result outcome state error errors err failed failure success ok "
        "flag code reason cancelled canceled version"
    )
)
"""Grouping by how things turned out would make each failure normal among the failures."""
_LABELS = frozenset({"id", "uid", "uuid", "name", "no", "number", "serial", "ip"})
_DIGIT = re.compile(r"\d")


def use_of(path: str, some: Sequence[object]) -> Kind | None:
    """Whether a field is a number to explain, or might explain one, going by a few values."""
    name, last = hints(path), words(path)[-1]
    if not some or isinstance(some[0], bool) or name.stamp or last in _OUTCOMES:
        return None
    numbers = np.array([as_number(value) for value in some])
    if 2 * np.isnan(numbers).sum() > len(some):
        return None if is_time_text(str(some[0])) else "nominal"
    coded = name.reference or (hinted_role(path) and last in _ENTITIES | _LABELS | {"type", "kind"})
    if coded and (numbers == np.rint(numbers)).all():
        return "nominal"
    return None if name.time or name.identifier or name.code or name.serial else "numeric"


def hinted_role(path: str) -> Role | None:
    """`host`, `host.name` and `device_id` name entities; `device_type` names a kind."""
    *before, last = words(path)
    if last in _ENTITIES or (last in _LABELS and before and before[-1] in _ENTITIES):
        return "entity"
    return "kind" if last in _KINDS else None


def role_of(path: str, values: Sequence[str]) -> Role:
    """Where the name does not tell, entities are those that are numbered, as `web-17` is."""
    if len(values) > _MOST_KINDS:
        return "entity"
    numbered = 4 * sum(bool(_DIGIT.search(value)) for value in values) > 3 * len(values)
    return hinted_role(path) or ("entity" if numbered and len(values) >= 5 else "kind")
