"""Messages in the forms that well-known producers send, each with the records that it holds."""

import base64
import gzip
import json

T = 1767225600
ISO = "2026-01-01T00:00:00Z"
APP = {"ms": 41.5, "zone": "a"}
APP_JSON = json.dumps(APP)
REQUEST = '192.0.2.1 - - [01/Jan/2026:00:00:00 +0000] "GET /items?page=2 HTTP/1.1" 200 512'
REQUESTED = {
    "client": "192.0.2.1",
    "time": "01/Jan/2026:00:00:00 +0000",
    "method": "GET",
    "path": "/items",
    "query": "page=2",
    "protocol": "HTTP/1.1",
    "status": "200",
    "bytes": "512",
}
CLOUDWATCH = {
    "messageType": "DATA_MESSAGE",
    "owner": "123456789012",
    "subscriptionFilters": ["all"],
    "logEvents": [
        {"id": "1", "timestamp": T, "message": APP_JSON},
        {"id": "2", "timestamp": T, "message": "ready"},
    ],
}
_GROUP = {"messageType": "DATA_MESSAGE", "owner": "123456789012", "subscriptionFilters.0": "all"}
WATCHED = [
    _GROUP | {"id": "1", "timestamp": T, "message.ms": 41.5, "message.zone": "a"},
    _GROUP | {"id": "2", "timestamp": T, "message": "ready"},
]
ZIPPED = gzip.compress(json.dumps(CLOUDWATCH).encode(), mtime=0)
CHANGE = {"op": "c", "after": APP, "source": {"connector": "mysql"}}


def under(prefix, record):
    return {f"{prefix}.{key}": value for key, value in record.items()}


def b64(data):
    return base64.b64encode(data).decode()


def message(sent):
    if isinstance(sent, bytes):
        return sent
    return sent.encode() if isinstance(sent, str) else json.dumps(sent).encode()


BATCHES = {
    "array": ([APP, {"ms": 2}], [APP, {"ms": 2}]),
    "json lines": (f'{APP_JSON}\r\n\n{{"ms":2}}\n', [APP, {"ms": 2}]),
    "array of json text": ([APP_JSON, APP_JSON], [APP, APP]),
    "any name for all there is": ({"count": 2, "items": [APP, APP]}, [{"count": 2, **APP}] * 2),
    "telegraf": ({"metrics": [{"name": "cpu", "value": 1}]}, [{"name": "cpu", "value": 1}]),
    "cloudtrail": (
        {"Records": [{"eventName": "Get", "resources": [{"type": "S3"}], "eventID": "e"}] * 2},
        [{"eventName": "Get", "resources.0.type": "S3", "eventID": "e"}] * 2,
    ),
    "cloudwatch": (CLOUDWATCH, WATCHED),
    "cloudwatch through kinesis": (ZIPPED, WATCHED),
    "cloudwatch through lambda": ({"awslogs": {"data": b64(ZIPPED)}}, [
        under("awslogs.data", _GROUP) | {k: v for k, v in each.items() if k not in _GROUP}
        for each in WATCHED
    ]),
    "firehose": (
        {"requestId": "r", "timestamp": T, "records": [{"data": b64(APP_JSON.encode())}] * 2},
        [{"requestId": "r", "timestamp": T, **under("data", APP)}] * 2,
    ),
    "sqs": ({"Records": [{"body": APP_JSON}] * 2}, [under("body", APP)] * 2),
    "segment": (
        {"batch": [APP, {"context": {"ip": "x"}}], "sentAt": ISO, "context": {"screen": 800}},
        [
            {"sentAt": ISO, "context.screen": 800, **APP},
            {"sentAt": ISO, "context.screen": 800, "context.ip": "x"},
        ],
    ),
    "a device's readings": (
        {"meter_id": 7, "zone": "z", "readings": [{"ms": 1}, APP]},
        [{"meter_id": 7, "zone": "z", "ms": 1}, {"meter_id": 7, **APP}],
    ),
    "only its origin beside it": (
        {"service": "s", "batch_id": 1, "sent_at": ISO, "calls": [APP]},
        [{"service": "s", "batch_id": 1, "sent_at": ISO, **APP}],
    ),
    "fluent bit's pairs": ([[T, APP], [T, APP]], [{"timestamp": T, **APP}] * 2),
    "timed items": (
        {"owner": "s", "checks": [{"ts": T, "ms": 1}] * 2},
        [{"owner": "s", "ts": T, "ms": 1}] * 2,
    ),
    "geojson": (
        {"type": "FeatureCollection", "bbox": [1.5], "features": [{"type": "Feature", **APP}]},
        [{"type": "Feature", "bbox.0": 1.5, **APP}],
    ),
    "prometheus range query": (
        {"status": "success", "data": {"result": [
            {"metric": {"job": "api"}, "values": [[T, "1.5"], [T + 1, "2"]]}
        ]}},
        [
            {"status": "success", "metric.job": "api", "timestamp": T + n, "value": value}
            for n, value in enumerate(["1.5", "2"])
        ],
    ),
    "prometheus remote write": (
        {"timeseries": [{
            "labels": [{"name": "__name__", "value": "up"}],
            "samples": [{"value": 1, "timestamp": T}, {"value": 0, "timestamp": T}],
        }]},
        [{"labels.__name__": "up", "value": value, "timestamp": T} for value in (1, 0)],
    ),
    "datadog": (
        {"series": [{"metric": "load", "interval": 10, "points": [[T, 0.5]], "tags": ["a:b"]}]},
        [{"metric": "load", "interval": 10, "tags.0": "a:b", "timestamp": T, "value": 0.5}],
    ),
    "loki": (
        {"streams": [{"stream": {"app": "x"}, "values": [[f"{T}000000000", "a=1 ms=4"]]}]},
        [{"stream.app": "x", "timestamp": f"{T}000000000", "message.a": "1", "message.ms": "4"}],
    ),
    "envelopes in an array": ([CHANGE, CHANGE], [{"__op": "c", **APP}] * 2),
    "envelopes in a list": (
        {"host": "h", "events": [{"schema": None, "payload": APP}] * 2},
        [{"host": "h", **APP}] * 2,
    ),
    "a list in an envelope": ({"schema": None, "payload": [APP, APP]}, [APP, APP]),
}  # fmt: skip

WRAPPED = {
    "twice encoded": (json.dumps(APP_JSON), APP),
    "connect string": ({"schema": {"type": "string", "optional": False}, "payload": APP_JSON}, APP),
    "docker": ({"log": APP_JSON + "\n", "time": ISO}, {**under("log", APP), "time": ISO}),
    ".net's escapes": (b'{"x":"{\\u0022ms\\u0022:1}"}', {"x.ms": 1}),
    "indented json as text": ({"x": json.dumps(APP, indent=2)}, under("x", APP)),
    "json cut short": ({"log": '{"ms": 4'}, {"log": '{"ms": 4'}),
    "filebeat with an access log": ({"message": REQUEST}, under("message", REQUESTED)),
    "vector with logfmt": ({"message": "at=info ms=4"}, {"message.at": "info", "message.ms": "4"}),
    "fluent bit with cri": (
        {"log": f"{ISO} stdout F {APP_JSON}"},
        {"log.time": ISO, "log.stream": "stdout", **under("log.message", APP)},
    ),
    "pub/sub": ({"message": {"data": b64(APP_JSON.encode())}}, under("message.data", APP)),
    "mongodb": (
        {
            "_id": {"$oid": "5f"},
            "n": {"$numberLong": "9007199254740993"},
            "price": {"$numberDecimal": "9.50"},
            "at": {"$date": {"$numberLong": str(T)}},
            "sizes": [{"$numberInt": "3"}],
        },
        {"_id": "5f", "n": 9007199254740993, "price": "9.50", "at": T, "sizes.0": 3},
    ),
    "dynamodb": (
        {"NewImage": {
            "id": {"S": "a"},
            "total": {"N": "9.5"},
            "gift": {"NULL": True},
            "to": {"M": {"fast": {"BOOL": True}}},
            "sizes": {"L": [{"N": "3"}]},
        }},
        under("NewImage", {"id": "a", "total": "9.5", "to.fast": True, "sizes.0": 3}),
    ),
    "avro's json": (
        {"n": {"long": 5}, "note": None, "to": {"com.shop.Address": {"city": {"string": "Lyon"}}}},
        {"n": 5, "to.city": "Lyon"},
    ),
    "jaeger's tags": (
        {"duration": 9, "tags": [{"key": "http.status", "type": "int64", "value": 200}]},
        {"duration": 9, "tags.http.status": 200},
    ),
    "cloudwatch's dimensions": (
        {"Value": 1, "Dimensions": [{"Name": "Queue", "Value": "q"}]},
        {"Value": 1, "Dimensions.Queue": "q"},
    ),
}  # fmt: skip

_SYSLOG = {"time": "Jan  1 00:00:00", "host": "box", "app": "sshd", "pid": "7"}
LINES = {
    "influx": (
        f'we\\ b,zone=a ms=41.5,n=3i,ok=true,note="a b" {T}000000000',
        {"name": "we b", "tags.zone": "a", "timestamp": T * 10**9}
        | under("fields", {"ms": 41.5, "n": 3, "ok": True, "note": "a b"}),
    ),
    "influx without tags": (f"load ms=1 {T}", {"name": "load", "fields.ms": 1, "timestamp": T}),
    "logfmt": (
        'level=info msg="said \\"hi\\"" cached ms=41ms err= url=/a?b=c',
        {"level": "info", "msg": 'said "hi"', "cached": True, "ms": "41ms", "url": "/a?b=c"},
    ),
    "logfmt after a time": (
        f"{ISO} WARN ms=4 zone=a", {"time": ISO, "level": "WARN", "ms": "4", "zone": "a"},
    ),
    "common log": (REQUEST, REQUESTED),
    "combined log": (
        f'{REQUEST} "-" "Mozilla/5.0 (X11; Linux) \\"x\\"" 0.041 uct="0.001, 0.002"',
        REQUESTED
        | {"user_agent": 'Mozilla/5.0 (X11; Linux) "x"', "extra_1": "0.041", "uct": "0.001, 0.002"},
    ),
    "virtual host": (f"shop.example:443 {REQUEST}", REQUESTED | {"host": "shop.example:443"}),
    "a request that is none": (
        '::1 - bo [01/Jan/2026:00:00:00 +0000] "\\x16\\x03" 400 -',
        {"client": "::1", "user": "bo", "time": REQUESTED["time"]}
        | {"request": "\\x16\\x03", "status": "400"},
    ),
    "envoy": (
        f'[{ISO}] "POST /a HTTP/2" 204 - 154 226 "curl"',
        {"time": ISO, "method": "POST", "path": "/a", "protocol": "HTTP/2", "status": "204"}
        | {"extra_3": "154", "extra_4": "226", "extra_5": "curl"},
    ),
    "load balancer": (
        f'http {ISO} lb 0.004 502 366 "GET http://a/ HTTP/1.1" "curl"',
        {"time": ISO, "method": "GET", "path": "http://a/", "protocol": "HTTP/1.1", "status": "502"}
        | {"column_1": "http", "column_3": "lb", "column_4": "0.004", "column_6": "366"}
        | {"extra_1": "curl"},
    ),
    "syslog file": (
        "Jan  1 00:00:00 box sshd[7]: login failed; user=u1",
        _SYSLOG | {"message": "login failed; user=u1"},
    ),
    "rfc 3164 with an access log": (
        f"<134>Jan  1 00:00:00 box sshd[7]: {REQUEST}",
        _SYSLOG | {"facility_code": 16, "level": "info"} | under("message", REQUESTED),
    ),
    "rfc 5424": (
        f'<11>1 {ISO} box app - ID47 [web@1 ms="4" note="a\\"b"][o] \ufeffdisk full',
        {"time": ISO, "host": "box", "app": "app", "type": "ID47", "message": "disk full"}
        | {"data.web.ms": "4", "data.web.note": 'a"b', "facility_code": 1, "level": "error"},
    ),
    "cri": (
        f"{ISO} stderr F {APP_JSON}", {"time": ISO, "stream": "stderr", **under("message", APP)},
    ),
    "log4j": (
        "2026-01-01 00:00:00,123 ERROR db: gone",
        {"time": "2026-01-01 00:00:00,123", "level": "ERROR"}
        | {"message": "2026-01-01 00:00:00,123 ERROR db: gone"},
    ),
    "pairs after a sentence": (
        f"{ISO} done ms=4 zone=a",
        {"time": ISO, "message": f"{ISO} done ms=4 zone=a", "ms": "4", "zone": "a"},
    ),
    "pairs with commas": (
        'ms=4, zone="a b"', {"message": 'ms=4, zone="a b"', "ms": "4", "zone": "a b"},
    ),
    "heroku": (
        f"{ISO} heroku[router]: at=info ms=4",
        {"time": ISO, "app": "heroku", "pid": "router", "message.at": "info", "message.ms": "4"},
    ),
    "prometheus": ('up{job="a"} 1', {"name": "up", "value": "1", "labels.job": "a"}),
    "graphite": (f"web.ms 4.5 {T}", {"name": "web.ms", "value": "4.5", "timestamp": str(T)}),
    "free text": ("Took 4 ms (at most): ok", {"message": "Took 4 ms (at most): ok"}),
    "colours": ("\x1b[32mready\x1b[0m to go", {"message": "ready to go"}),
    "a json string": ('"ready to go"', {"message": "ready to go"}),
}  # fmt: skip

EVERY = (
    {name: (message(sent), records) for name, (sent, records) in BATCHES.items()}
    | {name: (message(sent), [record]) for name, (sent, record) in WRAPPED.items()}
    | {name: (message(sent), [record | {"__line": True}]) for name, (sent, record) in LINES.items()}
)
