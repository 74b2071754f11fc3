"""Seeded streams with kinds and entities."""

import json
import math
import random

from kref.records.messages import PartitionBatch
from kref.runtime.replay import replay
from kref.schemas.settings import Settings

START = 1_767_571_200
ROUTES = {"/health": 2, "/items": 40, "/report": 3000}


def requests(count, seed=0):
    draw = random.Random(seed)
    routes = draw.choices(list(ROUTES), k=count)
    return [{"route": r, "ms": round(ROUTES[r] * draw.lognormvariate(0, 0.2), 2)} for r in routes]


def events(count, kinds, seed=0, named=True):
    """Each kind has three numbers of its own, and kind k is as common as 1 / (k + 1)."""
    draw = random.Random(seed)
    found = []
    for kind in draw.choices(range(kinds), [1 / (k + 1) for k in range(kinds)], k=count):
        word = chr(97 + kind // 26) + chr(97 + kind % 26)
        payload = {
            f"{word}_{part}": round(10 ** (kind % 4) * draw.lognormvariate(0, 0.3), 3)
            for part in ("size", "wait", "cost")
        }
        found.append({"type": word, "payload": payload} if named else {"payload": payload})
    return found


def readings(hosts, ticks, seed=0, step=60, key="host"):
    """Host h runs at about 5 + h % 8 × 10 percent."""
    draw = random.Random(seed)
    return [
        {
            "ts": START + tick * step + host * step // hosts,
            key: f"web-{host}",
            "cpu": round((5 + host % 8 * 10) * draw.lognormvariate(0, 0.05), 2),
            "load": round(math.sqrt(1 + host % 5) * draw.lognormvariate(0, 0.1), 3),
        }
        for tick in range(ticks)
        for host in range(hosts)
    ]


def flat(records):
    return [
        {k: v for k, v in record.items() if k != "payload"}
        | {f"payload.{k}": v for k, v in record.get("payload", {}).items()}
        for record in records
    ]


class Played:
    """A replay's points. Records may come as partition batches."""

    largest = 2**30

    def __init__(self, records, **options):
        self.points, self.rejects = [], []
        if not isinstance(records[0], PartitionBatch):
            messages = [json.dumps(record).encode() for record in records]
            records = [PartitionBatch(None, range(len(messages)), messages)]
        # The map's fit is the slow part, and has no bearing on scores.
        result = replay(records, self, Settings(placement="corners", axes="even", **options))
        self.frame, self.overview = result.frame, result.overview
        self.history = result.history
        self.flagged = {at for at, point in enumerate(self.points) if point["anomaly"]}

    def send(self, outlet, values, keys):
        if outlet in ("points", "rejects"):
            getattr(self, outlet).extend(map(json.loads, values))

    def flush(self):
        pass
