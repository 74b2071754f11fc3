"""How regularly each count's records come, which tells silence from an ordinary gap."""

import numpy as np

from kref.monitor.series.arrays import PerSeries, Reals, zeros
from kref.monitor.series.families import TINY
from kref.records.columns import Mask

FEWEST_REPORTS = 5
"""Records cannot be missed until they have come in this many windows."""
_REGULAR = 0.12
"""The dispersion of the most regular of reporters."""
_MEMORY, _GAP_MEMORY = 200, 5000
"""In reports."""


class Gaps(PerSeries):
    """A report is a window with records. A gap is measured in the records that were due in it."""

    def __init__(self, size: int) -> None:
        self.reports = zeros(size)
        self.due = zeros(size)
        self.empty = zeros(size)
        """The windows in the present gap."""
        self.longest = zeros(size)
        self.dispersion = zeros(size) + 1
        """Of a report's records, against those due since the last. By chance alone it is 1."""
        self.clump = zeros(size)
        """How many records come at once after a gap. A clump is one event, and not many."""

    def observe(
        self, count: Reals, due: Reals, expected: Reals, seen: Mask, normal: Mask, new: Mask
    ) -> None:
        """`due` is the least that is usual. A series that is not `normal` learns only of gaps."""
        came, owed = count > 0, self.due + due
        learnt = came & normal
        self.reports += learnt
        memory = np.minimum(self.reports, _MEMORY)
        usual = owed * expected / np.maximum(due, TINY)
        off = np.where(due > 0, 2 * (count - usual) ** 2 / np.maximum(count + usual, 1), 1)
        self.dispersion += learnt / (memory + 3) * (off - self.dispersion)
        clump = np.minimum(count * self.due / (owed + TINY), 2 * self.clump + 1)
        np.copyto(clump, count, where=new)
        self.clump += learnt / np.maximum(memory - 1, 1) * (clump - self.clump)
        gap = np.where(normal, self.due, np.minimum(self.due, 2 * self.longest + 1))
        self.longest -= self.longest * came / _GAP_MEMORY
        np.maximum(self.longest, gap * came, out=self.longest)
        self.due[:], self.empty[:] = owed * ~came, (self.empty + seen) * ~came

    def regularity(self) -> Reals:
        """The dispersion that a gap is judged by."""
        return np.maximum(self.dispersion, _REGULAR)

    def silence(self, most: float, long: bool) -> Reals:
        """The evidence of silence: up to `most` for each window, and for each longest gap.

        A `long` window is enough by itself for a busy series that has never had a gap.
        """
        overdue = self.due - self.longest
        missed = np.minimum(overdue / (self.longest + TINY), self.empty)
        evidence = np.minimum(overdue / self.regularity(), most * missed)
        sure = overdue / np.maximum(self.dispersion, 1) / 2 * (self.longest == 0)
        return np.asarray(np.maximum(evidence, sure) if long else evidence)
