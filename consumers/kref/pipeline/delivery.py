"""Hands a processed batch to a sink."""

import msgspec

from kref.pipeline.pipeline import Processed
from kref.records.batch import Batch, pick
from kref.records.messages import Sink
from kref.schemas.point import Reject

_encode = msgspec.json.Encoder().encode


def deliver(processed: Processed, sink: Sink) -> None:
    """Start sending the points, anomalies and rejects, keyed as their messages were."""
    batch = processed.batch
    keys = pick(batch.keys, processed.positions)
    if processed.points:
        sink.send("points", processed.points, keys)
    if len(flagged := processed.flagged):
        sink.send("anomalies", processed.points.take(flagged), pick(keys, flagged))
    if processed.rejects:
        rejects = [
            _reject(batch, position, reason, sink.largest)
            for position, reason in sorted(processed.rejects.items())
        ]
        sink.send("rejects", [value for value, _ in rejects], [key for _, key in rejects])


def _reject(batch: Batch, position: int, reason: str, largest: int) -> tuple[bytes, bytes | None]:
    original, key = batch.original(position), batch.keys[position]
    if key and len(key) > largest // 2:
        key = None
    reject = Reject(
        id=batch.ids[position],
        ts=batch.times[position],
        reason=reason,
        size=len(original),
        original=b"",
        truncated=True,
    )
    room = max(0, largest - len(key or b"") - len(_encode(reject))) // 4 * 3  # base64 is 4 for 3
    reject.original, reject.truncated = original[:room], len(original) > room
    return _encode(reject), key
