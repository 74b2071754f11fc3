"""Generated traffic of a shop, as columns, and a way to play it straight to the series.

No frame is fitted, so no record is flagged: whatever is found is found by counts and sums.
"""

import dataclasses

import numpy as np
from msgspec.structs import astuple
from scipy.signal import lfilter

from kref.monitor.series import Incidents
from kref.pipeline.tallies import Tallier
from kref.records.columns import Columns
from kref.records.failures import Failures
from kref.records.points import Points
from kref.schemas.point import Point, Reason
from kref.schemas.settings import Settings
from kref.schemas.tally import FINEST_WINDOW, Layout

START = 1_772_409_600_000
"""A Monday's midnight."""
SHARES = {
    "app": {"android": 0.3, "browser": 0.45, "ios": 0.25},
    "build": {"b41": 0.5, "b42": 0.5, "b43": 0},
    "page": {"basket": 0.15, "home": 0.4, "item": 0.35, "pay": 0.1},
    "result": {"error": 0.01, "ok": 0.99},
    "site": {"lima": 0.2, "oslo": 0.35, "pune": 0.25, "reno": 0.2},
}
_PAGE_MS = np.array([90, 20, 45, 300])


@dataclasses.dataclass
class Traffic:
    """Records in the order of their times. Its methods put faults in; their times are seconds."""

    times: np.ndarray
    columns: Columns
    random: np.random.Generator
    entities: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    flagged: dict[int, Point] = dataclasses.field(default_factory=dict)

    def rows(self, start, end, **slice):
        rows = (self.times >= START + 1000 * start) & (self.times < START + 1000 * end)
        for field, value in slice.items():
            column, code = self._place(field, value)
            rows &= self.columns.codes[:, column] == code
        return rows

    def some(self, rows, share):
        return rows & (self.random.random(len(rows)) < share)

    def set(self, rows, field, value):
        column, code = self._place(field, value)
        self.columns.codes[rows, column] = code

    def scale(self, rows, number, factor):
        self.columns.numbers[rows, self.columns.numeric.index(number)] *= factor

    def flag(self, rows, number):
        why = [Reason(number, None, [], 1)]
        for row in np.flatnonzero(rows).tolist():
            self.flagged[row] = Point(str(row), "", [], [], 30, True, int(self.times[row]), why)

    def keep(self, rows):
        self.times, self.columns = self.times[rows], self.columns.take(rows)

    def tally(self, rows, window=FINEST_WINDOW):
        failures, columns = Failures(), self.columns
        layout = Layout(
            window=window,
            fields=columns.nominal,
            kinds=self.kinds,
            entities=self.entities,
            outcomes=tuple(filter(failures.rules, columns.nominal)),
            numbers=columns.numeric,
        )
        times = self.times[rows].astype(float)
        numbers = enumerate(np.arange(len(self.times))[rows].tolist()) if self.flagged else ()
        flagged = {at: self.flagged[row] for at, row in numbers if row in self.flagged}
        fields = zip(*map(astuple, flagged.values()), strict=True)
        anomalies = Points(dict(zip(Point.__struct_fields__, map(list, fields), strict=False)))
        at = np.array(list(flagged), np.intp)
        return Tallier(layout, failures)(columns.take(rows), times, at, anomalies, window)

    def play(self, incidents=None, step=4000, finish=True):
        """Every incident in its final state, by id."""
        incidents, found = incidents or Incidents(Settings()), {}
        for at in range(0, len(self.times), step):
            rows = slice(at, at + step)
            incidents.absorb([self.tally(rows, incidents.window)])
            found |= {each.id: each for each in incidents.advance(int(self.times[rows][-1]))}
        found |= {each.id: each for each in (incidents.finish() if finish else ())}
        return [found[id] for id in sorted(found)]

    def _place(self, field, value):
        column = self.columns.nominal.index(field)
        return column, self.columns.categories[column].index(value)


def shop(rate, seconds, seed=0, season=0.4):
    """`rate` records a second on average, with a daily season, and demand that wanders by 8%."""
    random = np.random.default_rng(seed)
    steps = 2000
    edges = np.linspace(0, seconds, steps + 1)
    demand = 1 + 0.08 * _wander(random, steps) - season * np.cos(edges[:-1] * 2 * np.pi / 86_400)
    step = np.repeat(np.arange(steps), random.poisson(rate * seconds / steps * demand))
    times = np.sort(START + 1000 * (edges[step] + random.random(len(step)) * seconds / steps))
    codes = np.column_stack(
        [random.choice(len(v), len(step), p=list(v.values())) for v in SHARES.values()]
    )
    usual_ms = _PAGE_MS[codes[:, 2]] * (1 + 0.05 * _wander(random, steps)[step])
    numbers = np.column_stack(
        [usual_ms * random.lognormal(0, 0.5, len(step)), random.lognormal(3, 1, len(step))]
    )
    categories = tuple(map(tuple, SHARES.values()))
    columns = Columns(("wait_ms", "basket_eur"), numbers, tuple(SHARES), codes, categories)
    return Traffic(times.astype(np.int64), columns, random)


def fleet(hosts, numbers, period, seconds, seed=0):
    """Hosts in four sites that each report these many steady numbers every `period` seconds."""
    random = np.random.default_rng(seed)
    host = np.tile(np.arange(hosts), seconds // period)
    times = START + np.arange(len(host)) * 1000 * period // hosts
    levels = random.uniform(20, 60, (hosts, numbers))[host]
    columns = Columns(
        tuple(f"gauge{n}" for n in range(numbers)),
        levels * random.normal(1, 0.02, levels.shape),
        ("host", "site"),
        np.column_stack([host, host % 4]),
        (tuple(f"h{n}" for n in range(hosts)), tuple(SHARES["site"])),
    )
    return Traffic(times, columns, random, entities=("host",))


def _wander(random, steps):
    keep = 0.98
    return lfilter([np.sqrt(1 - keep**2)], [1, -keep], random.normal(size=steps))
