"""The experiments of Li & Wu (2022), and a comparison of their claims with the reproduced results."""

from prepwise.evaluator.paper.experiments import reproduce
from prepwise.evaluator.paper.reproduction import Reproduction

__all__ = ["Reproduction", "reproduce"]
