"""Gets past a message that trips a bug, where it would stop its partition for good."""

import logging
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from kref.pipeline.pipeline import Processed
from kref.pipeline.summarise import Selection
from kref.records.columns import Mask
from kref.records.messages import PartitionBatch
from kref.schemas.errors import KrefError
from kref.schemas.stored.summary import PartitionTime, Summary

log = logging.getLogger(__name__)

T = TypeVar("T")

Process = Callable[[Sequence[PartitionBatch]], Processed]

_MOST_SLICES = 64
"""A bug in summarising may strike every record, so a batch is searched in no more than these."""


def despite_poison(process: Process, parts: Sequence[PartitionBatch]) -> Processed:
    """`process(parts)`, with each message that fails it by itself marked as unreadable."""
    outcome = _attempt(partial(process, parts))
    if not isinstance(outcome, Exception):
        return outcome
    _report(outcome, "is rejected")

    def marked(part: PartitionBatch) -> PartitionBatch:
        found = _search(
            lambda at: process([part.between(at.start, at.stop)]), range(len(part.offsets)), 1
        )
        reason = "kref failed on this message with {}; please report it"
        faults = {at.start: reason.format(type(error).__name__) for at, error in found}
        return replace(part, faults={**part.faults, **faults})

    return process(list(map(marked, parts)))


def without_poison(
    work: Callable[[Sequence[Selection]], T], selections: Sequence[Selection]
) -> tuple[T, bool]:
    """`work(selections)`, less the stretches of records that fail it, and whether there are any."""
    outcome = _attempt(partial(work, selections))
    if not isinstance(outcome, Exception):
        return outcome, False
    _report(outcome, "is left out of the statistics or the feed")

    def spared(processed: Processed, fresh: Mask) -> Selection:
        def only(at: range) -> Mask:
            return fresh & np.isin(np.arange(len(fresh)), at)

        kept, least = fresh.copy(), len(fresh) // _MOST_SLICES + 1
        for at, _ in _search(
            lambda at: work([Selection(processed, only(at))]), range(len(fresh)), least
        ):
            kept[at] = False
        return Selection(processed, kept)

    outcome = _attempt(partial(work, [spared(*selection) for selection in selections]))
    return work([]) if isinstance(outcome, Exception) else outcome, True


def summary_despite_poison(
    summarise: Callable[[Sequence[Selection]], Summary], selections: Sequence[Selection]
) -> Summary:
    """What is left out has its output already, so it counts. Its windows are not judged."""
    summary, incomplete = without_poison(summarise, selections)
    if incomplete:
        totals, counts = summary.totals, map(Selection.outcomes, selections)
        totals.projected, totals.rejected, totals.tombstones = map(sum, zip(*counts, strict=True))
        for part in (part for processed, _ in selections for part in processed.batch.parts):
            progress = summary.partitions.setdefault(
                str(part.partition), PartitionTime([], False, False)
            )
            progress.lost = True
    return summary


def _attempt(call: Callable[[], T]) -> T | Exception:
    try:
        return call()
    except (KrefError, MemoryError):
        raise
    except Exception as error:
        return error


def _search(
    work: Callable[[range], object], span: range, least: int
) -> Iterator[tuple[range, Exception]]:
    """The stretches of at most `least` positions on which `work` fails, found by halving."""
    if not isinstance(error := _attempt(partial(work, span)), Exception):
        return
    if len(span) <= least:
        yield span, error
        return
    for half in span[: len(span) // 2], span[len(span) // 2 :]:
        yield from _search(work, half, least)


def _report(error: Exception, fate: str) -> None:
    # The error's own text may quote the record.
    where = "".join(traceback.format_tb(error.__traceback__))
    log.error("A message has caused a %s, and %s.\n%s", type(error).__name__, fate, where)
