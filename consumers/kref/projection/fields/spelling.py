"""Pointing out settings that name a field which no record has."""

from collections.abc import Collection
from difflib import get_close_matches

from kref.records.paths import Paths
from kref.records.templates import SUFFIX
from kref.schemas.counters import RATE
from kref.schemas.settings.fields import FieldSettings


def misspelt_fields(paths: Collection[str], settings: FieldSettings) -> list[str]:
    """A sentence for each name that covers none of `paths`, which must include the ignored ones."""
    named = {
        "--field": settings.field,
        "--ignore": settings.ignore,
        "--nominal": settings.nominal,
        "--by": () if settings.by == ("none",) else settings.by,
        "--keep": settings.keep,
        "--label": (settings.label,) if settings.label else (),
        "--time": (settings.time_field,) if settings.time_field else (),
    }
    return [
        f"{flag} {name!r} matches no field. {_advice(name, paths)}"
        for flag, names in named.items()
        for name in names
        if not any(name.removesuffix(derived) in paths for derived in ("", RATE, SUFFIX))
        and not any(map(Paths([name]).covering, paths))
    ]


def _advice(name: str, paths: Collection[str]) -> str:
    if "," in name and all(part.strip() in paths for part in name.split(",")):
        return "Repeat the flag for each field."
    spellings: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: (len(path), path)):
        parent = path.rpartition(".")[0] or path
        for whole in (path, parent):
            spellings[whole.casefold()] = whole
            spellings.setdefault(whole.rpartition(".")[2].casefold(), whole)
    if nearest := get_close_matches(name.casefold(), spellings, n=1, cutoff=0.5):
        return f"Did you mean {spellings[nearest[0]]!r}?"
    some = sorted(paths)[:8]
    return f"The fields are {', '.join(map(repr, some))}{' and more' * (len(paths) > len(some))}."
