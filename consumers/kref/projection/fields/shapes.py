"""Parts of a record whose paths are no fields: maps keyed by data, and lists."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from kref.projection.fields import verdict
from kref.projection.fields.verdict import Verdict

_ID_LIKE = re.compile(r"\d{3}|@|^/|^\d+$")

Children = dict[str, list[str]]
"""The paths under each key of one object."""


class Census(NamedTuple):
    """Which paths a sample has."""

    records: int
    counts: Mapping[str, int]
    """How many records have each path."""
    debuts: Mapping[str, int]
    """The first record that has each."""


def loose_parts(census: Census) -> dict[str, Verdict]:
    """Patterns such as `users.*`, with what each of them is."""
    counts = census.counts
    objects: defaultdict[str, Children] = defaultdict(lambda: defaultdict(list))
    for path in counts:
        parent, *keys = path.split(".")
        for key in keys:
            objects[parent][key].append(path)
            parent = f"{parent}.{key}"
    found: dict[str, Verdict] = {}
    covered: set[str] = set()
    for parent, children in sorted(objects.items(), key=lambda item: len(item[0])):
        if len(children) < 2 or next(iter(children.values()))[0] in covered:
            continue
        seen = {key: max(counts[path] for path in paths) for key, paths in children.items()}
        if all(str(position) in seen for position in range(len(seen))):
            if not _varies_in_length([seen[str(position)] for position in range(len(seen))]):
                continue
            found[f"{parent}.*"] = verdict.LIST
        elif _keyed_by_data(parent, children, seen, census):
            # A dotted key such as an IP address would otherwise show in the pattern.
            found[re.sub(r"(\.\d+)+$", "", parent) + ".*"] = verdict.DATA_KEYS
        else:
            continue
        covered.update(path for paths in children.values() for path in paths)
    return found


def _varies_in_length(seen: list[int]) -> bool:
    """A vector's positions are about equally common, bar nulls or an optional last item."""
    usual = [count for count in seen if count > 0.02 * seen[0]]
    drops = [at for at, (a, b) in enumerate(pairwise(usual)) if b < a]
    if not drops or any(b > 1.1 * a for a, b in pairwise(usual)) or usual[-1] > 0.8 * usual[0]:
        return False
    return drops != [len(usual) - 2] or len(usual) == 2


def _keyed_by_data(
    parent: str, children: Children, seen: Mapping[str, int], census: Census
) -> bool:
    """Many keys that each occur seldom, and look alike in spelling or in what they hold."""
    rare = [key for key, count in seen.items() if count <= max(1, 0.25 * census.records)]
    if census.records < 3 or len(rare) < max(3, 0.75 * len(seen)):
        return False
    # The fields of a rare kind of event arrive together, whereas data keeps bringing new keys.
    debuts = Counter(min(census.debuts[path] for path in children[key]) for key in rare)
    if 2 * max(debuts.values()) > len(rare):
        return False
    if sum(bool(_ID_LIKE.search(key)) for key in rare) >= 0.8 * len(rare):
        return True
    typical = median(seen[key] for key in rare)
    leaves = Counter(
        frozenset(path.rpartition(".")[2] for path in children[key])
        for key in rare
        if children[key] != [f"{parent}.{key}"]
    )
    if leaves and max(leaves.values()) >= 0.6 * len(rare):
        return len(rare) >= 8 or typical == 1
    return len(rare) >= 50 and typical <= 0.1 * census.records and len(debuts) >= len(rare) / 8
