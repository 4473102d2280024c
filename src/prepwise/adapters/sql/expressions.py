"""SQL expressions as a directed acyclic graph of string templates.

A sqlglot tree would copy a subexpression for each use, and a wide table has millions of nodes. sqlglot still quotes
everything that comes from the user: column names, categories and the table name.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from string import Formatter
from typing import TypeAlias

# A float is a double literal, or NULL for NaN. A str is SQL text that is inserted verbatim.
Operand: TypeAlias = "Sql | float | str"

_MAX_CHAIN_LENGTH = 32  # engines parse an operator chain recursively, and fail on a longer one


@cache
def _parse_template(template: str) -> list[tuple[str, int | None]]:
    """Split `template` into pairs of literal text and the index of the operand that follows it, if any."""
    return [(text, None if field is None else int(field)) for text, field, *_ in Formatter().parse(template)]


class Sql:
    """An expression, given as a `template` with {0}, {1}, ... for its `operands`.

    The template must include the parentheses that it needs to be nested in any other expression.
    """

    _serial_numbers = count()
    is_materialized = False

    def __init__(self, template: str, *operands: Operand) -> None:
        self.serial_number = next(self._serial_numbers)  # greater than that of each operand
        self.fragments: list[Operand] = []
        for text, operand_index in _parse_template(template):
            self.fragments.append(text)
            if operand_index is not None:
                self.fragments.append(operands[operand_index])

    @classmethod
    def from_fragments(cls, fragments: list[Operand]) -> "Sql":
        """Return the concatenation of `fragments`."""
        expression = cls("")
        expression.fragments = fragments
        return expression

    def materialize(self) -> "Sql":
        """Compute this expression once per row, under an alias, even if it has only one use. Return it."""
        self.is_materialized = True
        return self

    def iter_children(self) -> Iterator["Sql"]:
        """Yield the direct subexpressions, once per occurrence."""
        return (fragment for fragment in self.fragments if isinstance(fragment, Sql))

    def __add__(self, other: Operand) -> "Sql":
        return Sql("({0} + {1})", self, other)

    def __sub__(self, other: Operand) -> "Sql":
        return Sql("({0} - {1})", self, other)

    def __mul__(self, other: Operand) -> "Sql":
        return Sql("({0} * {1})", self, other)

    def __truediv__(self, other: Operand) -> "Sql":
        return Sql("({0} / {1})", self, other)

    def __floordiv__(self, other: Operand) -> "Sql":
        # Spark's FLOOR returns a 64-bit integer, which the quotient must fit. Adding 0.0 converts it back to a double.
        return Sql("FLOOR({0})", self / other) + 0.0


class ColumnReference(Sql):
    """A reference to a column of the input table."""

    def __init__(self, quoted_name: str) -> None:
        super().__init__("{0}", quoted_name)
        self.quoted_name = quoted_name


def join_operands(operands: Sequence[Operand], separator: str = ", ", template: str = "{}") -> Sql:
    """Join `operands` with `separator`, and substitute the result for {} in `template`."""
    placeholders = separator.join(f"{{{index}}}" for index in range(len(operands)))
    return Sql(template.format(placeholders), *operands)


def reduce_terms(terms: Sequence[Operand], operator: str) -> Sql:
    """Combine `terms` from left to right with the binary `operator`. A long chain is split into nested groups."""
    if len(terms) <= _MAX_CHAIN_LENGTH:
        return join_operands(terms, f" {operator} ", "({})")
    starts = range(0, len(terms), _MAX_CHAIN_LENGTH)
    return reduce_terms(
        [reduce_terms(terms[start : start + _MAX_CHAIN_LENGTH], operator) for start in starts], operator
    )


def build_case(
    branches: Sequence[tuple[Operand, Operand]], default: Operand = "NULL", subject: Sql | None = None
) -> Sql:
    """Return a CASE expression. A branch is (condition, result), or (value, result) if `subject` is given."""
    if not branches:
        return Sql("{0}", default)
    clauses = join_operands([Sql("WHEN {0} THEN {1}", *branch) for branch in branches], " ")
    if subject is not None:
        clauses = Sql("{0} {1}", subject, clauses)
    return Sql("CASE {0} ELSE {1} END", clauses, default)
