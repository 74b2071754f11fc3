import pytest

from kref.schemas.stored.leader import SeriesStep
from kref.state import series_log
from kref.state.series_log import LOG, SeriesLog
from kref.state.store import Change


@pytest.fixture
def store(connect, monkeypatch):
    monkeypatch.setattr(series_log, "_PIECE_BYTES", 1000)
    return connect()


def write(store, log, watermark, dump):
    step = SeriesStep([], False, False, False, [], None, watermark)
    entries, cap = log.write([step], lambda: dump)
    store.apply(Change(append={LOG: entries}, cap=cap))
    return sum(map(len, entries))


def read(store):
    dump, steps = SeriesLog(store).read()
    return dump, [step.watermark for step in steps]


def test_a_large_dump_is_written_in_pieces_and_counts_only_once_it_is_whole(store):
    first, second = SeriesLog(store), SeriesLog(store)
    write(store, first, 1, b"old")
    write(store, first, 2, b"not yet due")
    assert read(store) == (b"old", [2])
    new = bytes(range(250)) * 10
    assert max(write(store, second, watermark, new) for watermark in (3, 4)) < 1200
    assert read(store) == (b"old", [2, 3, 4])
    write(store, second, 5, new)
    assert read(store) == (new, [4, 5])
    assert store.size(LOG) < len(new) + 400


def test_a_dump_that_its_leader_left_unfinished_is_passed_over(store):
    write(store, SeriesLog(store), 1, b"a" * 2000)
    log = SeriesLog(store)
    write(store, log, 2, b"b" * 2000)
    write(store, log, 3, b"")
    assert read(store) == (b"b" * 2000, [3])


def test_damage_costs_only_what_follows_it(store):
    log = SeriesLog(store)
    write(store, log, 1, b"dump")
    write(store, log, 2, b"")
    store.apply(Change(append={LOG: [b"\xc1"]}))
    write(store, log, 3, b"")
    assert read(store) == (b"dump", [2])
