"""What can go wrong with Redis alone."""

import select
import socket
import threading
from contextlib import closing, suppress

import pytest

from kref.connectors.inbox import InboxSource
from kref.schemas.errors import SettingsError, Unavailable
from kref.state.inbox import Inbox
from kref.state.redis_store import RedisStore
from kref.state.store import Change
from tests.support.polling import Member
from tests.support.servers import LOOPBACK, RedisServer, free_port, wait_for


class ReplyLoser:
    """A proxy that, once, passes a script on to Redis and hangs up instead of replying."""

    def __init__(self, port):
        self.armed, self.lost = False, 0
        self._port, self._listener = port, socket.create_server((LOOPBACK, 0))
        self.url = f"redis://{LOOPBACK}:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                with client, socket.create_connection((LOOPBACK, self._port)) as server:
                    self._relay(client, server)

    def _relay(self, client, server):
        while True:
            for source in select.select([client, server], [], [])[0]:
                if not (data := source.recv(1 << 16)):
                    return
                if source is server and self.armed:
                    self.armed, self.lost = False, self.lost + 1
                    return
                (client if source is server else server).sendall(data)

    def close(self):
        self._listener.close()


def test_a_change_whose_reply_is_lost_happens_once(redis_server):
    with (
        closing(ReplyLoser(redis_server.port)) as proxy,
        closing(RedisStore(proxy.url, "s")) as store,
    ):
        store.apply(Change())
        proxy.armed = True
        key = ("counted", "orders:0")
        assert store.apply(Change({key: None}, put={key: b"100"}, append={"log": [b"batch"]}))
        assert proxy.lost == 1
        assert store.entries("log", 0, 10, 100) == [(1, b"batch")]


def test_a_password_and_tls_work_and_a_wrong_password_is_not_shown(tmp_path, certificates):
    with RedisServer(tmp_path, password="hunter2", tls=certificates) as server:
        with closing(RedisStore(server.url, "s")) as store:
            assert store.lease("keeper", "me", 1)
        with pytest.raises(Unavailable, match="another user name or password") as refusal:
            RedisStore(server.url.replace("hunter2", "hunter3"), "s")
    assert "hunter" not in str(refusal.value)


def test_an_unreachable_redis_is_named_with_the_remedy():
    port = free_port()
    with pytest.raises(
        Unavailable, match=rf"{LOOPBACK}:{port} cannot be reached.*--redis"
    ) as error:
        RedisStore(f"redis://:hunter2@{LOOPBACK}:{port}", "s")
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize("url", ["localhost:6379", "redis://:hunter2/x@localhost"])
def test_a_mistyped_url_is_refused_without_being_shown(url):
    with pytest.raises(SettingsError, match="expected a URL") as error:
        RedisStore(url, "s")
    assert "hunter2" not in str(error.value)


def test_a_full_redis_refuses_a_change_whole_and_can_still_be_trimmed(redis_server):
    with closing(RedisStore(redis_server.url, "s")) as store, redis_server.client() as client:
        store.apply(Change(append={"log": [b"one"]}))
        client.config_set("maxmemory", 1)
        with pytest.raises(Unavailable, match="out of memory"):
            store.apply(Change(put={("table", "a"): b"1"}, append={"log": [b"two"]}))
        assert (store.get("table", "a"), store.size("log")) == (None, 3)
        assert store.apply(Change(trim={"log": 1}, put={("table", "totals"): b"1"}))


def test_the_inbox_is_read_whole_after_redis_goes_back_to_a_snapshot(tmp_path):
    with RedisServer(tmp_path) as server, closing(RedisStore(server.url, "s")) as store:
        inbox, source = Inbox(store), Member(InboxSource(store))
        source.poll(0)
        with server.client() as client:
            client.save()
        for _ in range(3):
            inbox.add([b"before"])
        source.poll(0)
        server.kill()
        server.start()
        for _ in range(5):
            inbox.add([b"after"])
        [part] = wait_for(lambda: source.poll(0))
        assert part.values == [b"after"] * 5
