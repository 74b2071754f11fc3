"""What the whole stream has shown of each group, which is more than any sample holds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kref.projection.groups.scales import Moments, unwarp, warp
from kref.records.columns import Floats, Mask
from kref.schemas.groups import Key

Group = tuple[Key, Key]
"""A kind and an entity."""


class History(NamedTuple):
    """The groups of one shape of the last frame, a row for each."""

    numeric: tuple[str, ...]
    usual: Sequence[str]
    groups: list[Group]
    knee: Floats
    moments: Moments
    """Of values that are warped with `knee`, from no origin."""
    active: Mask
    """Whether the group has reported since that frame."""
    unsettled: Mask
    """Whether it is at fault, or has just changed: the sample then misleads about it."""


class Learnt(NamedTuple):
    """What a fit is told besides its records."""

    histories: Sequence[History] = ()
    extra: Sequence[int] = ()
    """Which records were sampled for being of a rare kind, and not at random."""
    keeps_map: bool = False
    """Whether the last frame's map will do, if its fields still suit the records."""


def rewarped(moments: Moments, old: Floats, new: Floats) -> Moments:
    """Under another knee, going by the values a standard deviation either side of the mean."""
    deviation = np.sqrt(moments.squares / np.maximum(moments.size, 1))
    low, high = (warp(unwarp(moments.mean + side * deviation, old), new) for side in (-1, 1))
    return Moments(moments.size, (low + high) / 2, moments.size * ((high - low) / 2) ** 2)
