"""The series of one family: their names, their detector, and the limit on their number."""

import zlib
from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from kref.monitor.series.arrays import Keys, PerSeries, Reals, packed, unpacked
from kref.monitor.series.catalogue import UNKNOWN, Catalogue, Lookup
from kref.monitor.series.charts import Trail
from kref.monitor.series.detector import Detector
from kref.records.columns import Indices
from kref.schemas.stored.series import Arrays, StoredSeries

Judge = TypeVar("Judge", bound=Detector, covariant=True)

_REPEATS, _SPARED = 32, 12
"""After this many equal windows with no evidence of a change, one in so many more is judged."""


class Table(Generic[Judge]):
    """Slots are handed out in the order of cuts and keys, so a replay fills the same ones."""

    def __init__(self, detector: Judge, stored: StoredSeries | None = None) -> None:
        self.catalogue, self.detector = Catalogue(0), detector
        self.trail = Trail(stored.trail if stored else None)
        self._mark, self._repeats = stored.repeats if stored else (0, 0)
        if stored:
            self.detector.hour = stored.hour
            for name, part in self._parts().items():
                part.load(stored.arrays[name])
        self.find = Lookup(self.catalogue.keys)

    def __len__(self) -> int:
        return self.find.size

    @property
    def slots(self) -> int:
        return len(self.catalogue.keys)

    def stored(self) -> StoredSeries:
        arrays = {name: packed(vars(part)) for name, part in self._parts().items()}
        return StoredSeries(
            self.detector.hour, arrays, self.trail.stored(), (self._mark, self._repeats)
        )

    def observe(self, start: int, end: int, sums: Reals) -> None:
        """Judge a window, unless it only repeats a long run of others, as regular reports do."""
        mark = zlib.crc32(sums.data) ^ (end - start)
        self._repeats, self._mark = (self._repeats + 1) * (mark == self._mark), mark
        if self._repeats > _REPEATS and self._repeats % _SPARED:
            self.trail.add(end, next(reversed(self.trail.windows.values())))
            return
        rows = self.detector.observe(start, end, sums, len(self))
        if news := np.count_nonzero(rows[0]):
            self.trail.add(end, rows)
        if self._repeats and not (news and self.detector.quiet):
            self._repeats = 0

    def save(self, slots: Indices) -> Arrays:
        """All that these series would lose by learning afresh."""
        return {
            name: packed({key: array[..., slots] for key, array in vars(part).items()})
            for name, part in self._parts().items()
            if part is not self.detector.seasons
        }

    def restore(self, saved: Arrays) -> None:
        """Put back what `save` gave, for the series that are still there."""
        slots = self.find(unpacked(saved["catalogue"]["keys"]))
        known = slots != UNKNOWN
        for name, arrays in saved.items():
            for key, array in arrays.items():
                if key != "seen":
                    held = getattr(self._parts()[name], key)
                    held[..., slots[known]] = unpacked(array)[..., known]

    def enter(
        self,
        keys: Keys,
        describe: Callable[[Indices], tuple[Indices, Keys]],
        now: int,
        room: int,
    ) -> tuple[Indices, Indices, int]:
        """Each distinct key's slot, the slots that are new, and how many there was no room for.

        `describe` gives the cuts and the values behind some positions in `keys`.
        """
        slots = self.find(keys)
        unknown = (slots == UNKNOWN).nonzero()[0]
        if not len(unknown) or room <= 0:
            return slots, unknown[:0], len(unknown)
        cuts, values = describe(unknown)
        taken = np.argsort(cuts, kind="stable")[:room]
        if (needed := len(self) + len(taken)) > self.slots:
            for part in self._parts().values():
                part.grow(needed + min(needed // 32, room - len(taken)))
        catalogue = self.catalogue
        new = np.flatnonzero(catalogue.keys == 0)[: len(taken)]
        for part in self._parts().values():
            part.clear(new)
        catalogue.keys[new], catalogue.cuts[new] = keys[unknown[taken]], cuts[taken]
        catalogue.values[:, new], catalogue.born[new] = values[taken].T, now
        self.find = Lookup(catalogue.keys)
        slots[unknown[taken]] = new
        return slots, new, len(unknown) - len(taken)

    def remove(self, slots: Indices) -> None:
        for part in self._parts().values():
            part.clear(slots)
        self.find = Lookup(self.catalogue.keys)

    def _parts(self) -> dict[str, PerSeries]:
        return {"catalogue": self.catalogue, **self.detector.parts}
