"""Whether memory and the store level off over weeks of stream time, as entities come and go.

python -m benchmarks.long_run [--days 30] [--store redis|folder]
"""

import argparse
import itertools
import tempfile
import time
from pathlib import Path

import msgspec
import numpy as np
import psutil

from tests.support.kafka import Cluster
from tests.support.servers import RedisServer
from tests.support.service import Replica
from tests.support.topics import create_topic, produce

PODS, STEP, DAY = 24, 300, 86_400
ROLES = {"api": 40, "cache": 5, "batch": 300}


def days(count):
    """Pods that report every five minutes and last about six hours. Each day one is slow."""
    random, names = np.random.default_rng(0), itertools.count()
    pods = [next(names) for _ in range(PODS)]
    start = int(time.time()) - count * DAY
    for day in range(count):
        records, failing, hour = [], random.integers(PODS), random.integers(24)
        for second in range(0, DAY, STEP):
            for at, (role, usual) in zip(range(PODS), itertools.cycle(ROLES.items())):
                pods[at] = next(names) if random.random() < STEP / 21_600 else pods[at]
                slow = 20 if (at, second // 3600) == (failing, hour) else 1
                records.append(
                    {
                        "ts": start + day * DAY + second + at * STEP // PODS,
                        "pod": f"{role}-{pods[at]:05x}",
                        "role": role,
                        "ms": round(usual * slow * random.lognormal(0, 0.2), 2),
                        "cpu": round(random.normal(30, 3), 1),
                    }
                )
        yield list(map(msgspec.json.encode, records))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--store", choices=["redis", "folder"], default="redis")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with Cluster(folder / "kafka") as kafka, RedisServer(folder / "redis") as redis:
            topic = create_topic(kafka.address, 2)
            source = ["--brokers", kafka.address, "--topic", topic]
            store = ["--redis", redis.url] if options.store == "redis" else []
            with Replica(folder / "kref", *source, *store) as replica:
                print("| Day | Main process | Worker | Store | Series | Entities | Alerts |")
                for day, messages in enumerate(days(options.days), 1):
                    produce(kafka.address, topic, messages)
                    replica.counted(day * len(messages))
                    if day % 5 == 0:
                        report(day, replica, redis if store else None)


def report(day, replica, redis):
    main = psutil.Process(replica.process.pid).memory_info().rss
    worker = max(process.memory_info().rss for process in replica.workers())
    stored = sum(path.stat().st_size for path in replica.folder.rglob("state.sqlite*"))
    if redis:
        with redis.client() as client:
            stored = client.info("memory")["used_memory"]
    lines = replica.http.get("/metrics").text.splitlines()
    metrics = {line.partition("{")[0].split()[0]: line.split()[-1] for line in lines}
    alerts = replica.get("/v1/incidents?severity=alert&limit=1000")["incidents"]
    sizes = (f"{size / 1e6:.0f} MB" for size in (main, worker, stored))
    counts = (f"{float(metrics[name]):,.0f}" for name in ("kref_series", "kref_entities"))
    print("", day, *sizes, *counts, len(alerts), "", sep=" | ", flush=True)


if __name__ == "__main__":
    main()
