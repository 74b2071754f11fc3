"""The stream in time: windows, series, and the incidents that their changes add up to."""

from kref.monitor.series.incidents import Incidents

__all__ = ["Incidents"]
