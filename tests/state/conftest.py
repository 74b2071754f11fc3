from contextlib import ExitStack, closing

import pytest

from kref.state.redis_store import RedisStore
from kref.state.sqlite_store import SqliteStore
from tests.support.servers import RedisServer, free_port, wait_for


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A Redis Cluster of one node, which refuses scripts that cross slots as any cluster does."""
    options = ["--cluster-enabled", "yes", "--cluster-port", free_port()]
    options += ["--cluster-announce-ip", "127.0.0.1"]
    with RedisServer(tmp_path_factory.mktemp("cluster"), options=options) as server:
        with server.client() as client:
            client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
            wait_for(lambda: client.cluster("info")["cluster_state"] == "ok")
        yield server


@pytest.fixture(params=["sqlite", "redis", "redis cluster"])
def connect(request, tmp_path):
    """`connect(stream)` opens one more connection to an empty store of each kind."""
    if request.param == "redis":
        url = request.getfixturevalue("redis_url")
    elif request.param == "redis cluster":
        server = request.getfixturevalue("cluster")
        url = server.url
        with server.client() as client:
            client.flushall()

    def connect(stream="orders"):
        if request.param == "sqlite":
            store = SqliteStore(tmp_path / "state", stream)
        else:
            store = RedisStore(url, stream, cluster=request.param == "redis cluster")
        return opened.enter_context(closing(store))

    with ExitStack() as opened:
        yield connect


@pytest.fixture
def store(connect):
    return connect()
