"""A rate that all workers share, with room for a burst."""

import time


class Allowance:
    """A token bucket."""

    def __init__(self, per_second: float, burst_seconds: float) -> None:
        self._rate, self._burst = per_second, burst_seconds
        self._left = per_second * self._burst
        self._filled = time.monotonic()

    def take(self, wanted: int, sharers: int, cost: float = 1) -> int:
        """How many of `wanted` things may go now."""
        now, rate = time.monotonic(), self._rate / sharers
        self._left = min(self._left + (now - self._filled) * rate, rate * self._burst)
        self._filled = now
        taken = min(wanted, int(self._left / cost))
        self._left -= taken * cost
        return taken
