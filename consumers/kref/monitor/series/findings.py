"""Reads findings from the series: episodes out of range, and values that are new."""

import math
from collections.abc import Iterator

import numpy as np

from kref.monitor.series.arrays import DAY
from kref.monitor.series.catalogue import UNKNOWN
from kref.monitor.series.detector import Detector
from kref.monitor.series.episodes import EXPECTED, OBSERVED, PLAIN, SPAN, WEIGHT
from kref.monitor.series.forecast import WARM_UP
from kref.monitor.series.series import PROBATION, Series
from kref.monitor.series.table import Table
from kref.records.columns import Floats, Indices
from kref.records.names import words
from kref.schemas.stored.series import Finding
from kref.schemas.tally import UNTIMED_WINDOW

_AT_ONCE = 200
"""Of each table's episodes that have no incident yet, the strongest. The rest wait their turn."""
_NOVELTY = 5
"""A new value is reported with this evidence, in nats, that it is not just a rare one."""
_SETTLED = 3
"""A field that has lately gained more values than this is always gaining them."""
_GONE = 10
"""A new value has gone after this many of its gaps, each taken as two windows at least."""
_RELEASES = {"version", "release", "build", "revision", "commit", "sha", "image", "variant"}


def episodes(series: Series, now: int) -> Iterator[Finding]:
    """The series that are out of range and belong to no incident."""
    for table in series.counts, series.levels:
        state, idle = table.detector.episodes, table.detector.runs.idle
        if state.side.any():
            slots = np.flatnonzero((state.side != 0) & (table.catalogue.incidents == 0))
            for slot in slots[np.argsort(-_evidence(table, slots), kind="stable")[:_AT_ONCE]]:
                finding = _blank(series, table, slot, rise=bool(state.side[slot] > 0), new=False)
                _read_episode(finding, table, slot, now)
                spans = state.totals[SPAN, slot] + state.tail[SPAN, slot] + idle[slot]
                finding.start = now - _rounded(spans)
                yield finding


def novelties(series: Series, now: int, length: int) -> Iterator[Finding]:
    """Values that were never seen in a field that seldom gains any, and have now come again."""
    table, catalogue = series.counts, series.counts.catalogue
    slots = series.newcomers(now - max(PROBATION, WARM_UP * length), length)
    if not len(slots):
        return
    single = (catalogue.values[1, slots] == 0) & (catalogue.seen[slots] == now)
    for slot in slots[single & ~catalogue.announced[slots]][:_AT_ONCE]:
        finding = _blank(series, table, slot, rise=True, new=True)
        _read_novelty(finding, series, slot, now, length)
        if finding.evidence >= _NOVELTY:
            catalogue.announced[slot] = True
            cut, born = catalogue.cuts[slot], int(catalogue.born[slot])
            since = born - min((born - series.cut_born[cut]) // 2, DAY)
            lately = (catalogue.born >= since) & (catalogue.born < born) & (catalogue.cuts == cut)
            if lately.sum() <= _SETTLED:
                yield finding


def refresh(finding: Finding, series: Series, now: int, length: int) -> None:
    """Bring an open finding up to date."""
    table = series.table(finding.measure)
    slot = slot_of(finding, table)
    if slot == UNKNOWN:
        finding.open = False
    elif finding.new:
        _read_novelty(finding, series, slot, now, length)
    elif table.detector.episodes.totals[WEIGHT, slot]:
        _read_episode(finding, table, slot, now)
        finding.open = bool(table.detector.episodes.side[slot])
    else:
        finding.open = False


def slot_of(finding: Finding, table: Table[Detector]) -> int:
    return int(table.find(np.array([finding.key], np.uint64))[0])


def is_turnover(finding: Finding, series: Series, length: int) -> bool:
    """Whether a count changed only because one value is taking another's place, as in a deploy."""
    if finding.measure != "count" or not finding.slice:
        return False
    if any(words(field)[-1] in _RELEASES for field in finding.slice):
        return True
    table = series.counts
    slot = slot_of(finding, table)
    young = series.newcomers(finding.start - 2 * PROBATION, length)
    if finding.rise:
        return slot in young
    young = young[(table.catalogue.cuts[young] == table.catalogue.cuts[slot]) & (young != slot)]
    rates = table.detector.forecast.means[0, young] / (finding.expected - finding.observed)
    return bool(np.any((rates > 1 / 4) & (rates < 4)))


def _blank(series: Series, table: Table[Detector], slot: int, *, rise: bool, new: bool) -> Finding:
    catalogue = table.catalogue
    key, values = int(catalogue.keys[slot]), catalogue.values[:, slot].tolist()
    measure = series.cuts[catalogue.cuts[slot]].measure
    return Finding(
        key=key,
        measure=measure,
        number=series.names[(key - sum(values)) % 2**64][0] if measure == "level" else None,
        slice=dict(series.names[value] for value in values if value),
        rise=rise,
        start=int(catalogue.born[slot]),
        end=0,
        observed=0,
        expected=0,
        shown=(0, 0),
        weight=0,
        evidence=0,
        open=True,
        root=False,
        new=new,
    )


def _evidence(table: Table[Detector], slots: Indices) -> Floats:
    """Of each episode at its own size, against what was expected."""
    detector = table.detector
    episode = detector.episodes.totals[:, slots].astype(float)
    observed, expected = episode[[OBSERVED, EXPECTED]] / episode[WEIGHT]
    expected = detector.family.possible(expected, detector.forecast.weights[1, slots])
    evidence = detector.family.evidence(observed, episode[WEIGHT], expected, observed)
    return np.asarray(evidence / detector.episodes.dispersion[slots], float)


def _read_episode(finding: Finding, table: Table[Detector], slot: int, now: int) -> None:
    state, idle = table.detector.episodes, table.detector.runs.idle
    totals = state.totals[:, slot].tolist()
    finding.weight = totals[WEIGHT]
    finding.observed = totals[OBSERVED] / finding.weight
    finding.expected = totals[EXPECTED] / finding.weight
    finding.shown = finding.observed, finding.expected
    if finding.measure == "level":
        skew = table.detector.skew_of(slot)
        finding.shown = totals[PLAIN] / finding.weight, finding.expected**3 + skew
    finding.evidence = float(_evidence(table, np.array([slot]))[0])
    finding.end = now - _rounded(state.tail[SPAN, slot] + idle[slot])


def _read_novelty(finding: Finding, series: Series, slot: int, now: int, length: int) -> None:
    """A value that was unseen for a time T comes again within t with a chance of about t / T."""
    catalogue, forecast = series.counts.catalogue, series.counts.detector.forecast
    finding.end = int(catalogue.seen[slot])
    span = max(finding.end - finding.start, length)
    if finding.end == now:
        finding.weight, finding.observed = span / 1000, float(forecast.means[1, slot])
    finding.shown = finding.observed, 0
    records = max(finding.observed * finding.weight, 1)
    unseen = max(finding.start - series.cut_born[catalogue.cuts[slot]], 1)
    finding.evidence = (records - 1) * math.log(1 + unseen / span)
    finding.open = now - finding.end <= _GONE * max(span / records, 2 * length)


def _rounded(span: float) -> int:
    """Single precision blurs a long span a little. Windows are all multiples of the untimed one."""
    return round(span / UNTIMED_WINDOW) * UNTIMED_WINDOW
