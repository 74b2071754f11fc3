"""Time limits on the client libraries' calls that have none."""

import contextlib
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from kref.connectors.background import in_background

T = TypeVar("T")

RETRY_SECONDS = 0.1
_CLOSING_SECONDS = 1.5


class TimedCalls:
    """Runs calls on one connection in turn, in threads that the caller can walk away from."""

    def __init__(self) -> None:
        self._turn = threading.Lock()

    def run(
        self,
        call: Callable[[], T],
        seconds: float,
        passing: Callable[[Exception], bool] = lambda _: False,
    ) -> T:
        """Repeat `call` while it fails with a `passing` error. `TimeoutError` if it hangs."""
        deadline = time.monotonic() + seconds

        def attempt() -> T:
            with self._turn:
                while True:
                    try:
                        return call()
                    except Exception as error:
                        if not passing(error) or time.monotonic() + 2 * RETRY_SECONDS > deadline:
                            raise
                    time.sleep(RETRY_SECONDS)

        return in_background(attempt).result(seconds)

    def finish(self, close: Callable[[], object]) -> None:
        """Close the connection, without waiting on brokers that have gone."""
        with contextlib.suppress(Exception):
            self.run(close, _CLOSING_SECONDS)


def drain(wait: Callable[[float], int], seconds: float) -> bool:
    """Call `wait` until it says no message is left. False after `seconds` without progress."""
    left, deadline = None, time.monotonic() + seconds
    while now_left := wait(0.25):
        if left is not None and now_left < left:
            deadline = time.monotonic() + seconds
        elif time.monotonic() > deadline:
            return False
        left = now_left
    return True
