"""Which fields are free text that is worth a template, such as a log's messages."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from kref.projection.fields import verdict
from kref.projection.fields.values import ENOUGH_TO_COUNT, Past, Values
from kref.records.templates import SUFFIX, Templates, learn_patterns
from kref.schemas.record import Record
from kref.schemas.settings.fields import FieldSettings

MOST_TEXTS = 16
"""Fields that are tried, the commonest first. Each template costs about 2 µs a record."""
_UNREPEATED = (verdict.FREE_TEXT, verdict.SELDOM_REPEATS)


def learn_templates(
    records: Sequence[Record], settings: FieldSettings, known: Mapping[str, list[str]]
) -> dict[str, list[str]]:
    """The patterns of each field that is to have a template. Those `known` keep theirs."""
    named = settings.derived(SUFFIX)
    spaced = Counter(p for r in records for p, v in r.items() if type(v) is str and " " in v)
    enough = min(ENOUGH_TO_COUNT, len(records) / 2)
    own = (path for path, n in spaced.most_common() if n >= enough and not path.endswith(SUFFIX))
    tried = islice(own, MOST_TEXTS)
    found = {}
    for path in sorted({*named, *known, *tried}):
        texts = [record[path] for record in records if path in record]
        settled = path in named or path in known
        if settled or Values(path, texts).judge(Past(), ()) in _UNREPEATED:
            patterns = learn_patterns(texts, known.get(path, ()))
            if settled or _are_messages(Templates(patterns)(texts)):
                found[path] = patterns
    return found


def _are_messages(templates: list[str | None]) -> bool:
    """A program's messages repeat once their data is masked. What people write does not."""
    worded = [text for text in templates if text and any(map(str.isalpha, text))]
    return 2 * len(worded) > len(templates) and Values("", worded).repeats(Past(), strict=False)
