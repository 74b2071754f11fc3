"""Kills a replica at a chosen step. Python loads this file when its folder is on PYTHONPATH.

To arm it, create a file named `STEP.replica` or `STEP.process` in the replica's working folder.
The file is removed as it fires.
"""

import functools
import os
import signal
import sys
from pathlib import Path


def trip(step):
    for reach, kill in (("replica", os.killpg), ("process", os.kill)):
        try:
            Path(f"{step}.{reach}").unlink()
        except FileNotFoundError:
            continue
        kill(os.getpgrp() if reach == "replica" else os.getpid(), signal.SIGKILL)


def after(owner, name, step, when=lambda *_: True):
    original = getattr(owner, name)

    @functools.wraps(original)
    def wired(*args, **kwargs):
        result = original(*args, **kwargs)
        if when(*args):
            trip(step)
        return result

    setattr(owner, name, wired)


if "kref.runtime.worker.process" in sys.orig_argv:
    from kref.connectors.kafka.sink import KafkaSink
    from kref.connectors.kafka.source import KafkaSource
    from kref.runtime.worker.checkpoint import Checkpoint

    after(Checkpoint, "offer", "offer")
    after(KafkaSink, "send", "send")
    after(Checkpoint, "_flush", "flush", when=lambda checkpoint, *_: checkpoint.pending)
    after(Checkpoint, "_store_summary", "store", when=lambda checkpoint, *_: checkpoint.pending)
    after(KafkaSource, "commit", "commit")
elif "serve" in sys.orig_argv:
    from kref.runtime.leader import leadership
    from kref.state.frames import Frames

    after(leadership.Leadership, "_fold", "fold")
    after(leadership, "fit_records", "fit")
    after(Frames, "publish", "publish")
