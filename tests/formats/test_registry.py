import base64
import json
import ssl
import subprocess
import sys
from contextlib import closing
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from pydantic import ValidationError

from kref.connectors.registry import check_registry
from kref.formats import Decoder, schemas
from kref.formats.json_text import Refused
from kref.schemas.errors import SettingsError, Unavailable
from kref.schemas.settings import Settings
from tests.support.certificates import Certificates
from tests.support.decoding import decode, records_of
from tests.support.registry import SchemaRegistry


def avro(registry, name="ms"):
    """A message whose one field is 30."""
    schema = {"type": "record", "name": "E", "fields": [{"name": name, "type": "int"}]}
    return b"\0" + registry.register("t-value", schema).to_bytes(4) + b"\x3c"


def test_without_a_registry_json_is_read_and_binary_names_the_setting():
    decoded = decode([b'\0\0\0\0\x2a{"ms":30}', b"\0\0\0\0\x2a\x3c\x02", b"\0\0\0\0\x2a{\x02"])
    assert records_of(decoded) == [{"ms": 30}]
    for position in (1, 2):
        assert "schema 42" in decoded.rejects[position]
        assert "--registry" in decoded.rejects[position]


def test_json_schema_from_confluents_serialiser(registry):
    serialiser = JSONSerializer(
        json.dumps({"title": "E", "type": "object", "properties": {"ms": {"type": "number"}}}),
        SchemaRegistryClient({"url": registry.url}),
        conf={"subject.name.strategy.type": "TOPIC"},
    )
    message = serialiser({"ms": 30}, SerializationContext("t", MessageField.VALUE))
    assert records_of(decode([message], registry=registry.url)) == [{"ms": 30}]


def test_a_schema_may_be_named_by_its_guid(registry):
    message = b"\1" + UUID(int=1).bytes + avro(registry)[5:]
    assert records_of(decode([message], registry=registry.url)) == [{"ms": 30}]


def test_an_outage_holds_up_only_new_schemas_and_ends_by_itself(registry):
    known, new = avro(registry), avro(registry, "kb")
    with closing(Decoder(Settings(registry=registry.url))) as decoder:
        first = decoder.decode([known] * 9, None)
        assert registry.requests == ["/schemas/ids/1"]
        registry.stop()
        assert records_of(decoder.decode([known], None)) == first.records([0]) == [{"ms": 30}]
        with pytest.raises(Unavailable, match=registry.url):
            decoder.decode([known, new], None)
        registry.start()
        assert records_of(decoder.decode([known, new], None)) == [{"ms": 30}, {"kb": 30}]


@pytest.mark.parametrize(
    "failure",
    [
        (500, {"error_code": 50001, "message": "Error in the backend datastore"}),
        (429, {"error_code": 42901}),
        (403, {"error_code": 40301}),
        (404, {"error_code": 404, "message": "HTTP 404 Not Found"}),
        (404, b"<html>no such route</html>"),
        (200, b"<html>please log in</html>"),
        (302, b""),
    ],
)
def test_a_failing_registry_never_turns_a_record_into_a_reject(registry, failure):
    registry.failure = failure
    with pytest.raises(Unavailable, match=str(failure[0])):
        decode([avro(registry)], registry=registry.url)


def test_an_unknown_schema_is_a_reject_and_is_asked_for_once(registry):
    decoded = decode([b"\0\0\0\0\x2a\x3c"] * 5 + [avro(registry)], registry=registry.url)
    assert decoded.rows.tolist() == [5]
    assert all("schema 42" in decoded.rejects[position] for position in range(5))
    assert registry.requests.count("/schemas/ids/42") == 1


def test_unknown_schemas_are_forgotten_with_time_and_with_number(registry, monkeypatch):
    monkeypatch.setattr(schemas, "MOST_REMEMBERED", 3)
    now = [0.0]
    with closing(schemas.Schemas(Settings(registry=registry.url), lambda: now[0])) as known:
        for schema_id in (9, 8, 7, 1, 9, 1):
            with pytest.raises(Refused):
                known.read(schema_id.to_bytes(5), b"")
        assert [path[-1] for path in registry.requests] == list("98719")
        message = avro(registry)
        now[0] += schemas.REFUSAL_SECONDS
        assert known.read(message[:5], message[5:]) == b'{"ms":30}'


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
def test_credentials_are_sent_and_wrong_ones_pause_the_stream(registry, header, settings, secret):
    registry.authorization = header
    assert not decode([avro(registry)], registry=registry.url, **settings).rejects
    with pytest.raises(Unavailable, match="refused access") as raised:
        decode([avro(registry)], registry=registry.url, **{**settings, secret: "hunter2"})
    assert "hunter2" not in str(raised.value)


def test_mutual_tls(tmp_path):
    files = Certificates(tmp_path)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=files.authority)
    context.load_cert_chain(files.server, files.server_key)
    context.verify_mode = ssl.CERT_REQUIRED
    client = {"registry_cert": files.client, "registry_key": files.client_key}
    with SchemaRegistry(tls=context) as registry:
        trusting = {"registry": registry.url, "registry_ca": files.authority}
        assert "AVRO" in check_registry(Settings(**trusting, **client))
        with pytest.raises(Unavailable, match="--registry-ca"):
            check_registry(Settings(registry=registry.url, **client))
        with pytest.raises(Unavailable, match="--registry-cert"):
            check_registry(Settings(**trusting))


def test_a_missing_certificate_is_a_settings_error(tmp_path):
    with pytest.raises(SettingsError, match="--registry-ca"):
        Decoder(Settings(registry="https://127.0.0.1", registry_ca=tmp_path / "absent.pem"))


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
        "from kref.formats import Decoder; Decoder(Settings()).decode([b'{}'], None);"
        "print({'httpx', 'fastavro', 'google.protobuf'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
