"""What normal traffic looks like: the part of a frame that scores records."""

from msgspec import Struct


class Baseline(Struct, frozen=True, kw_only=True):
    """A model of normal records, and the score above which one is flagged."""

    numeric: tuple[str, ...]
    nominal: tuple[str, ...]
    centre: list[float]
    spread: list[float]
    threshold: float
    calibrated: bool
