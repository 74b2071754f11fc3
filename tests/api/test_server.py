import re
import signal
import socket
import time

import httpx
import pytest

from kref.api.server import listen
from kref.schemas.errors import KrefError
from kref.schemas.settings import Settings
from tests.api.viewer import Viewer
from tests.support.servers import LOOPBACK, wait_for
from tests.support.service import Replica
from tests.support.traffic import records


def test_a_busy_port_is_named_with_the_remedy():
    with socket.create_server((LOOPBACK, 0)) as taken, pytest.raises(KrefError) as raised:
        listen(Settings(port=taken.getsockname()[1]))
    assert re.search(r"127.0.0.1:\d+: Address already in use\. .*--port", str(raised.value))


def test_connections_send_small_answers_at_once():
    with listen(Settings(port=0)) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_port_0_takes_a_free_port_and_an_interrupt_is_a_clean_stop(tmp_path):
    replica = Replica(tmp_path)
    replica.port = 0
    replica.start(ready=False)
    try:
        url = wait_for(lambda: re.search(r"http://127.0.0.1:\d+/", replica.log))[0]
        assert httpx.get(f"{url}healthz", trust_env=False).status_code == 200
        replica.process.send_signal(signal.SIGINT)
        assert replica.process.wait(30) == 0
        assert "Traceback" not in replica.log
    finally:
        replica.kill()


def test_sigterm_ends_open_streams_and_loses_no_record(tmp_path):
    options = "--warmup-records", 100, "--feed-rate", 10**6, "--keep", "note"
    with Replica(tmp_path, *options) as replica:
        # More than the sockets hold, so that the server is stuck writing to one viewer.
        replica.post("/v1/records", [r | {"note": "n" * 20_000} for r in records(350)])
        replica.counted(350)
        uploading = socket.create_connection((LOOPBACK, replica.port))
        uploading.sendall(b"POST /v1/records HTTP/1.1\r\nHost: localhost\r\n")
        uploading.sendall(b"Content-Length: 99\r\n\r\n{")
        with uploading, Viewer(replica), Viewer(replica) as reading:
            reading.until(lambda event: event.name == "points")
            replica.post("/v1/records", records(2000))
            asked = time.monotonic()
            replica.process.terminate()
            while reading.next():
                pass
            assert replica.process.wait(30) == 0
            assert time.monotonic() - asked < 10
        assert '"level":"error"' not in replica.log
        assert replica.start().counted(2350)["projected"] == 2350


def test_an_idle_worker_is_healthy_and_a_stuck_or_dead_one_is_not(tmp_path):
    def reason():
        response = replica.http.get("/healthz")
        return response.json()["detail"] if response.status_code == 503 else ""

    with Replica(tmp_path, "--stall-seconds", 3) as replica:
        time.sleep(3.5)
        assert not reason()
        (worker,) = replica.workers()
        worker.suspend()
        assert "stuck" in wait_for(reason)
        assert "\nkref_healthy 0.0" in replica.http.get("/metrics").text
        assert replica.http.get("/readyz").status_code == 503
        worker.kill()
        wait_for(lambda: "dead" in reason())


def test_health_metrics_and_the_feed_outlast_a_redis_outage(tmp_path, redis_server):
    with Replica(tmp_path, "--redis", redis_server.url, "--warmup-records", 50) as replica:
        last = replica.post("/v1/records", records(50))["ids"][-1]
        replica.counted(50)
        with Viewer(replica) as viewer:
            seen = viewer.until(lambda e: last in [p["id"] for p in e.data.get("points", [])])[
                -1
            ].id

            # A Redis that hangs is the harder outage: no call to it fails at once.
            redis_server.process.send_signal(signal.SIGSTOP)
            metrics = replica.http.get("/metrics").text
            assert "\nkref_store_up 0.0" in metrics and "kref_frame_pinned" not in metrics
            assert 'kref_records_total{outcome="projected"}' in metrics
            redis_server.kill()

            viewer.until(lambda event: event.data.get("state") == "waiting")
            assert replica.answers("/healthz")
            for path in "/readyz", "/v1/stats":
                response = replica.http.get(path)
                assert response.status_code == 503 and "Redis" in response.json()["detail"]

            redis_server.start()
            wait_for(lambda: replica.answers("/readyz"))
            wait_for(lambda: "No longer waiting." in replica.log)
            (id,) = replica.post("/v1/records", records(1))["ids"]
            events = viewer.until(lambda e: id in [p["id"] for p in e.data.get("points", [])])
            assert [event.id for event in events] == list(range(seen + 1, events[-1].id + 1))
