"""Servers that tests share. Each pytest-xdist worker has its own."""

import contextlib
import functools
import os

import pytest

from tests.support.servers import NoidaBroker, RedisServer

# As the command does. BLAS threads spin between small products, which makes a fit cost ten times
# as much on busy cores. It is read when numpy is first imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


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
def noida(tmp_path_factory):
    with NoidaBroker(tmp_path_factory.mktemp("broker")) as broker:
        yield broker


@pytest.fixture(scope="session")
def brokers(request):
    """The address of the brokers in KREF_TEST_BROKERS, or else of a noida-db behind a `Front`."""
    if address := os.environ.get("KREF_TEST_BROKERS"):
        yield address
    else:
        from tests.support.front import Front

        with contextlib.closing(Front(request.getfixturevalue("noida").port)) as front:
            yield front.address


@pytest.fixture
def topic(brokers):
    """`topic(partitions=1)` makes a topic and returns its unique name."""
    from tests.support.topics import create_topic

    return functools.partial(create_topic, brokers)


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    from tests.support.certificates import Certificates

    return Certificates(tmp_path_factory.mktemp("certificates"))
