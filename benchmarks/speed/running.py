"""What a running service costs: delay, memory, idle time, Redis's load, and single posts."""

import tempfile
import threading
import time

import numpy as np
import psutil

from benchmarks.speed.result import Result
from benchmarks.speed.rig import Rig, cpu_seconds
from benchmarks.speed.topics import messages
from tests.support.service import Replica
from tests.support.topics import Reader

RATE = 10_000
SETTLING_SECONDS, MEASURED_SECONDS = 6, 10
LONG_RUN = 2_500_000
POSTS = 500


def worst_delay(rig, process):
    """The 99th percentile in milliseconds. Each message's key is the time that it was sent."""
    rig.fill(messages(), 5000)
    rig.reading(process, 5000)
    delays, start = [], time.monotonic()

    def send():
        for tick in range(200 * (SETTLING_SECONDS + MEASURED_SECONDS)):
            time.sleep(max(start + tick / 200 - time.monotonic(), 0))
            first = tick * RATE // 200 % len(messages())
            for message in messages()[first : first + RATE // 200]:
                rig.producer.produce(rig.topic, message, b"at %f" % time.monotonic())
            rig.producer.poll(0)

    sender = threading.Thread(target=send)
    sender.start()
    with Reader(rig.brokers, rig.output) as reader:
        while (batch := reader.fetch(0.005 if sender.is_alive() else 2)) or sender.is_alive():
            now = time.monotonic()
            sent = (float(m.key()[3:]) for m in batch if m.key().startswith(b"at "))
            delays += [now - at for at in sent if at > start + SETTLING_SECONDS]
    assert len(delays) > 0.99 * RATE * MEASURED_SECONDS
    return 1000 * np.quantile(delays, 0.99)


def delay():
    with Rig() as rig, rig.kref() as replica:
        worst = worst_delay(rig, replica.process)
        before = rig.reading(replica.process, 1)
        time.sleep(5)
        after = rig.reading(replica.process, 1)
    what = "Delay at 10,000 records a second"
    yield Result(what, f"{worst:.0f} ms", "99th percentile", "< 100 ms", worst < 100)
    share = (after.cpu - before.cpu) / (after.wall - before.wall)
    yield Result("An idle service", f"{share:.1%}", "of a core", "< 2%", share < 0.02)


def long_run():
    """The peak of a worker's memory in each fifth of the run, and what Redis did meanwhile."""
    fifth = LONG_RUN // 5
    with Rig() as rig:
        rig.fill(messages(), LONG_RUN)
        with rig.kref() as replica, rig.redis.client() as redis:
            main, [worker] = psutil.Process(replica.process.pid), replica.workers()
            first, before = rig.reading(replica.process, fifth), redis.info()
            main_before, peaks = cpu_seconds(main) - cpu_seconds(worker), [0.0] * 5
            while (points := rig.points()) < LONG_RUN:
                peaks[points // fifth] = max(peaks[points // fifth], worker.memory_info().rss / 1e6)
                time.sleep(0.1)
            seconds, after = time.monotonic() - first.wall, redis.info()
            main_share = (cpu_seconds(main) - cpu_seconds(worker) - main_before) / seconds
            main_size = main.memory_info().rss / 1e6
    early, late = max(peaks[1:3]), max(peaks[3:])
    detail, met = f"{early:.0f} MB early, {late:.0f} MB late", late < min(400, 1.1 * early)
    yield Result("Memory of one worker", f"{max(peaks):.0f} MB", detail, "< 400 MB, flat", met)
    yield Result("The main process meanwhile", f"{main_size:.0f} MB", f"{main_share:.1%} of a core")

    def rate(*counters):
        return sum(after[name] - before[name] for name in counters) / seconds

    detail = (
        f"{rate('total_commands_processed'):,.0f} commands and "
        f"{rate('total_net_input_bytes', 'total_net_output_bytes') / 1e6:.1f} MB a second, "
        f"{after['used_memory'] / 1e6:.0f} MB held, at {4 * fifth / seconds:,.0f} records a second"
    )
    yield Result(
        "Redis meanwhile", f"{rate('used_cpu_sys', 'used_cpu_user'):.2%} of a core", detail
    )


def posts():
    """With no broker, so each post is stored in the state folder before it is answered."""
    with tempfile.TemporaryDirectory() as folder, Replica(folder) as replica:
        process, total = psutil.Process(replica.process.pid), 10_000
        replica.http.post("/v1/records", content=b"\n".join(messages()[:total])).raise_for_status()
        replica.counted(total)
        for route in "/v1/records", "/v1/project":
            costs = []
            for size in 1, 10:
                before = cpu_seconds(process)
                for at in range(0, POSTS * size, size):
                    body = b"\n".join(messages()[at : at + size])
                    replica.http.post(route, content=body).raise_for_status()
                replica.counted(total := total + POSTS * size * (route == "/v1/records"))
                costs.append(1000 * (cpu_seconds(process) - before) / POSTS)
            detail = f"{costs[1]:.1f} ms with ten records"
            yield Result(f"`POST {route}` of one record", f"{costs[0]:.1f} ms", detail)
