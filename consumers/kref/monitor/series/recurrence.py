"""Recognises what comes at the same time every day or week, such as a nightly batch."""

from collections.abc import Sequence
from itertools import product

from kref.monitor.series.arrays import DAY, HOUR, WEEK
from kref.monitor.series.causes import Causes, alike
from kref.schemas.stored.series import Finding, OpenIncident, Precedent

_TIMES = 2
"""It must have come this many times running. Once is a fault, which may well happen again."""
_QUIET = 2
"""It may have passed unnoticed this many times since, as the profiles begin to expect it."""
_PUNCTUAL = HOUR // 2
_LARGER, _LONGER = 3, 2
"""What is this many times larger or longer than before is something else."""
_MOST, _FINDINGS = 500, 10


def remember(precedents: list[Precedent], case: OpenIncident) -> None:
    """Add an incident that has closed, and drop those that are too old to matter."""
    incident = case.incident
    # As the profiles learn what recurs, fewer series show it, so it keeps its earlier findings.
    earlier = [
        finding
        for each in (precedents if case.usual_end else ())
        if any(abs(incident.start - each.start - period) <= HOUR for period in (DAY, WEEK))
        for finding in each.findings[: _FINDINGS // 2]
    ]
    findings = [*earlier, *case.findings][:_FINDINGS]
    lasting = incident.resolution != "recovered"
    precedents.append(
        Precedent(incident.id, incident.start, incident.end, findings, False, lasting)
    )
    oldest = incident.start - _TIMES * WEEK - DAY
    precedents[:] = [each for each in precedents[-_MOST:] if each.start >= oldest or each.accepted]


def usual_end(
    precedents: Sequence[Precedent], findings: Sequence[Finding], causes: Causes
) -> int | None:
    """If the like has come before at this time, or was accepted: by when it should be over."""
    length, start = causes.length, min(finding.start for finding in findings)
    end, slack = max(finding.end for finding in findings), max(_PUNCTUAL, length)
    for period, quiet in product((DAY, WEEK), range(_QUIET + 1)):
        durations = []
        for times in range(quiet + 1, quiet + _TIMES + 1):
            matching = [
                each.end - each.start
                for each in precedents
                if each.accepted
                or start - slack - each.end <= times * period <= end + slack - each.start
                if not each.lasting
                and any(_is_like(new, old, causes) for new in findings for old in each.findings)
            ]
            durations.append(max(matching, default=0))
        if all(durations):
            return start + _LONGER * max(durations) + length
    return None


def is_return(precedents: Sequence[Precedent], findings: Sequence[Finding]) -> bool:
    """Whether a change only ends one that was taken as normal."""
    lasting = {old.key: old for each in precedents if each.lasting for old in each.findings}
    return any(
        _undoes(new, lasting[new.key]) for new in findings if new.root and new.key in lasting
    )


def _undoes(new: Finding, old: Finding) -> bool:
    near = _LARGER * abs(new.observed - old.expected) < abs(old.observed - old.expected)
    if new.measure == "count":
        # Records that come back may come in a rush, and a silence is never taken for a return.
        near = (near or new.rise) and old.expected / 2 < new.observed < _LARGER * old.expected
    return near and new.rise != old.rise


def _is_like(new: Finding, old: Finding, causes: Causes) -> bool:
    change, before = abs(new.observed - new.expected), abs(old.observed - old.expected)
    # Once the day's profile has learnt a level's change, what is left is small, either way.
    least = before / _LARGER if new.measure == "count" else 0
    similar = least <= change <= before * _LARGER
    same = alike(new, old) or (new.measure == "level" and new.number == old.number)
    return similar and same and causes.nested(new, old)
