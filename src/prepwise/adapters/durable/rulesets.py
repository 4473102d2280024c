"""Partition rules into rulesets that fit the engine's fixed-size arrays. An overflow makes it fail or crash."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from prepwise.adapters.durable.expressions import ALWAYS, Expression, Group, join_expressions, translate_condition
from prepwise.errors import LimitError
from prepwise.rules.rule import Rule

_MAX_PATHS = 50  # per ruleset; the engine's stack holds 64
_MAX_PREDICATES = 250  # per ruleset; a message holds 255 keys, and a node 512 predicates
_MAX_GROUPS = 15  # per rule; each group uses two of 31 array elements
_MAX_FRAGMENTS = 5000  # per rule


class RuleFragment(NamedTuple):
    """One disjunct of a rule's condition. Most rules consist of a single fragment."""

    rule: Rule
    expression: Expression

    def to_definition(self) -> dict[str, Any]:
        return {"all": [{"m": self.expression.to_definition()}]}


def partition_rules(rules: Iterable[Rule]) -> Iterator[list[RuleFragment]]:
    """Yield the fragments of `rules`, grouped into rulesets within the engine's limits."""
    fragments: list[RuleFragment] = []
    path_count = predicate_count = 0
    for rule in rules:
        condition = join_expressions("$and", [ALWAYS, translate_condition(rule.when)])
        expressions = list(islice(_split_expression(condition), _MAX_FRAGMENTS + 1))
        if len(expressions) > _MAX_FRAGMENTS:
            raise LimitError(
                f"{rule.location}: the condition of rule {rule.id} expands to more than {_MAX_FRAGMENTS} "
                "alternatives, the limit for durable-rules"
            )
        for expression in expressions:
            path_count += expression.path_count
            predicate_count += expression.predicate_count
            if fragments and (path_count > _MAX_PATHS or predicate_count > _MAX_PREDICATES):
                yield fragments
                fragments = []
                path_count, predicate_count = expression.path_count, expression.predicate_count
            fragments.append(RuleFragment(rule, expression))
    if fragments:
        yield fragments


def _split_expression(expression: Expression) -> Iterator[Expression]:
    """Yield expressions within the engine's limits whose disjunction is equivalent to `expression`."""
    is_within_limits = (
        expression.path_count <= _MAX_PATHS
        and expression.predicate_count <= _MAX_PREDICATES
        and expression.group_count <= _MAX_GROUPS
    )
    halves = [] if is_within_limits else _split_disjunction(expression)
    if not halves:
        yield expression  # an expression without a disjunction is one chain of predicates, of unlimited length
    for half in halves:
        yield from _split_expression(half)


def _split_disjunction(expression: Expression) -> list[Expression]:
    """Return two smaller expressions whose disjunction is equivalent to `expression`, or an empty list."""
    if not isinstance(expression, Group):
        return []
    parts = expression.parts
    if expression.operator == "$or":
        middle = len(parts) // 2
        halves = parts[:middle], parts[middle:]
        return [join_expressions("$or", half, exclusive=expression.exclusive) for half in halves]
    largest_index = max(range(len(parts)), key=lambda index: parts[index].predicate_count)
    before, after = parts[:largest_index], parts[largest_index + 1 :]
    return [join_expressions("$and", (*before, half, *after)) for half in _split_disjunction(parts[largest_index])]
