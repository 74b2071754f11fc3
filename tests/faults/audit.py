"""Compares what came out of the replicas with what went in."""

from collections import Counter

import msgspec

from tests.support.topics import Reader


class _Output(msgspec.Struct):
    id: str


class Audit:
    """Reads the output topics from outside. Anything wrong with a message fails at once."""

    def __init__(self, brokers, load):
        self.duplicates = 0
        self._load = load
        self._readers = {
            outlet: Reader(brokers, f"{load.topic}.{outlet}") for outlet in ("points", "rejects")
        }
        self._decode = msgspec.json.Decoder(_Output).decode
        self._ids, self._keys = {}, {}
        self._forgotten = Counter()

    def missing(self):
        """How many messages have no output yet. The load must be at rest."""
        for outlet, reader in self._readers.items():
            for message in reader.fetch(0):
                self._check(outlet, message.key(), self._decode(message.value()))
        return len(self._load.places) - len(self._ids)

    def _check(self, outlet, key, output):
        expected, place = self._load.places[key]
        assert outlet == expected, f"message {key} went to {outlet}"
        assert output.id.endswith(place), f"{output.id} is not the message at {place}"
        self.duplicates += key in self._ids
        first = self._ids.setdefault(key, output.id)
        assert first == output.id, f"message {key} came out as {first} and as {output.id}"
        assert self._keys.setdefault(output.id, key) == key, f"{output.id} names two messages"

    def miscounts(self, stats):
        """By name: how far each of the service's totals is from the input's."""
        counted = Counter({name: stats[name] for name in ("projected", "rejected", "tombstones")})
        counted.update(stats["fields"].get("zone", {}).get("categories", {}))
        counted.update(self._forgotten)
        counted.subtract(self._load.totals)
        return {name: excess for name, excess in counted.items() if excess}

    def forget(self, stats):
        """Redis has lost data, so what it lacks now is gone for good. It must lack, not exceed."""
        miscounts = self.miscounts(stats)
        assert all(excess < 0 for excess in miscounts.values()), miscounts
        self._forgotten.subtract(miscounts)

    def close(self):
        for reader in self._readers.values():
            reader.close()
