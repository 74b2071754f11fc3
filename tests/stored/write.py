"""`python -m tests.stored.write FORMAT KREF BROKERS` saves what a release stores while it runs.

Run it once for each format, with the `kref` command of the release that wrote it. What it has
saved is never changed afterwards.
"""

import base64
import gzip
import json
import shutil
import signal
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from uuid import UUID

from confluent_kafka import TopicCollection

from tests.support.servers import RedisServer, wait_for
from tests.support.service import Replica
from tests.support.topics import admin_of, create_topic, produce
from tests.support.traffic import encoded, records

PROBES = [{"ms": 44, "kb": 3.5, "zone": "b"}, {"ms": 900, "zone": "new"}]
REPORTS = ("stats", "frames", "anomalies")
OPTIONS = ("--warmup-records", 400, "--feed-rate", 5)
ON_TOPIC = 120
COUNTED, IN_JOURNAL, IN_INBOX = 451, 20, 7


def fill_from_topic(replica, brokers):
    """Leaves a partition's offsets under the stream `orders`."""
    topic = create_topic(brokers)
    produce(brokers, topic, encoded(records(ON_TOPIC)))
    source = ("--brokers", brokers, "--topic", topic, "--stream", "orders")
    with replica(*source, "--warmup-records", ON_TOPIC) as reader:
        stats = reader.counted(ON_TOPIC)
    return {"name": topic, "id": topic_id(brokers, topic), "stats": stats}


def topic_id(brokers, topic):
    admin = admin_of(brokers)
    found = admin.describe_topics(TopicCollection([topic]))[topic].result(60)
    return str(UUID(bytes=base64.b64decode(f"{found.topic_id}==")))


def fill_by_http(replica):
    """Leaves a pin, an open incident, a summary in the journal and records in the inbox."""
    with replica() as leader, replica() as follower:
        leader.post("/v1/records", [*records(400), b"{"])
        leader.counted(401)
        leader.post("/v1/frames/refit")
        leader.post("/v1/frames/pin")
        leader.post("/v1/records", [record | {"ms": 900} for record in records(50, seed=1)])
        leader.counted(COUNTED)
        wait_for(lambda: leader.get("/v1/quality")["frame"] == leader.get("/v1/frame")["id"])
        answers = {report: leader.get(f"/v1/{report}") for report in REPORTS}
        answers |= {"project": leader.post("/v1/project", PROBES), "frame": leader.get("/v1/frame")}

        # Until the frozen leader's lease runs out, nobody reads the journal.
        leader.process.send_signal(signal.SIGSTOP)
        follower.post("/v1/records", records(IN_JOURNAL, seed=2))
        time.sleep(2)
        for worker in leader.workers() + follower.workers():
            worker.kill()
        follower.post("/v1/records", records(IN_INBOX, seed=3))
        assert follower.get("/v1/stats") == answers["stats"]
        follower.kill()
        leader.kill()
    return answers


def write(folder, scratch, kref, brokers):
    def fill(name, *store):
        def replica(*options):
            return Replica(scratch / name, *OPTIONS, *store, *options, launcher=[kref])

        return {"topic": fill_from_topic(replica, brokers), **fill_by_http(replica)}

    folder.mkdir()
    answers = {"folder": fill("folder")}
    database = scratch / "folder" / ".kref" / "state.sqlite"
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        connection.execute("DELETE FROM leases")  # They end at a time of this machine's clock.
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    (folder / "state.sqlite.gz").write_bytes(gzip.compress(database.read_bytes(), mtime=0))
    with RedisServer(scratch / "redis") as redis, redis.client() as client:
        answers["redis"] = fill("shared", "--redis", redis.url)
        wait_for(lambda: not client.keys("*:lease:*"))
        client.save()
        shutil.copy(redis.folder / "dump.rdb", folder)
    (folder / "frame.json").write_text(json.dumps(answers["folder"]["frame"]))
    (folder / "answers.json").write_text(json.dumps(answers) + "\n")


if __name__ == "__main__":
    format, *rest = sys.argv[1:]
    with tempfile.TemporaryDirectory() as temporary:
        write(Path(__file__).with_name(f"format-{format}"), Path(temporary), *rest)
