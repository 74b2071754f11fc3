"""The frames that are kept, and which of them all replicas use."""

import contextlib
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from kref.schemas.errors import KrefError, NewerFormat, Unavailable
from kref.schemas.frame import Frame, decode_frame, encode_frame
from kref.schemas.report import FrameEntry, FrameHistory
from kref.schemas.stored.frames import FrameList
from kref.state import clock
from kref.state.documents import Damaged, decode, encode
from kref.state.store import Change, Key, Store

KEPT = 20

_TABLE = "frames"
_HISTORY = ("meta", "frames")
_ROLLED_BACK, _CHOSEN = "rolled back", "pinned again"


class Frames:
    """The kept frames. It remembers the current one and the pin, for a store that loses them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: tuple[FrameList, Frame] | None = None

    def history(self) -> FrameHistory:
        return _public(self._listed())

    def current(self) -> Frame | None:
        """None before the first frame. It costs one small read while the frame stays the same."""
        known, listed = self._known, self._listed()
        if known and listed.revision < known[0].revision:
            return known[1]
        if listed.current is None:
            return None
        frame = self.get(listed.current)
        self._known = listed, frame
        return frame

    def is_behind(self) -> bool:
        """Whether the store has been emptied, or has gone back to before the last change."""
        known = self._known
        return known is not None and self._listed().revision < known[0].revision

    def get(self, id: str) -> Frame:
        """Raises `Damaged` for a frame that is listed but unreadable, unless it is just too new."""
        if (known := self._known) and known[1].id == id:
            return known[1]
        document = self._store.get(_TABLE, id)
        if document is None:
            _kept(self.history(), id)
        try:
            return decode_frame(document or b"", f"The stored frame {id}")
        except NewerFormat:
            raise
        except KrefError as error:
            raise Damaged(str(error)) from None

    def publish(
        self,
        frame: Frame,
        reason: str,
        movement: dict[str, float] | None = None,
        *,
        since: int | None = None,
        only_if: Callable[[FrameHistory], bool] = lambda _: True,
    ) -> bool:
        """Make a frame current, if the history as it stands passes `only_if`."""

        def with_frame(history: FrameHistory) -> FrameHistory | None:
            return _switched(history, frame, reason, movement, since) if only_if(history) else None

        return self._update(with_frame, frame)

    def pin(self, id: str | None = None) -> None:
        """Stop refits, on the current frame or a kept one."""
        self._pin(lambda history: _kept(history, id or history.current), _CHOSEN)

    def rollback(self) -> None:
        """Go back to the frame that this one replaced, and pin it, or it would be refitted."""

        def before_current(history: FrameHistory) -> str:
            current = _kept(history, history.current)
            # A return to a frame is no step forward, or two rollbacks would cancel out.
            steps = [e for e in history.frames if e.reason not in (_ROLLED_BACK, _CHOSEN)]
            at = max((at for at, entry in enumerate(steps) if entry.id == current), default=0)
            if not (earlier := [entry.id for entry in steps[:at] if entry.id != current]):
                raise KrefError(f"Frame {current} is the oldest that is kept.")
            # The frame listed just before it may be one that was itself rolled back.
            return next((id for id in earlier if id == steps[at].replaced), earlier[-1])

        self._pin(before_current, _ROLLED_BACK)

    def unpin(self) -> None:
        self._update(lambda history: replace(history, pinned=False) if history.pinned else None)

    def delete(self, id: str) -> bool:
        """Drop a frame, unless it is the current one."""

        def without(history: FrameHistory) -> FrameHistory | None:
            frames = [entry for entry in history.frames if entry.id != id]
            return None if id == history.current else replace(history, frames=frames)

        return self._update(without)

    def restore(self) -> bool:
        """Write the remembered frame and pin back if the store has lost or damaged them."""
        if self._known is None:
            return False
        listed, frame = self._known
        stored = self._store.get(*_HISTORY)
        put: dict[Key, bytes | None] = {(_TABLE, frame.id): encode_frame(frame)}
        with contextlib.suppress(Damaged):
            if (found := _decoded(stored)).revision >= listed.revision:
                if found.current != frame.id or not self._is_damaged(frame):
                    return False
                return self._store.apply(Change(expect={_HISTORY: stored}, put=put))
        held = self._store.table(_TABLE).keys() | {frame.id}
        entries = [entry for entry in listed.frames if entry.id in held]
        put |= {(_TABLE, id): None for id in held - {entry.id for entry in entries}}
        put[_HISTORY] = encode(replace(listed, frames=entries))
        return self._store.apply(Change(expect={_HISTORY: stored}, put=put))

    def _is_damaged(self, frame: Frame) -> bool:
        if self._store.get(_TABLE, frame.id) == encode_frame(frame):
            return False
        try:
            Frames(self._store).get(frame.id)
        except (Damaged, NewerFormat) as error:
            return isinstance(error, Damaged)
        return False

    def _listed(self) -> FrameList:
        return _decoded(self._store.get(*_HISTORY))

    def _pin(self, choose: Callable[[FrameHistory], str], reason: str) -> None:
        def pinned(history: FrameHistory) -> FrameHistory:
            frame = self.get(choose(history))
            if frame.id != history.current:
                history = _switched(history, frame, reason)
            return replace(history, pinned=True)

        self._update(pinned)

    def _update(
        self, edit: Callable[[FrameHistory], FrameHistory | None], new: Frame | None = None
    ) -> bool:
        if self.is_behind():
            self.restore()
        while True:
            stored = self._store.get(*_HISTORY)
            before = _decoded(stored)
            if (after := edit(_public(before))) is None:
                return False
            listed = msgspec.to_builtins(after) | {"revision": before.revision + 1}
            put: dict[Key, bytes | None] = {_HISTORY: encode(msgspec.convert(listed, FrameList))}
            for id in {entry.id for entry in before.frames} - {e.id for e in after.frames}:
                put[_TABLE, id] = None
            if new:
                put[_TABLE, new.id] = encode_frame(new)
            if self._store.apply(Change(expect={_HISTORY: stored}, put=put)):
                return True


def _decoded(document: bytes | None) -> FrameList:
    if document is None:
        return FrameList(revision=0, current=None, pinned=False, frames=[])
    return decode(document, FrameList, "list of frames")


def _public(listed: FrameList) -> FrameHistory:
    return msgspec.convert(listed, FrameHistory, from_attributes=True)


def _switched(
    history: FrameHistory,
    frame: Frame,
    reason: str,
    movement: dict[str, float] | None = None,
    since: int | None = None,
) -> FrameHistory:
    entry = FrameEntry(
        id=frame.id,
        time=clock.now(),
        reason=reason,
        records=frame.records,
        replaced=history.current,
        movement=movement,
        since=since,
    )
    return replace(history, current=frame.id, frames=[*history.frames, entry][-KEPT:])


def _kept(history: FrameHistory, id: str | None) -> str:
    if id is None:
        raise Unavailable("There is no frame yet. Send records, or import a frame.")
    ids = dict.fromkeys(entry.id for entry in history.frames)
    if id not in ids:
        raise KrefError(f"There is no frame {id!r}. Those kept are: {', '.join(ids) or 'none'}.")
    return id
