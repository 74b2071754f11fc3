"""Gives each incident its own records, and normal ones, out of those that workers send whole."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Literal

import numpy as np

from kref.projection.traits import traits_of
from kref.schemas.incident import Example, Examples, Trait
from kref.schemas.record import CLUSTER
from kref.schemas.report import Incident
from kref.schemas.stored.incidents import Wanted

_RECORDS, _NORMAL = 1000, 250
_RECORD_BYTES = 2000
"""Larger records count for more than one."""
_POOL_BYTES = 3 << 20
_ENOUGH = 8
"""Fewer records describe no group."""
_TRAITS = 12
_LEAST_LUCK = 0.02


class Pool:
    """Recent records of many strata. Of each it keeps the latest, and ever fewer earlier ones."""

    def __init__(self) -> None:
        self._members: list[tuple[str, float, Example]] = []
        self._size = 0
        self._random = np.random.default_rng(0)

    def __iter__(self) -> Iterator[Example]:
        return (example for _, _, example in self._members)

    def add(self, stratum: str, examples: Sequence[Example]) -> None:
        lucks = self._random.uniform(_LEAST_LUCK, 1, len(examples)).tolist()
        self._members += [(stratum, *pair) for pair in zip(lucks, examples, strict=True)]
        self._size += sum(map(_size, examples))
        if self._size > _POOL_BYTES:
            newest, later, ages = self._members[::-1], Counter[str](), []
            for name, luck, _ in newest:
                ages.append(later[name] * luck)
                later[name] += 1
            turns = np.argsort(ages, kind="stable")
            sizes = np.cumsum([_size(newest[at][2]) for at in turns])
            kept = np.sort(turns[sizes <= 0.8 * _POOL_BYTES])[::-1]
            self._members = [newest[at] for at in kept]
            self._size = sum(map(_size, self))


class Case:
    """One incident's records. Past the limit it keeps the first and the latest."""

    def __init__(self, incident: Incident, examples: Examples) -> None:
        self.incident, self.examples = incident, examples
        self.changed = False
        """Its examples have, since this was last set to false."""
        self._slices = [incident.slice]
        self._definition: object = None

    def redefine(self, incident: Incident, slices: list[dict[str, str]]) -> bool:
        """True if other records may now be its own."""
        before, self.incident, self._slices = self._definition, incident, slices
        self._definition = slices, incident.kind, incident.start, self._fields, self._end
        return before != self._definition

    def gather(self, usual: Pool, *others: Pool) -> None:
        kept, start = self.examples, self.incident.start
        earlier, kept.records = kept.records, []
        self.offer(chain(earlier, usual, *others))
        self.settle()

        def normal(*pools: Iterable[Example]) -> list[Example]:
            return _in_order(e for e in chain(*pools) if not (e.failed or e.point.anomaly))

        anywhere = normal(kept.normal, usual)
        # At the start of a stream there may be nothing earlier.
        if len(before := [e for e in anywhere if _time(e) < start]) < _ENOUGH:
            before = [example for example in anywhere if not self._owns(example)]
        kept.normal = _last(before, _NORMAL)
        sliced = any(self._slices) and self.incident.kind != "silence"
        peers = normal(kept.before, usual, *others) if sliced else []
        kept.before = _last([e for e in peers if _time(e) < start and self._within(e)], _NORMAL)
        self.changed = True

    def offer(self, examples: Iterable[Example]) -> None:
        if new := list(filter(self._owns, examples)):
            self.examples.records += new
            self.changed = True
            if len(self.examples.records) > 2 * _RECORDS:
                self.settle()

    def settle(self) -> None:
        """Put its records in order, each once, and within the limit."""
        records = _in_order(self.examples.records)
        if self.incident.kind == "silence":
            records = _last(records, _NORMAL)
        elif len(_last(records, _RECORDS)) < len(records):
            records = _last(records[::-1], _RECORDS // 2)[::-1] + _last(records, _RECORDS // 2)
        self.examples.records = records

    def wanted(self) -> Wanted | None:
        records = self.examples.records
        room = int(_RECORDS - len(records) * (_weight(records[0]) if records else 1))
        if room <= 0 or self.incident.kind == "silence" or not self.incident.ongoing:
            return None
        only: dict[str, Literal["failed", "flagged"]] = {"rate": "failed", "records": "flagged"}
        return Wanted(self._slices, only.get(self.incident.kind), room)

    def traits(self) -> list[Trait]:
        """Its slice against the whole stream, and all else against what its slice was before."""
        own, kept = self.examples.records, self.examples
        # A level may have moved in only some of its slice's records.
        flagged = [example for example in own if example.point.anomaly]
        if self.incident.kind == "level" and len(flagged) >= max(_ENOUGH, len(own) / 10):
            own = flagged
        found = _traits(own, kept.normal)
        if len(kept.before) >= _ENOUGH:
            sliced = set(chain(*self._slices))
            found = [trait for trait in found if trait.field in sliced]
            found += [t for t in _traits(own, kept.before) if t.field not in sliced]
        return sorted(found, key=lambda trait: -trait.separation)[:_TRAITS]

    @property
    def _fields(self) -> set[str]:
        return set(self.incident.fields)

    @property
    def _end(self) -> float:
        return np.inf if self.incident.ongoing else self.incident.end

    def _within(self, example: Example) -> bool:
        values, cluster = example.values, example.point.cluster
        if cluster and CLUSTER in self._slices[0]:
            values = values | {CLUSTER: str(cluster)}
        return any(all(values.get(f, "") == v for f, v in its.items()) for its in self._slices)

    def _owns(self, example: Example) -> bool:
        incident, point = self.incident, example.point
        if incident.kind == "silence":  # Its last records may be in its first window.
            return _time(example) < incident.opened and self._within(example)
        if not (incident.start <= _time(example) < self._end and self._within(example)):
            return False
        match incident.kind:
            case "rate":
                return example.failed
            case "records":
                return any(reason.field in incident.fields for reason in point.why or ())
            case "level":
                return not example.values.keys().isdisjoint(incident.fields)
        return True


class Collector:
    """Holds recent records, so that an incident has some from before anyone knew of it."""

    def __init__(self) -> None:
        self._usual, self._suspects, self._rare = Pool(), Pool(), Pool()
        self.cases: dict[int, Case] = {}
        """By incident. Whoever follows one removes it once it has closed."""

    def absorb(self, examples: Mapping[str, Sequence[Example]]) -> None:
        """Take a summary's examples."""
        for stratum, some in examples.items():
            for example in some:
                example.record = example.record.copy()  # Or it would hold its whole summary.
            if stratum in ("failed", "flagged"):
                self._suspects.add(stratum, some)
            elif stratum != "wanted":
                (self._usual if stratum == "usual" else self._rare).add(stratum, some)
        distinct = {example.point.id: example for some in examples.values() for example in some}
        for case in self.cases.values():
            case.offer(distinct.values())

    def follow(
        self, incident: Incident, slices: list[dict[str, str]], kept: Callable[[], Examples]
    ) -> Case:
        """Take an incident as it now stands. `kept` gives what it had before, if that is needed."""
        shared = incident.slice
        slices = [its | shared for its in slices if shared | its == its | shared]
        case = self.cases[incident.id] = self.cases.get(incident.id) or Case(incident, kept())
        if case.redefine(incident, slices or [incident.slice]):
            case.gather(self._usual, self._suspects, self._rare)
        return case

    def wanted(self, most: int = 20) -> list[Wanted]:
        """What open incidents still lack, the newest alerts first."""
        cases = sorted(self.cases.values(), key=lambda c: (c.incident.severity, -c.incident.id))
        return [wanted for case in cases if (wanted := case.wanted())][:most]


def _traits(inside: list[Example], outside: list[Example]) -> list[Trait]:
    """Under different frames, a field that one side lacks throughout may not have been read."""
    found = traits_of([e.values for e in inside], [e.values for e in outside])
    if {example.point.frame for example in inside} == {example.point.frame for example in outside}:
        return found
    ours = {name for e in inside for name in (*e.values, *(e.point.missing or ()))}
    known = ours.intersection(name for example in outside for name in example.values)
    return [trait for trait in found if trait.field in known]


def _in_order(examples: Iterable[Example]) -> list[Example]:
    distinct = {example.point.id: example for example in examples}.values()
    return sorted(distinct, key=lambda e: (_time(e), len(e.point.id), e.point.id))


def _last(examples: list[Example], most: int) -> list[Example]:
    fitting = np.cumsum(list(map(_weight, reversed(examples)))) <= most
    return examples[len(examples) - int(fitting.sum()) :]


def _time(example: Example) -> int:
    """Where records have no time, incidents count records, and so do ids."""
    point = example.point
    return int(point.id) - 1 if point.ts is None and point.id.isdecimal() else point.ts or 0


def _size(example: Example) -> int:
    return 200 + len(example.record) + 30 * len(example.values)


def _weight(example: Example) -> float:
    return max(1, _size(example) / _RECORD_BYTES)
