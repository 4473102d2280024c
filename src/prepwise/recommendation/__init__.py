"""The path from data and options to a `Recommendation`: profile the table, build the request, run the rules."""

from prepwise.recommendation.result import Recommendation

__all__ = ["Recommendation"]
