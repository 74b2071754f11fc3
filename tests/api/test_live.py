import contextlib
import time

import msgspec
import psutil
import pytest

from kref.api.live import MAX_VIEWERS, POLL_SECONDS
from kref.schemas.point import Point
from kref.schemas.report import FeedChunk
from kref.schemas.settings import Settings
from kref.state.feed import LOG
from kref.state.opening import open_store
from kref.state.store import Change
from tests.api.viewer import Viewer
from tests.support.servers import RedisServer, wait_for
from tests.support.service import Replica
from tests.support.traffic import records

POINT = Point(id="1", frame="f", kref=[1, 2, 3], hov3=[1, 2], score=0, anomaly=False)


class Stream:
    """A replica on Redis, and another writer to their feed, as a second replica would be."""

    def __init__(self, replica, redis, store):
        self.replica, self.redis, self.store = replica, redis, store

    def add(self, *times, padding=0):
        """A chunk of two points for each time."""
        chunks = [
            FeedChunk(time=t, seen=2, fields=["x" * padding], points=[POINT] * 2, values=[[1]] * 2)
            for t in times
        ]
        append = {LOG: [msgspec.json.encode(chunk) for chunk in chunks]}
        self.store.apply(Change(append=append, cap={LOG: 4 * 2**20}))

    def empty(self):
        with self.redis.client() as client:
            client.flushall()

    def viewers(self):
        metrics = self.replica.http.get("/metrics").text
        return float(metrics.partition("\nkref_live_viewers ")[2].split()[0])


@pytest.fixture(scope="module")
def shared_stream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("live")
    with (
        RedisServer(folder / "redis") as redis,
        Replica(folder, "--redis", redis.url, "--feed-history-mb", 1) as replica,
        contextlib.closing(open_store(Settings(redis=redis.url))) as store,
    ):
        yield Stream(replica, redis, store)


@pytest.fixture
def stream(shared_stream):
    wait_for(lambda: shared_stream.viewers() == 0)
    shared_stream.empty()
    return shared_stream


def summary(events):
    return [event.data if event.name == "missed" else event.id for event in events]


def test_a_record_reaches_a_viewer_with_its_values(running):
    with Viewer(running) as viewer:
        assert viewer.response.getheader("content-type").startswith("text/event-stream")
        assert viewer.next()[:2] == ("status", running.get("/v1/status"))
        (record,) = records(1, seed=5)
        (id,) = running.post("/v1/records", [record])["ids"]
        chunk = viewer.until(lambda e: id in [p["id"] for p in e.data.get("points", [])])[-1].data
    row = [point["id"] for point in chunk["points"]].index(id)
    assert dict(zip(chunk["fields"], chunk["values"][row], strict=True)) == record


def test_recent_history_comes_first_and_is_bounded(stream):
    stream.add(*range(30), padding=100_000)
    with Viewer(stream.replica) as viewer:
        assert summary(viewer.through(30)) == list(range(20, 31))
        stream.add(30)
        assert summary(viewer.through(31)) == [31]


@pytest.mark.parametrize("resume", [{"query": "?after=3"}, {"headers": {"last-event-id": "3"}}])
def test_a_viewer_resumes_where_it_left_off(stream, resume):
    stream.add(*range(5))
    with Viewer(stream.replica, **resume) as viewer:
        assert summary(viewer.through(5)) == [4, 5]


def test_resuming_from_an_event_that_another_replica_just_sent_repeats_nothing(stream):
    stream.add(1, 2)
    with Viewer(stream.replica) as watching:
        watching.through(2)
        stream.add(3, 4)
        with Viewer(stream.replica, "?after=3") as viewer:
            assert summary(viewer.through(4)) == [4]


def test_resuming_from_before_the_history_tells_what_was_missed(stream):
    stream.add(*range(9))
    stream.store.apply(Change(trim={LOG: 7}))
    with Viewer(stream.replica, "?after=2") as viewer:
        assert summary(viewer.through(9)) == [{"chunks": 5, "points": None}, 8, 9]


@pytest.mark.parametrize("count", [1, 3, 5], ids=["fewer", "as many", "more"])
def test_the_feed_goes_on_when_redis_is_emptied_and_its_numbers_start_over(stream, count):
    stream.add(1, 2, 3)
    with Viewer(stream.replica) as viewer:
        viewer.through(3)
        stream.empty()
        stream.add(*range(100, 100 + count))
        times = [event.data["time"] for event in viewer.through(count)]
        assert times == list(range(100, 100 + count))
        with Viewer(stream.replica, "?after=40") as returning:
            assert summary(returning.through(count)) == list(range(1, count + 1))


def test_a_damaged_chunk_is_reported_as_missed(stream):
    stream.add(1)
    stream.store.apply(Change(append={LOG: [b"\n\nnot JSON"]}))
    stream.add(3)
    with Viewer(stream.replica) as viewer:
        assert summary(viewer.through(3)) == [1, {"chunks": 1, "points": None}, 3]


def test_a_viewer_that_stops_reading_is_told_what_it_missed_and_holds_up_nobody(stream):
    server = psutil.Process(stream.replica.process.pid)
    batch, total = 8, 320
    stream.add(0)
    with Viewer(stream.replica) as slow, Viewer(stream.replica) as quick:
        slow.through(1), quick.through(1)
        before = server.memory_info().rss
        for first in range(2, total + 2, batch):
            stream.add(*range(batch), padding=400_000)
            assert summary(quick.through(first + batch - 1)) == list(range(first, first + batch))
        assert server.memory_info().rss - before < total * 400_000 / 2

        events = slow.through(total + 1)
    (missed,) = [event.data for event in events if event.name == "missed"]
    assert missed["chunks"] == total - (len(events) - 1)
    assert missed["points"] == 2 * missed["chunks"]


def test_the_store_is_read_once_for_all_viewers_and_not_at_all_for_none(stream):
    def sent_by_redis():
        with stream.redis.client() as client:
            return client.info("stats")["total_net_output_bytes"]

    size, before = 900_000, sent_by_redis()
    stream.add(1, padding=size)
    stream.add(2)
    time.sleep(3 * POLL_SECONDS)
    assert sent_by_redis() - before < size
    with contextlib.ExitStack() as stack:
        for _ in range(10):
            assert summary(stack.enter_context(Viewer(stream.replica)).through(2)) == [1, 2]
    assert size < sent_by_redis() - before < 2 * size


def test_viewers_past_the_cap_are_refused_until_one_leaves(stream):
    with contextlib.ExitStack() as stack:
        for _ in range(MAX_VIEWERS - 1):
            stack.enter_context(Viewer(stream.replica))
        with Viewer(stream.replica) as last, Viewer(stream.replica) as refused:
            assert (last.response.status, refused.response.status) == (200, 503)
        wait_for(lambda: stream.viewers() == MAX_VIEWERS - 1)
        with Viewer(stream.replica) as admitted:
            assert admitted.next().name == "status"
