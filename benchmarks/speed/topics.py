"""Topic to topic. kref's CPU time is that of all its processes, with Redis as the store."""

import multiprocessing
import selectors
import socket
from functools import cache

from benchmarks.speed import workloads
from benchmarks.speed.in_process import in_turns
from benchmarks.speed.result import Result, compared
from benchmarks.speed.rig import Rig
from tests.support.servers import LOOPBACK

COUNT = 1_500_000
VIEWERS = 50


@cache
def messages():
    return workloads.as_json(workloads.flat_records())


def kref_speed(count, *options):
    with Rig() as rig:
        rig.fill(messages(), count)
        with rig.kref(*options) as replica:
            stretch = rig.stretch(replica.process, count)
    return stretch.points / stretch.cpu


def peer_speed(name, count):
    with Rig() as rig:
        rig.fill(messages(), count)
        with rig.peer(name) as process:
            stretch = rig.stretch(process, count)
    return stretch.points / stretch.cpu


def against_quix(_):
    ours, parsing = in_turns(lambda: kref_speed(COUNT), lambda: peer_speed("quix-parse", 400_000))
    for theirs, what, target in (
        (parsing, "only parsing", 2),
        (peer_speed("quix-river", 150_000), "running river", 6),
    ):
        names = ("kref with fast, topic to topic", f"Quix Streams {what}")
        title = f"Topic to topic with `fast`, against Quix Streams {what}"
        yield compared(title, ours, theirs, target, names)


def standard_client(_):
    ours = kref_speed(400_000, "--kafka-client", "kafka-python")
    names = ("kref with kafka-python", "kafka-python only passing through")
    what = "Topic to topic with kafka-python, against its bare pass-through"
    yield compared(what, ours, peer_speed("bare-kafka-python", 400_000), 0.75, names)


def two_workers(_):
    one, two = 1e6 / kref_speed(COUNT), 1e6 / kref_speed(COUNT, "--workers", 2)
    what, detail = "Cost per record, two workers against one", f"{two:.2f} against {one:.2f} µs"
    yield Result(what, f"{two / one:.2f}×", detail, "≤ 1.15×", two / one <= 1.15)


def watch(port, received):
    with selectors.DefaultSelector() as viewers:
        for _ in range(VIEWERS):
            viewer = socket.create_connection((LOOPBACK, port))
            viewer.sendall(b"GET /v1/live HTTP/1.1\r\nHost: localhost:%d\r\n\r\n" % port)
            viewers.register(viewer, selectors.EVENT_READ)
        buffer = bytearray(1 << 20)
        while True:
            for ready, _ in viewers.select():
                received.value += ready.fileobj.recv_into(buffer)


def viewers(_):
    """By the clock, so it also pays for the cores that the viewers themselves take."""
    speeds, received = [], multiprocessing.get_context("spawn").RawValue("q")
    for watched in (False, True):
        with Rig() as rig:
            rig.fill(messages(), COUNT)
            with rig.kref() as replica:
                if watched:
                    spawn = multiprocessing.get_context("spawn")
                    audience = spawn.Process(target=watch, args=[replica.port, received])
                    audience.start()
                    rig.callback(audience.kill)
                stretch = rig.stretch(replica.process, COUNT)
                speeds.append(stretch.points / stretch.wall)
    assert received.value > VIEWERS * 1e6
    alone, watched = speeds
    loss, detail = 1 - watched / alone, f"{watched:,.0f} against {alone:,.0f} records a second"
    yield Result(
        f"Throughput lost to {VIEWERS} viewers", f"{loss:.0%}", detail, "< 20%", loss < 0.2
    )
