"""The contract of every store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from kref.schemas.errors import KrefError
from kref.state.opening import claim_id
from kref.state.store import Change
from tests.support.servers import wait_for

A, B = ("table", "a"), ("table", "b")


def log_of(store):
    return store.entries("log", 0, 100, 1 << 20)


def test_documents_are_put_replaced_and_deleted(store):
    assert store.get(*A) is None
    store.apply(Change(put={A: b"\xff\x00", B: b"2", ("table", "é {x}"): b""}))
    store.apply(Change(put={B: None}))
    assert store.get(*A) == b"\xff\x00"
    assert store.table("table") == {"a": b"\xff\x00", "é {x}": b""}


@pytest.mark.parametrize("expect", [{A: b"other"}, {A: None}, {A: b"1", B: b"1"}])
def test_a_failed_expectation_changes_nothing(store, expect):
    store.apply(Change(put={A: b"1"}, append={"log": [b"x"]}))
    assert not store.apply(Change(expect, {"log": 1}, {A: b"2"}, {"log": [b"y"]}))
    assert (store.get(*A), log_of(store)) == (b"1", [(1, b"x")])


def test_several_documents_come_in_the_order_asked_for(store):
    store.apply(Change(put={A: b"1", B: b"2"}))
    assert store.many("table", ["b", "c", "a"]) == [b"2", None, b"1"]
    assert store.many("table", []) == []


def test_a_log_keeps_its_numbers_when_it_is_emptied(store):
    store.apply(Change(append={"log": [b"a", b"bb", b"ccc"]}))
    store.apply(Change(trim={"log": 2}))
    store.apply(Change(trim={"log": 1}))
    assert (log_of(store), store.size("log")) == ([(3, b"ccc")], 3)
    store.apply(Change(trim={"log": 99}))
    assert (log_of(store), store.size("log")) == ([], 0)
    store.apply(Change(append={"log": [b"d"]}))
    assert (log_of(store), store.size("log")) == ([(4, b"d")], 1)


def test_reading_a_log_stops_at_either_limit(store):
    store.apply(Change(append={"log": [b"1234"] * 5}))
    assert [number for number, _ in store.entries("log", 1, 2, 100)] == [2, 3]
    assert [number for number, _ in store.entries("log", 0, 9, 9)] == [1, 2, 3]
    assert [number for number, _ in store.entries("log", 0, 9, 1)] == [1]
    assert store.entries("log", 7, 9, 100) == []


def test_a_cap_drops_the_oldest_entries(store):
    store.apply(Change(append={"log": [b"aaaa", b"bbbb", b"cc"]}, cap={"log": 6, "unused": 1}))
    assert log_of(store) == [(2, b"bbbb"), (3, b"cc")]
    store.apply(Change(append={"log": [b"far too long"]}, cap={"log": 6}))
    assert log_of(store) == []


def test_writers_that_race_lose_no_update(connect):
    def count_up(store):
        for _ in range(25):
            while True:
                old = store.get(*A)
                if store.apply(Change(expect={A: old}, put={A: b"%d" % (int(old or 0) + 1)})):
                    break

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_up, [connect(), connect()] * 2))
    assert connect().get(*A) == b"100"


def test_a_lease_has_one_holder_until_it_is_given_up_or_runs_out(store):
    assert store.lease("keeper", "one", 60)
    assert store.lease("keeper", "one", 60)
    assert not store.lease("keeper", "two", 60)
    assert not store.lease("keeper", "two", 0)
    store.lease("keeper", "one", 0)
    assert store.lease("keeper", "two", 0.05)
    assert wait_for(lambda: store.lease("keeper", "one", 60))


def test_streams_do_not_touch_each_other(connect):
    names = ["a", "a}:log", "{a}", "a%7D:log", "*"]
    for name in names:
        text = name.encode()
        assert connect(name).apply(Change({A: None}, put={A: text}, append={"log": [text]}))
        assert connect(name).lease("keeper", name, 60)
    assert [log_of(connect(name)) for name in names] == [[(1, name.encode())] for name in names]


def test_a_store_keeps_its_id_and_an_empty_one_takes_the_known_id(connect):
    first = claim_id(connect())
    assert claim_id(connect(), "other") == first
    assert claim_id(connect("emptied"), first) == first


def test_state_in_a_newer_format_is_refused(store):
    store.apply(Change(put={("meta", "identity"): b'{"format": 99}'}))
    with pytest.raises(KrefError, match=r"format 99.*Upgrade kref"):
        claim_id(store)


def test_compacting_loses_nothing(store):
    store.apply(Change(put={A: b"1"}, append={"log": [b"x", b"y"]}))
    store.apply(Change(trim={"log": 1}))
    store.compact()
    assert (store.get(*A), log_of(store)) == (b"1", [(2, b"y")])
