from kref.monitor.coordinator import Coordinator
from kref.schemas.settings import Settings
from kref.schemas.stored.leader import SampledRecord
from kref.state.leader import LeaderState, read_sample
from kref.state.store import Change


def lead(store):
    state = LeaderState(store)
    coordinator = Coordinator(Settings(), state.load())
    return coordinator, lambda: state.save(coordinator.snapshot(), {}, [], bytes, {})


def test_a_damaged_document_costs_only_itself(connect):
    store = connect()
    coordinator, save = lead(store)
    coordinator.sample.offer(SampledRecord(str(n), {"n": n}, n, n, False) for n in range(5))
    coordinator.totals.projected = 5
    assert save()
    damage = {("sample", "1"): b"{", ("sample", "2"): b'{"id": "2"}', ("meta", "progress"): b"\xff"}
    store.apply(Change(put=damage))
    assert len(read_sample(store)) == 3

    coordinator, save = lead(store)
    assert (len(coordinator.sample), coordinator.totals.projected) == (3, 5)
    assert save()
    assert store.table("sample").keys() == {"0", "3", "4"}


def test_a_leader_that_another_has_overtaken_saves_nothing(connect):
    (stale, save_stale), (_, save) = lead(connect()), lead(connect())
    assert save()
    stale.totals.projected = 7
    assert not save_stale()
    assert lead(connect())[0].totals.projected == 0
