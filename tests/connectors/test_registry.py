import base64
import json
import ssl
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from urllib.parse import urlsplit
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from pydantic import ValidationError

from kref.connectors.registry import deserialiser, deserialising
from kref.connectors.registry.client import check_registry
from kref.records.messages import Partition, PartitionBatch
from kref.records.tabular import Rows
from kref.schemas.errors import SettingsError, Unavailable
from kref.schemas.settings import Settings
from tests.support.certificates import Certificates
from tests.support.decoding import decode, records_of
from tests.support.oauth import CLIENT_SECRET, Issuer, TokenEndpoint
from tests.support.proxy import Proxy
from tests.support.registry import FakeRegistry


def schema(name="ms"):
    return {"type": "record", "name": "E", "fields": [{"name": name, "type": "int"}]}


THIRTY = b"\x3c"
MS = b'{"ms":30}'


def message(schema_id):
    return schema_id.to_bytes(5) + THIRTY


def batch(*values, topic="t"):
    return PartitionBatch(Partition(topic, 0), range(len(values)), values)


@contextmanager
def reading(settings):
    with deserialising(settings) as deserialise:
        yield lambda part: deserialise([part])[0]


@pytest.fixture(autouse=True)
def quick_replication(monkeypatch):
    monkeypatch.setattr(deserialiser, "REPLICATION_SECONDS", 0.05)


@pytest.fixture
def fake():
    with FakeRegistry() as server:
        server.serves("ids/1", schema())
        yield server


@pytest.fixture
def read(fake):
    with reading(Settings(registry=fake.url)) as read:
        yield read


@pytest.mark.parametrize(
    ("header", "named"),
    [
        (b"\0\0\0\0\x2a", "schema 42; set --registry"),
        (b"\0" + (42).to_bytes(8), "Apicurio's own format with the 8-byte id 42"),
        (b"\3\0" + UUID(int=42).bytes, f"AWS Glue's format with schema {UUID(int=42)}"),
    ],
)
def test_without_its_schema_json_is_read_and_any_other_body_is_named(header, named):
    decoded = decode([header + MS, header + b"\x3c\x02", header + b"{\x02"])
    assert records_of(decoded) == [{"ms": 30}]
    assert named in decoded.rejects[1] and named in decoded.rejects[2]


def test_json_schema_from_confluents_serialiser(registry):
    serialiser = JSONSerializer(
        json.dumps({"title": "E", "type": "object", "properties": {"ms": {"type": "number"}}}),
        SchemaRegistryClient({"url": registry.url}),
        conf={"subject.name.strategy.type": "TOPIC"},
    )
    value = serialiser({"ms": 30}, SerializationContext(registry.topic, MessageField.VALUE))
    assert records_of(decode([value], registry=registry.url)) == [{"ms": 30}]


def test_junk_that_looks_like_a_header_costs_only_itself(registry):
    good = registry.header(schema()) + THIRTY
    junk = [b"\1" + bytes(range(20)), message(2**31 - 1), message(2**32 - 1), bytes(12)]
    with reading(Settings(registry=registry.url)) as read:
        done = read(batch(*junk, good))
    assert (done.values[-1], sorted(done.faults)) == (MS, [0, 1, 2])
    assert list(done.originals.values()) == [*junk, good]


def test_an_outage_holds_up_only_new_schemas_and_ends_by_itself(registry):
    known, new = (registry.header(schema(name)) + THIRTY for name in ("ms", "kb"))
    url = urlsplit(registry.url)
    with (
        closing(Proxy(url.port)) as proxy,
        reading(Settings(registry=f"http://{proxy.address}{url.path}")) as read,
    ):
        read(batch(known))
        proxy.stop()
        assert read(batch(known)).values == [MS]
        with pytest.raises(Unavailable, match=proxy.address):
            read(batch(known, new))
        proxy.start()
        assert read(batch(known, new)).values == [MS, b'{"kb":30}']


def test_a_wrong_url_never_turns_a_record_into_a_reject(registry):
    with pytest.raises(Unavailable, match="check --registry"):
        decode([message(1)], registry=f"{registry.url}/wrong")


def test_a_schema_may_be_named_by_its_guid(fake, read):
    fake.serves(f"guids/{UUID(int=7)}", schema())
    assert read(batch(b"\1" + UUID(int=7).bytes + THIRTY)).values == [MS]


def test_one_id_is_a_different_schema_in_each_topics_context(fake, read):
    fake.serves("ids/1?subject=sizes-value", schema("kb"))
    assert read(batch(message(1))).values == [MS]
    assert read(batch(message(1), topic="sizes")).values == [b'{"kb":30}']


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001, "message": "Error in the backend datastore"}),
        (429, {"error_code": 42901}),
        (403, {"error_code": 40301}),
        (404, b"<html>no such route</html>"),
        (200, b"<html>please log in</html>"),
        (302, b""),
    ],
)
def test_a_failing_registry_never_turns_a_record_into_a_reject(fake, read, failure, monkeypatch):
    monkeypatch.setattr(deserialiser, "DECLINED_SECONDS", 0)
    read(batch(message(1)))
    fake.failure = failure
    with pytest.raises(Unavailable, match=str(failure[0])):
        read(batch(message(2)))


def test_one_schema_that_is_refused_while_others_are_served_is_given_up(fake, read, monkeypatch):
    fake.answers["/schemas/ids/2"] = (403, {"error_code": 40301})
    with pytest.raises(Unavailable, match="refused access"):
        read(batch(message(2), message(1)))
    monkeypatch.setattr(deserialiser, "DECLINED_SECONDS", 0)
    done = read(batch(message(2), message(1)))
    assert "though others are served" in done.faults[0] and done.values[1] == MS


def test_a_new_schema_is_given_time_to_reach_this_node(fake, read, monkeypatch):
    monkeypatch.setattr(deserialiser.time, "sleep", lambda _: fake.serves("ids/2", schema()))
    assert read(batch(message(2))).values == [MS]


def test_an_unknown_schema_is_a_reject_and_is_asked_for_again_only_later(fake, read, monkeypatch):
    for _ in range(3):
        assert all("schema 42" in why for why in read(batch(*[message(42)] * 5)).faults.values())
    assert fake.requests.count("/schemas/ids/42?subject=t-value") == 2
    monkeypatch.setattr(deserialiser, "REFUSAL_SECONDS", 0)
    assert read(batch(message(43))).faults
    fake.serves("ids/43", schema())
    assert read(batch(message(43))).values == [MS]


def test_a_batch_may_name_more_schemas_than_are_remembered(fake, read, monkeypatch):
    monkeypatch.setattr(deserialiser, "MOST_REMEMBERED", 2)
    for schema_id in range(1, 5):
        fake.serves(f"ids/{schema_id}", schema())
    assert read(batch(*map(message, range(1, 5)))).values == [MS] * 4


@pytest.mark.parametrize(
    ("header", "settings", "secret"),
    [
        (
            "Basic " + base64.b64encode(b"ann:p@ss:word").decode(),
            {"registry_username": "ann", "registry_password": "p@ss:word"},
            "registry_password",
        ),
        ("Bearer t0ken", {"registry_token": "t0ken\n"}, "registry_token"),
    ],
)
def test_credentials_are_sent_and_wrong_ones_pause_the_stream(fake, header, settings, secret):
    fake.accepts = lambda given: given == header
    assert not decode([message(1)], registry=fake.url, **settings).rejects
    with pytest.raises(Unavailable, match="refused access") as raised:
        decode([message(1)], registry=fake.url, **{**settings, secret: "hunter2"})
    assert "hunter2" not in str(raised.value)


def test_an_oauth_token_goes_only_to_a_registry_that_asks_and_is_renewed(fake, tmp_path):
    fake.serves("ids/2", schema())
    fake.serves("ids/3", schema())
    with TokenEndpoint(Issuer(tmp_path)) as endpoint:
        endpoint.lifetime = 1
        client = {"oauth_client_id": "kref", "oauth_client_secret": CLIENT_SECRET}
        settings = Settings(registry=fake.url, oauth_token_url=endpoint.url, **client)
        with reading(settings) as read:
            assert read(batch(message(1))).values == [MS] and not endpoint.issued
            fake.accepts = lambda given: given and given == f"Bearer {endpoint.issued[-1][0]}"
            assert read(batch(message(2))).values == [MS]
            time.sleep(1)
            assert read(batch(message(3))).values == [MS] and len(endpoint.issued) == 2


def test_mutual_tls(tmp_path):
    files = Certificates(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=files.authority)
    context.load_cert_chain(files.server, files.server_key)
    context.verify_mode = ssl.CERT_REQUIRED
    client = {"registry_cert": files.client, "registry_key": files.client_key}
    with FakeRegistry(tls=context) as registry:
        trusting = {"registry": registry.url, "registry_ca": files.authority}
        assert "AVRO" in check_registry(Settings(**trusting, **client))
        with pytest.raises(Unavailable, match="--registry-ca"):
            check_registry(Settings(registry=registry.url, **client))
        with pytest.raises(Unavailable, match="--registry-cert"):
            check_registry(Settings(**trusting))


def test_a_missing_certificate_is_a_settings_error(tmp_path):
    with pytest.raises(SettingsError, match="--registry-ca"):
        check_registry(Settings(registry="https://127.0.0.1", registry_ca=tmp_path / "absent.pem"))


@pytest.mark.parametrize(
    "settings",
    [
        {"registry": "http://ann:hunter2@127.0.0.1"},
        {"registry": "localhost:8081"},
        {"registry": "http://127.0.0.1:80x"},
        {"registry": "http://127.0.0.1:8081,http://127.0.0.1:8082"},
        {"registry_password": "hunter2"},
        {"registry_token": "hunter2\nx"},
        {"registry_key": "key.pem"},
    ],
)
def test_wrong_settings_are_refused_without_showing_secrets(settings):
    with pytest.raises(ValidationError) as raised:
        Settings(**settings)
    assert "hunter2" not in str(raised.value)


def test_json_alone_loads_no_library_for_other_formats():
    code = (
        "import sys; from kref.schemas.settings import Settings;"
        "from kref.connectors.registry import deserialising; deserialising(Settings()).__enter__();"
        "from kref.formats import Decoder; Decoder(Settings()).decode([b'{}'], None);"
        "print({'httpx', 'fastavro', 'google.protobuf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_short_parts_are_read_together_as_columns_and_other_topics_apart(fake):
    fake.serves("ids/2", schema("kb"))
    with deserialising(Settings(registry=fake.url)) as deserialise:
        parts = deserialise([batch(*[message(1)] * count) for count in (3, 14, 1)])
        assert [type(part.values) for part in parts] == [Rows] * 3
        assert [list(part.values) for part in parts] == [[MS] * count for count in (3, 14, 1)]
        assert parts[2].originals == {0: message(1)}
        mixed = deserialise([batch(*[message(1)] * 20), batch(*[message(2)] * 20, topic="u")])
        assert [set(part.values) for part in mixed] == [{MS}, {b'{"kb":30}'}]
