"""Run rules on facts: match, chain, resolve and trace. The package imports neither pandas nor scikit-learn."""

from prepwise.engine.chain import run_forward_chaining
from prepwise.engine.decide import decide, merge_derived_facts
from prepwise.engine.enforce import enforce_invariants
from prepwise.engine.examples import find_failing_examples
from prepwise.engine.match import FactTable, Mask, Matcher, match_rules
from prepwise.engine.planning import make_plan

__all__ = [
    "FactTable",
    "Mask",
    "Matcher",
    "decide",
    "enforce_invariants",
    "find_failing_examples",
    "make_plan",
    "match_rules",
    "merge_derived_facts",
    "run_forward_chaining",
]
