"""One round: a new stream, then each fault in a seeded order, with an audit after each."""

import contextlib
import random
import time
from typing import NamedTuple

from tests.faults.faults import FAULTS, FIRST
from tests.faults.rig import Rig

STANDARD, FAST = "kafka-python", "confluent-kafka"


class Outcome(NamedTuple):
    faults: int
    records: int
    duplicates: int
    peak_memory: int


def run_round(folder, names, *, clients, seed, records_each):
    """It raises as soon as a message is lost or miscounted, or a replica does not recover."""
    order = [name for name in names if name not in FIRST]
    random.Random(seed).shuffle(order)
    order = [name for name in names if name in FIRST] + order
    with contextlib.closing(Rig(folder, clients, seed)) as rig:
        rig.shared_among(rig.replicas)
        if order[0] not in FIRST:
            rig.load.send(records_each)
            rig.settle()
        for name in order:
            began, duplicates = time.monotonic(), rig.audit.duplicates
            print(f"  {name:<38}", end="", flush=True)
            with rig.load.flowing(records_each):
                time.sleep(rig.draw.uniform(0.1, 0.6) * (name not in FIRST))
                (FIRST | FAULTS)[name](rig)
            rig.settle()
            seconds, duplicates = time.monotonic() - began, rig.audit.duplicates - duplicates
            print(f"{seconds:5.1f} s {duplicates:7,} duplicates", flush=True)
        rig.stop(*rig.replicas)
        for replica in rig.replicas:
            assert "Traceback" not in replica.log, f"see {replica.folder / 'kref.log'}"
        assert not rig.audit.missing()
        return Outcome(len(order), rig.load.sent, rig.audit.duplicates, rig.peak_memory)
