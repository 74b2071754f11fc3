"""The documents in a store, and the migrations from one format to the next.

These models are the stored format. Once `FORMAT` is released, any change to them needs a new
number and a step in `migrations`.
"""

from msgspec import Struct

FORMAT = 2
"""The version of everything in a store but the frames, which carry their own."""


class Stored(Struct, forbid_unknown_fields=True):
    """A stored document. Its fields have no defaults, so a renamed one cannot be lost silently."""


class Identity(Struct):
    """What a store says of itself, spelt alike in every format."""

    format: int
    id: str = ""
