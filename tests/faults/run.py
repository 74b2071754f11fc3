"""One round: a new stream, faults that overlap, an audit, and then faults one at a time."""

import contextlib
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from tests.faults import overlapping
from tests.faults.alone import ALONE
from tests.faults.audit import check_notifications
from tests.faults.load import now
from tests.faults.rig import Rig
from tests.faults.traffic import Traffic

STANDARD, FAST = "kafka-python", "confluent-kafka"


@dataclass
class Round:
    """What to do. The seed fixes the traffic and each lane's faults; timing is the machine's."""

    seed: int
    exactly_once: bool
    clients: list[str]
    planted: list[str]
    of_a_broker: str | None
    alone: list[str]
    struck: Counter = field(default_factory=Counter)
    """By name: the faults that have struck so far."""
    found: Counter = field(default_factory=Counter)
    """What the audit has checked."""

    def run(self, folder, kafka):
        """It raises if the audit finds anything wrong, or a replica does not recover."""
        with contextlib.closing(
            Rig(folder, kafka, self.clients, self.seed, self.exactly_once)
        ) as rig:
            rig.shared_among(rig.replicas)
            traffic = Traffic(self.seed, (now() // 1000 + 1) * 1000, self.planted)
            rig.load.start(traffic)
            with rig.reviving():
                self._overlap(rig, traffic)
            self._audit(rig, traffic)
            for name in self.alone:
                ALONE[name](rig)
                rig.catches_up()
                self._count(rig, name)
            with rig.load.paused():
                rig.settle()
                rig.load.stop()
            rig.stop(*rig.replicas)
            rig.check_outputs()
            rig.audit.check_points()
            for replica in rig.replicas:
                assert "Traceback" not in replica.log, f"see {replica.folder / 'kref.log'}"
            self.found.update(events=len(rig.audit.events), duplicates=rig.audit.duplicates)

    def _overlap(self, rig, traffic):
        over = threading.Event()

        def strike(name, fault, draw):
            if fault(rig, draw):
                self._count(rig, name)

        def lane(name, pause, faults):
            draw = random.Random(f"{self.seed} {name}")
            weights = [weight for _, weight in faults.values()]
            while True:
                # No fault is spent on a service that has yet to get up from the one before.
                seen = rig.outputs_read()
                over.wait(draw.uniform(0, 2 * pause))
                rig.wait(lambda n=seen: over.is_set() or rig.outputs_read() > n, "more points")
                if over.is_set():
                    return
                (name,) = draw.choices(list(faults), weights)
                strike(name, faults[name][0], draw)

        for name, fault in overlapping.IN_WARM_UP.items():
            strike(name, fault, rig.draw)
        lanes = overlapping.lanes(self.exactly_once)
        with ThreadPoolExecutor(len(lanes)) as threads:
            running = [threads.submit(lane, name, *its) for name, its in lanes.items()]
            try:
                while now() < traffic.end and not any(each.done() for each in running):
                    time.sleep(0.5)
                if self.of_a_broker:
                    strike(self.of_a_broker, overlapping.OF_A_BROKER[self.of_a_broker], rig.draw)
            finally:
                over.set()
        for each in running:
            each.result()

    def _audit(self, rig, traffic):
        """All that was sent so far must have been in a window, since a pause is a true silence."""
        end = now() // 1000 * 1000
        rig.wait(lambda: rig.judged_until() >= end, "the windows to be judged")
        with rig.load.paused():
            rig.settle()
            windows = rig.audit.check_windows(rig.windows(), traffic.began, end)
            listed = rig.any_replica().get("/v1/incidents")["incidents"]
            incidents = rig.audit.check_incidents(listed, traffic.planted, end)
        rig.eventually(
            lambda: check_notifications(incidents, rig.notifications(), rig.webhook.taken)
        )
        paged = {each["id"] for each in rig.webhook.taken} & {each["id"] for each in incidents}
        self.found.update(seconds=windows, delayed=rig.audit.delayed)
        self.found.update(incidents=len(incidents), paged=len(paged))

    def _count(self, rig, name):
        with rig.turn, (rig.folder / "faults.log").open("a") as log:
            self.struck[name] += 1
            print(now(), name, file=log)
