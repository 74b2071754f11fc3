"""Time limits on calls that have none, and what to tell the user when the brokers fail."""

import contextlib
import re
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from kref.schemas.errors import Unavailable
from kref.schemas.settings.kafka import KafkaSettings

T = TypeVar("T")

CLOSING_SECONDS = 1.5
RETRY_SECONDS = 0.1

_REMEDIES = {
    r"authorization": (
        "This user needs Read on the input topics and on the consumer group, and Create, Read and "
        "Write on the output topics."
    ),
    r"certificate required|bad certificate|unknown ca": (
        "The brokers want a client certificate that they trust: set --kafka-cert and --kafka-key."
    ),
    r"certificate verify": (
        "Point --kafka-ca at the authority that signed the brokers' certificates, and name the "
        "brokers as their certificates do."
    ),
    r"authenticat|mechanism": "Check --sasl-username, --sasl-password and --sasl-mechanism.",
    r"resol|dns|refused": (
        "Check --brokers, that Kafka is running, and that this machine can reach the addresses in "
        "its advertised.listeners."
    ),
    r"too.?large": "Raise the topic's max.message.bytes.",
    r"replicas|no acknowledgement": (
        "Check that the brokers are up, and that enough of the topic's replicas are in sync."
    ),
    r"invalid.?record|validate record|policy": "Check the topic's settings on the brokers.",
    r"inconsistent.?group": "Another program uses this consumer group: choose another --group.",
    r"session.?timeout": "Set --kafka-option session.timeout.ms to a value that they allow.",
}


def unavailable(
    settings: KafkaSettings, doing: str, cause: str | None, *, answered: bool = False
) -> Unavailable:
    """`doing` completes "Cannot ...". `cause` is None for silence, and `answered` if a broker's."""
    awaited = "acknowledgement" if doing == "write" else "answer"
    account = " ".join((cause or f"no {awaited} in {settings.broker_timeout:g} s").split())
    usual = (
        "The brokers' log may say more."
        if answered
        else f"Check --brokers, that Kafka is running, and that it expects {settings.protocol} "
        "there (--security-protocol)."
    )
    remedies = (remedy for sign, remedy in _REMEDIES.items() if re.search(sign, account, re.I))
    return Unavailable(
        f"Cannot {doing} on Kafka at {settings.brokers}: {account.rstrip('.')}. "
        + next(remedies, usual)
    )


def in_background(call: Callable[[], T]) -> Future[T]:
    """Unlike an executor's threads, one that hangs here does not keep the process from exiting."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="kafka-errand", daemon=True).start()
    return outcome


class Errands:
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
            self.run(close, CLOSING_SECONDS)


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
