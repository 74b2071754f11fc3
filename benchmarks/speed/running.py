"""What a running service costs: latency, memory, idle time and the load on Redis."""

import threading
import time

import numpy as np
import psutil

from benchmarks.speed.result import Result
from benchmarks.speed.rig import Rig, cpu_seconds
from benchmarks.speed.topics import messages
from tests.support.topics import Reader

RATE = 10_000
SETTLING_SECONDS = 12
MEASURED_SECONDS = 20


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


def latency(_):
    with Rig() as rig, rig.kref() as replica:
        ours = worst_delay(rig, replica.process)
    with Rig() as rig, rig.peer("bare-confluent") as process:
        bare = worst_delay(rig, process)
    what = "Delay at 10,000 records a second, 99th percentile, over a bare pass-through"
    detail = f"{ours:.0f} against {bare:.0f} ms"
    yield Result(what, f"{ours - bare:+.0f} ms", detail, "≤ 100 ms", ours - bare <= 100)


def long_run(_):
    """Ten million records, with the peak of each million's memory and what Redis did meanwhile."""
    with Rig() as rig:
        rig.fill(messages(), 10_000_000)
        with rig.kref() as replica, rig.redis.client() as redis:
            main, [worker] = psutil.Process(replica.process.pid), replica.workers()
            first, before = rig.reading(replica.process, 1_000_000), redis.info()
            main_before, peaks = cpu_seconds(main) - cpu_seconds(worker), [0.0] * 11
            while (points := rig.points()) < 10_000_000:
                million = points // 1_000_000
                peaks[million] = max(peaks[million], worker.memory_info().rss / 1e6)
                time.sleep(0.1)
            seconds, after = time.monotonic() - first.wall, redis.info()
            main_share = (cpu_seconds(main) - cpu_seconds(worker) - main_before) / seconds
            main_size = main.memory_info().rss / 1e6
    early, late = peaks[1], peaks[9]
    detail = f"{early:.0f} MB in the second million records, {late:.0f} MB in the tenth"
    met = max(peaks) < 400 and late < 1.1 * early
    yield Result("Memory of one worker", f"{max(peaks):.0f} MB", detail, "< 400 MB, flat", met)
    yield Result("The main process meanwhile", f"{main_size:.0f} MB", f"{main_share:.1%} of a core")

    def rate(*counters):
        return sum(after[name] - before[name] for name in counters) / seconds

    detail = (
        f"{rate('total_commands_processed'):,.0f} commands and "
        f"{rate('total_net_input_bytes', 'total_net_output_bytes') / 1e6:.1f} MB a second, "
        f"{after['used_memory'] / 1e6:.0f} MB held, at {9e6 / seconds:,.0f} records a second"
    )
    yield Result(
        "Redis meanwhile", f"{rate('used_cpu_sys', 'used_cpu_user'):.2%} of a core", detail
    )


def idle(_):
    for client in ("confluent-kafka", "kafka-python"):
        with Rig() as rig, rig.kref("--kafka-client", client) as replica:
            rig.fill(messages(), 5000)
            replica.counted(5000)
            time.sleep(SETTLING_SECONDS)
            before = rig.reading(replica.process, 5000)
            time.sleep(MEASURED_SECONDS)
            after = rig.reading(replica.process, 5000)
        share = (after.cpu - before.cpu) / (after.wall - before.wall)
        yield Result(
            f"An idle service, {client}", f"{share:.1%}", "of a core", "< 2%", share < 0.02
        )
