"""From sampled records to a frame."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from kref.projection.counters import as_they_came
from kref.projection.derived import with_derived
from kref.projection.fields import choose_fields
from kref.projection.fit import fit_frame
from kref.projection.groups.history import Learnt
from kref.projection.quality import movement
from kref.records.columns import Columns, as_category
from kref.records.strays import without_strays
from kref.schemas.errors import KrefError
from kref.schemas.frame import Frame, identified
from kref.schemas.record import LINE, Record
from kref.schemas.settings import Settings

_REASONS_SHOWN = 8
_MOVED_RECORDS = 500


def fit_records(
    records: Sequence[Record],
    settings: Settings,
    previous: Frame | None = None,
    learnt: Learnt | None = None,
) -> Frame:
    """Choose the fields and fit a frame to them, lined up with `previous`."""
    choice = choose_fields(records, settings, previous)
    records, _ = without_strays(records, LINE in choice.left_out)
    records = with_derived(
        as_they_came(records, previous.counters) if previous else records, choice
    )
    # Records with none of the fields are not judged, so they must not shape the frame.
    rows = [at for at, record in enumerate(records) if not choice.kinds.keys().isdisjoint(record)]
    usable = [records[at] for at in rows]
    if learnt:
        learnt = learnt._replace(extra=np.flatnonzero(np.isin(rows, learnt.extra)).tolist())
    if not usable:
        reasons = [f"{name!r} ({why})" for name, why in choice.left_out.items()][:_REASONS_SHOWN]
        raise KrefError(
            "Expected numbers or categories to map, but the records so far have none. "
            + (f"Left out: {', '.join(reasons)}. " if reasons else "")
            + "Name the fields to use with --field."
        )
    label = settings.label
    frame = fit_frame(
        Columns.of(usable, choice.kinds | {field.name: "nominal" for field in choice.by}),
        settings,
        order=list(choice.kinds),
        left_out=choice.left_out,
        by=None if settings.by == ("none",) else choice.by,
        learnt=learnt,
        templates=choice.templates,
        counters=choice.counters,
        previous=previous,
        labels=None if label is None else [as_category(record.get(label)) for record in usable],
    )
    return identified(replace(frame, clock=choice.clock, doubt=choice.doubt))


def moved(old: Frame | None, new: Frame, records: Sequence[Record]) -> dict[str, float] | None:
    """How far these records move from one frame to the next, by view."""
    if old is None or not records:
        return None
    spaced = with_derived(records, new)[:: len(records) // _MOVED_RECORDS + 1]
    return movement(old, new, Columns.of(spaced, old.kinds | new.kinds))
