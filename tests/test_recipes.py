"""The recipes for users' own dashboards work as they are printed."""

import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import duckdb
import numpy as np
import pytest

from tests.projection.test_clusters import requests
from tests.support.browser import chromium
from tests.support.servers import LOOPBACK, ROOT
from tests.support.service import Replica
from tests.support.topics import produce
from tests.support.traffic import encoded

DATABASE, NOTEBOOK, PAGE = re.findall(
    r"```\w+\n(.*?)```", (ROOT / "docs/recipes.md").read_text("utf-8"), re.DOTALL
)
RECORDS = [*requests(1000), {"route": "/home", "ms": 900, "kb": 30}]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder, and the origin that serves it."""
    folder = tmp_path_factory.mktemp("site")
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer((LOOPBACK, 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, f"http://{LOOPBACK}:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def replica(tmp_path_factory, site):
    with Replica(tmp_path_factory.mktemp("recipes"), "--allow-origin", site[1]) as replica:
        replica.post("/v1/records", RECORDS)
        replica.counted(len(RECORDS))
        yield replica


def test_the_points_topic_into_duckdb(replica, brokers, topic, tmp_path):
    points, name = replica.post("/v1/project", RECORDS), topic(1)
    produce(brokers, name, encoded(points + points[:10]))
    code = DATABASE.replace("localhost:9092", brokers).replace("orders.points", name)
    code = code.replace("consumer.commit()", "consumer.commit(); wait = 500")
    code = "wait = 60_000\n" + code.replace("timeout_ms=10_000", "timeout_ms=wait")
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    with duckdb.connect(tmp_path / "points.duckdb") as db:
        query = "select count(*), count(distinct cluster), max(kref[3]) from points"
        highest = max(point["kref"][2] for point in points)
        assert db.sql(query).fetchall() == [(len(points), 4, pytest.approx(highest))]


def test_the_notebook(replica):
    def interrupt(figure):
        if len(figure.axes[0].collections[0].get_offsets()) == len(RECORDS):
            raise KeyboardInterrupt

    cell = {"display": lambda figure, display_id: SimpleNamespace(update=interrupt)}
    with pytest.raises(KeyboardInterrupt):
        exec(NOTEBOOK.replace("http://localhost:8000", replica.url), cell)
    highest = np.argmax(cell["dots"].get_offsets()[:, 1])
    assert cell["dots"].get_facecolor()[highest].tolist() == [1, 0, 0, 1]


def test_the_web_page(replica, site):
    folder, origin = site
    (folder / "index.html").write_text(PAGE.replace("http://localhost:8000", replica.url))
    assert len(PAGE.splitlines()) <= 20
    with chromium() as browser:
        page = browser.new_page()
        page.goto(origin)
        page.wait_for_function("""() => {
            const pen = document.querySelector("canvas").getContext("2d");
            const pixels = new Uint32Array(pen.getImageData(0, 0, 800, 800).data.buffer);
            return pixels.includes(0xff0000ff) && pixels.includes(0xffffffff);
        }""")
