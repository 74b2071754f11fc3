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
_CALM_SECONDS = 45
"""Long enough for one incident to be over before the next begins."""
_INCIDENT_SECONDS = 8
_FIRST_CALM_SECONDS = 6
"""The first incident comes soon, for someone who has just opened the page."""
LEAD_IN = 5000
"""Calm requests before the clock starts: enough for a frame that knows what is usual."""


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
_NEW_ROUTE = Route("/wishlist", 0, rows=6, kb_in=0.5, kb_per_row=4, cpu_ms=6)
_INCIDENTS = (
    ("slow database", "ap-south", 0.4),
    ("bad deploy", "/checkout", 0.4),
    ("lost traffic", "us-east", 1),
    ("memory pressure", "/product", 1),
    ("scraper", "/search", 0.4),
    ("lost traffic", None, 0.5),
    ("truncated replies", "/cart", 0.4),
    ("new route", "/product", 0.3),
)
"""What goes wrong, in which region or route, and in what share of its requests."""


def web_traffic(rate: float, seed: int = 0) -> Iterator[Request]:
    """Endless requests, with incidents timed for a replay at `rate` a second."""
    return filter(None, web_schedule(rate, seed))


def web_schedule(rate: float, seed: int = 0) -> Iterator[Request | None]:
    """The same, with None in the place of each request that a fault keeps from coming."""
    draw = random.Random(seed)
    for number in itertools.count(-LEAD_IN):
        seconds = max(number / rate, 0) + _CALM_SECONDS - _FIRST_CALM_SECONDS
        cycle, within = divmod(seconds, _CALM_SECONDS + _INCIDENT_SECONDS)
        trouble, place, share = _INCIDENTS[int(cycle) % len(_INCIDENTS)]
        [route] = draw.choices(_ROUTES, [route.weight for route in _ROUTES])
        [region] = draw.choices(list(_REGIONS), [5, 3, 2])
        exposed = within >= _CALM_SECONDS and place in (route.path, region, None)
        fault = trouble if exposed and draw.random() < share else None
        route = _NEW_ROUTE if fault == "new route" else route
        yield None if fault == "lost traffic" else _request(draw, route, region, fault)


def _request(draw: random.Random, route: Route, region: str, incident: str | None) -> Request:
    def about(typical: float, spread: float) -> float:
        return typical * draw.lognormvariate(0, spread)

    rows = max(1, round(about(route.rows, 0.3)))
    db_ms = about(2 + 1.2 * math.sqrt(rows), 0.2) * (40 if incident == "slow database" else 1)
    cpu_ms = about(route.cpu_ms, 0.2) * (1.25 if incident == "memory pressure" else 1)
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
    records: Iterable[Request | None], rate: float, stop: threading.Event, head_start: int = 0
) -> Iterator[list[bytes]]:
    """Records as messages, in small batches that keep to `rate` a second. None takes a turn."""
    records = iter(records)
    owed, last = float(head_start), time.monotonic()
    while True:
        if batch := [msgspec.json.encode(r) for r in itertools.islice(records, int(owed)) if r]:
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
    for batch in paced(web_schedule(rate), rate, threading.Event()):
        sys.stdout.buffer.write(b"\n".join(batch) + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    simulate()
