"""Whether a map of the chosen fields would say little about the records."""

from collections import Counter
from collections.abc import Mapping, Sequence

from kref.projection.fields import verdict
from kref.projection.fields.values import ENOUGH_TO_COUNT, varies
from kref.projection.fields.verdict import Verdict
from kref.records.paths import Paths
from kref.records.templates import SUFFIX
from kref.schemas.record import Scalar

_SMALL_PART = 0.2
_CHARACTERS = 20
"""So much text counts as one value."""
_NAMED = 3
_UNREAD = (verdict.FREE_TEXT, verdict.SELDOM_REPEATS, verdict.DATA_KEYS, verdict.LIST, verdict.RARE)
"""What may hold something worth mapping, as an id, a time or a secret does not."""


def doubt_about_map(
    columns: Mapping[str, Sequence[Scalar]], verdicts: Mapping[str, Verdict], records: int
) -> str | None:
    """Why to distrust it: it rests on constants, or on a small part of what the records hold."""
    taken = sorted(path for path, (kind, _) in verdicts.items() if kind)
    if records < ENOUGH_TO_COUNT or not taken:
        return None
    patterns, unread = Paths(path for path in verdicts if path.endswith(".*")), Counter[str]()
    for path, values in sorted(columns.items()):
        name = path if path in verdicts else patterns.covering(path) or path
        if verdicts.get(name) in _UNREAD and path + SUFFIX not in taken:
            unread[name] += sum(1 + len(v) // _CHARACTERS if type(v) is str else 1 for v in values)
    varying = sum(len(columns[path]) for path in taken if varies(columns[path]))
    share = varying / (varying + unread.total() or 1)
    if varying and share >= _SMALL_PART:
        return None
    rests = f"{max(share, 0.01):.0%} of what the records hold"
    if not varying:
        rests = f"constants alone ({', '.join(map(repr, taken[:_NAMED]))})"
    most = ", ".join(f"{p!r} ({verdicts[p].reason})" for p, _ in unread.most_common(_NAMED))
    return (
        f"Distrust this map: it rests on {rests}."
        + (f" It leaves out {most}." if most else "")
        + " Send values as fields of their own, or name fields with --field."
    )
