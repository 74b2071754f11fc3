"""Compares what came out of the replicas with what went in. It has no I/O."""

import base64
import json
import re
from collections import Counter, defaultdict

OUTLETS = ("points", "anomalies", "rejects")
_SLACK = 5000
"""An incident's start is a guess, so it may be this far before its cause's."""


class Audit:
    """Each check raises `AssertionError`. They expect the load to be at rest."""

    def __init__(self, exactly_once):
        self.duplicates = 0
        self.events = {}
        """By serial number: the event, its key, and the end of its id."""
        self._exactly_once = exactly_once
        self._totals = Counter()
        self._by_second, self._delayed = Counter(), Counter()
        self._seen = {outlet: defaultdict(list) for outlet in OUTLETS}
        self._serials = {}

    def sent(self, message, partition, offset, delayed=False):
        """`delayed` says that the brokers took it too late for its window."""
        self._totals["tombstones"] += not message.events
        for number, event in enumerate(message.events):
            place = f":{partition}:{offset}" + f":{number}" * (len(message.events) > 1)
            self.events[event.serial] = event, message.key, place
            self._totals["projected" if event.outlet == "points" else "rejected"] += 1
            self._totals.update(filter(None, [event.site]))
            if event.outlet == "points":
                self._by_second[event.time // 1000] += 1
                self._delayed[event.time // 1000] += delayed

    def see(self, outlet, key, value):
        """Check one message of an output topic."""
        output = json.loads(value)
        if outlet == "rejects":
            serial = int(re.search(rb"\d+", base64.b64decode(output["original"]))[0])
        else:
            serial = output["keep"]["event_id"]
        id, earlier = output["id"], self._seen[outlet][serial]
        assert serial in self.events, f"{id} was never sent"
        event, its_key, place = self.events[serial]
        assert (outlet == "rejects") == (event.outlet == "rejects"), f"{id} went to {outlet}"
        assert key == its_key, f"{id} has another's key"
        assert re.fullmatch(f"[^:]+{place}", id), f"{id} is not the event at {place}"
        assert self._serials.setdefault(id, serial) == serial, f"{id} names two events"
        assert not earlier or earlier[0]["id"] == id, f"{id} also came out as {earlier[0]['id']}"
        assert not (earlier and self._exactly_once), f"{id} is in {outlet} twice"
        if outlet != "rejects":
            assert output["ts"] == event.time, f"{id} has the wrong time"
            assert output["anomaly"] or not event.anomaly, f"{id} is wild, but was not flagged"
            rate = output["keep"].get("bytes_total.rate")
            assert rate is None or 0.85 < rate / event.rate < 1.15, f"{id} has a rate of {rate}"
        self.duplicates += bool(earlier)
        earlier.append(output)

    def missing(self):
        """The events that lack their point or reject, or a flagged point's copy."""
        points, copies = self._seen["points"], self._seen["anomalies"]
        lacking = {n for n, (event, *_) in self.events.items() if n not in self._seen[event.outlet]}
        # A worker may die between the two, and the next one's frame may not flag the record.
        flagged = {n for n, its in points.items() if all(point["anomaly"] for point in its)}
        return lacking | (flagged - copies.keys())

    def check_points(self):
        assert not (missing := self.missing()), f"{len(missing)} events are lost"
        points = self._seen["points"]
        for serial, copies in self._seen["anomalies"].items() if self._exactly_once else ():
            assert copies == points[serial], f"{copies[0]['id']} has two different points"
        readings = [n for n, (event, *_) in self.events.items() if event.rate]
        rated = sum("bytes_total.rate" in points[n][0]["keep"] for n in readings)
        assert rated >= len(readings) / 2, f"only {rated} of {len(readings)} readings have a rate"

    def check_totals(self, stats, forgiving=False):
        """`forgiving`, once Redis has lost data: they may fall short, and go on from there."""
        excess = Counter({name: stats[name] for name in ("projected", "rejected", "tombstones")})
        excess.update(stats["fields"].get("site", {}).get("categories", {}))
        excess.subtract(self._totals)
        wrong = {name: by for name, by in excess.items() if by > 0 or (by and not forgiving)}
        assert not wrong, f"the totals are off by {wrong}"
        self._totals.update(excess)

    def check_windows(self, windows, began, end):
        """`windows` are the start, end and count of each that any leader judged, again or not."""
        judged = set()
        for first, last, count in windows:
            seconds = range(first // 1000, last // 1000)
            if first < end:
                judged.update(seconds)
                short = sum(self._by_second[second] for second in seconds) - count
                excused = sum(self._delayed[second] for second in seconds)
                assert 0 <= short <= excused, f"the window at {first - began} is off by {-short}"
        unjudged = set(range(began // 1000, end // 1000)) - judged
        assert not unjudged, f"{len(unjudged)} seconds were in no window"
        return len(judged)

    def check_incidents(self, incidents, planted, end):
        """Each planted fault is one incident, and there is no other. Returns those incidents."""
        others = [each for each in incidents if each["start"] < end]
        found = []
        for fault in planted:
            its = [each for each in others if fault.start - _SLACK <= each["start"] < fault.end]
            its = [each for each in its if each["kind"] == fault.kind or not self._is_stall(each)]
            assert [each["kind"] for each in its] == [fault.kind], f"{fault} became {_told(its)}"
            found += its
        false = [each for each in others if each not in found and not self._is_stall(each)]
        assert not false, f"nothing was planted for {_told(false)}"
        return found

    def _is_stall(self, incident):
        """When a broker dies the input itself falls silent, which kref is right to say."""
        seconds = range((incident["start"] - _SLACK) // 1000, incident["opened"] // 1000 + 1)
        return incident["kind"] in ("silence", "volume") and any(map(self._delayed.get, seconds))

    @property
    def delayed(self):
        return self._delayed.total()


def check_notifications(incidents, on_topic, by_webhook):
    """Each was announced under one key, closed if it ended, and paged wherever that was due."""
    for incident in incidents:
        its = [each for each in on_topic if each["id"] == incident["id"]]
        assert its, f"incident {incident['id']} was never notified"
        for event in "opened", "closed":
            keys = {each["key"] for each in its if each["event"] == event}
            assert len(keys) <= 1, f"incident {incident['id']} was {event} twice"
        assert incident["ongoing"] or keys, f"incident {incident['id']} was never closed"
        paged = {each["key"] for each in its if each["paged"]}
        unsent = paged - {each["key"] for each in by_webhook}
        assert not unsent, f"the webhook has missed some of incident {incident['id']}"


def _told(incidents):
    return [(each["kind"], each["start"], each["title"]) for each in incidents]
