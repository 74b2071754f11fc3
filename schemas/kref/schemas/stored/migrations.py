"""How the documents of each released format become those of the next.

A step works on plain JSON, and not on the models, which go on changing after it is written.
"""

from collections.abc import Callable
from typing import Any

Tables = dict[str, dict[str, Any]]
"""The JSON documents of a store, by table and name. The journal is a table too, by number."""


def _list_frames_with_a_revision(tables: Tables) -> None:
    if listed := tables["meta"].get("frames"):
        listed["revision"] = 1
        listed["frames"] = [{"replaced": None, **entry} for entry in listed["frames"]]


STEPS: dict[int, list[Callable[[Tables], None]]] = {
    1: [_list_frames_with_a_revision],
}
"""By the format that they start from."""
