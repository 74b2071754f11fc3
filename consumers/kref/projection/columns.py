"""The library's name for a batch of records, which `Projector` and `feature_space` take."""

from kref.records.columns import Columns

__all__ = ["Columns"]
