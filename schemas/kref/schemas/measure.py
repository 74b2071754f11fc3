"""How a HOV³ measure is spelt: statistics and lists of weights, raised and multiplied."""

import math
from typing import Literal, NamedTuple, cast, get_args

Statistic = Literal["std", "var", "mean", "median", "iqr", "mad", "cv"]
STATISTICS: tuple[Statistic, ...] = get_args(Statistic)

HIGHEST_POWER = 16


class Factor(NamedTuple):
    """A statistic of each feature, or a weight for each, raised to a power."""

    base: Statistic | tuple[float, ...]
    power: float


def parse_measure(text: str) -> list[Factor]:
    """The factors of a measure such as `std^3*mean` or `[1,0.5,2]^2`. Raises ValueError."""
    return [_parse_factor(part.strip()) for part in text.replace("**", "^").split("*")]


def parse_numbers(text: str) -> tuple[float, ...]:
    """Finite numbers with commas between, in brackets or not. Raises ValueError."""
    try:
        numbers = tuple(float(part) for part in text.strip().strip("[]()").split(","))
        if all(map(math.isfinite, numbers)):
            return numbers
    except ValueError:
        pass
    raise ValueError(f"expected numbers with commas between, such as 0.1,0.9,0, but got {text!r}")


def _parse_factor(text: str) -> Factor:
    base, raised, exponent = (part.strip() for part in text.partition("^"))
    try:
        power = float(exponent) if raised else 1.0
    except ValueError:
        power = math.nan
    if not 0 < power <= HIGHEST_POWER:
        raise ValueError(f"expected a power above 0 and up to {HIGHEST_POWER} in {text!r}")
    if base.lower() in STATISTICS:
        return Factor(cast(Statistic, base.lower()), power)
    try:
        weights = parse_numbers(base)
    except ValueError:
        raise ValueError(
            f"expected one of {', '.join(STATISTICS)}, or weights such as [1,0.5,2], "
            f"but got {base!r}"
        ) from None
    if not any(weights):
        raise ValueError(f"expected a weight other than 0 in {base!r}")
    return Factor(weights, power)
