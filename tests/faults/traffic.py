"""A shop's orders and its hosts' counters, with faults planted in them. It has no I/O or clock."""

import json
import random
from typing import NamedTuple

TICK = 100
"""In milliseconds."""
WARM_UP, SPACING, LENGTH = 45_000, 25_000, 12_000
"""Series are judged after about 35 s. Then a fault begins so often, and lasts so long."""
KINDS = ("rate", "level", "volume", "silence", "new", "records")
SITES, PAGES = ("oslo", "lima", "reno"), ("home", "item", "cart")
HOSTS = {f"web-{letter}": 1000 * number for number, letter in enumerate("abcdef", 2)}
"""With the bytes that each sends a second."""

_ORDERS = 10
_ANOMALY_TICKS = 70


class Planted(NamedTuple):
    """A fault that must become one incident of this kind."""

    kind: str
    start: int
    end: int


class Event(NamedTuple):
    """What must come of one part of a message."""

    serial: int
    outlet: str
    time: int
    site: str | None = None
    anomaly: bool = False
    rate: int | None = None


class Message(NamedTuple):
    key: bytes
    value: bytes | None
    events: list[Event]


class Traffic:
    """About 130 events a second from the time `began`, with a fault of each of these kinds."""

    def __init__(self, seed, began, kinds):
        starts = range(began + WARM_UP, 2**62, SPACING)
        self.planted = [Planted(k, at, at + LENGTH) for k, at in zip(kinds, starts, strict=False)]
        self.began, self.end = began, began + WARM_UP + SPACING * len(kinds)
        self._draw, self._serial = random.Random(seed), 0

    def tick(self, time):
        draw, number = self._draw, (time - self.began) // TICK
        faults = {fault.kind for fault in self.planted if fault.start <= time < fault.end}
        if any(fault.kind == "new" and fault.start <= time for fault in self.planted):
            faults.add("new")
        wild = time >= self.began + WARM_UP and number % _ANOMALY_TICKS == 0
        count = _ORDERS * (4 if "volume" in faults else 1)
        orders = [self._order(time, faults, wild and not n) for n in range(count)]
        for record, event in orders[:-4]:
            yield self._message(record, [event])
        batch = orders[-4:]
        if draw.random() < 0.05:
            batch.append((self._next(), Event(self._serial, "rejects", time)))
        yield self._message({"records": [r for r, _ in batch]}, [event for _, event in batch])
        for host in list(HOSTS)[number % 2 :: 2]:
            if not (host == "web-c" and "silence" in faults):
                yield self._reading(time, host)
        if (luck := draw.random()) < 0.05:
            yield Message(b"gone", None, [])
        elif luck < 0.1:
            broken = b'{"event_id": %d, ' % self._next()
            yield Message(b"broken", broken, [Event(self._serial, "rejects", time)])

    def _order(self, time, faults, wild):
        draw = self._draw
        site, page, asked = draw.choice(SITES), draw.choice(PAGES), draw.uniform(20, 80)
        failing = 0.5 if "rate" in faults and site == "lima" else 0.01
        # Only the relation breaks, so that no mean moves.
        paid = 100 - asked if "records" in faults else asked
        record = {
            "event_id": self._next(),
            "ts": time,
            "type": "order",
            "site": site,
            "page": page,
            "build": "b2" if "new" in faults and draw.random() < 0.2 else "b1",
            "result": "error" if draw.random() < failing else "ok",
            "ms": draw.triangular(20, 80) * (4 if "level" in faults and page == "cart" else 1),
            "kb": 12 if wild else draw.uniform(3, 5),
            "asked": asked,
            "paid": paid + draw.uniform(-0.2, 0.2),
        }
        return record, Event(self._serial, "points", time, site, anomaly=wild)

    def _reading(self, time, host):
        sent = HOSTS[host] * (time - self.began + self._draw.uniform(0, 20)) / 1000
        record = {"event_id": self._next(), "ts": time, "type": "host", "host": host}
        record |= {"cpu": self._draw.uniform(30, 50), "bytes_total": round(sent)}
        event = Event(self._serial, "points", time, rate=HOSTS[host])
        return Message(host.encode(), json.dumps(record).encode(), [event])

    def _message(self, value, events):
        return Message(b"user-%d" % self._draw.randrange(60), json.dumps(value).encode(), events)

    def _next(self):
        self._serial += 1
        return self._serial
