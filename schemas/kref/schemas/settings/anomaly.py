"""How records are scored."""

from pydantic import Field

from kref.schemas.settings.group import Group


class AnomalySettings(Group):
    """The anomaly score and flag."""

    false_alarm_rate: float = Field(0.002, ge=1e-6, lt=0.5)
    """The share of normal records that may be flagged."""
