"""All of a stream's series: feeds each window to the detector, and reads findings from it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
from msgspec.structs import replace

from kref.monitor.series.arrays import DAY, HOUR, WEEK, Keys, Reals, zeros
from kref.monitor.series.catalogue import UNKNOWN
from kref.monitor.series.cuts import Cut, Cutter, cuts_for, measure_hash
from kref.monitor.series.detector import CountDetector, Detector, LevelDetector
from kref.monitor.series.forecast import WARM_UP
from kref.monitor.series.leaves import BLAME, FAILURE, Leaves, Names, hash_of
from kref.monitor.series.table import Table
from kref.monitor.series.windows import Window
from kref.records.columns import Floats, Indices, Mask
from kref.schemas.record import CLUSTER
from kref.schemas.stored.series import Arrays, Finding, Measure, StoredAllSeries
from kref.schemas.tally import Layout

MOST_SERIES = 250_000
_MOST_CUTS = 256
_LIVES, _IDLE, _LONGEST_IDLE = 4, (WEEK + DAY, 2 * DAY), 5 * WEEK
"""A series is forgotten once it has had no records for this many times its life, within these
limits. The least is shorter for entities, which come and go, and room is made after a day."""
PROBATION = HOUR
"""A value that appears in a running stream is not missed if it goes again within this time."""
_INHERITED = 20
"""A new slice is expected to fail as the rest do, until it has failed about this often."""
_BURST = 5
"""Flagged records are a burst beyond this multiple of the false-alarm rate."""
_LARGEST = np.array([np.inf, 1e11, 1e33])
"""Of a leaf's sums, so that they fit single precision."""

_ANY_FLAGGED = Cut("flagged", ())
"""Its baseline is known in advance, so it is judged from the first record on."""
_VOLUME = np.array([measure_hash("count")], np.uint64)


class Series:
    """Counts and rates are in one table, and levels in another."""

    def __init__(self, false_alarm_rate: float, stored: StoredAllSeries | None = None) -> None:
        self.counts = Table(CountDetector(), stored.counts if stored else None)
        self.levels = Table(LevelDetector(), stored.levels if stored else None)
        self.names: Names = stored.names if stored else {}
        self.cuts = [Cut(*cut) for cut in stored.cuts] if stored else []
        self.cut_born: list[int] = stored.cut_born if stored else []
        self.layout = stored.layout if stored else None
        self.dropped = stored.dropped if stored else 0
        self._false_alarm_rate = false_alarm_rate
        self._least_burst = min(_BURST * false_alarm_rate, (1 + false_alarm_rate) / 4)
        self._cutters: tuple[Cutter, Cutter] | None = None
        self._measures = np.array([cut.measure for cut in self.cuts], str)
        self._early = False
        self._counted: tuple[Mask, Mask, Indices] | None = None

    def __len__(self) -> int:
        return len(self.counts) + len(self.levels)

    def stored(self) -> StoredAllSeries:
        return StoredAllSeries(
            self.counts.stored(),
            self.levels.stored(),
            self.names,
            [(cut.measure, cut.fields) for cut in self.cuts],
            self.cut_born,
            self.layout,
            self.dropped,
        )

    def table(self, measure: Measure) -> Table[Detector]:
        return self.levels if measure == "level" else self.counts

    def observe(self, window: Window) -> None:
        """Judge and learn a window."""
        leaves = window.leaves
        if leaves and leaves.layout != self.layout:
            # A cluster that has gone may come back with a rollback, and must not be expected at 0.
            gone = {*(self.layout or leaves.layout).clusters} - {*leaves.layout.clusters}
            hashes = np.array([hash_of(CLUSTER, id) for id in gone], np.uint64)
            self.counts.remove(np.flatnonzero(np.isin(self.counts.catalogue.values[0], hashes)))
            self.layout, self._cutters, self._counted = leaves.layout, None, None
        if self.layout is None:
            return
        if self._cutters is None or (self._early and not window.early):
            self._cutters, self._counted = self._cut(self.layout, window), None
        if window.start // HOUR != window.end // HOUR:
            self._evict(window.end)
        if leaves:
            self.dropped = 0
        with np.errstate(all="ignore"):
            self._observe_counts(window, self._cutters[0])
            self._observe_levels(window, self._cutters[1])

    def newcomers(self, since: int, length: int) -> Indices:
        """The counts of values that first came after this time, and after their cut's warm-up."""
        catalogue = self.counts.catalogue
        slots = np.flatnonzero(catalogue.born >= since)
        if len(slots):
            cuts = catalogue.cuts[slots]
            late = catalogue.born[slots] >= np.array(self.cut_born)[cuts] + WARM_UP * length
            own = np.array(
                [cut.measure == "count" and CLUSTER not in cut.fields for cut in self.cuts]
            )
            slots = slots[late & own[cuts] & (catalogue.values[0, slots] != 0)]
        return slots

    def nearest(self, finding: Finding) -> Finding:
        """A finding as one of the narrowest series that holds its slice, and saw it begin."""
        table, pairs = self.table(finding.measure), finding.slice.items()
        for size in range(len(pairs), -1, -1):
            for some in combinations(pairs, size):
                key = (_subject(finding) + sum(hash_of(*pair) for pair in some)) % 2**64
                slot = table.find(np.array([key], np.uint64))[0]
                older = slot != UNKNOWN and table.catalogue.born[slot] < finding.start
                if older or key == finding.key:
                    return replace(finding, key=key, slice=dict(some))
        return finding

    def accept(self, finding: Finding) -> None:
        """Relearn every series of a finding's measure that may share records with it."""
        self.table(finding.measure).detector.accept(np.flatnonzero(self._sharing(finding)))

    def save(self, findings: Sequence[Finding], incident: int) -> tuple[Arrays, Arrays]:
        """What an incident's counts and levels, and those that would relearn with them, know."""
        tables = self.table("count"), self.table("level")
        taught = {table: table.catalogue.incidents == incident for table in tables}
        for finding in findings:
            taught[self.table(finding.measure)] |= self._sharing(finding)
        counts, levels = (table.save(np.flatnonzero(taught[table])) for table in tables)
        return counts, levels

    def restore(self, counts: Arrays, levels: Arrays) -> None:
        self.counts.restore(counts)
        self.levels.restore(levels)
        self._counted = None

    def _sharing(self, finding: Finding) -> Mask:
        catalogue = self.table(finding.measure).catalogue
        sharing: Mask = catalogue.subjects() == np.uint64(_subject(finding))
        for field, value in finding.slice.items():
            cut_by = np.array([field in cut.fields for cut in self.cuts])[catalogue.cuts]
            sharing &= ~cut_by | (catalogue.values == np.uint64(hash_of(field, value))).any(axis=0)
        # A count in a slice is a small part of those that it overlaps, which stay on watch.
        broad = finding.measure != "count" or not finding.slice
        return np.asarray(sharing & (catalogue.incidents == 0) & broad)

    def renew(self, slots: Indices, now: int) -> None:
        """Treat some counts' values as if they had just appeared."""
        self.counts.catalogue.born[slots], self.counts.catalogue.announced[slots] = now, True
        self._counted = None

    def forget(self, unwanted: Callable[[str], bool]) -> None:
        """Drop the series that are about these fields."""
        hashes = np.array([h for h, (f, _) in self.names.items() if unwanted(f)], np.uint64)
        for table in self.counts, self.levels:
            catalogue = table.catalogue
            about = np.vstack([catalogue.values, catalogue.subjects()])
            table.remove(np.flatnonzero(np.isin(about, hashes).any(axis=0)))
        self._counted = None
        for each in hashes.tolist():
            del self.names[each]

    def hashes(self) -> Iterator[Keys]:
        """All that the series need a name for."""
        for catalogue in self.counts.catalogue, self.levels.catalogue:
            yield catalogue.values.ravel()
            yield catalogue.subjects()

    def _cut(self, layout: Layout, window: Window) -> tuple[Cutter, Cutter]:
        """Cuts stay when a refit finds other kinds, so that their series keep what they know."""
        self._early = window.early
        for cut in [_ANY_FLAGGED] if window.early else cuts_for(layout):
            if cut not in self.cuts and len(self.cuts) < _MOST_CUTS:
                self.cuts.append(cut)
                self.cut_born.append(window.start)
        self._measures = np.array([cut.measure for cut in self.cuts])
        return (
            Cutter(layout, self.cuts, ["count", "failures", "flagged"]),
            Cutter(layout, self.cuts, ["level"]),
        )

    def _observe_counts(self, window: Window, cutter: Cutter) -> None:
        table, leaves = self.counts, window.leaves
        if leaves:
            records = leaves.counts[:, None].repeat(len(cutter.cuts), axis=1)
            kinds = [np.ones(len(leaves), np.bool_), leaves.values[:, FAILURE] != 0]
            events = records * np.array([*kinds, self._flagged(leaves, window)])[cutter.measures].T
            rows = np.arange(len(leaves))
            cells = rows, rows * 0, np.zeros(1, np.uint64)
            sums, new = self._add_up(table, cutter, window, cells, [records, events, events])
            if len(new):
                self._counted = None
                known = new[table.catalogue.cuts[new] == self.cuts.index(_ANY_FLAGGED)]
                table.detector.forecast.assume(known, self._false_alarm_rate)
                self._inherit(new[sums[1, new] < sums[0, new]], window)
        else:
            sums = zeros(3, table.slots)
        if not len(table):
            return
        if self._counted is None:
            self._counted = self._classify(cutter)
        counted, seconds, established = self._counted
        length = window.whole * (window.end - window.start) / 1000
        np.multiply(seconds, length, out=sums[0], where=counted)
        sums[1:] *= sums[0] > 0
        table.detector.roles.can_fall = table.catalogue.seen >= established
        table.observe(window.start, window.end, sums)

    def _classify(self, cutter: Cutter) -> tuple[Mask, Mask, Indices]:
        """By slot: whether it is a count, whether it is counted now, and from when it can fall."""
        catalogue, roles = self.counts.catalogue, self.counts.detector.roles
        measures = self._measures[catalogue.cuts]
        counted = (measures == "count") & (catalogue.keys != 0)
        roles.volume = catalogue.keys == _VOLUME
        roles.share = counted & ~roles.volume
        roles.floor = (measures == "flagged") * np.float32(self._least_burst)
        waited = np.minimum(catalogue.born - np.array(self.cut_born)[catalogue.cuts], PROBATION)
        established = np.where(counted, catalogue.born + waited, 2**62)
        return counted, np.isin(catalogue.cuts, cutter.cuts), established

    def _observe_levels(self, window: Window, cutter: Cutter) -> None:
        table, leaves = self.levels, window.leaves
        if leaves and leaves.layout.numbers and len(cutter.cuts):
            cells = np.flatnonzero(leaves.sums[..., 0])
            rows, numbers = np.divmod(cells, len(leaves.layout.numbers))
            hashes = np.array([hash_of(number) for number in leaves.layout.numbers], np.uint64)
            amounts = zip(leaves.sums.reshape(-1, 3).T, _LARGEST, strict=True)
            each = (
                np.minimum(np.maximum(amount[cells], -most), most).repeat(len(cutter.cuts))
                for amount, most in amounts
            )
            sums, _ = self._add_up(table, cutter, window, (rows, numbers, hashes), each)
        else:
            sums = zeros(3, table.slots)
        if len(table):
            table.observe(window.start, window.end, sums)

    def _add_up(
        self,
        table: Table[Detector],
        cutter: Cutter,
        window: Window,
        cells: tuple[Indices, Indices, Keys],
        amounts: Iterable[Floats],
    ) -> tuple[Reals, Indices]:
        """The sums by slot, and the slots that are new.

        `cells` has the leaf and the number of each cell, and the numbers' hashes. Each amount has a
        figure for every cell and cut.
        """
        assert window.leaves
        (rows, numbers, hashes), values = cells, window.leaves.values
        keys = cutter.keys(values)
        slices, inverse = np.unique(keys.ravel(), return_inverse=True)
        bins = (inverse * len(hashes)).reshape(keys.shape).take(rows, axis=0).ravel()
        bins += numbers.repeat(keys.shape[1])
        totals = np.array([np.bincount(bins, amount.ravel()) for amount in amounts], np.float32)
        used = totals[0].nonzero()[0]
        at, number = np.divmod(used, len(hashes))

        def describe(positions: Indices) -> tuple[Indices, Keys]:
            first = np.unique(inverse, return_index=True)[1]
            leaves, columns = np.divmod(first[at[positions]], keys.shape[1])
            return cutter.cuts[columns], cutter.slices(values[leaves], columns)

        room = MOST_SERIES - len(self)
        slots, new, dropped = table.enter(slices[at] + hashes[number], describe, window.start, room)
        if dropped:
            self.dropped += dropped
            slots, used = slots[slots != UNKNOWN], used[slots != UNKNOWN]
        sums = zeros(3, table.slots)
        sums[:, slots], table.catalogue.seen[slots] = totals[:, used], window.end
        return sums, new

    def _flagged(self, leaves: Leaves, window: Window) -> Mask:
        """A record with an odd or a new category is left to that value's count."""
        blame = leaves.values[:, BLAME]
        flagged: Mask = blame != 0
        if flagged.any():
            fields = np.array([hash_of(field) for field in leaves.layout.fields], np.uint64)
            flagged &= (blame[:, None] != fields).all(axis=1)
            new = self.newcomers(window.start - PROBATION, window.end - window.start)
            if len(new):
                values = self.counts.catalogue.values[:, new]
                flagged &= ~np.isin(leaves.values, values[0, values[1] == 0]).any(axis=1)
        return flagged

    def _inherit(self, slots: Indices, window: Window) -> None:
        """A new slice starts at the failure rate of the worst that it is part of."""
        catalogue, detector = self.counts.catalogue, self.counts.detector
        cuts = catalogue.cuts[slots]
        grown = (
            np.array(self.cut_born)[cuts] + WARM_UP * (window.end - window.start) <= window.start
        )
        slots = slots[grown & (self._measures[cuts] == "failures")]
        pairs = catalogue.values[1, slots] != 0
        for heirs, width in (slots[~pairs], 1), (slots[pairs], 2):
            parents = self.counts.find(catalogue.keys[heirs] - catalogue.values[:width, heirs])
            ready = (parents != UNKNOWN) & (detector.forecast.age[parents] >= WARM_UP)
            worst = detector.forecast.means[1, parents].argmax(axis=0)
            known = ready.all(axis=0)
            parent = parents[worst, np.arange(len(heirs))]
            detector.forecast.inherit(heirs[known], parent[known], _INHERITED)

    def _evict(self, now: int) -> None:
        entities = set(self.layout.entities if self.layout else ())
        least = np.array([_IDLE[bool(entities.intersection(cut.fields))] for cut in self.cuts])
        for table in self.counts, self.levels:
            catalogue = table.catalogue
            lives = np.maximum(_LIVES * (catalogue.seen - catalogue.born), least[catalogue.cuts])
            patience = np.minimum(lives, DAY if self.dropped else _LONGEST_IDLE)
            idle = (catalogue.seen < now - patience) & (catalogue.keys != 0)
            if len(slots := (idle & (catalogue.keys != _VOLUME)).nonzero()[0]):
                table.remove(slots)
                self._counted = None


def _subject(finding: Finding) -> int:
    return hash_of(finding.number) if finding.number else measure_hash(finding.measure)
