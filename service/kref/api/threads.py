"""Runs the service's blocking calls away from the event loop."""

from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

T = TypeVar("T")


class Threads:
    """Threads for one kind of work, so that a kind that is stuck cannot starve the others."""

    def __init__(self, count: int) -> None:
        self._limiter = CapacityLimiter(count)

    async def run(self, call: Callable[[], T]) -> T:
        """A call whose caller is cancelled is left behind, so that it cannot hold up a stop."""
        return await to_thread.run_sync(call, abandon_on_cancel=True, limiter=self._limiter)
