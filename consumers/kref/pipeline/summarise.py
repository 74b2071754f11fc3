"""Boils processed batches down to the summary that is stored."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, repeat
from statistics import mode
from typing import NamedTuple

import numpy as np

from kref.pipeline.pipeline import Processed
from kref.projection.groups.sums import UNMATCHED, group_sums, rare_kinds, stratified
from kref.projection.groups.tables import Grouped
from kref.records.batch import pick
from kref.records.columns import Columns, Indices, Mask, as_numbers
from kref.records.points import Points
from kref.records.tabular import joined
from kref.records.totals import add, totals_of
from kref.schemas.stored.summary import PartitionTime, Sampled, Summary, Totals
from kref.schemas.tally import FINEST_WINDOW, Tally

_LATEST = 50
_SPACED_TIMES, _LAST_TIMES = 24, 8
_REASONS = 100
_RARE = 100


class Selection(NamedTuple):
    """A processed batch, and which of its messages have not been counted before."""

    processed: Processed
    fresh: Mask

    @classmethod
    def whole(cls, processed: Processed) -> "Selection":
        return cls(processed, np.ones(len(processed.batch), np.bool_))

    def rows(self) -> Indices:
        """The fresh decodable records."""
        return np.flatnonzero(self.fresh[self.processed.decoded.rows])

    def points(self) -> Indices:
        """The fresh points."""
        return np.flatnonzero(self.fresh[self.processed.positions])

    def outcomes(self) -> tuple[int, int, int]:
        """How many of the fresh messages are points, rejects and tombstones."""
        points, rejects = len(self.points()), int(self.fresh[list(self.processed.rejects)].sum())
        return points, rejects, int(self.fresh.sum()) - points - rejects

    def anomalies(self) -> Indices:
        """The fresh points that are flagged."""
        flagged = self.processed.flagged
        return flagged[self.fresh[self.processed.positions[flagged]]]


def summarise(
    selections: Sequence[Selection],
    sample_size: int,
    random: np.random.Generator,
    window: int = FINEST_WINDOW,
    first: int | None = None,
) -> Summary:
    """The result depends on the records and `random` alone, not on how the batches were cut.

    Records are tallied by windows of this length. If the stream has no times, give `first`: they
    are then numbered from it.
    """
    summary = Summary.of([])
    anomalies = [s.processed.points.take(s.anomalies()) for s in selections]
    for selection in selections:
        columns, summary.clock = selection.processed.columns, selection.processed.clock
        add(summary.totals, _totals(selection), frozenset(columns.numeric + columns.nominal))
    summary.population, summary.sample = draw_sample(selections, sample_size, random)
    _add_groups(summary, selections, max(sample_size, _RARE), random)
    summary.tallies = list(_tallies(selections, anomalies, window, first))
    for name, times in times_by_partition(selections).items():
        spaced = times[: -_LAST_TIMES : len(times) // _SPACED_TIMES + 1]
        summary.partitions[name] = PartitionTime(
            spaced + times[-_LAST_TIMES:], caught_up=False, lost=False
        )
    summary.reject_reason = _commonest_reason(selections)
    leading = joined(points.leading_fields() for points in anomalies)
    summary.totals.anomalies = len(leading)
    summary.totals.leading_fields = {f: n for f, n in Counter(leading).items() if f is not None}
    for points in reversed(anomalies):
        if room := min(_LATEST - len(summary.anomalies), len(points)):
            latest = points.take(np.arange(len(points) - room, len(points))).structs()
            summary.anomalies = latest + summary.anomalies
    return summary


def offer(selections: Sequence[Selection], random: np.random.Generator) -> Summary:
    """Records for the first frame. They are counted later, when they are projected."""
    _, sample = draw_sample(
        selections, sum(len(selection.rows()) for selection in selections), random
    )
    summary = Summary.of(sample)
    summary.partitions = {
        name: PartitionTime([], caught_up=False, lost=False)
        for name in times_by_partition(selections)
    }
    return summary


def draw_sample(
    selections: Sequence[Selection], size: int, random: np.random.Generator
) -> tuple[int, list[Sampled]]:
    """How many fresh records there are, and up to `size` of them in order."""
    candidates = [selection.rows() for selection in selections]
    sample: list[Sampled] = []
    for (processed, _), rows in zip(selections, choose(candidates, size, random), strict=True):
        if len(rows):
            positions = processed.decoded.rows[rows]
            flags = np.isin(positions, processed.positions[processed.flagged]).tolist()
            ids = pick(processed.batch.ids, positions)
            sample += map(Sampled, ids, processed.decoded.sample(rows), flags)
    return sum(map(len, candidates)), sample


def choose(groups: Sequence[Indices], size: int, random: np.random.Generator) -> Iterator[Indices]:
    """Up to `size` members, uniformly from all the groups together, group by group and in order."""
    total = sum(map(len, groups))
    chosen = np.sort(random.choice(total, min(size, total), replace=False))
    start = 0
    for group in groups:
        first, last = np.searchsorted(chosen, [start, start + len(group)])
        yield group[chosen[first:last] - start]
        start += len(group)


def _totals(selection: Selection) -> Totals:
    columns, rows = selection.processed.decoded.columns, selection.rows()
    totals = totals_of(columns if len(rows) == len(columns) else columns.take(rows))
    totals.projected, totals.rejected, totals.tombstones = selection.outcomes()
    return totals


def _tallies(
    selections: Sequence[Selection], anomalies: list[Points], window: int, first: int | None
) -> Iterator[Tally]:
    """A record with no time, in a stream that has times, is in no window."""
    points = iter(anomalies)
    for tallier, group in groupby(selections, lambda selection: selection.processed.tallier):
        parts, stamps, flagged = list[Columns](), list[int | None](), list[Indices]()
        for selection in group:
            processed, fresh = selection.processed, selection.points()
            flagged.append(len(stamps) + np.searchsorted(fresh, selection.anomalies()))
            whole = len(fresh) == len(processed.columns)
            parts.append(processed.tallied if whole else processed.tallied.take(fresh))
            stamps += pick(processed.times, np.flatnonzero(processed.placed)[fresh])
        own = Points.stacked(list(islice(points, len(parts))))
        if tallier and stamps:
            if first is None:
                times = as_numbers(stamps)
            else:
                times = first + np.arange(len(stamps), dtype=float)
                first += len(stamps)
            if not np.isnan(times).all():
                yield tallier(Columns.stacked(parts), times, np.concatenate(flagged), own, window)


def _add_groups(
    summary: Summary, selections: Sequence[Selection], size: int, random: np.random.Generator
) -> None:
    """Sums by group, and up to `size` records that the random sample would mostly miss."""
    batches: dict[str, list[tuple[Grouped, Mask, Mask]]] = defaultdict(list)
    projected, strata = [], [np.zeros(0, np.intp)]
    for processed, fresh in selections:
        if (projection := processed.projection) and processed.frame:
            counted, unmatched = fresh[processed.positions], projection.unmatched
            summary.unmatched += int(unmatched[counted].sum())
            rare = np.zeros(len(counted), np.intp)
            if grouped := projection.grouped:
                batches[processed.frame].append((grouped, counted, projection.anomaly))
                rare = rare_kinds(grouped) * ~projection.anomaly
            projected.append(processed)
            strata.append(np.where(unmatched, UNMATCHED, rare) * counted)
    summary.groups = [sums for each in batches.items() for sums in group_sums(*each, random)]
    chosen, start = stratified(np.concatenate(strata), size, random), 0
    for processed in projected:
        end = start + len(processed.points)
        rows = np.flatnonzero(processed.placed)[chosen[(start <= chosen) & (chosen < end)] - start]
        if len(rows):
            ids = pick(processed.batch.ids, processed.decoded.rows[rows])
            summary.rare += map(Sampled, ids, processed.decoded.sample(rows), repeat(False))
        start = end


def times_by_partition(selections: Sequence[Selection]) -> dict[str, list[int]]:
    """The times of the fresh records that have one, in the order of reading."""
    found: dict[str, list[int]] = defaultdict(list)
    for selection in selections:
        processed, rows = selection.processed, selection.rows()
        times = pick(processed.times, rows)
        cuts = np.searchsorted(processed.decoded.rows[rows], processed.batch.starts).tolist()
        for part, start, end in zip(processed.batch.parts, cuts, cuts[1:], strict=False):
            found[str(part.partition or "")] += filter(None, times[start:end])
    return found


def _commonest_reason(selections: Sequence[Selection]) -> str | None:
    """Reasons that differ only in a number, such as a position, count as one."""
    reasons = [why for p in selections for at, why in p.processed.rejects.items() if p.fresh[at]]
    spaced = reasons[:: len(reasons) // _REASONS + 1]
    kinds = [re.sub(r"\d+", "", reason) for reason in spaced]
    return spaced[kinds.index(mode(kinds))] if spaced else None
