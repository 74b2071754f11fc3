"""Fitting a baseline to a sample."""

import numpy as np

from kref.projection.columns import Columns, Floats
from kref.schemas.baseline import Baseline
from kref.schemas.settings.anomaly import AnomalySettings


def fit_baseline(
    columns: Columns, kref: Floats, settings: AnomalySettings, *, seed: int
) -> Baseline:
    """Learn what is normal from a sample and its kRef coordinates."""
    numbers = np.nan_to_num(columns.numbers)
    centre = np.median(numbers, axis=0)
    spread = np.median(np.abs(numbers - centre), axis=0) * 1.5 + 1e-9
    return Baseline(
        numeric=columns.numeric,
        nominal=columns.nominal,
        centre=centre.tolist(),
        spread=spread.tolist(),
        threshold=5.0,
        calibrated=len(columns) * settings.false_alarm_rate >= 1,
    )
