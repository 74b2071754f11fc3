"""The servers that tests run on. Each starts when a test first asks for it."""

import contextlib
import fcntl
import functools
import os
import pickle

import pytest

from tests.support.servers import Apicurio, RedisServer

# As the command does. BLAS threads spin between small products, which makes a fit cost ten times
# as much on busy cores. It is read when numpy is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """The fault run is by far the longest test, so it starts first and the rest fit around it."""
    items.sort(key=lambda item: item.path.name != "test_faults.py")


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture
def redis_url(shared_redis):
    """An empty Redis. To stop or reconfigure one, use `redis_server`."""
    with shared_redis.client() as client:
        client.flushall()
    return shared_redis.url


@pytest.fixture
def redis_server(tmp_path):
    """A Redis of this test's own, which keeps its data over a restart."""
    with RedisServer(tmp_path / "redis", persistent=True) as server:
        yield server


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """`shared(name, make)` is the one `make(folder)` server of all pytest-xdist workers.

    Its owner is pytest's main process, since a worker may finish long before the others.
    """
    in_worker = "PYTEST_XDIST_WORKER" in os.environ
    base = tmp_path_factory.getbasetemp()

    def server(name, make):
        folder = (base.parent if in_worker else base) / f"shared-{name}"
        with folder.with_suffix(".pickle").open("a+b") as note:
            fcntl.flock(note, fcntl.LOCK_EX)
            note.seek(0)
            if saved := note.read():
                return pickle.loads(saved)
            started = make(folder)
            started.owner = os.getppid() if in_worker else os.getpid()
            pickle.dump(started.start(), note)
            return started

    return server


@pytest.fixture(scope="session")
def kafka(shared):
    """The `SecuredBroker` that all tests share. To stop or reconfigure one, use `own_kafka`."""
    from tests.support.kafka import SecuredBroker

    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
    return shared("kafka", functools.partial(SecuredBroker, proxied=workers))


@pytest.fixture(scope="session")
def brokers(request):
    """The address of the brokers in KREF_TEST_BROKERS, or else `kafka`'s plain one."""
    return os.environ.get("KREF_TEST_BROKERS") or request.getfixturevalue("kafka").address


@pytest.fixture
def proxy(kafka):
    """A `Proxy` to `kafka`, for an outage that only this test sees. Clients use its `address`."""
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    with contextlib.closing(kafka.proxy(worker)) as proxy:
        yield proxy


@pytest.fixture
def own_kafka(tmp_path):
    """`own_kafka(size=1, config={})` starts a `Cluster` that this test may stop, kill or damage."""
    from tests.support.kafka import Cluster

    with contextlib.ExitStack() as stack:
        yield lambda size=1, **more: stack.enter_context(Cluster(tmp_path / "kafka", size, **more))


@pytest.fixture
def token_endpoint(kafka):
    """A `TokenEndpoint` whose OAuth tokens `kafka` accepts."""
    from tests.support.oauth import TokenEndpoint

    with TokenEndpoint(kafka.issuer) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def apicurio(shared):
    """The URL of the registry in KREF_TEST_REGISTRY, or else of Apicurio's Confluent API."""
    return os.environ.get("KREF_TEST_REGISTRY") or shared("apicurio", Apicurio).url


@pytest.fixture
def registry(apicurio):
    """Its `url`, and ways to register schemas under subjects of this test's own."""
    from tests.support.registry import Subjects

    return Subjects(apicurio)


@pytest.fixture
def topic(brokers):
    """`topic(partitions=1)` makes a topic and returns its unique name."""
    from tests.support.topics import create_topic

    return functools.partial(create_topic, brokers)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    from tests.support.certificates import Certificates

    return Certificates(tmp_path_factory.mktemp("certificates"))
