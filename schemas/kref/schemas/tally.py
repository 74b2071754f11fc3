"""Counts and sums by window and slice: what a worker tells the leader about the stream in time."""

from msgspec import Struct

from kref.schemas.point import Point

FINEST_WINDOW = 1000
"""In milliseconds. Every window is a multiple of this, so tallies made with it always merge."""
UNTIMED_WINDOW = 250
"""Records that have no time are numbered, and a window holds this many."""


class Layout(Struct, frozen=True, kw_only=True):
    """What a tally's columns are. Tallies of one layout can be stacked."""

    window: int
    """In milliseconds, or `UNTIMED_WINDOW`."""
    fields: tuple[str, ...]
    """The nominal fields that records are sliced by."""
    kinds: tuple[str, ...]
    """Those of `fields` that tell kinds apart, the broadest first."""
    entities: tuple[str, ...]
    """Those of `fields` that tell entities apart."""
    outcomes: tuple[str, ...]
    """The fields that say whether a record is a failure."""
    numbers: tuple[str, ...]
    clusters: tuple[str, ...] = ()
    """The ids of the frame's clusters. If it has any, `fields` has one for them."""


class Tally(Struct, kw_only=True):
    """Some records, added up by leaf: a window, a value in each field, a failure and a blame.

    Each `bytes` is a little-endian array.
    """

    layout: Layout
    values: list[list[str]]
    """The values of each field."""
    failures: list[tuple[str, str]]
    """The ways in which records failed, as a field and a value, such as `status` and `5xx`."""
    blamed: list[str]
    """The fields that lead the reasons of flagged records."""
    starts: bytes
    """By leaf, ascending: when its window starts (int64)."""
    codes: bytes
    """By leaf: a position in each of `values`, in `failures` and in `blamed`, or -1 (int32)."""
    counts: bytes
    """By leaf: its records (int32)."""
    cells: bytes
    """Ascending positions in a table of leaves by numbers: where any record has a value (int32)."""
    present: bytes
    """By cell: the records that have a value (int32)."""
    sums: bytes
    """By cell: the sum of the values' cube roots, and of the values (float64). The root tames heavy
    tails as a logarithm would, but needs no unit, and takes zero and negative values."""
    examples: list[tuple[int, Point]]
    """The strongest flagged record for each window and blamed field, with its leaf."""
