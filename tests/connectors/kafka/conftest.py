import contextlib

import pytest

from kref.connectors.kafka import open_sink, open_source
from kref.schemas.settings import Settings
from kref.state.sqlite_store import SqliteStore
from tests.support.polling import Member
from tests.support.worker import RunningWorker


@pytest.fixture(params=["kafka-python", "confluent-kafka"])
def client(request):
    return request.param


@pytest.fixture
def configure(client, brokers):
    """`configure(*topics, **more)` gives settings for the client under test."""

    def configure(*topics, **more):
        quick = {"heartbeat.interval.ms": "100", "fetch.max.wait.ms": "50"}
        if more.get("kafka_client", client) == "confluent-kafka":
            quick["fetch.wait.max.ms"] = quick.pop("fetch.max.wait.ms")
        more["kafka_option"] = quick | more.get("kafka_option", {})
        usual = {"brokers": brokers, "kafka_client": client, "broker_timeout": 20}
        return Settings(topic=topics, **usual | more)

    return configure


@pytest.fixture
def closing():
    """`closing(thing)` returns it, and closes it when the test ends."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def source(closing):
    return lambda settings: Member(closing(open_source(settings, group=f"g-{settings.prefix}")))


@pytest.fixture
def worker(closing, tmp_path):
    """`worker(settings)` starts a `RunningWorker`. Those with one `store_id` share their state."""

    def start(settings, store_id="own"):
        store = closing(SqliteStore(tmp_path / store_id, settings.prefix))
        return closing(RunningWorker(settings, store, store_id))

    return start


@pytest.fixture
def sink(closing):
    return lambda settings, store_id="own": closing(open_sink(settings, store_id=store_id))
