"""`python -m tests.stored.write` saves a frame, a state folder and a Redis dump.

Run it once for each new format. What it has written for an older one is never changed.
"""

import gzip
import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from kref.schemas.stored import FORMAT
from tests.support.servers import RedisServer, wait_for
from tests.support.service import Replica
from tests.support.traffic import records

PROBES = [{"ms": 44, "kb": 3.5, "zone": "b"}, {"ms": 900, "zone": "new"}]
REPORTS = ("stats", "frames", "anomalies")
OPTIONS = ("--warmup-records", 400, "--feed-rate", 5)


def fill(replica):
    """Give it a little of everything that is stored, and return what it then answers."""
    replica.post("/v1/records", [*records(400), b"{"])
    replica.counted(401)
    replica.post("/v1/frames/refit")
    replica.post("/v1/frames/pin")
    replica.post("/v1/records", [record | {"ms": 900} for record in records(50, seed=1)])
    replica.counted(451)
    wait_for(lambda: replica.get("/v1/quality")["frame"] == replica.get("/v1/frame")["id"])
    answers = {report: replica.get(f"/v1/{report}") for report in REPORTS}
    return answers | {"project": replica.post("/v1/project", PROBES)}


def write(folder, scratch):
    folder.mkdir()
    with Replica(scratch / "folder", *OPTIONS) as replica:
        answers = {"folder": fill(replica)}
        (folder / "frame.json").write_bytes(replica.http.get("/v1/frame").content)
    database = scratch / "folder" / ".kref" / "state.sqlite"
    with closing(sqlite3.connect(database)) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (folder / "state.sqlite.gz").write_bytes(gzip.compress(database.read_bytes(), mtime=0))
    with RedisServer(scratch / "redis") as redis, redis.client() as client:
        with Replica(scratch / "shared", *OPTIONS, "--redis", redis.url) as replica:
            answers["redis"] = fill(replica)
        client.save()
        shutil.copy(redis.folder / "dump.rdb", folder)
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(__file__).with_name(f"format-{FORMAT}"), Path(temporary))
