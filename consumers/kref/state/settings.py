"""Settles whose settings shape the stream, when its replicas were not started alike."""

from contextlib import suppress

from kref.schemas.settings import Settings
from kref.schemas.settings.shaping import digest, shaped, shaping
from kref.schemas.stored.leader import StreamSettings
from kref.state.documents import Damaged, decode, encode
from kref.state.store import Change, Store

_KEY = ("meta", "settings")
_ABSENT_SECONDS = 60
_REMEMBERED = 20


def settle(store: Store, settings: Settings, *, starting: bool, alone: bool) -> Settings:
    """The settings to fit frames with. Every replica calls this each second or so.

    A replica's own replace the stored ones if it starts with new ones, if it starts alone, or once
    no replica has had the stored ones for a minute. So neither a restart nor a change of leader
    brings back settings that were replaced, and a deployment can still be rolled back.
    """
    own = shaping(settings)
    while True:
        document, stored = store.get(*_KEY), None
        with suppress(Damaged):
            stored = decode(document or b"", StreamSettings, "settings")
        theirs = digest(stored.values if stored else own)
        # Replicas that have the stored settings hold this lease together.
        unclaimed = store.lease(f"settings-{theirs}", digest(own), _ABSENT_SECONDS)
        if stored and theirs == digest(own):
            return settings
        if stored and not (
            unclaimed or (starting and (alone or digest(own) not in stored.superseded))
        ):
            return shaped(settings, stored.values)
        store.lease(f"settings-{digest(own)}", digest(own), _ABSENT_SECONDS)
        superseded = [*stored.superseded, theirs][-_REMEMBERED:] if stored else []
        store.apply(Change({_KEY: document}, put={_KEY: encode(StreamSettings(own, superseded))}))
