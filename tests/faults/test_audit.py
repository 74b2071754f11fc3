"""The audit passes what is right, and fails each kind of damage to it."""

import base64
import json
from collections import Counter
from types import SimpleNamespace

import pytest

from tests.faults.audit import Audit, check_notifications
from tests.faults.traffic import TICK, Traffic


def faultless(exactly_once=True):
    """A run's input, and all that a faultless kref would make of it."""
    traffic, audit = Traffic(1, 0, ["rate"]), Audit(exactly_once)
    run = SimpleNamespace(audit=audit, planted=traffic.planted, outputs=[])
    totals, sites, seconds = Counter(), Counter(), Counter()
    messages = (each for time in range(48_000, 51_000, TICK) for each in traffic.tick(time))
    for offset, message in enumerate(messages):
        audit.sent(message, 0, offset)
        totals["tombstones"] += not message.events
        for number, event in enumerate(message.events):
            output = {"id": f"t:0:{offset}" + f":{number}" * (len(message.events) > 1)}
            if event.outlet == "rejects":
                output["original"] = base64.b64encode(b"%d" % event.serial).decode()
            else:
                keep = {"event_id": event.serial, "bytes_total.rate": event.rate}
                output |= {"ts": event.time, "anomaly": event.anomaly, "keep": keep}
                sites.update(filter(None, [event.site]))
                seconds[event.time // 1000 * 1000] += 1
            totals["projected" if event.outlet == "points" else "rejected"] += 1
            for outlet in [event.outlet, "anomalies"][: 1 + event.anomaly]:
                run.outputs.append([outlet, message.key, json.loads(json.dumps(output))])
    run.stats = {**totals, "fields": {"site": {"categories": sites}}}
    run.windows = [[start, start + 1000, count] for start, count in seconds.items()]
    run.incidents = [
        {"id": 1, "kind": "rate", "start": 45_000, "opened": 47_000, "ongoing": False, "title": ""}
    ]
    run.on_topic = [{"id": 1, "key": e, "event": e, "paged": True} for e in ("opened", "closed")]
    run.by_webhook = list(run.on_topic)
    return run


def check(run):
    for outlet, key, output in run.outputs:
        run.audit.see(outlet, key, json.dumps(output))
    run.audit.check_points()
    run.audit.check_totals(run.stats)
    run.audit.check_windows(run.windows, 48_000, 51_000)
    found = run.audit.check_incidents(run.incidents, run.planted, 99_000)
    check_notifications(found, run.on_topic, run.by_webhook)


def first(run, outlet):
    return next(each for each in run.outputs if each[0] == outlet)


def reading(run):
    return next(o for *_, o in run.outputs if o.get("keep", {}).get("bytes_total.rate"))


def another(run, **changes):
    run.incidents.append(run.incidents[0] | {"id": 2} | changes)


DAMAGE = [
    ("are lost", lambda run: run.outputs.remove(first(run, "points"))),
    ("are lost", lambda run: run.outputs.remove(first(run, "rejects"))),
    ("are lost", lambda run: run.outputs.remove(first(run, "anomalies"))),
    ("twice", lambda run: run.outputs.append(first(run, "points"))),
    ("twice", lambda run: run.outputs.append(first(run, "anomalies"))),
    ("two different points", lambda run: first(run, "anomalies")[2].update(score=1)),
    ("not flagged", lambda run: first(run, "anomalies")[2].update(anomaly=False)),
    ("is not the event", lambda run: first(run, "points")[2].update(id="t:0:9999")),
    ("wrong time", lambda run: first(run, "points")[2].update(ts=1)),
    ("another's key", lambda run: first(run, "points").__setitem__(1, b"other")),
    ("has a rate of", lambda run: reading(run)["keep"].update({"bytes_total.rate": 1})),
    ("totals are off", lambda run: run.stats.update(projected=run.stats["projected"] + 1)),
    ("totals are off", lambda run: run.stats["fields"]["site"]["categories"].subtract(["oslo"])),
    ("off by 1", lambda run: run.windows.append([48_000, 49_000, run.windows[0][2] + 1])),
    ("off by -1", lambda run: run.windows.append([48_000, 49_000, run.windows[0][2] - 1])),
    ("in no window", lambda run: run.windows.pop()),
    (r"became \[\]", lambda run: run.incidents.clear()),
    ("became", another),
    ("nothing was planted", lambda run: another(run, kind="silence", start=70_000)),
    ("never notified", lambda run: run.on_topic.clear()),
    ("never closed", lambda run: run.on_topic.pop()),
    ("opened twice", lambda run: run.on_topic.append(run.on_topic[0] | {"key": "again"})),
    ("webhook has missed", lambda run: run.by_webhook.pop()),
]


@pytest.mark.parametrize(("finding", "damage"), DAMAGE)
def test_damage_is_found(finding, damage):
    damage(run := faultless())
    with pytest.raises(AssertionError, match=finding):
        check(run)


def test_a_faultless_run_passes_and_so_does_a_duplicate_at_least_once():
    check(faultless())
    run = faultless(exactly_once=False)
    run.outputs.append(first(run, "points"))
    check(run)
    assert run.audit.duplicates == 1
