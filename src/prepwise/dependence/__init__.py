"""How strongly each column depends on the target, by any of eleven measures. Larger is always more dependent."""

from prepwise.dependence.chart import chart
from prepwise.dependence.ranking import chosen, score, select
from prepwise.measures.methods import CORRELATION_THRESHOLDS, METHODS

__all__ = ["CORRELATION_THRESHOLDS", "METHODS", "chart", "chosen", "score", "select"]
