"""What the fields of a database's stream of changes mean, as Debezium sends it."""

import re
from collections.abc import Mapping, Sequence

from kref.projection.fields.verdict import Verdict
from kref.schemas.record import Scalar

OPERATION = "__op"

_SNAPSHOT = Verdict(None, "it marks a snapshot, whose end is no anomaly")
_DECIMAL = Verdict(
    None,
    "base64, as Debezium sends a decimal; if it is one, set the connector's "
    "decimal.handling.mode to double",
)
_SHORT_BASE64 = re.compile(r"(?:[\w+/]{4}){0,3}(?:[\w+/]{4}|[\w+/]{3}=|[\w+/]{2}==)", re.ASCII)
_NO_WORD = re.compile(r"[=+/]|[a-z][A-Z]")


def of_changes(columns: Mapping[str, Sequence[Scalar]]) -> dict[str, Verdict]:
    """The fields to leave out, if the records are changes."""
    if OPERATION not in columns:
        return {}
    verdicts = {path: _DECIMAL for path, values in columns.items() if _are_decimals(values[:200])}
    return verdicts | ({OPERATION: _SNAPSHOT} if "r" in columns[OPERATION] else {})


def _are_decimals(values: Sequence[Scalar]) -> bool:
    """Three bytes need no padding, but then the first is mostly small, as a random one is not."""
    texts = {text for text in values if type(text) is str and _SHORT_BASE64.fullmatch(text)}
    if len(texts) < 20 or not texts.issuperset(values):
        return False
    padded = sum(text.endswith("=") for text in texts)
    small = sum(text[0] in "ABCD/" and bool(_NO_WORD.search(text)) for text in texts)
    return padded > 0 or 4 * small > len(texts)
