"""Looks inside a finding for a smaller slice than any series has, which holds all its change."""

import numpy as np
from msgspec.structs import replace

from kref.monitor.series.history import Records
from kref.monitor.series.leaves import BLAME, FAILURE, Names
from kref.monitor.slices import find_slices
from kref.schemas.record import CLUSTER
from kref.schemas.stored.series import Finding

_MOST = 0.85
"""The smaller slice must hold this share of the change."""
_LEAVES = 20_000


def narrowed(finding: Finding, records: Records, names: Names) -> Finding:
    """The same finding, or one about a part of its slice."""
    if CLUSTER in finding.slice:
        return finding
    layout, leaves = records.layout, records.leaves
    rate = finding.measure in ("failures", "flagged")
    skipped = {*finding.slice, *(layout.outcomes if finding.measure == "failures" else ())}
    columns = [at for at, field in enumerate(layout.fields) if field not in skipped]
    during = leaves.starts >= finding.start
    rows = records.within(finding.slice) & (leaves.starts < finding.end) & (during | (not rate))
    if finding.measure == "level" or finding.new or not columns or not (rows & during).any():
        return finding
    values = leaves.values[rows][:, columns]
    _, first, leaf = np.unique(values.sum(axis=1), return_index=True, return_inverse=True)
    counts, during = leaves.counts[rows], during[rows]
    totals = np.bincount(leaf, counts * during).astype(float)
    if rate:
        column = FAILURE if finding.measure == "failures" else BLAME
        observed = np.bincount(leaf, counts * (leaves.values[rows, column] != 0)).astype(float)
        usual = totals
    else:
        observed, usual = totals, np.bincount(leaf, counts * ~during).astype(float)
    if not (observed.any() and usual.any() and finding.observed) or len(first) > _LEAVES:
        return finding
    expected = usual / usual.sum() * observed.sum() * finding.expected / finding.observed
    codes = np.column_stack([np.unique(each, return_inverse=True)[1] for each in values[first].T])
    for best in find_slices(codes, observed, expected, totals if rate else None, most=1):
        if abs(best.observed - best.expected) >= _MOST * abs(observed.sum() - expected.sum()):
            hashes = values[first[best.leaves.argmax()], list(best.codes)].tolist()
            share = float(totals[best.leaves].sum() / totals.sum()) if rate else 1
            scale = finding.observed / float(observed.sum()) / share
            return replace(
                finding,
                slice=dict(sorted([*finding.slice.items(), *(names[each] for each in hashes)])),
                observed=best.observed * scale,
                expected=best.expected * scale,
                shown=(best.observed * scale, best.expected * scale),
                weight=finding.weight * share,
            )
    return finding
