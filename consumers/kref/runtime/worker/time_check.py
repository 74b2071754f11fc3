"""Tells the operator when the `--time` field does not give points their time."""

import logging

from kref.formats import Decoded
from kref.records.timestamps import doubt_about
from kref.schemas.settings import Settings

log = logging.getLogger(__name__)


class TimeCheck:
    """A file command stops at such a field. A service goes on, so it says so once."""

    def __init__(self, settings: Settings) -> None:
        self._field, self._form = settings.time_field, settings.time_format
        self._told = False

    def look_at(self, decoded: Decoded) -> None:
        """Judge one record of a batch: the first that got no time, or else the very first."""
        times = decoded.times
        if self._told or not (self._field and times):
            return
        row = times.index(None) if None in times else 0
        (record,) = decoded.records([row])
        if self._field in record:
            doubt = doubt_about(record[self._field], self._form)
        else:  # An ignored field's value is out of sight too.
            doubt = "is missing or is not a time." if times[row] is None else None
        if doubt:
            self._told = True
            log.warning("--time %r: a record's value %s This is said once.", self._field, doubt)
