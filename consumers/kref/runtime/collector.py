"""Keeps Python's cycle collector out of the hot path."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 500_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """A batch is many small objects without cycles, which it would walk again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
