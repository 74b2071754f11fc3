"""How strange a record is, and why."""

from kref.projection.anomaly.fit import fit_baseline
from kref.projection.anomaly.scorer import Scorer

__all__ = ["Scorer", "fit_baseline"]
