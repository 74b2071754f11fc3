import random

import msgspec

from kref.schemas.incident import Example, Examples
from kref.schemas.point import Point
from kref.schemas.settings import Settings
from kref.schemas.stored.incidents import Details
from kref.state.incidents import Archive, read_examples, read_incidents, read_index
from kref.state.store import Change
from tests.support.incidents import incident

DAY = 86_400_000
TABLES = "incidents", "incident-details", "incident-records"


def put(store, archive, one, now, record=None):
    archive.put(one, Details(None, [], [], 0), now, "")
    if record:
        point, raw = Point("1", "f", [], [], 0, False), msgspec.Raw(msgspec.json.encode(record))
        example = Example(point=point, record=raw, values={}, failed=False)
        archive.put_examples(one.id, Examples(records=[example]))
    store.apply(Change(put=archive.changes(now)))


def ids(store):
    return [listing.id for listing in read_index(store)]


def test_an_incident_goes_with_all_of_its_parts_30_days_after_it_ends(store):
    archive = Archive(store, Settings(), 0)
    put(store, archive, incident(1), 0, record=2**70 + 1)
    put(store, archive, incident(2, ongoing=False), 0, record="x")
    put(store, archive, incident(3, ongoing=False), 29 * DAY)
    assert ids(store) == [3, 2, 1]
    store.apply(Change(put=Archive(store, Settings(), 0).changes(31 * DAY)))
    assert ids(store) == [each.id for each in read_incidents(store, [3, 2, 1])] == [3, 1]
    assert [sorted(store.table(table)) for table in TABLES] == [["1", "3"], ["1", "3"], ["1"]]
    assert bytes(read_examples(store, 1).records[0].record) == b"%d" % (2**70 + 1)


def test_past_the_size_records_go_before_incidents_and_notices_before_alerts(store):
    archive, draw = Archive(store, Settings(incident_history_mb=1), 0), random.Random(0)
    for id in range(1, 7):
        one = incident(id, ongoing=False, severity="notice" if id == 4 else "alert")
        put(store, archive, one, 0, record=draw.randbytes(220_000).hex())
    assert (ids(store), sorted(store.table(TABLES[2]))) == ([6, 5, 4, 3, 2, 1], list("2356"))
    for id in range(7, 14):
        put(store, archive, incident(id, ongoing=False, title="x" * 100_000), 0)
    assert ids(store) == [13, 12, 11, 10, 9, 8, 7, 6]
    assert sum(len(each) for table in TABLES for each in store.table(table).values()) < 2**20


def test_a_damaged_index_is_rebuilt(store):
    put(store, Archive(store, Settings(), 0), incident(1), 0, record="x")
    [before] = read_index(store)
    store.apply(Change(put={("meta", "incidents"): b"[["}))
    assert read_index(store) == [before]
    store.apply(Change(put=Archive(store, Settings(), 0).changes(0)))
    assert msgspec.json.decode(store.get("meta", "incidents"))[0][0] == 1
