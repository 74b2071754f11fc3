"""A record once it is decoded: a flat mapping from dotted paths to plain values."""

from typing import Literal

Scalar = float | int | str | bool
Record = dict[str, Scalar]
"""Null, empty and non-finite values are absent. Array items are `path.0`, `path.1` and so on."""

LINE = "__line"
"""True in a record that came as a line of text. A frame that lists it reads such lines."""

TOPIC = "__topic"
"""Where a service reads several topics, the one that a record came from."""

CLUSTER = "__cluster"
"""In series and incidents, the id of a record's cluster."""

Kind = Literal["numeric", "nominal"]
TimeFormat = Literal["auto", "day-first", "month-first", "year-first", "spreadsheet", "epoch"]
