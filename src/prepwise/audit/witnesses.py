"""Convert solver models to tables of facts, and confirm them with the engine."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

from prepwise.audit.bounds import DECLARED_PREFIX
from prepwise.audit.edits import make_semantic_key
from prepwise.audit.encoding import Encoding
from prepwise.audit.engine_results import OUTCOME, PLAN
from prepwise.audit.input_space import InputSpace
from prepwise.audit.other_columns import OtherColumns, PartialColumn
from prepwise.audit.reference_facts import compute_reference_table_facts, get_reference_model_facts
from prepwise.audit.rounding import simplify_values
from prepwise.audit.schema import Witness
from prepwise.audit.solver import Assignment, Solver, Term
from prepwise.audit.text_axes import split_pattern
from prepwise.core import limits
from prepwise.core.facts import ROLE, TASK, Facts, Value
from prepwise.core.facts.relations import FORMULAS
from prepwise.rules.conditions import iter_comparisons
from prepwise.rules.patterns import Like
from prepwise.rules.rulebase import RuleBase

# A witness with typical values is more plausible and easier to reproduce.
_TYPICAL_VALUES = {"table.sparse": False, "model.accepts_negative": True}
_MAX_ATTEMPTS = 8


class ConfirmedInput(NamedTuple):
    model: Assignment
    facts: Facts
    observation: Any  # the result of the engine that confirms the input


class _ReferenceModel(NamedTuple):
    is_selected: Term  # the input has these model facts
    facts: dict[str, Value]


class WitnessSearch:
    """The audited packs, encoded over one input space, and the search for inputs that satisfy a goal."""

    def __init__(self, packs: Sequence[RuleBase], timeout_seconds: float) -> None:
        self.solver = Solver(timeout_seconds)
        self.space = space = InputSpace(self.solver, packs)
        self.other_columns = OtherColumns(space)
        self.encodings = [Encoding(space, self.other_columns, pack) for pack in packs]
        self.inconclusive: list[str] = []  # a message for each claim that was neither confirmed nor disproved
        self.preferences = [space.inputs[name].encode_equals(value) for name, value in _TYPICAL_VALUES.items()]
        for name, axis in space.inputs.items():
            if name.startswith("request."):
                self.preferences.append(axis.encode_equals(False if space.facts[name].type == "bool" else None))
        self.preferences += [axis.encode_equals(None) for axis in space.declared.values()]
        self._reference_table_preferences: dict[tuple[Any, Any], list[Term]] = {}  # by (role, task)

    @cached_property
    def equivalent_facts(self) -> set[str]:
        """The derived facts that all packs define and that have the same value in all packs for every input."""
        first, *others = self.encodings
        names = set()
        for name, conflict_set in first.conflict_sets.items():
            if all(name in encoding.axes for encoding in self.encodings):
                differences = (conflict_set.result.encode_differs(other.conflict_sets[name].result) for other in others)
                if not any(self.solver.is_satisfiable([differs]) for differs in differences):
                    names.add(name)
        return names

    @cached_property
    def edited_facts(self) -> set[str]:
        """The facts and patterns read by the rules that only one pack has, ignoring rule ids."""
        old_rules = {make_semantic_key(rule): rule for rule in self.encodings[0].rules.rules}
        new_rules = {make_semantic_key(rule): rule for rule in self.encodings[-1].rules.rules}
        names = set()
        for key in old_rules.keys() ^ new_rules.keys():
            rule = old_rules.get(key) or new_rules[key]
            for comparison in iter_comparisons(rule.when):
                names.add(comparison.fact)
                if isinstance(comparison, Like):
                    names.update(map(str, split_pattern(comparison)))
        return names

    def find_confirmed_input(
        self, goal: Sequence[Term], observe: Callable[[Facts], Any], claim: str = ""
    ) -> ConfirmedInput | None:
        """Return an input that satisfies `goal` and for which `observe` is truthy. The audited column comes first.

        `goal` constrains the other columns only through aggregates, so if `observe` rejects a table, the next attempt
        omits one of their roles. If all attempts fail, `claim` is added to `inconclusive`.
        """
        solver, other_columns = self.solver, self.other_columns
        constraints = [*goal, other_columns.total_count < limits.MAX_COLUMNS]
        preferences = [*self._realism_preferences, *other_columns.preferences, *self.preferences]
        preferences.append(self._is_default_model)
        role_axis, task_axis = self.encodings[0].aspects[ROLE], self.encodings[0].aspects[TASK]
        for _ in range(_MAX_ATTEMPTS):
            model = solver.find_preferred_model(constraints, [*preferences, role_axis.encode_equals("numeric")])
            if not model:
                break
            satisfied = [preference for preference in preferences if model.is_true(preference)]
            role, task = role_axis.read_value(model), task_axis.read_value(model)
            satisfied += [role_axis.encode_equals(role), task_axis.encode_equals(task)]
            table_preferences = self._encode_reference_table(role, task)
            model = solver.find_preferred_model([*constraints, *satisfied], table_preferences) or model
            facts = self._build_table(model)
            observation = observe(facts) if facts else None
            if facts and observation:
                return ConfirmedInput(model, facts, observation)
            role_counts = other_columns.counts.values()
            constraints.append(solver.make_or(term == 0 for term in role_counts if model.evaluate_number(term)))
        if claim:
            self.inconclusive.append(f"{claim} was not disproved, but the engine confirmed no candidate witness")
        return None

    def make_witness(self, confirmed: ConfirmedInput, fact_names: Iterable[str]) -> Witness:
        """Return the witness for `confirmed` that displays the values of `fact_names`."""
        input_values = {**confirmed.facts.shared, **confirmed.facts.columns[0]}
        axes = {name: axis for encoding in reversed(self.encodings) for name, axis in encoding.axes.items()}
        displayed: dict[str, Value | None] = {}
        for name in fact_names:
            if name in axes:
                displayed[name] = input_values[name] if name in input_values else axes[name].read_value(confirmed.model)
        for name in self.space.declared:
            if name in input_values:
                displayed.pop(name, None)
                displayed[DECLARED_PREFIX + name] = input_values[name]
        return Witness(facts=confirmed.facts, shown=displayed)

    @cached_property
    def _reference_models(self) -> list[_ReferenceModel]:
        axes = {name: axis for name, axis in self.space.inputs.items() if name.startswith("model.")}
        models = []
        for facts in get_reference_model_facts():
            has_facts = self.solver.make_and(axis.encode_equals(facts.get(name)) for name, axis in axes.items())
            models.append(_ReferenceModel(self.solver.to_literal(has_facts), facts))
        return models

    @cached_property
    def _realism_preferences(self) -> list[Term]:
        """The model is a reference model, and the facts of the column are mutually consistent."""
        is_reference_model = self.solver.make_or(model.is_selected for model in self._reference_models)
        return [is_reference_model, *self.space.typical_relations]

    @cached_property
    def _is_default_model(self) -> Term:
        """The model is the first reference model of its family and kind, which the family name denotes."""
        defaults = {
            (model.facts["model.family"], model.facts.get("model.kind")): model.is_selected
            for model in reversed(self._reference_models)
        }
        return self.solver.make_or(formula for (family, _), formula in defaults.items() if family != "unknown")

    def _encode_reference_table(self, role: Any, task: Any) -> list[Term]:
        """Return preferences for the facts of the reference table for `role` and `task`."""
        if (role, task) not in self._reference_table_preferences:
            space, reference = self.space, compute_reference_table_facts(role, task)
            formula_facts = {formula.fact for formula in FORMULAS}
            preferences = [axis.encode_equals(False) for axis in space.text_axes["column.name"].patterns.values()]
            for name, axis in space.inputs.items():
                is_independent = name.startswith(("column.", "table.", "target.")) and name not in formula_facts
                if is_independent and (name in reference or space.facts[name].optional):
                    preferences.append(axis.encode_equals(reference.get(name)))
            self._reference_table_preferences[role, task] = preferences
        return self._reference_table_preferences[role, task]

    def _build_table(self, model: Assignment) -> Facts | None:
        """Return the facts of all columns in `model`, or None if one of the other columns is infeasible."""
        values = self._read_values(model, {})
        columns = [self._select_scope(values, per_column=True)]
        for partial_column, column_count in self.other_columns.read_columns(model).items():
            column = self._complete_column(model, values, partial_column)
            if column is None:
                return None
            columns.extend(dict(column) for _ in range(column_count))
        unused_names = (name for name in self._generate_column_names() if name != values["column.name"])
        for column in columns[1:]:
            column["column.name"] = next(unused_names)
        return Facts(shared=self._select_scope(values, per_column=False), columns=tuple(columns))

    def _generate_column_names(self) -> Iterator[str]:
        """Yield placeholder column names, with the prefix that matches the fewest patterns."""
        axis = self.space.text_axes["column.name"]
        prefix = min(("x", "col", "_"), key=lambda text: sum(pattern.evaluate(f"{text}1") for pattern in axis.patterns))
        for number in count(1):
            if f"{prefix}{number}" not in axis.options:
                yield f"{prefix}{number}"

    def _complete_column(
        self, model: Assignment, values: Mapping[str, Value], partial_column: PartialColumn
    ) -> dict[str, Value] | None:
        """Extend `partial_column` to a column consistent with the table, preferably one that has a valid plan."""
        space, fixed_values = self.space, dict(partial_column)
        shared = self._select_scope(values, per_column=False)
        column_relations = [
            pair for pair in space.order_relations if any(space.facts[name].per_column for name in pair)
        ]
        for name in sorted({name for pair in column_relations for name in pair}):
            if not space.facts[name].per_column:
                fixed_values[name] = shared.get(name)
        inputs = {**space.inputs, **space.declared}
        constraints = [inputs[name].encode_equals(value) for name, value in fixed_values.items()]
        constraints.append(inputs[TASK].encode_equals(shared.get(TASK)))
        constraints.append(inputs["column.name"].encode_equals(next(self._generate_column_names())))

        preferences = [encoding.aspects[OUTCOME].encode_equals(PLAN) for encoding in self.encodings]
        for encoding in self.encodings:
            for name, axis in encoding.axes.items():
                fact = space.facts[name]
                if not space.comparisons[name] or fact.per_column or fact.derived:
                    continue
                anchor = axis.read_interval(model)
                same_interval = [axis.encode_exclusion(anchor, ray[0]) for ray in axis.list_rays(anchor)]
                if fact.aggregate:
                    preferences += same_interval
                else:
                    constraints += same_interval
        preferences += [*space.typical_relations, *self._encode_reference_table(fixed_values[ROLE], None)]
        column_model = self.solver.find_preferred_model(constraints, preferences)
        if not column_model:
            return None
        return self._select_scope(self._read_values(column_model, fixed_values), per_column=True)

    def _read_values(self, model: Assignment, fixed_values: Mapping[str, Value | None]) -> dict[str, Value]:
        """Return the known input facts of `model`, overridden by `fixed_values`, with simplified numbers."""
        space = self.space
        solved = {name: axis.read_value(model) for name, axis in (space.inputs | space.declared).items()}
        for name, axis in space.text_axes.items():
            placeholder = next(self._generate_column_names()) if name == "column.name" else f"<some {name}>"
            solved[name] = axis.read_text(model, placeholder)
        model_facts = next((facts for is_selected, facts in self._reference_models if model.is_true(is_selected)), {})
        values = {name: value for name, value in {**solved, **model_facts, **fixed_values}.items() if value is not None}
        fixed_names: set[str | None] = {*fixed_values, *model_facts}
        if model.evaluate_number(self.other_columns.total_count):
            # The values of the other columns depend on the exact value of each aggregated fact.
            for fact in space.facts.values():
                if fact.aggregate and space.comparisons[fact.name]:
                    fixed_names.add(fact.aggregate.source_fact)
        return simplify_values(space, values, fixed_names)

    def _select_scope(self, values: Mapping[str, Value], *, per_column: bool) -> dict[str, Value]:
        return {name: value for name, value in values.items() if self.space.facts[name].per_column == per_column}
