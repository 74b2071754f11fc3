"""Topic to topic. kref's CPU time is that of all its processes, with Redis as the store."""

import multiprocessing
import selectors
import socket
from functools import cache, partial

import numpy as np

from benchmarks.speed import workloads
from benchmarks.speed.result import Result, costlier, faster, in_turns
from benchmarks.speed.rig import Rig
from tests.support.registry import FakeRegistry
from tests.support.servers import LOOPBACK

COUNT = 600_000
VIEWERS = 50


@cache
def messages():
    return workloads.as_json(workloads.flat_records())


def kref_stretch(values, *options, count=COUNT, rate=None):
    with Rig() as rig:
        rig.fill(values, count, rate)
        with rig.kref(*options) as replica:
            return rig.stretch(replica.process, count)


def kref_speed(values, *options, **more):
    stretch = kref_stretch(values, *options, **more)
    return stretch.points / stretch.cpu


def peer_speed(name, count):
    with Rig() as rig:
        rig.fill(messages(), count)
        with rig.peer(name) as process:
            stretch = rig.stretch(process, count)
    return stretch.points / stretch.cpu


@cache
def json_and_quix():
    return in_turns(lambda: kref_speed(messages()), lambda: peer_speed("quix", 200_000))


def against_quix():
    yield faster("Topic to topic with `fast`, against Quix Streams", *json_and_quix(), 2.5)


def schemas():
    for name, encode in ("Avro", workloads.as_avro), ("Protobuf", workloads.as_protobuf):
        with FakeRegistry() as registry:
            values = encode(workloads.flat_records(), registry)
            speeds = in_turns(
                partial(kref_speed, values, "--registry", registry.url),
                partial(kref_speed, messages()),
            )
        yield costlier(f"A topic of {name}, against JSON", *speeds, 1.2)


def slow_backlog():
    speed = kref_speed(messages(), rate=20)
    yield costlier("A backlog of eight hours, against one of seconds", speed, json_and_quix()[0])


def standard_client():
    ours = kref_speed(messages(), "--kafka-client", "kafka-python", count=120_000)
    what = "Topic to topic with kafka-python, against its bare pass-through"
    yield faster(what, ours, peer_speed("bare-kafka-python", 120_000), 0.75)


def two_workers():
    speed = kref_speed(messages(), "--workers", 2)
    yield costlier("Two workers, against one", speed, json_and_quix()[0], 1.15)


def exactly_once():
    """A commit is mostly waiting, which only the clock shows."""
    for client in "confluent-kafka", "kafka-python":
        speeds = {}
        for flags in [("--exactly-once",), ()] * 3:
            run = kref_stretch(messages(), "--kafka-client", client, *flags)
            speeds.setdefault(flags, []).append((run.points / run.cpu, run.points / run.wall))
        once, usual = (np.median(found, axis=0) for found in speeds.values())
        for by, *pair in zip(("CPU time", "the clock"), once, usual, strict=True):
            yield faster(f"Exactly once against at least once, {client}, by {by}", *pair, 0.85)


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


def viewers():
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
