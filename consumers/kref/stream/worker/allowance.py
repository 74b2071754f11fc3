"""A rate that all workers share, with room for a burst."""

import time

_BURST_SECONDS = 8


class Allowance:
    """A token bucket."""

    def __init__(self, per_second: float) -> None:
        self._rate = per_second
        self._left = per_second * _BURST_SECONDS
        self._filled = time.monotonic()

    def take(self, wanted: int, sharers: int, cost: float = 1) -> int:
        """How many of `wanted` things may go now."""
        now, rate = time.monotonic(), self._rate / sharers
        self._left = min(self._left + (now - self._filled) * rate, rate * _BURST_SECONDS)
        self._filled = now
        taken = min(wanted, int(self._left / cost))
        self._left -= taken * cost
        return taken
