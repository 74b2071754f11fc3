"""Secrets are planted in records, and then sought in all that kref stores, answers and sends."""

import json
import random
import re
import zlib

import pytest

from kref.formats import Decoder
from kref.pipeline.storable import storable
from kref.schemas.settings import Settings
from tests.support.decoding import decode, encoded, records_of
from tests.support.receivers import Hook
from tests.support.servers import wait_for
from tests.support.service import Replica
from tests.support.topics import consume, produce

CARD = 4111111111111111
PLANTED = re.compile(rb"(?i)hush|%d|4111 1111" % CARD)
TAX = re.compile(rb"bracket|8675309123")


def traffic(count, late=False):
    rng = random.Random(count)
    for n in range(count):
        who = rng.choice(["ann", "bob", "eve"])
        record = {
            "ms": rng.gauss(900 if late and n % 4 == 0 else 50, 5),
            "zone": rng.choice("abc"),
            "user": {"mail": f"{who}@hush.example", "password": f"hush{who}", "age": n % 50},
            "headers": {"Cookie": "sid=hushed", "Authorization": "Bearer hushed"},
            "seen": {f"{who}@hush.example": 1},
            "paid": [{"with": CARD}] * (1 + n % 3),
            "log": f"Request {n} by {who}@hush.example sent token=hushed and 4111 1111 1111 1111",
            "tax": {"class": f"bracket-{who}", "due": 8675309123 + rng.random()},
        }
        if late:
            record |= {"contact": "zed@hush.example", "pan": CARD, "api_key": "hushed"}
            record["log"] = f"Refused password=hushed for {n}" if n % 9 == 0 else record["log"]
        yield record


def everything(replica):
    """By where it was found."""
    found = {path.name: path.read_bytes() for path in replica.folder.rglob("*") if path.is_file()}
    paths = replica.get("/openapi.json")["paths"]
    plain = [path for path, verbs in paths.items() if "get" in verbs and "{" not in path]
    plain += [f"/v1/frames/{frame['id']}" for frame in replica.get("/v1/frames")["frames"]]
    for incident in replica.get("/v1/incidents")["incidents"]:
        plain += [f"/v1/incidents/{incident['id']}{part}" for part in ("", "/records")]
    assert {"/v1/stats", "/v1/anomalies"} < set(plain)
    assert "state.sqlite" in found or "--redis" in replica.options
    return found | {path: replica.http.get(path).content for path in plain if "live" not in path}


def holding(pattern, replica):
    return [where for where, content in everything(replica).items() if pattern.search(content)]


def test_secrets_and_ignored_fields_are_nowhere(tmp_path):
    with Replica(tmp_path, "--ignore", "tax", "--keep", "user") as replica:
        replica.post("/v1/records", traffic(1500))
        replica.counted(1500)
        late = encoded(*traffic(400, late=True))
        answers = [
            replica.http.post(path, content=b"\n".join([*late, late[0][:-9]])).content
            for path in ("/v1/records", "/v1/project")
        ]
        stats = replica.counted(1901)
        assert (stats["rejected"], stats["anomalies"] > 50) == (1, True)
        assert stats["fields"]["contact"]["categories"] == {"***": 400}
        assert b"Refused password=<*> for <*>" in answers[1] and b'"age"' in answers[1]
        for pattern in PLANTED, TAX:
            assert not any(map(pattern.search, answers))
            assert holding(pattern, replica) == []


def in_redis(client):
    found = {}
    for key in client.scan_iter():
        if (kind := client.type(key)) == b"hash":
            values = client.hvals(key)
            found[key] = b"".join(map(zlib.decompress, values) if b"-records" in key else values)
        elif kind == b"list":
            found[key] = b"".join(client.lrange(key, 0, -1))
    return found


def test_nor_are_they_in_redis_the_topics_or_notifications(tmp_path, brokers, topic, redis_server):
    name, options = topic(), ["--ignore", "tax", "--keep", "user", "--redis", redis_server.url]
    produce(brokers, name, encoded(*traffic(1500)))
    with Hook("/hush") as hook, Hook() as alertmanager, Hook("/hush") as dead:
        dead.status = 500
        env = {"KREF_WEBHOOK": f"{hook.url},{dead.url}", "KREF_ALERTMANAGER": alertmanager.url}
        with Replica(tmp_path, *options, "--brokers", brokers, "--topic", name, env=env) as replica:
            replica.counted(1500)
            produce(brokers, name, encoded(*traffic(400, late=True)))
            wait_for(lambda: hook.taken and alertmanager.taken and "answered 500" in replica.log)
            wait_for(lambda: replica.get("/v1/incidents/1")["records"])
            with redis_server.client() as client:
                found = in_redis(client) | everything(replica)
    found["sent"] = json.dumps(hook.taken + alertmanager.taken).encode()
    for output, count in ("points", 1900), ("anomalies", 50), ("incidents", 1):
        found[output] = b"".join(m.value() for m in consume(brokers, f"{name}.{output}", count))
    key = b"kref:{%b}:" % name.encode()
    assert b'"contact":"***"' in found[key + b"incident-records"] and found[key + b"outbox"]
    for pattern in PLANTED, TAX:
        assert [where for where, content in found.items() if pattern.search(content)] == []


@pytest.mark.parametrize(
    ("record", "clear"),
    [
        ({"ms": 1, "zone": "a", "at": [{"x": True}]}, True),
        ({"ms": 1, "at": [{"pwd": "x"}]}, False),
        ({"ms": CARD}, False),
        ({"ms": 1, "tax": 0}, False),
        (
            {"op": "d", "source": {"connector": "x"}, "before": {"ms": 1}, "after": {"pwd": 1}},
            False,
        ),
    ],
)
def test_only_bare_records_without_secrets_go_to_the_inbox_as_they_came(record, clear):
    decoder = Decoder(Settings(ignore=("tax",)))
    decoder.decode(encoded(record) * 99, None)
    assert decoder.decode(encoded(record) * 9, None).needs_no_redaction() is clear


def test_what_an_older_policy_stored_is_removed(tmp_path):
    named = ["user.mail", "user.password", "paid.0.with"]
    replica = Replica(tmp_path, *(word for name in named for word in ("--nominal", name)))
    replica.options += ["--keep", "log", "--keep", "tax"]
    with replica:
        replica.post("/v1/records", traffic(1500))
        replica.counted(1500)
        replica.post("/v1/records", traffic(400, late=True))
        replica.counted(1900)
        replica.post("/v1/frames/refit")
        for pattern in PLANTED, TAX:
            assert {"/v1/stats", "/v1/anomalies"} < set(holding(pattern, replica))
    with Replica(tmp_path, "--ignore", "tax") as replica:
        replica.post("/v1/records", traffic(100))
        assert replica.counted(2000)["fields"]["ms"]["count"] == 2000
        wait_for(
            lambda: not holding(TAX, replica) + holding(PLANTED, replica), 30, what="redaction"
        )


@pytest.mark.parametrize(
    "message",
    [
        b'[{"ms":1},7,{"ms":2,"kb":{"$numberLong":"3"}}]',
        b'["{","{"]',
        b'{"op":"u","source":{"connector":"x"},"before":{"tax":1},"after":{"ms":1,"tax":2}}',
        b'{"log":"{\\"ms\\":1,\\"tax\\":2}"}',
        b"Job 7 ran",
        b"[]",
    ],
)
def test_the_inbox_holds_what_a_message_means_and_nothing_ignored(message):
    stored = storable([message], {}, Settings(ignore=("tax", "log.tax")), None)
    sent, read = (decode(each, ignore=("tax", "log.tax")) for each in ([message], stored.values))
    assert (records_of(read), read.tombstones) == (records_of(sent), sent.tombstones)
    assert read.rejects.keys() == sent.rejects.keys()
    assert "tax" not in json.dumps(json.loads(stored.values[0]))
