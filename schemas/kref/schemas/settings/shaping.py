"""The settings that shape a stream's frames, on which its replicas must agree."""

import hashlib
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from kref.schemas.settings import Settings

SHAPING = (
    *("field", "ignore", "nominal", "label", "time", "max_fields", "sort_fields", "scaling"),
    *("nominal_encoding", "placement", "references", "reference_point", "distance", "axes"),
    *(
        "measure",
        "axis_scale",
        "axis_rotate",
        "axis_off",
        "seed",
        "false_alarm_rate",
    ),
    *("by", "failure"),
)
"""Stored digests depend on this order, and a changed digest is a refit. Add names at the end."""


def shaping(settings: Settings) -> dict[str, Any]:
    """Those that are not defaults, as JSON values."""
    chosen = settings.model_dump(mode="json", include=set(SHAPING), exclude_defaults=True)
    return {name: chosen[name] for name in SHAPING if name in chosen}


def digest(values: Mapping[str, Any]) -> str:
    return hashlib.sha256(to_json(values)).hexdigest()[:12]


def shaped(settings: Settings, values: Mapping[str, Any]) -> Settings:
    """`settings` with these shaping values in place of its own."""
    theirs = Settings(**{name: value for name, value in values.items() if name in SHAPING})
    return settings.model_copy(update={name: getattr(theirs, name) for name in SHAPING})
