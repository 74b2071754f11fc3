"""The coordinator as a service drives it: many small summaries, with times."""

import itertools
import uuid
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from kref.monitor.coordinator import Coordinator
from kref.monitor.periods import Period
from kref.monitor.refits import RefitPolicy
from kref.pipeline.fitting import fit_records
from kref.pipeline.pipeline import Pipeline
from kref.pipeline.summarise import Selection, summarise
from kref.records.batch import Batch
from kref.records.messages import PartitionBatch
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import Progress
from kref.schemas.stored.summary import Sampled, Summary
from tests.support.traffic import encoded, records

SETTINGS = Settings(placement="corners", axes="even", adopt_after_seconds=120)


class Stream:
    def __init__(self, change=lambda record: record):
        self.pipeline, self.coordinator = Pipeline(SETTINGS), Coordinator(SETTINGS)
        self.random, self.seeds = np.random.default_rng(0), itertools.count()
        self.offset, self.time, self.reasons = 0, 1_767_225_600_000, []
        self.coordinator.absorb(self._summary(map(change, records(4096, -1)), 4096), self.time)
        self.refit()

    def run(self, seconds, each=50, every=2, change=lambda record: record, sampled=50):
        """Returns the share of the records that were flagged."""
        flagged = []
        for _ in range(int(seconds / every)):
            self.time += int(every * 1000)
            summary = self._summary(map(change, records(each, next(self.seeds) + 2)), sampled)
            self.coordinator.absorb(summary, self.time)
            flagged.append(summary.totals.anomalies / each)
            if fit := self.coordinator.step(self.time).fit:
                self.reasons.append(fit.refit.reason)
                self._fit(fit)
        return np.mean(flagged)

    def refit(self):
        self.coordinator.refitter.requested = "asked for"
        self._fit(self.coordinator.step(self.time).fit)

    def _fit(self, fit):
        frame = fit_records(fit.records, SETTINGS, fit.previous)
        self.coordinator.fitted(fit, frame)
        self.pipeline.use(frame)

    def _summary(self, items, sampled):
        values = encoded(items)
        offsets = range(self.offset, self.offset + len(values))
        self.offset += len(values)
        run = PartitionBatch(None, offsets, values, times=[self.time] * len(values))
        processed = self.pipeline.process(Batch([run], [""]), with_features=False)
        summary = summarise([Selection.whole(processed)], sampled, self.random)
        summary.partitions[""].caught_up = True
        return summary


@pytest.fixture
def stream():
    stream = Stream()
    yield stream


def slow(record):
    return record | {"ms": record["ms"] + 500}


def test_a_change_is_adopted_by_the_clock_however_many_records_it_has(stream):
    assert stream.run(116, each=300, every=4, change=slow) == 1
    assert stream.reasons == []
    stream.run(12, each=300, every=4, change=slow)
    assert stream.reasons == ["adopted a lasting change: ms"]
    assert stream.run(20, change=slow) < 0.01


def test_in_a_wandering_stream_a_constant_that_comes_alive_is_adopted_soon():
    ticks = itertools.count()

    def idle(record):
        return record | {"disk": np.sin(next(ticks) / 3000), "price": 0.0}

    stream = Stream(idle)
    stream.run(500, each=5, every=20, change=idle)
    assert stream.run(8, change=lambda record: idle(record) | {"price": record["kb"]}) == 1
    stream.run(8, change=lambda record: idle(record) | {"price": record["kb"]})
    assert stream.reasons == ["adopted a lasting change: price"]


def test_its_alert_stays_open_until_it_ends(stream):
    stream.run(60, every=1, each=60)
    stream.run(130, every=1, each=60, change=slow)
    assert stream.run(60, every=1, each=60, change=slow) < 0.01
    [alert] = stream.coordinator.incidents.listed
    assert alert.ongoing
    stream.run(60, every=1, each=60)
    assert (stream.coordinator.incidents.listed, alert.resolution) == ([alert], "recovered")


def test_a_trickle_is_adopted_once_there_is_enough_of_it_to_learn(stream):
    assert stream.run(900, each=1, every=10, change=slow) == 1
    stream.run(200, each=1, every=10, change=slow)
    assert stream.run(40, change=slow) < 0.01


def test_a_refit_during_a_surge_does_not_learn_it(stream):
    stream.run(60, change=slow, each=100, sampled=100)
    stream.refit()
    assert stream.run(10, change=slow) == 1


def test_a_surge_that_has_ended_is_flagged_again_after_a_refit(stream):
    stream.run(60, change=slow, each=100, sampled=100)
    stream.run(60)
    assert not len(stream.coordinator.refitter.sampler.recent)
    stream.refit()
    assert stream.run(10, change=slow) == 1


def test_short_lulls_do_not_restart_a_surges_clock(stream):
    for _ in range(7):
        stream.run(10, change=slow)
        stream.run(10, each=200)
    assert "adopted a lasting change: ms" in stream.reasons


def test_false_alarms_are_listed_but_are_no_incident(stream):
    assert stream.run(100, each=100) > 0
    overview = stream.coordinator.overview(None)
    assert overview.recent
    assert overview.incidents == []


def test_another_leader_takes_over_a_surge_where_it_stood(stream):
    stream.run(100, change=slow)
    old = stream.coordinator
    progress = msgspec.json.decode(msgspec.json.encode(old.progress), type=Progress)
    stream.coordinator = Coordinator(SETTINGS, old.snapshot()._replace(progress=progress))
    stream.coordinator.follow(old.frame)
    stream.run(24, change=slow)
    assert stream.reasons == ["adopted a lasting change: ms"]


def test_accepting_teaches_the_frame_at_once_and_any_leader_can_undo_it(stream):
    stream.run(50, every=1, each=60)
    stream.run(10, every=1, each=60, change=slow)
    old = stream.coordinator
    [alert], dump = old.incidents.listed, old.incidents.dump()
    assert (old.accept(99), old.undo(alert.id)) == (None, None)
    assert old.accept(alert.id).resolution == "accepted"
    _, changed, log = old.step(stream.time)
    assert changed == [alert]

    stream.coordinator = new = Coordinator(SETTINGS, old.snapshot()._replace(series=(dump, [log])))
    new.follow(old.frame)
    stream.run(1, every=1, each=60, change=slow)
    assert stream.run(30, every=1, each=60, change=slow) < 0.02
    assert [each.resolution for each in new.incidents.listed] == ["accepted"]

    assert new.undo(alert.id).ongoing
    assert stream.run(30, every=1, each=60, change=slow) > 0.9
    assert stream.reasons == ["adopted a lasting change: ms", "an accepted change was taken back"]
    assert [(each.id, each.ongoing) for each in new.incidents.listed] == [(alert.id, True)]


def test_damaged_series_are_named_until_they_are_judged_again(stream):
    snapshot = stream.coordinator.snapshot()._replace(series=(b"\x91\x01", []))
    frame, stream.coordinator = stream.coordinator.frame, Coordinator(SETTINGS, snapshot)
    stream.coordinator.follow(frame)
    assert "stored series are damaged (Expected `object`" in stream.coordinator.problem
    stream.run(20, every=1, each=60)
    assert stream.coordinator.problem is None


def test_a_service_outlasts_a_bug_in_the_series_and_a_replay_does_not(stream, monkeypatch):
    replayed, frame = Stream(), stream.coordinator.frame
    stream.coordinator = Coordinator(SETTINGS, stream.coordinator.snapshot(), outlasts_bugs=True)
    stream.coordinator.follow(frame)
    with monkeypatch.context() as patch:
        patch.setattr("kref.monitor.series.describing.title", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            replayed.run(10, every=1, each=60, change=slow)
        stream.run(10, every=1, each=60, change=slow)
    assert "series failed with ZeroDivisionError" in stream.coordinator.problem
    stream.run(30, every=1, each=60, change=slow)
    [alert] = stream.coordinator.incidents.listed
    assert alert.ongoing and alert.title and stream.coordinator.problem is None


def test_drift_is_reported_for_its_field_alone(stream):
    stream.run(20, each=100, sampled=100, change=lambda r: r | {"kb": r["kb"] * 0.5 + 2.6})
    fields = stream.coordinator.quality().fields
    assert [name for name, health in fields.items() if health.drifting] == ["kb"]
    assert stream.time - 20_000 < fields["kb"].drifting_since < stream.time - 10_000
    assert fields["kb"].drift > 0.2 > 0.05 > fields["ms"].drift


@pytest.mark.parametrize(("later", "reason"), [(0.88, None), (0.8, "quality fell")])
def test_a_lasting_fall_in_quality_calls_for_a_refit(stream, later, reason):
    coordinator = stream.coordinator
    for pearson in [0.9] * 5 + [later] * 5:
        coordinator.refitter.policy.note_quality(
            coordinator.progress.symptoms, pearson, coordinator.progress.moment
        )
    stream.run(28, each=80, sampled=1)
    assert stream.reasons == []
    stream.run(4, each=80, sampled=1)
    assert stream.reasons == ([reason] if reason else [])


def test_a_sample_that_is_full_but_cannot_double_is_fitted_for_calibration():
    settings = SETTINGS.model_copy(update={"false_alarm_rate": 1e-5})
    notes = dict.fromkeys(map(str, range(400)), "x")
    sample = [Sampled(str(at), record | notes, False) for at, record in enumerate(records(3000))]
    coordinator = Coordinator(settings)
    coordinator.follow(fit_records(records(1500), settings))
    assert not coordinator.frame.calibrated
    coordinator.absorb(Summary.of(population=3000, sample=sample), 0)
    assert 2000 < len(coordinator.sample) < 3000
    assert coordinator.step(0).fit.refit.reason == "the sample grew"


@pytest.mark.parametrize(
    ("fields", "fitted", "refits"), [(20, 2000, True), (200, 1000, True), (200, 2000, False)]
)
def test_a_wide_frame_stops_following_its_sample_at_two_thousand_records(fields, fitted, refits):
    frame = SimpleNamespace(records=fitted, fields=range(fields), calibrated=True)
    refit = RefitPolicy(Period(60, 1000)).for_growth(frame, fitted, size=4096, capacity=4096)
    assert bool(refit) == refits


def test_a_burst_on_a_quiet_topic_ends_and_is_never_adopted(stream):
    stream.run(2, each=200, sampled=200, change=slow)
    stream.run(300, each=1, every=10)
    assert stream.reasons == []
    assert stream.coordinator.progress.surge.began is None
    assert stream.run(2, change=slow) == 1
    assert stream.reasons == []


def test_anomalies_that_come_minutes_apart_are_still_a_lasting_change(stream):
    stream.run(60 * 120, each=1, every=120, change=slow)
    stream.run(120, each=1, every=120)
    stream.run(50 * 120, each=1, every=120, change=slow)
    assert stream.reasons == ["adopted a lasting change: ms"]


@pytest.mark.parametrize("each", [1, 100])
@pytest.mark.parametrize("beat", [lambda _: {}, lambda _: {"ping": str(uuid.uuid4())}])
def test_heartbeats_do_not_replace_the_fields(stream, beat, each):
    stream.run(66, each=each, every=11, change=beat, sampled=100)
    assert stream.reasons == []
    assert len(stream.coordinator.sample) == 4096
    stream.run(22, each=100, every=11, change=lambda record: {"v2.ms": record["ms"]})
    assert stream.reasons == ["the fields were replaced"]


def test_totals_of_keys_that_are_data_go_once_a_frame_knows_them_as_such(stream):
    numbers = itertools.count()

    def with_user(record):
        return record | {"users": {f"u{next(numbers):08x}": {"visits": 1}}}

    stream.run(10, each=1, change=with_user)
    stream.run(4, each=400, sampled=400, change=with_user)
    assert any(
        name.startswith("users.u") for name in stream.coordinator.overview(None).stats.fields
    )
    stream.refit()
    assert stream.coordinator.overview(None).stats.fields.keys() == {"ms", "kb", "zone"}


def test_a_newly_ignored_field_is_removed_from_all_that_is_stored(stream):
    stream.run(4, change=lambda record: record | {"zone": "secret"})
    old = stream.coordinator
    old.overview(None).recent[0].keep = {"zone": "secret", "ms": 1}

    def stored(coordinator):
        return msgspec.json.encode(tuple(coordinator.snapshot()))

    assert b"secret" in stored(old)
    settings = SETTINGS.model_copy(update={"ignore": ("zone",)})
    new = Coordinator(settings, old.snapshot())
    new.redact()
    assert b"secret" not in stored(new)
    assert b"zone" not in stored(new)
    assert new.overview(None).recent[0].keep == {"ms": 1}
    assert new.sample.records()[0].keys() == {"ms", "kb"}


def test_a_new_leader_keeps_the_records_of_rare_kinds_under_its_own_policy():
    serial = itertools.count()

    def with_backups(record):
        n = next(serial)
        return record if n % 50 else {"gb": 50 + n % 7, "files": 900 + n % 11, "owner": "secret"}

    stream = Stream()
    stream.run(60, change=with_backups, sampled=0)
    assert "gb" in stream.coordinator.frame.kinds
    settings = SETTINGS.model_copy(update={"ignore": ("owner",)})
    new = Coordinator(settings, stream.coordinator.snapshot())
    new.follow(stream.coordinator.frame)
    new.redact()
    assert b"secret" not in msgspec.json.encode(tuple(new.snapshot()))
    assert sum("gb" in record for record in new.step(stream.time).fit.records) == 30
