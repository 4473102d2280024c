"""Evaluate advice against baselines and an exhaustive search, on one table or on a directory of tables."""

from prepwise.evaluator.api import evaluate, validate
from prepwise.evaluator.evaluation import Evaluation

__all__ = ["Evaluation", "evaluate", "validate"]
