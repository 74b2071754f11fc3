"""Fits a baseline to a sample, and sets the score above which a record is flagged."""

import math
from collections.abc import Mapping

import numpy as np

from kref.projection.anomaly.checks import Checks, fit_model
from kref.projection.anomaly.suspects import find_suspects
from kref.projection.anomaly.tails import wander
from kref.records.columns import Columns, Floats, Mask
from kref.schemas.baseline import Baseline
from kref.schemas.settings.anomaly import AnomalySettings

_SURE = 2.0
"""A score this much above what the rate implies is flagged, however many the sample has."""
_UNSURE = 2.0
"""And this much more if the sample wanders, so that its high scores may be its own next levels."""
_TAIL = 0.03
"""The share of scores that the threshold is drawn from."""
_FOLDS = 3
_PERIODS = 6
"""The sample is cut into this many stretches of time, which are dealt out to the folds."""
_WIDE = 100
"""With more fields than this, one fold has to do, and half as many records are enough."""
_FEWEST_RECORDS, _ENOUGH_RECORDS = 100, 2000
"""Whatever the rate, calibration takes between these many records."""


def fit_baseline(
    columns: Columns,
    settings: AnomalySettings,
    *,
    seed: int,
    rates: Mapping[str, float] | None = None,
) -> Baseline:
    """Learn what is normal from a sample in stream order, of which a tenth may be anomalies.

    `rates` are the fields that are counters' rates, with what one count adds to each.
    """
    random = np.random.default_rng(seed)
    rate = settings.false_alarm_rate
    knee = _SURE - math.log(rate)
    enough = _ENOUGH_RECORDS // 2 if _wide(columns) else _ENOUGH_RECORDS
    calibrated = len(columns) >= min(max(0.8 / rate, _FEWEST_RECORDS), enough)
    in_order = columns.select(tuple(sorted(columns.numeric)), tuple(sorted(columns.nominal)))
    scored, normal = in_order, ~find_suspects(in_order, random)
    fields = fit_model(scored.take(normal), random, rates)
    threshold, background = knee, 0.0
    steady = not any(map(wander, columns.numbers.T))
    if calibrated:
        scores = _held_out(scored, normal, knee, random, rates)
        threshold = _threshold(scores, rate, knee if steady else knee + _UNSURE)
        spaced = scored.take(slice(None, None, len(scored) // _ENOUGH_RECORDS + 1))
        background = float(np.mean(Checks(fields, knee).score(spaced) > threshold))
    return Baseline(
        fields=fields,
        knee=knee,
        threshold=threshold,
        calibrated=calibrated,
        background=background,
        steady=steady,
    )


def _held_out(
    columns: Columns,
    normal: Mask,
    knee: float,
    random: np.random.Generator,
    rates: Mapping[str, float] | None,
) -> Floats:
    """Scores under models that saw neither the record nor, mostly, its neighbours in time."""
    fold = np.arange(len(columns)) * _PERIODS // len(columns) % _FOLDS
    scores = []
    for out in range(1 if _wide(columns) else _FOLDS):
        model = fit_model(columns.take(normal & (fold != out)), random, rates)
        scores.append(Checks(model, knee).score(columns.take(fold == out)))
    return np.concatenate(scores)


def _wide(columns: Columns) -> bool:
    return len(columns.numeric + columns.nominal) > _WIDE


def _threshold(scores: Floats, rate: float, highest: float) -> float:
    """Follow an exponential tail out to the rate, which is steadier than the few top scores.

    The margin is half a standard error. Scores past `highest` count as that: they may be real.
    """
    share = max(_TAIL, rate)
    scores = np.minimum(scores, highest)
    start = np.quantile(scores, 1 - share)
    tail = scores[scores >= start] - start
    # Where records repeat, most may tie with the start, and they are no part of the tail.
    count = min(len(tail), math.ceil(share * len(scores)))
    # Scores are surprises, so they thin out over about a nat even where the sample's are tied.
    decay = max(tail.sum() / count, 0.5) * (1 + 0.5 / math.sqrt(count))
    return min(float(start + decay * math.log(share / rate)), highest)
