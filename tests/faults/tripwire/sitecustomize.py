"""Kills or freezes kref at a chosen step. Python loads this file when its folder is on PYTHONPATH.

To arm it, create a file named `STEP.ACTION` in a replica's working folder, or in the one above for
whichever replica gets there first. As it fires, the process's id is added to the file's name.
It also writes each window that a leader judges to `windows.txt`.
"""

import functools
import os
import signal
import sys
from pathlib import Path

ACTIONS = {
    "replica": lambda: os.killpg(os.getpgrp(), signal.SIGKILL),
    "process": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "freeze": lambda: os.kill(os.getpid(), signal.SIGSTOP),
}


def trip(step):
    for name, action in ACTIONS.items():
        for fuse in f"{step}.{name}", f"../{step}.{name}":
            try:
                Path(fuse).rename(f"{fuse}.{os.getpid()}")
            except FileNotFoundError:
                continue
            action()


def after(owner, name, step, when=lambda *_: True):
    original = getattr(owner, name)

    @functools.wraps(original)
    def wired(*args, **kwargs):
        result = original(*args, **kwargs)
        if when(*args):
            trip(step)
        return result

    setattr(owner, name, wired)


def noting(close):
    def windows(*args):
        for window in close(*args):
            count = int(window.leaves.counts.sum()) if window.leaves else 0
            with Path("windows.txt").open("a") as file:
                file.write(f"{window.start} {window.end} {count}\n")
            yield window

    return windows


def has_records(checkpoint, *_):
    return checkpoint.pending


if "kref.runtime.worker.process" in sys.orig_argv:
    from kref.connectors.kafka.confluent.producer import ConfluentProducer
    from kref.connectors.kafka.sink import KafkaSink
    from kref.connectors.kafka.source import KafkaSource
    from kref.connectors.kafka.standard.producer import StandardProducer
    from kref.runtime.worker.checkpoint import Checkpoint

    after(KafkaSource, "seek", "seek")
    after(Checkpoint, "offer", "offer")
    after(KafkaSink, "send", "send")
    after(Checkpoint, "_flush", "flush", when=has_records)
    after(Checkpoint, "_store_summary", "store", when=has_records)
    for producer in ConfluentProducer, StandardProducer:
        after(producer, "add_offsets", "offsets")
    after(KafkaSource, "commit", "commit")
elif "serve" in sys.orig_argv:
    from kref.monitor.coordinator import Coordinator
    from kref.monitor.series.windows import Windows
    from kref.runtime.leader import leadership
    from kref.runtime.leader.dispatcher import Dispatcher
    from kref.state.frames import Frames
    from kref.state.leader import LeaderState

    after(leadership.Leadership, "_fold", "fold")
    after(Coordinator, "step", "judge")
    after(LeaderState, "save", "save")
    after(leadership, "fit_records", "fit")
    after(Frames, "publish", "publish")
    after(Dispatcher, "_send", "notify")
    Windows.close = noting(Windows.close)
