"""Turns a message that trips a bug into a reject, where it would stop its partition for good."""

import logging
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace

from kref.pipeline.pipeline import Processed
from kref.records.messages import PartitionBatch
from kref.schemas.errors import KrefError

log = logging.getLogger(__name__)

Process = Callable[[Sequence[PartitionBatch]], Processed]


def despite_poison(process: Process, parts: Sequence[PartitionBatch]) -> Processed:
    """`process(parts)`, with each message that fails it by itself marked as unreadable."""
    try:
        return process(parts)
    except (KrefError, MemoryError):
        raise
    except Exception as error:
        # The error's own text may quote the record.
        where = "".join(traceback.format_tb(error.__traceback__))
        log.error("A message has caused a %s, and is rejected.\n%s", type(error).__name__, where)
    return process(
        [replace(part, faults={**part.faults, **_poison(process, part)}) for part in parts]
    )


def _poison(process: Process, part: PartitionBatch) -> dict[int, str]:
    """By position, found by halving."""
    try:
        process([part])
    except (KrefError, MemoryError):
        raise
    except Exception as error:
        if (size := len(part.offsets)) == 1:
            return {0: f"kref failed on this message with {type(error).__name__}; please report it"}
        return {
            start + position: reason
            for start, end in ((0, size // 2), (size // 2, size))
            for position, reason in _poison(process, part.between(start, end)).items()
        }
    return {}
