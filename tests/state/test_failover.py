"""A Redis that moves is found again, with no restart."""

from contextlib import ExitStack, closing, suppress

import pytest

from kref.schemas.errors import Unavailable
from kref.state.redis_store import RedisStore
from kref.state.store import Change
from tests.support.commands import run
from tests.support.proxy import Proxy
from tests.support.servers import LOOPBACK, RedisServer, free_port, wait_for


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack.enter_context


def writes(store, name):
    with suppress(Unavailable):
        return store.apply(Change(put={("table", name): b"1"}))


def replicated(running, folder, password=None):
    options = ["--repl-diskless-sync-delay", 0, *(["--masterauth", password] if password else [])]
    master = running(RedisServer(folder / "a", password=password, options=options))
    options = [*options, "--replicaof", LOOPBACK, master.port]
    replica = running(RedisServer(folder / "b", password=password, options=options))
    client = running(master.client())
    wait_for(lambda: client.info("replication").get("slave0", {}).get("state") == "online")
    return master, replica


def test_a_failover_behind_one_address(running, tmp_path):
    master, replica = replicated(running, tmp_path)
    address = running(closing(Proxy(master.port)))
    store = running(closing(RedisStore(f"redis://{address.address}", "s")))
    assert writes(store, "before")
    client = running(master.client())
    client.execute_command("FAILOVER")
    wait_for(lambda: client.info("replication")["master_failover_state"] == "no-failover")
    with pytest.raises(Unavailable, match="read-only replica"):
        store.apply(Change())
    assert store.get("table", "before")  # A connection to the old master, which stays open.
    address.target = replica.port
    wait_for(lambda: writes(store, "after"))
    assert set(store.table("table")) == {"before", "after"}


class Sentinel(RedisServer):
    def __init__(self, folder, master):
        super().__init__(folder, password="lookout")
        self._config = self.folder / "sentinel.conf"
        self._config.write_text(
            f"sentinel monitor main {LOOPBACK} {master.port} 1\n"
            f"sentinel auth-pass main {master.password}\n"
            "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 3000\n"
        )

    def command(self):
        program, *options = super().command()
        return [program, str(self._config), "--sentinel", *options]


def test_sentinels_name_the_new_master(running, tmp_path):
    master, _ = replicated(running, tmp_path, password="hunter2")
    sentinel = running(Sentinel(tmp_path / "sentinel", master))
    hosts = f"{LOOPBACK}:{free_port()},{LOOPBACK}:{sentinel.port}"
    url = f"redis+sentinel://:hunter2@{hosts}/main/3?sentinel_password=lookout"
    store, lookout = running(closing(RedisStore(url, "s"))), running(sentinel.client())
    assert writes(store, "before")
    wait_for(lambda: any(r["master-link-status"] == "ok" for r in lookout.sentinel_slaves("main")))
    master.stop()
    wait_for(lambda: writes(store, "after"))
    assert set(store.table("table")) == {"before", "after"}
    with pytest.raises(Unavailable, match="no master of that name") as error:
        RedisStore(url.replace("/main", "/other"), "s")
    assert "hunter2" not in str(error.value) and "lookout" not in str(error.value)


def test_a_cluster_that_comes_back_elsewhere_is_found_through_its_seed(running, tmp_path):
    def start_node(name):
        options = ["--cluster-enabled", "yes", "--cluster-port", free_port()]
        options += ["--cluster-announce-ip", LOOPBACK]
        node = running(RedisServer(tmp_path / name, options=options))
        client = running(node.client())
        client.execute_command("CLUSTER ADDSLOTSRANGE", 0, 16383)
        wait_for(lambda: client.cluster("info")["cluster_state"] == "ok")
        return node

    node = start_node("old")
    seed = running(closing(Proxy(node.port)))
    store = running(closing(RedisStore(f"redis://{seed.address}", "s", cluster=True)))
    assert writes(store, "before") and store.eviction_policy() is None
    node.kill()
    seed.target = start_node("new").port
    wait_for(lambda: writes(store, "after"))


def test_check_warns_of_an_eviction_policy(tmp_path):
    with RedisServer(tmp_path, options=["--maxmemory-policy", "allkeys-lru"]) as server:
        result = run("check", "--redis", server.url)
    assert result.exit_code == 0
    assert "warn  redis     its maxmemory-policy is allkeys-lru" in result.stdout
