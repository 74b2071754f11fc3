"""What the river transformers share: a sample of the stream, and a frame fitted to it."""

import math
import random
from abc import abstractmethod
from collections import Counter, deque
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from types import NoneType
from typing import Any, TypeGuard

import narwhals.stable.v2 as nw
import numpy as np
from river.base import MiniBatchTransformer
from river.utils.dataframe import into_frame, to_native_frame
from threadpoolctl import ThreadpoolController

from kref.projection.anomaly import fit_baseline
from kref.projection.chart import fit_chart
from kref.projection.features import Normaliser
from kref.projection.fitted.sample import Pairs
from kref.projection.placer import Placer
from kref.projection.traits import traits
from kref.records.columns import LARGEST, Columns, Floats, as_category, as_number
from kref.records.flat import field_counts
from kref.records.names import natural
from kref.schemas.frame import Chart, Frame, identified
from kref.schemas.record import Kind, Record
from kref.schemas.settings import Settings

SAMPLE = 2000
"""The most records that a frame is fitted to."""
_FEW = 16
"""A batch of no more records is learnt one by one."""
_CHECKED = 300
_DRIFT, _FALL = 0.1, 0.03
"""A refit is put off unless a field has drifted this far, or the quality has fallen."""

_TEXT, _PLAIN = frozenset({str}), frozenset({float, int, str, bool, NoneType})
_THREADS = ThreadpoolController()


class _Fit:
    """A chart, and the sample that it was fitted to."""

    def __init__(self, chart: Chart, sample: Columns, settings: Settings) -> None:
        self.chart, self.placer = chart, Placer(chart)
        self.sample, self._settings = sample, settings

    @cached_property
    def frame(self) -> Frame:
        """Only a service scores records, so the baseline waits until the frame is asked for."""
        baseline = fit_baseline(self.sample, self._settings, seed=self._settings.seed)
        return identified(Frame.of(self.chart, left_out={}, baseline=baseline))


class FrameLearner(MiniBatchTransformer):
    """Samples what it learns, and refits at set counts. Transforming changes nothing."""

    def __init__(
        self,
        settings: Settings,
        outputs: list[str],
        fitted: bool,
        fields: Sequence[Hashable] | None,
        nominal: Sequence[Hashable] | None,
        refit_every: int | None,
        horizon: int,
    ) -> None:
        if refit_every is not None and refit_every < 1:
            raise ValueError(f"refit_every: expected 1 or more, or None, but got {refit_every}")
        if horizon < 1:
            raise ValueError(f"horizon: expected 1 or more, but got {horizon}")
        if isinstance(fields, str) or isinstance(nominal, str):
            raise ValueError("fields and nominal: expected a list of names, but got one string")
        self.fields, self.nominal = fields, nominal
        self.refit_every, self.horizon = refit_every, horizon
        self._settings, self._outputs, self._fitted = settings, outputs, fitted
        self._shift = np.zeros(len(outputs))
        self._random = random.Random(settings.seed)
        self._sample: list[Record] = []
        self._newcomers: deque[Record] = deque(maxlen=_CHECKED)
        """The latest to join the full sample since the last fit."""
        self._seen = self._fitted_at = 0
        self._due = 0.0
        self._fit: _Fit | None = None

    @abstractmethod
    def _view(self, placer: Placer, features: Floats) -> Floats:
        """The coordinates that this transformer gives."""

    @property
    def frame(self) -> Frame | None:
        """The frame in use, which a service can import. None until a field has been learnt."""
        return self._fit.frame if self._fit else None

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        """Offer one record to the sample."""
        self._offer(x)
        self._refit_if_due()

    def learn_many(self, X: Any) -> None:
        """Offer a data frame, or a list of dicts, to the sample. A large one costs one fit."""
        batch = X if isinstance(X, Sequence) else into_frame(X)
        learn = self.learn_one if len(batch) <= _FEW else self._offer
        for x in batch if isinstance(batch, Sequence) else batch.iter_rows(named=True):
            learn(x)
        self._refit_if_due()

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, Any]:
        """One record's coordinates. They are all 0 until something has been learnt."""
        record = x if _is_plain(x) else _record(x)
        if self._fit is None:
            return dict.fromkeys(self._outputs, 0.0)
        placer = self._fit.placer
        point = self._view(placer, placer.normalise.one(record))
        shifted = point + self._shift if self._fitted else point
        return dict(zip(self._outputs, shifted.tolist(), strict=True))

    def transform_many(self, X: Any) -> Any:
        """A data frame of the same kind and index for a data frame, or a list for a list."""
        if isinstance(X, Sequence):
            return [dict(zip(self._outputs, row, strict=True)) for row in self._place(X).tolist()]
        table = into_frame(X)
        return to_native_frame(self._place(table), like=table, columns=self._outputs)

    def _place(self, batch: Sequence[Mapping[Any, Any]] | nw.DataFrame[Any]) -> Floats:
        if self._fit is None:
            return np.zeros((len(batch), len(self._outputs)))
        placer = self._fit.placer
        if isinstance(batch, nw.DataFrame):
            columns = _table_columns(batch, placer.normalise)
        else:
            columns = Columns.of(list(map(_record, batch)), placer.normalise.kinds)
        return self._view(placer, placer.normalise(columns)) + self._shift

    def _offer(self, x: Mapping[Any, Any]) -> None:
        self._seen += 1
        if len(self._sample) < min(SAMPLE, self.horizon):
            self._sample.append(_record(x))
        # Reservoir sampling, whose count stops at the horizon so that old records fade.
        elif (at := self._random.random() * min(self._seen, self.horizon)) < len(self._sample):
            self._sample[int(at)] = record = _record(x)
            self._newcomers.append(record)

    def _refit_if_due(self) -> None:
        if self._seen < self._due:
            return
        if not self._still_true():
            if not (kinds := self._kinds(self._sample)):
                return
            self._refit(kinds)
        held = self.refit_every is None and self._seen >= min(SAMPLE, self.horizon)
        wait = min(self._seen, self.refit_every or self._seen)
        self._due = math.inf if held else self._seen + wait

    def _still_true(self) -> bool:
        """Whether the records sampled since the last fit are like those in it."""
        fit, records = self._fit, list(self._newcomers)
        recent = self._seen - self._fitted_at < self.horizon and self._settings.scaling == "robust"
        if not (fit and recent and len(fit.sample) == SAMPLE and len(records) >= _CHECKED / 3):
            return False
        if (kinds := self._kinds(records)) != fit.placer.normalise.kinds:
            return False
        new, old = Columns.of(records, kinds), fit.sample.take(slice(None, None, 4))
        chance = math.sqrt(1 / len(new) + 1 / len(old))
        if traits(new, old, bins=False)[0].separation > max(_DRIFT, 1.9 * chance):
            return False
        now, then = (self._quality(fit.placer, columns) for columns in (new, old))
        return now >= then - max(_FALL, 2 * (1 - then**2) * chance)

    def _quality(self, placer: Placer, columns: Columns) -> float:
        features = placer.normalise(columns)
        pairs = Pairs(features, self._settings.distance, most=10 * _CHECKED)
        return pairs.pearson(self._view(placer, features))

    def _refit(self, kinds: dict[str, Kind]) -> None:
        old, columns = self._fit, Columns.of(self._sample, kinds)
        previous = old.chart if old else None
        # The matrices are small, and BLAS threads that spin between them make a fit much slower.
        with _THREADS.limit(limits=1, user_api="blas"):
            chart = fit_chart(columns, self._settings, order=list(kinds), previous=previous)
        self._fit, self._fitted_at = _Fit(chart, columns, self._settings), self._seen
        self._newcomers.clear()
        if old and self._fitted:
            # Only the mix has an offset to hold its cloud in place, and a jump would ruin whatever
            # learns downstream.
            placers = old.placer, self._fit.placer
            before, after = (self._view(each, each.normalise(columns)) for each in placers)
            self._shift += np.median(before - after, axis=0)

    def _kinds(self, records: Sequence[Record]) -> dict[str, Kind]:
        """A field is numeric if most of its values are numbers. Key order plays no part."""
        present = field_counts(records)
        if not present:
            return {}
        texts = Counter(
            name
            for record in records
            for name, value in record.items()
            if isinstance(value, str) and math.isnan(as_number(value))
        )
        commonest = sorted(present, key=lambda name: (-present[name], name))
        names = _names(self.fields) or sorted(commonest[: self._settings.max_fields], key=natural)
        codes = set(_names(self.nominal))
        return {
            name: "nominal" if name in codes or 2 * texts[name] > present[name] else "numeric"
            for name in names
        }


def _names(given: Sequence[Hashable] | None) -> list[str]:
    """A data frame's columns may be given, and those have no truth value."""
    return [] if given is None else list(map(str, given))


def _is_plain(x: Any) -> TypeGuard[Record]:
    """Whether `_record` would leave out only what counts as missing anyway."""
    return (
        type(x) is dict
        and _TEXT.issuperset(map(type, x))
        and _PLAIN.issuperset(map(type, x.values()))
    )


def _record(x: Mapping[Any, Any]) -> Record:
    """A copy that holds only numbers and text. NaN, None and other objects are missing."""
    if not hasattr(x, "items"):
        raise TypeError(
            f"expected a record as a dict of fields, but got {type(x).__name__}; "
            "put unnamed rows in a data frame"
        )
    return {
        str(name): value
        for name, given in x.items()
        if (value := given if type(given) is float and math.isfinite(given) else _usable(given))
        is not None
    }


def _usable(value: Any) -> Any:
    value = _plain(value)
    return None if as_category(value) is None else value


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return float(value) if isinstance(value, Decimal) else value


def _table_columns(table: nw.DataFrame[Any], fields: Normaliser) -> Columns:
    """These fields of a data frame. Columns of numbers are never visited in Python."""
    series = {str(column.name): column for column in table.iter_columns()}
    numbers = np.full((len(table), len(fields.numeric)), np.nan)
    for at, name in enumerate(fields.numeric):
        if name in series and series[name].dtype.is_numeric():
            numbers[:, at] = series[name].cast(nw.Float64).to_numpy()
        elif name in series:
            numbers[:, at] = [as_number(_plain(value)) for value in series[name].to_list()]
    numbers[abs(numbers) > LARGEST] = np.nan
    kinds: dict[str, Kind] = {name: "nominal" for name in fields.nominal if name in series}
    cells = zip(*(map(_plain, series[name].to_list()) for name in kinds), strict=True)
    records = [dict(zip(kinds, row, strict=True)) for row in cells] or [{}] * len(table)
    coded = Columns.of(records, kinds)
    return Columns(fields.numeric, numbers, coded.nominal, coded.codes, coded.categories)
