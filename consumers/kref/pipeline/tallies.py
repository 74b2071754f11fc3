"""Adds records up by window and slice, for the leader's series."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from kref.records.batch import pick
from kref.records.columns import MISSING, Coder, Columns, Floats, Indices, Mask, as_category
from kref.records.failures import Failures
from kref.records.points import Points
from kref.records.rows import distinct_rows
from kref.schemas.frame import Frame, NominalField
from kref.schemas.record import CLUSTER
from kref.schemas.tally import FINEST_WINDOW, Layout, Tally

_FIELDS = 8
"""Besides kinds, entities and outcomes. Each one more multiplies the leaves that a window has."""
_VALUES = 1000
"""A field with more values slices the stream too thinly, unless it tells groups apart."""
_CLEARLY = 2
"""Only anomalies this far past the threshold make a burst. A frame that lags the time of day flags
many records narrowly, and the levels, which know the hour, judge those better."""
_FARTHEST = 2**50
"""In milliseconds from 1970. A wrong time can be anything, and must not overflow."""


@dataclass(frozen=True)
class Tallier:
    """Adds up the records that one frame has projected."""

    layout: Layout
    failures: Failures
    least_score: float = 0

    @classmethod
    def of(cls, frame: Frame, failures: Failures) -> "Tallier":
        """All the frame's numbers, by its groups and by the fields with the fewest values."""
        outcomes = [
            f for f, kind in frame.kinds.items() if failures.rules(f, numeric=kind == "numeric")
        ]
        sizes = {f.name: len(f.categories) for f in frame.fields if isinstance(f, NominalField)}
        always = {*frame.groups.names, *outcomes}.intersection(frame.nominal)
        others = [name for name, size in sizes.items() if name not in always and size <= _VALUES]
        # A template comes first, and a field that has had one value so far comes last.
        others.sort(key=lambda name: (not name.endswith(".template"), sizes[name] < 2, sizes[name]))
        clusters = tuple(str(id) for id in sorted(cluster.id for cluster in frame.clusters))
        layout = Layout(
            window=FINEST_WINDOW,
            fields=tuple(sorted({*always, *others[:_FIELDS]})) + (CLUSTER,) * bool(clusters),
            kinds=frame.groups.kinds,
            entities=frame.groups.entities,
            outcomes=tuple(outcomes),
            numbers=frame.numeric,
            clusters=clusters,
        )
        return cls(layout, failures, frame.baseline.threshold + _CLEARLY)

    def failed(self, columns: Columns) -> Mask:
        """Which records are failures."""
        return np.asarray(_failed(self.layout.outcomes, self.failures, columns)[1] != MISSING)

    def __call__(
        self, columns: Columns, times: Floats, flagged: Indices, anomalies: Points, window: int
    ) -> Tally:
        """`flagged` has each anomaly's row. A record whose time is NaN is left out."""
        if not (timed := ~np.isnan(times)).all():
            kept = np.flatnonzero(timed[flagged])
            rows, anomalies = np.cumsum(timed)[flagged[kept]] - 1, anomalies.take(kept)
            return self(columns.take(timed), times[timed], rows, anomalies, window)
        layout, scores = replace(self.layout, window=window), anomalies.columns.get("score", [])
        clear, blamed = np.flatnonzero(np.greater_equal(scores, self.least_score)), Coder(None)
        blame = np.full(len(columns), MISSING)
        blame[flagged[clear]] = blamed.codes(pick(anomalies.leading_fields(), clear))

        sliced = columns.select(layout.numbers, layout.fields)
        ways, failed = _failed(layout.outcomes, self.failures, columns)
        windows = times.clip(-_FARTHEST, _FARTHEST).astype(np.intp) // window
        first, leaves = distinct_rows([windows, *sliced.codes.T, failed, blame])
        counts, width, numbers = np.bincount(leaves), len(layout.numbers), sliced.numbers.ravel()
        cell = np.arange(len(counts) * width).reshape(len(counts), width).take(leaves, 0).ravel()
        present = counts.repeat(width)
        if (unknown := np.isnan(numbers)).any():
            cell, numbers = cell[~unknown], numbers[~unknown]
            present = np.bincount(cell)
        cells = np.flatnonzero(present)
        sums = [np.bincount(cell, each)[cells] for each in (np.cbrt(numbers), numbers)]

        # The strongest anomaly for each window and field is kept as an example.
        ranked = np.argsort(scores, kind="stable")
        ranked = ranked[blame[flagged[ranked]] != MISSING]
        causes = windows[flagged[ranked]] * len(blamed.distinct) + blame[flagged[ranked]]
        strongest = list(dict(zip(causes.tolist(), ranked.tolist(), strict=True)).values())
        in_order = np.array(sorted(strongest), np.intp)
        points = dict(zip(in_order.tolist(), anomalies.take(in_order).structs(), strict=True))
        codes = np.column_stack([sliced.codes[first], failed[first], blame[first]])
        return Tally(
            layout=layout,
            values=[list(values) for values in sliced.categories],
            failures=ways,
            blamed=blamed.distinct,
            starts=(windows[first] * window).astype("<i8").tobytes(),
            codes=codes.astype("<i4").tobytes(),
            counts=counts.astype("<i4").tobytes(),
            cells=cells.astype("<i4").tobytes(),
            present=present[cells].astype("<i4").tobytes(),
            sums=np.column_stack(sums).astype("<f8").tobytes(),
            examples=[(int(leaves[flagged[at]]), points[at]) for at in strongest],
        )


def _failed(
    outcomes: Sequence[str], failures: Failures, columns: Columns
) -> tuple[list[tuple[str, str]], Indices]:
    """The ways in which records failed, and each record's way or MISSING. The first field wins."""
    ways: dict[tuple[str, str], int] = {}
    failed = np.full(len(columns), MISSING)
    for field in outcomes:
        values: Sequence[str | None]
        if field in columns.numeric:
            numbers = columns.numbers[:, columns.numeric.index(field)]
            distinct, codes = np.unique(numbers, return_inverse=True)
            values = list(map(as_category, distinct.tolist()))
        else:
            at = columns.nominal.index(field)
            values, codes = [*columns.categories[at], None], columns.codes[:, at]
        verdicts = (value and failures.judge(field, value) for value in values)
        table = [ways.setdefault((field, v[0]), len(ways)) if v else MISSING for v in verdicts]
        failed = np.where(failed == MISSING, np.array(table, np.intp)[codes], failed)
    return list(ways), failed
