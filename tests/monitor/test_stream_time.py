"""The coordinator on partitions that are read unevenly, with a fake wall clock."""

import random
from contextlib import closing
from functools import cache

import numpy as np
import pytest

from benchmarks.playback import play
from kref.monitor.coordinator import Coordinator
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Selection, summarise
from kref.records.batch import Batch
from kref.records.messages import Partition, PartitionBatch
from kref.runtime.leader.incident_writer import IncidentWriter
from kref.schemas.settings import Settings
from kref.schemas.stored.summary import PartitionTime
from kref.state import series_log
from kref.state.leader import LeaderState
from kref.state.opening import open_store
from tests.support.traffic import encoded, records

SECOND, MINUTE, HOUR = 1000, 60_000, 3_600_000
START = 1_700_000_040_000
QUICK = {"placement": "corners", "axes": "even", "time": "at"}
SETTINGS = Settings(**QUICK, brokers="unused:9092", topic=("t",))
PARTITIONS = [Partition("t", number) for number in range(4)]


@cache
def frame():
    return fit_records(records(3000, seed=9), SETTINGS)


def traffic(minutes, since=0, slow=()):
    """A record a second. Those in the `slow` minutes are flagged."""
    return [
        record | {"at": START + at * SECOND, "ms": record["ms"] + 500 * (at // 60 in slow)}
        for at, record in enumerate(records(minutes * 60, seed=since), since * 60)
    ]


def dealt(items):
    """Half go to the first partition, and a tenth to the last."""
    draw, hands = random.Random(0), {partition: [] for partition in PARTITIONS}
    for item in items:
        hands[draw.choices(PARTITIONS, [5, 2, 2, 1])[0]].append(item)
    return hands


def told(incidents):
    return sorted((i.id, i.kind, i.title, i.start, i.opened, i.end, i.ongoing) for i in incidents)


class Service:
    """Workers and a leader under one pinned frame. With a store, each step is saved."""

    def __init__(self, settings=SETTINGS, store=None):
        self.settings, self.store, self.now, self.offset = settings, store, START, 0
        self.pipeline = Pipeline(settings)
        self.pipeline.use(frame())
        self.elect()
        self.coordinator.watermark.expect(list(map(str, PARTITIONS)))

    def elect(self):
        self.state = self.store and LeaderState(self.store)
        self.coordinator = Coordinator(self.settings, self.state and self.state.load())
        self.incident_writer = self.store and IncidentWriter(
            self.store, self.coordinator, SETTINGS, [], 0
        )
        self.coordinator.follow(frame())
        self.coordinator.refitter.pinned = True

    def read(self, hands, caught_up=True):
        parts = []
        for partition, items in hands.items():
            offsets = range(self.offset, self.offset + len(items))
            parts += [PartitionBatch(partition, offsets, encoded(items))] if items else []
            self.offset += len(items)
        selections = [Selection.whole(self.pipeline.process(Batch([part], [""]))) for part in parts]
        summary = summarise(
            selections, 0, np.random.default_rng(0), self.coordinator.incidents.window
        )
        for name in map(str, hands):
            report = summary.partitions.setdefault(name, PartitionTime([], False, False))
            report.caught_up = caught_up
        coordinator = self.coordinator
        coordinator.absorb(summary, self.now)
        _, changed, step = coordinator.step(self.now)
        if self.state:
            steps, documents = [step] if step else [], self.incident_writer.step(changed, self.now)
            assert self.state.save(
                coordinator.snapshot(), {}, steps, coordinator.incidents.dump, documents
            )

    def live(self, items):
        for at in range(0, len(items), 120):
            self.now = max(self.now, items[at : at + 120][-1]["at"])
            self.read(dealt(items[at : at + 120]))

    def idle(self, minutes, partitions=PARTITIONS, caught_up=True):
        for _ in range(minutes):
            self.now += MINUTE
            self.read({partition: [] for partition in partitions}, caught_up)

    @property
    def incidents(self):
        return self.coordinator.incidents.listed


@pytest.mark.parametrize("wrong_times", [0, 3])
def test_a_backlog_read_one_partition_after_another_gives_the_replays_incidents(wrong_times):
    items = traffic(150, slow=[*range(40, 43), *range(100, 110)])
    replayed = play([PartitionBatch(None, range(len(items)), encoded(items))], SETTINGS, frame())
    service, hands = Service(), dealt(items)
    service.now += 100 * HOUR
    for partition, hand in hands.items():
        for at in range(0, len(hand), 700):
            wrong = [hand[0] | {"at": START + 90_000 * HOUR}] * (wrong_times if at == 700 else 0)
            service.read({partition: hand[at : at + 700] + wrong}, at + 700 >= len(hand))
    assert service.incidents
    assert told(service.incidents) == told(replayed.replayed.incidents)
    assert service.coordinator.incidents.late == 0


@pytest.fixture
def service():
    service = Service()
    service.live(traffic(40))
    return service


def test_a_topic_that_stops_is_silence_until_it_goes_on(service):
    service.idle(10)
    [incident] = service.incidents
    assert (incident.kind, incident.ongoing) == ("silence", True)
    assert START + 39 * MINUTE <= incident.start < incident.opened <= START + 45 * MINUTE
    service.live(traffic(20, since=50))
    assert [incident.resolution for incident in service.incidents] == ["recovered"]


def test_lag_is_not_silence(service):
    service.idle(30, caught_up=False)
    service.live(traffic(40, since=40))
    assert (service.incidents, service.coordinator.incidents.late) == ([], 0)


def test_nor_is_a_worker_that_is_down_while_others_go_on(service):
    first, *others = PARTITIONS
    hands = dealt(traffic(30, since=40))
    service.now += 30 * MINUTE
    service.read({partition: hands[partition] for partition in others})
    service.read({first: hands[first]})
    service.live(traffic(10, since=70))
    assert (service.incidents, service.coordinator.incidents.late) == ([], 0)


def test_nor_are_records_that_retention_deleted(service):
    service.now += 30 * MINUTE
    lost = {str(partition): PartitionTime([], False, lost=True) for partition in PARTITIONS}
    service.coordinator.watermark.observe(lost, 0, service.now)
    service.live(traffic(20, since=70))
    assert service.incidents == []


def test_nor_is_the_downtime_of_a_service_that_takes_records_by_http():
    service = Service(Settings(**QUICK))
    for item in (items := traffic(30))[:-1:4]:
        service.now = item["at"]
        service.read(dealt(items[(at := (item["at"] - START) // SECOND) : at + 4]))
    service.now += 30 * MINUTE
    service.read({partition: [] for partition in PARTITIONS})
    service.live(traffic(10, since=60))
    assert service.incidents == []
    assert service.coordinator.watermark.time > START + 68 * MINUTE


def test_late_records_are_counted(service):
    service.read(dealt(traffic(1)))
    assert service.coordinator.overview(None).late == 60
    assert service.coordinator.totals.projected == 41 * 60


def test_leaders_that_take_over_at_any_step_give_the_same_incidents(tmp_path, monkeypatch):
    monkeypatch.setattr(series_log, "_PIECE_BYTES", 10_000)
    items, steady = traffic(70, slow=range(40, 50)), Service()
    steady.live(items)
    with closing(open_store(Settings(state_dir=tmp_path))) as store:
        service, at = Service(store=store), 0
        for steps in [1, 9, 2, 7, 2, 1, 1, 12]:
            service.live(items[at : (at := at + 120 * steps)])
            service.elect()
        assert at == len(items)
        assert service.coordinator.incidents.series == steady.coordinator.incidents.series > 0
        assert (
            told(LeaderState(store).load().incidents)
            == told(service.incidents)
            == told(steady.incidents)
            != []
        )
