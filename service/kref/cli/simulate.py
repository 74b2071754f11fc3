"""Simulated web-service traffic. `python -m kref.cli.simulate` prints it as JSON Lines."""

import itertools
import math
import random
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import click
import msgspec

Request = dict[str, Any]

_TICK_SECONDS = 0.1
_CALM = 9000
_INCIDENT = 1200
"""Requests between incidents, and in one."""


class Route(NamedTuple):
    """What one kind of request typically does."""

    path: str
    weight: float
    rows: float
    kb_in: float
    kb_per_row: float
    cpu_ms: float


_ROUTES = (
    Route("/product", 40, rows=6, kb_in=0.5, kb_per_row=4, cpu_ms=6),
    Route("/search", 28, rows=90, kb_in=0.9, kb_per_row=0.9, cpu_ms=24),
    Route("/cart", 18, rows=14, kb_in=3, kb_per_row=0.3, cpu_ms=4),
    Route("/checkout", 9, rows=40, kb_in=9, kb_per_row=0.06, cpu_ms=45),
    Route("/report", 5, rows=600, kb_in=0.6, kb_per_row=0.5, cpu_ms=90),
)
_REGIONS = {"eu-west": 18, "us-east": 32, "ap-south": 60}
"""The usual round trip, in milliseconds."""
_INCIDENTS = ("slow database", "scraper", "bad deploy", "truncated replies")


def web_traffic(seed: int = 0) -> Iterator[Request]:
    """Endless requests. Now and then an incident strikes a share of them."""
    draw = random.Random(seed)
    # The first incident comes soon, for someone who has just opened the page.
    for number in itertools.count(_CALM // 2):
        cycle, within = divmod(number, _CALM + _INCIDENT)
        struck = within >= _CALM and draw.random() < 0.3
        yield _request(draw, _INCIDENTS[cycle % len(_INCIDENTS)] if struck else None)


def _request(draw: random.Random, incident: str | None) -> Request:
    def about(typical: float, spread: float) -> float:
        return typical * draw.lognormvariate(0, spread)

    [route] = draw.choices(_ROUTES, [route.weight for route in _ROUTES])
    [region] = draw.choices(list(_REGIONS), [5, 3, 2])
    rows = max(1, round(about(route.rows, 0.3)))
    db_ms = about(2 + 1.2 * math.sqrt(rows), 0.2) * (40 if incident == "slow database" else 1)
    cpu_ms = about(route.cpu_ms, 0.2)
    kb_out = about(rows * route.kb_per_row, 0.1)
    return {
        "request_id": f"{draw.getrandbits(64):016x}",
        "route": route.path,
        "region": region,
        "http": {
            "status": "503" if incident == "bad deploy" else "200",
            "ms": round(db_ms + cpu_ms + about(3, 0.3), 1),
            "kb_in": round(about(route.kb_in, 0.2), 2),
            "kb_out": round(0.01 if incident == "truncated replies" else kb_out, 2),
        },
        "db": {"rows": rows, "ms": round(db_ms, 1)},
        "cpu_ms": round(cpu_ms, 1),
        "client": {
            "rtt_ms": round(about(_REGIONS[region], 0.2), 1),
            "requests_per_min": round(about(900 if incident == "scraper" else 12, 0.3), 1),
        },
    }


def paced(
    records: Iterable[Request], rate: float, stop: threading.Event, head_start: int = 0
) -> Iterator[list[bytes]]:
    """Records as messages, in small batches that keep to `rate` a second."""
    messages = map(msgspec.json.encode, records)
    owed, last = float(head_start), time.monotonic()
    while True:
        if batch := list(itertools.islice(messages, int(owed))):
            yield batch
        if stop.wait(_TICK_SECONDS):
            return
        now = time.monotonic()
        # After a stall it carries on at the rate, and does not flood to catch up.
        owed, last = owed % 1 + rate * min(now - last, 1), now


@click.command()
@click.option("--rate", type=click.FloatRange(0, min_open=True), default=300.0, show_default=True)
def simulate(rate: float) -> None:
    """Print simulated requests for ever, this many a second."""
    for batch in paced(web_traffic(), rate, threading.Event()):
        sys.stdout.buffer.write(b"\n".join(batch) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    simulate()
