"""One line of the report."""

from typing import NamedTuple


class Result(NamedTuple):
    what: str
    figure: str
    detail: str
    target: str = ""
    met: bool | None = None
    bars: tuple = ()
    """(name, records per CPU-second) pairs for the plot."""


def compared(what, ours, theirs, at_least=None, names=None):
    """Two speeds, in records per CPU-second."""
    return Result(
        what,
        f"{ours / theirs:.2f}×",
        f"{ours:,.0f} against {theirs:,.0f}",
        f"≥ {at_least:g}×" if at_least else "",
        ours / theirs >= at_least if at_least else None,
        tuple(zip(names, (ours, theirs), strict=True)) if names else (),
    )
