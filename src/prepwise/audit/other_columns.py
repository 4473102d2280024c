"""The other columns of the table, which affect the audited column only through aggregates (`table.range_ratio`)."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from prepwise.audit.axes import ChoiceAxis, NumberAxis
from prepwise.audit.input_space import InputSpace
from prepwise.audit.solver import Assignment, Term, z3
from prepwise.core import limits
from prepwise.core.facts import ROLE, ROLES, Aggregate, Fact, Value

PartialColumn = tuple[tuple[str, Value | None], ...]  # (fact, value) pairs: the role and the aggregated facts
_PREFERRED_MAX_COUNTS = (4096, 1024, 256, 64, 16, 4, 2, 1, 0)
_COUNT_LOWER_BOUNDS = (0, 1, 2, 3, *(4**power for power in range(1, 9)))


class _ExtremeValues(NamedTuple):
    """Two values of a fact among the columns of one role, which suffice to represent its minimum and maximum."""

    first_column: NumberAxis
    remaining_columns: NumberAxis


class OtherColumns:
    """An abstraction of the other columns: per role, a count, a total of each summed fact, and extreme values."""

    def __init__(self, space: InputSpace) -> None:
        self.space = space
        self.solver = space.solver
        self.counts = {role: self.solver.create_number(is_integer=True) for role in ROLES}
        self.total_count = z3.Sum(*self.counts.values())
        for count in self.counts.values():
            self.solver.add_constraint(count >= 0)
        table_column_count = space.number_axes["table.columns"].numerator
        self.solver.add_constraint(self.total_count < table_column_count)
        self.preferences = [self.total_count <= limit for limit in (limits.MAX_COLUMNS, *_PREFERRED_MAX_COUNTS)]
        self.preferences.append(self.total_count + 1 == table_column_count)
        self._totals: dict[tuple[str, str], Term] = {}  # by (role, fact)
        self._extremes: dict[tuple[str, str], _ExtremeValues] = {}  # by (role, fact)

    def encode_aggregate(self, fact: Fact, aggregate: Aggregate, role_axis: ChoiceAxis) -> NumberAxis:
        """Return the axis of `fact` over the other columns and the audited column, whose role is `role_axis`."""
        solver, comparisons, source_fact = self.solver, self.space.comparisons[fact.name], aggregate.source_fact
        is_included = solver.make_or(role_axis.encode_equals(role) for role in aggregate.roles)
        if aggregate.op == "count" or source_fact is None:
            count = z3.Sum(z3.If(is_included, 1, 0), *(self.counts[role] for role in aggregate.roles))
            if aggregate.op == "count":
                return NumberAxis(solver, comparisons, solver.true, count)
            row_count = self.space.number_axes["table.rows"].numerator
            return NumberAxis(solver, comparisons, solver.to_literal(count > 0), row_count, count)

        source_axis = self.space.number_axes[source_fact]
        is_included = solver.make_and([is_included, source_axis.is_known])
        if aggregate.op == "sum":
            totals = (self._get_total(role, source_fact) for role in aggregate.roles)
            total = z3.Sum(z3.If(is_included, source_axis.numerator, 0), *totals)
            return NumberAxis(solver, comparisons, solver.true, total)

        operands = [(is_included, source_axis.numerator)]
        for role in aggregate.roles:
            operands.extend(self._iter_extreme_values(role, source_fact))
        if aggregate.op == "ratio":
            operands = [(solver.make_and([is_present, value > 0]), value) for is_present, value in operands]
        is_known, maximum = operands[0]
        minimum = maximum
        for is_present, value in operands[1:]:
            maximum = z3.If(solver.make_and([is_present, z3.Implies(is_known, value > maximum)]), value, maximum)
            minimum = z3.If(solver.make_and([is_present, z3.Implies(is_known, value < minimum)]), value, minimum)
            is_known = solver.to_literal(solver.make_or([is_known, is_present]))
        return NumberAxis(solver, comparisons, is_known, maximum, minimum if aggregate.op == "ratio" else None)

    def read_columns(self, model: Assignment) -> Counter[PartialColumn]:
        """Return the distinct other columns of the table in `model`, with their counts."""
        column_counts: Counter[PartialColumn] = Counter()
        for role, count_term in self.counts.items():
            count = int(model.evaluate_number(count_term))
            if not count:
                continue
            columns: list[dict[str, Value | None]] = [{ROLE: role} for _ in range(count)]
            for (extremes_role, name), extremes in self._extremes.items():
                if extremes_role == role:
                    first_value = extremes.first_column.read_value(model)
                    remaining_value = extremes.remaining_columns.read_value(model)
                    for index, column in enumerate(columns):
                        column[name] = first_value if index == 0 else remaining_value
            for (total_role, name), total_term in self._totals.items():
                if total_role == role:
                    total = model.evaluate_number(total_term)
                    is_integer = self.space.number_axes[name].is_integer
                    for index, column in enumerate(columns):
                        column[name] = (int(total) + index) // count if is_integer else float(total / count)
            column_counts.update(tuple(column.items()) for column in columns)
        return column_counts

    def _iter_extreme_values(self, role: str, name: str) -> Iterator[tuple[Term, Term]]:
        """Yield (is present, value) for the two values of the fact `name` among the columns of `role`."""
        if (role, name) not in self._extremes:
            fact = self.space.facts[name]
            extremes = _ExtremeValues(self.space.create_number_axis(fact), self.space.create_number_axis(fact))
            self._extremes[role, name] = extremes
        for index, axis in enumerate(self._extremes[role, name]):
            yield self.solver.make_and([self.counts[role] > index, axis.is_known]), axis.numerator

    def _get_total(self, role: str, name: str) -> Term:
        """Return the variable for the sum of the fact `name` over the columns of `role`, created on first use."""
        if (role, name) in self._totals:
            return self._totals[role, name]
        solver, fact, count = self.solver, self.space.facts[name], self.counts[role]
        total = self._totals[role, name] = solver.create_number(is_integer=fact.type == "int")
        solver.add_constraint(z3.Implies(count == 0, total == 0))
        # An unknown value contributes 0 to the sum.
        if fact.low is not None:
            solver.add_constraint(total >= count * (min(fact.low, 0) if fact.optional else fact.low))
        if fact.high is not None:
            solver.add_constraint(total <= count * (max(fact.high, 0) if fact.optional else fact.high))
        # `total <= count * bound`, for a bound such as table.rows, is not linear. Proofs omit it, and witnesses
        # prefer a linear condition that implies it.
        for smaller, larger in self.space.order_relations:
            if smaller == name and not self.space.facts[larger].per_column:
                bound = self.space.number_axes[larger].numerator
                cases = (solver.make_and([count >= limit, total <= limit * bound]) for limit in _COUNT_LOWER_BOUNDS)
                self.preferences.insert(0, solver.make_or(cases))
        return total
