"""Run the examples that are attached to rules."""

from collections.abc import Iterator

import numpy as np

from prepwise.core.facts import Facts
from prepwise.engine.chain import run_forward_chaining
from prepwise.rules.rule import Rule
from prepwise.rules.rulebase import RuleBase


def find_failing_examples(rules: RuleBase) -> Iterator[tuple[Rule, int]]:
    """Yield (rule, example index) for each failing example. Derived facts that an example omits are derived."""
    for rule in rules.written:
        for index, example in enumerate(rule.examples):
            values = {name: value for name, value in example.given.items() if value is not None}
            column = {name: value for name, value in values.items() if rules.facts[name].per_column}
            shared = {name: value for name, value in values.items() if name not in column}
            mask = run_forward_chaining(rules, Facts(shared=shared, columns=(column,))).fired[rule.id]
            if bool(np.all(mask)) != example.fires:
                yield rule, index
