"""HOV³ as the paper has it: Star Coordinates, with each axis weighted by a measure vector."""

from collections.abc import Callable

import numpy as np

from kref.records.columns import Floats
from kref.schemas.errors import SettingsError
from kref.schemas.measure import Statistic, parse_measure


def star_axes(width: int) -> Floats:
    """Unit axes in equal sectors, a row for each feature. The kth, from 1, is at 2πk / width."""
    angles = 2 * np.pi * np.arange(1, width + 1) / width
    return np.column_stack([np.cos(angles), np.sin(angles)])


def steer(axes: Floats, weights: Floats, degrees: Floats | float = 0.0) -> Floats:
    """Stretch each axis by its weight and turn it anticlockwise."""
    steered = (axes[:, 0] + 1j * axes[:, 1]) * weights * np.exp(1j * np.radians(degrees))
    return np.column_stack([steered.real, steered.imag])


def measure_vector(
    measure: str, features: Floats, arrange: Callable[[Floats], Floats] | None = None
) -> Floats:
    """A weight for each feature, from a measure such as `std^3*mean`.

    `arrange` may reorder a list of weights in the measure so that it matches the features.
    """
    try:
        factors = parse_measure(measure)
    except ValueError as error:
        raise SettingsError(f"--measure: {error}.") from None
    vector = np.ones(features.shape[1])
    for base, power in factors:
        if isinstance(base, str):
            weights = _STATISTICS[base](features)
        else:
            weights = arrange(np.array(base)) if arrange else np.array(base)
        if len(weights) != len(vector):
            raise SettingsError(
                f"--measure lists {len(weights)} weights for {len(vector)} features. "
                "Give one for each."
            )
        # A negative weight has no fractional power, so there it only keeps its sign.
        sign = 1.0 if power % 2 == 0 else np.sign(weights)
        vector *= sign * abs(weights) ** power
    return vector


def _variance(features: Floats) -> Floats:
    """The sample's, with n - 1, as in the paper."""
    return np.asarray(features.var(axis=0, ddof=min(1, len(features) - 1)))


def _variation(features: Floats) -> Floats:
    size = abs(features).mean(axis=0)
    return np.asarray(np.sqrt(_variance(features)) / np.where(size > 0, size, 1))


_STATISTICS: dict[Statistic, Callable[[Floats], Floats]] = {
    "std": lambda features: np.sqrt(_variance(features)),
    "var": _variance,
    "mean": lambda features: features.mean(axis=0),
    "median": lambda features: np.median(features, axis=0),
    "iqr": lambda features: np.ptp(np.percentile(features, [25, 75], axis=0), axis=0),
    "mad": lambda features: abs(features - features.mean(axis=0)).mean(axis=0),
    "cv": _variation,
}
