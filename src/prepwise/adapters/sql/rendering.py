"""Renders expressions as nested SELECTs, with common subexpression elimination."""

from collections import Counter
from collections.abc import Iterable, Mapping

from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import ColumnReference, Operand, Sql


def render_select(outputs: Mapping[str, Sql], table: str, dialect: Dialect) -> str:
    """Return a SELECT from the quoted `table` that computes `outputs`, which are keyed by quoted name.

    A subexpression with several uses is computed once, under an alias, in the innermost subquery that can compute it.
    """
    use_counts = _count_uses(outputs.values())
    expressions = sorted(use_counts, key=lambda expression: expression.serial_number)  # a topological order
    columns = [expression for expression in expressions if isinstance(expression, ColumnReference)]
    common_expressions = [
        expression
        for expression in expressions
        if (use_counts[expression] > 1 or expression.is_materialized) and not isinstance(expression, ColumnReference)
    ]
    aliases = _assign_aliases(columns, common_expressions)
    depths = _compute_depths(expressions, aliases)

    # Render from the outermost SELECT inward. Each subquery provides the aliases that the enclosing one references.
    renderer = _SelectListRenderer(aliases, dialect)
    select_lists = [[f"{renderer.render_operand(expression)} AS {name}" for name, expression in outputs.items()]]
    subquery_count = max((depths[expression] + 1 for expression in common_expressions), default=0)
    for depth in reversed(range(subquery_count)):
        required_expressions = renderer.referenced
        renderer = _SelectListRenderer(aliases, dialect)
        items = []
        for expression in required_expressions:
            if depths[expression] == depth:
                items.append(f"{renderer.render_definition(expression)} AS {aliases[expression]}")
            else:
                items.append(renderer.render_operand(expression))
        select_lists.append(list(dict.fromkeys(items)))  # two readers may reference the same column

    dialect.check_column_count(max(map(len, select_lists)))
    innermost_clause, *outer_clauses = ("SELECT\n  " + ",\n  ".join(items) for items in reversed(select_lists))
    query = f"{innermost_clause}\nFROM {table}"
    for number, select_clause in enumerate(outer_clauses, start=1):
        query = f"{select_clause}\nFROM {dialect.fence_subquery(query)} AS layer_{number}"
    return query


def _count_uses(outputs: Iterable[Sql]) -> Counter[Sql]:
    use_counts = Counter(outputs)
    pending = list(use_counts)
    while pending:
        for child in pending.pop().iter_children():
            use_counts[child] += 1
            if use_counts[child] == 1:
                pending.append(child)
    return use_counts


def _assign_aliases(columns: list[ColumnReference], common_expressions: list[Sql]) -> dict[Sql, str]:
    """Map each column to its name, and each common subexpression to an alias that collides with no column."""
    prefix = "_"
    while any(column.quoted_name[1:].startswith(prefix) for column in columns):
        prefix += "_"
    aliases: dict[Sql, str] = {column: column.quoted_name for column in columns}
    for number, expression in enumerate(common_expressions, 1):
        aliases[expression] = f"{prefix}{number}"
    return aliases


def _compute_depths(expressions: list[Sql], aliases: Mapping[Sql, str]) -> dict[Sql, int]:
    """Return the first SELECT that can compute each expression, where 0 is the innermost and -1 is the table."""
    depths: dict[Sql, int] = {}
    for expression in expressions:
        if isinstance(expression, ColumnReference):
            depths[expression] = -1
        else:
            # An alias is visible only in the SELECT that encloses its definition.
            child_depths = (depths[child] + (child in aliases) for child in expression.iter_children())
            depths[expression] = max(child_depths, default=0)
    return depths


class _SelectListRenderer:
    """Renders the items of one SELECT, and records the aliased expressions that they reference."""

    def __init__(self, aliases: Mapping[Sql, str], dialect: Dialect) -> None:
        self._aliases = aliases
        self._dialect = dialect
        self.referenced: dict[Sql, None] = {}  # an ordered set

    def render_operand(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        if not isinstance(operand, Sql):
            return self._dialect.format_number(operand)
        if operand in self._aliases:
            self.referenced[operand] = None
            return self._aliases[operand]
        return self.render_definition(operand)

    def render_definition(self, expression: Sql) -> str:
        return "".join(map(self.render_operand, expression.fragments))
