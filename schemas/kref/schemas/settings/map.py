"""How records are placed."""

from typing import Literal

from kref.schemas.settings.group import Group


class MapSettings(Group):
    """The two views."""

    scaling: Literal["robust", "minmax"] = "robust"
    """How numbers are normalised; `minmax` is the papers' way."""
    placement: Literal["fitted", "corners"] = "fitted"
    """Where kRef's reference points go; `corners` is the paper's way."""
    axes: Literal["fitted", "even"] = "fitted"
    """How HOV³'s axes are laid out; `even` is the paper's way."""
    seed: int = 0
    """The seed of every random choice."""
