"""What the river transformers share: a sample of the stream, and a frame fitted to it."""

import math
import random
from abc import abstractmethod
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from river.base import MiniBatchTransformer
from river.utils.dataframe import into_frame, to_native_frame
from threadpoolctl import threadpool_limits

from kref.projection.fit import fit_frame
from kref.projection.placer import Placement
from kref.projection.projector import Projector
from kref.records.columns import LARGEST, Columns, Floats, as_category, as_number
from kref.records.names import natural
from kref.schemas.frame import Frame
from kref.schemas.record import Kind, Record
from kref.schemas.settings import Settings

SAMPLE = 2000
"""The most records that a frame is fitted to."""
FEW = 16
"""With so few records each one counts, and brings a refit."""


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
        self._seen = 0
        self._due = 0.0
        self._projector: Projector | None = None

    @abstractmethod
    def _view(self, placement: Placement) -> Floats:
        """The coordinates that this transformer gives."""

    @property
    def frame(self) -> Frame | None:
        """The frame in use, which a service can import. None until a field has been learnt."""
        return self._projector.frame if self._projector else None

    def learn_one(self, x: Mapping[Any, Any]) -> None:
        """Offer one record to the sample."""
        self._offer(x)
        self._refit_if_due()

    def learn_many(self, X: Any) -> None:
        """Offer a data frame, or a list of dicts, to the sample. A large one costs one fit."""
        batch = X if isinstance(X, Sequence) else into_frame(X)
        learn = self.learn_one if len(batch) <= FEW else self._offer
        for x in batch if isinstance(batch, Sequence) else batch.iter_rows(named=True):
            learn(x)
        self._refit_if_due()

    def transform_one(self, x: Mapping[Any, Any]) -> dict[Any, Any]:
        """One record's coordinates. They are all 0 until something has been learnt."""
        return dict(zip(self._outputs, self._place([x])[0].tolist(), strict=True))

    def transform_many(self, X: Any) -> Any:
        """A data frame of the same kind and index for a data frame, or a list for a list."""
        if isinstance(X, Sequence):
            return [dict(zip(self._outputs, row, strict=True)) for row in self._place(X).tolist()]
        table = into_frame(X)
        return to_native_frame(self._place(table), like=table, columns=self._outputs)

    def _place(self, batch: Sequence[Mapping[Any, Any]] | nw.DataFrame[Any]) -> Floats:
        projector = self._projector
        if projector is None:
            return np.zeros((len(batch), len(self._outputs)))
        if isinstance(batch, Sequence):
            columns = Columns.of([_record(x) for x in batch], projector.frame.kinds)
        else:
            columns = _table_columns(batch, projector.frame)
        return self._view(projector.place(columns)) + self._shift

    def _offer(self, x: Mapping[Any, Any]) -> None:
        self._seen += 1
        if len(self._sample) < min(SAMPLE, self.horizon):
            self._sample.append(_record(x))
        # Reservoir sampling, whose count stops at the horizon so that old records fade.
        elif (at := self._random.randrange(int(min(self._seen, self.horizon)))) < len(self._sample):
            self._sample[at] = _record(x)

    def _refit_if_due(self) -> None:
        if self._seen >= self._due and (kinds := self._kinds()):
            self._refit(kinds)
            held = self.refit_every is None and self._seen >= min(SAMPLE, self.horizon)
            wait = 1 if self._seen < FEW else min(self._seen, self.refit_every or self._seen)
            self._due = math.inf if held else self._seen + wait

    def _refit(self, kinds: dict[str, Kind]) -> None:
        old, columns = self._projector, Columns.of(self._sample, kinds)
        previous = old.frame if old else None
        # The matrices are small, and BLAS threads that spin between them make a fit much slower.
        with threadpool_limits(1, "blas"):
            frame = fit_frame(columns, self._settings, order=list(kinds), previous=previous)
        self._projector = Projector(frame)
        if old and self._fitted:
            # Fitted reference points may move far out. That adds about the same to every distance,
            # and a jump of fifty cloud radii would ruin whatever learns downstream.
            before, after = (self._view(p.place(columns)) for p in (old, self._projector))
            self._shift += np.median(before - after, axis=0)

    def _kinds(self) -> dict[str, Kind]:
        """A field is numeric if most of its values are numbers. Key order plays no part."""
        present = Counter(name for record in self._sample for name in record)
        if not present:
            return {}
        texts = Counter(
            name
            for record in self._sample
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


def _record(x: Mapping[Any, Any]) -> Record:
    """A copy that holds only numbers and text. NaN, None and other objects are missing."""
    if not hasattr(x, "items"):
        raise TypeError(
            f"expected a record as a dict of fields, but got {type(x).__name__}; "
            "put unnamed rows in a data frame"
        )
    plain = ((str(name), _plain(value)) for name, value in x.items())
    return {
        name: value
        for name, value in plain
        if (math.isfinite(value) if isinstance(value, float) else as_category(value) is not None)
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return float(value) if isinstance(value, Decimal) else value


def _table_columns(table: nw.DataFrame[Any], frame: Frame) -> Columns:
    """The frame's fields of a data frame. Columns of numbers are never visited in Python."""
    series = {str(column.name): column for column in table.iter_columns()}
    numbers = np.full((len(table), len(frame.numeric)), np.nan)
    for at, name in enumerate(frame.numeric):
        if name in series and series[name].dtype.is_numeric():
            numbers[:, at] = series[name].cast(nw.Float64).to_numpy()
        elif name in series:
            numbers[:, at] = [as_number(_plain(value)) for value in series[name].to_list()]
    numbers[abs(numbers) > LARGEST] = np.nan
    kinds: dict[str, Kind] = {name: "nominal" for name in frame.nominal if name in series}
    cells = zip(*(map(_plain, series[name].to_list()) for name in kinds), strict=True)
    records = [dict(zip(kinds, row, strict=True)) for row in cells] or [{}] * len(table)
    coded = Columns.of(records, kinds)
    return Columns(frame.numeric, numbers, coded.nominal, coded.codes, coded.categories)
