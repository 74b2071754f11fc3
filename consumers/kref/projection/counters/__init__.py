"""Counters: finding them in a sample, and turning their readings into rates."""

from kref.projection.counters.finder import find_counters
from kref.projection.counters.rates import Rates, as_they_came, with_rates

__all__ = ["Rates", "as_they_came", "find_counters", "with_rates"]
