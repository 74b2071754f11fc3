"""The wall clock, by which all that is stored is dated."""

import time


def now() -> int:
    """In epoch milliseconds."""
    return round(time.time() * 1000)
