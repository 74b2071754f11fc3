import base64
import copy
import json

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from tests.support.decoding import assert_sound, decode, encoded, mutations, records_of

NOW = 1767225600 * 10**9
TRACE, SPAN = "5b8efff798038103d269b633813fc60c", "eee19b7ec3c1b174"
SHARED = {"resource.service.name": "shop", "scope": "web", "time": NOW}


def pairs(**values):
    return [{"key": key.replace("_", "."), "value": value} for key, value in values.items()]


def request(signal, key, *records):
    resource = {"attributes": pairs(service_name={"stringValue": "shop"})}
    scopes = [{"scope": {"name": "web"}, key: list(records)}]
    return {f"resource{signal}": [{"resource": resource, f"scope{signal}": scopes}]}


def metric(name, kind, point, **more):
    return {"name": name, kind: {"dataPoints": [{"timeUnixNano": str(NOW), **point}], **more}}


ATTRIBUTES = pairs(
    http_status={"intValue": "0"},
    ok={"boolValue": False},
    user={"kvlistValue": {"values": pairs(age={"doubleValue": 1.5})}},
)
NAMED = {"attributes.http.status": 0, "attributes.ok": False, "attributes.user.age": 1.5}
SIGNALS = {
    LogsData: (
        request(
            "Logs",
            "logRecords",
            {"timeUnixNano": str(NOW), "severityNumber": 17, "attributes": ATTRIBUTES},
            {"observedTimeUnixNano": str(NOW), "body": {"stringValue": '{"ms": 4}'}},
        ),
        [{"level": "ERROR", **NAMED}, {"body.ms": 4}],
    ),
    TracesData: (
        request(
            "Spans",
            "spans",
            {
                "traceId": TRACE,
                "spanId": SPAN,
                "name": "GET /",
                "kind": 2,
                "startTimeUnixNano": str(NOW - 41_500_001),
                "endTimeUnixNano": str(NOW),
                "attributes": ATTRIBUTES,
                "status": {"code": 2},
            },
        ),
        [
            {"name": "GET /", "kind": "server", "duration_ms": 41.500001, "status": "error"}
            | {"trace_id": TRACE, "span_id": SPAN, **NAMED}
        ],
    ),
    MetricsData: (
        request(
            "Metrics",
            "metrics",
            metric("sixteen.letters.", "gauge", {"asDouble": 0.0, "attributes": ATTRIBUTES}),
            metric("sent", "sum", {"asInt": "7"}, isMonotonic=True, aggregationTemporality=2),
            metric("ms", "histogram", {"count": "4", "sum": 10.0}, aggregationTemporality=1),
            metric("kb", "summary", {"quantileValues": [{"quantile": 0.999, "value": 3.0}]}),
        ),
        [
            {"name": "sixteen.letters.", "value": 0, **NAMED},
            {"name": "sent", "total": 7},
            {"name": "ms", "count": 4, "sum": 10, "mean": 2.5},
            {"name": "kb", "count": 0, "p99_9": 3},
        ],
    ),
}


def protobuf(kind, document):
    """The library's JSON has ids in base64, where OTLP's has hex."""
    text = json.dumps(document)
    for each in (TRACE, SPAN):
        text = text.replace(each, base64.b64encode(bytes.fromhex(each)).decode())
    return ParseDict(json.loads(text), kind()).SerializeToString()


@pytest.mark.parametrize("kind", SIGNALS)
def test_json_and_protobuf_give_the_same_records(kind):
    document, records = SIGNALS[kind]
    for sent in (*encoded(document), protobuf(kind, document)):
        assert records_of(decode([sent])) == [SHARED | record for record in records]


def test_protobuf_is_told_from_json_whatever_its_second_byte():
    for length in range(130):
        log = {"body": {"stringValue": "x" * length + "y"}}
        document = {"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]}
        assert len(records_of(decode([protobuf(LogsData, document)]))[0]["body"]) == length + 1


def test_enums_may_be_named():
    document = copy.deepcopy(SIGNALS[TracesData][0])
    span = document["resourceSpans"][0]["scopeSpans"][0]["spans"][0]
    span |= {"kind": "SPAN_KIND_SERVER", "status": {"code": "STATUS_CODE_ERROR"}}
    assert records_of(decode(encoded(document))) == [SHARED | SIGNALS[TracesData][1][0]]


def test_a_bad_record_costs_only_itself():
    decoded = decode(encoded(request("Logs", "logRecords", 7, {"severityText": "INFO"})))
    assert decoded.rows.tolist() == [1] and decoded.rejects.keys() == {0}


def test_protobuf_that_is_cut_short_or_too_large_is_one_reject():
    sent = protobuf(LogsData, request("Logs", "logRecords", *[{"timeUnixNano": "1"}] * 99))
    assert "damaged" in decode([sent[:-3]]).rejects[0]
    assert "100 values in a message" in decode([sent], max_record_values=1).rejects[0]


@pytest.mark.parametrize("kind", SIGNALS)
def test_damaged_messages_never_raise(kind):
    document, _ = SIGNALS[kind]
    values = [*mutations(*encoded(document), 400), *mutations(protobuf(kind, document), 800)]
    assert_sound(values, decode(values))
