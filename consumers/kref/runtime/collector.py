"""Keeps Python's cycle collector, and page faults, out of the hot path."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

_YOUNG_OBJECTS = 500_000
_KEPT_BYTES = 60 << 20


@contextmanager
def rare_collections() -> Iterator[None]:
    """A batch is many small objects without cycles, which it would walk again and again."""
    # glibc keeps twice the largest block that it has freed. Else each batch's arrays would go back
    # to the system, and be faulted in again page by page.
    np.empty(_KEPT_BYTES // 2, np.uint8)
    thresholds = gc.get_threshold()
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
