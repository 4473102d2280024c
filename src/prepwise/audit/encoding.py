"""Encode a pack as formulas over the inputs. This mirrors `prepwise.engine`, which confirms every witness."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from prepwise.audit.axes import Axis, ChoiceAxis
from prepwise.audit.engine_results import NOT_RAISED, OUTCOME, PLAN, RAISED, REFUSED, UNDECIDED, format_finding_aspect
from prepwise.audit.input_space import InputSpace, encode_condition
from prepwise.audit.other_columns import OtherColumns
from prepwise.audit.solver import Solver, Term
from prepwise.core.facts import ROLE, TASK
from prepwise.core.plan import COLUMN_SLOTS, DROP, NONE, SLOTS
from prepwise.engine.resolve import list_step_keys
from prepwise.rules.conditions import Condition
from prepwise.rules.invariants import Invariant
from prepwise.rules.rule import Rule
from prepwise.rules.rulebase import RuleBase, Stratum

_SLOTS_AFTER_PARSE = COLUMN_SLOTS[1:]


class Proposal(NamedTuple):
    rule: Rule
    value: Any
    is_eligible: Term  # the rule fires, and no rule forbids the value


class ConflictSet:
    """The `proposals` for one slot or derived fact, by descending priority. A `declared` value overrides them."""

    def __init__(
        self, solver: Solver, proposals: Sequence[Proposal], default: Any, declared: ChoiceAxis | None = None
    ) -> None:
        self.proposals = {proposal.rule.id: proposal for proposal in proposals}
        self.wins: dict[str, Term] = {}  # by rule id: it is eligible, and no proposal of higher priority is
        self.ties: dict[str, Term] = {}  # by rule id: it wins, and so does a proposal of another value
        conditions_by_value: dict[Any, list[Term]] = defaultdict(list)
        is_unassigned = solver.true
        if declared:
            is_unassigned = declared.encode_equals(None)
            for value, formula in declared.options.items():
                if value is not None:
                    conditions_by_value[value].append(formula)

        for _, same_priority in groupby(proposals, key=lambda proposal: proposal.rule.priority):
            proposals_by_value: dict[Any, list[Proposal]] = defaultdict(list)
            for proposal in same_priority:
                proposals_by_value[proposal.value].append(proposal)
                self.wins[proposal.rule.id] = solver.make_and([is_unassigned, proposal.is_eligible])
            is_proposed = {
                value: solver.make_or(proposal.is_eligible for proposal in group)
                for value, group in proposals_by_value.items()
            }
            for value, group in proposals_by_value.items():
                competing = [formula for other_value, formula in is_proposed.items() if other_value != value]
                if competing:
                    has_competitor = solver.to_literal(solver.make_or(competing))
                    for proposal in group:
                        self.ties[proposal.rule.id] = solver.make_and([self.wins[proposal.rule.id], has_competitor])
                conditions_by_value[value].append(solver.make_and([is_unassigned, is_proposed[value]]))
                is_unassigned = solver.to_literal(solver.make_and([is_unassigned, solver.make_not(is_proposed[value])]))

        conditions_by_value[default].append(is_unassigned)
        self.is_unassigned = is_unassigned
        self.has_tie = solver.make_or(self.ties.values())
        options = {value: solver.to_literal(solver.make_or(terms)) for value, terms in conditions_by_value.items()}
        self.result = ChoiceAxis(solver, options)


class Encoding:
    """The decisions of one pack for the audited column and its table.

    An aspect is one observable decision: the outcome, the task, the role, a slot, or a kind of finding.
    """

    def __init__(self, space: InputSpace, other_columns: OtherColumns, rules: RuleBase) -> None:
        self.space = space
        self.rules = rules
        solver = self.solver = space.solver
        self.axes: dict[str, Axis] = dict(space.inputs)
        self.conflict_sets: dict[str, ConflictSet] = {}  # by derived fact or slot
        self._comparison_cache: dict[Condition, Term] = {}
        for stratum in rules.strata:
            fact = stratum.fact
            if fact.name in space.inputs:
                continue
            if not fact.aggregate:
                self.axes[fact.name] = self._encode_derived_fact(stratum)
            elif space.comparisons[fact.name]:
                self.axes[fact.name] = other_columns.encode_aggregate(
                    fact, fact.aggregate, self.conflict_sets[ROLE].result
                )

        # The engine first raises for a tie of a derived fact, then for an error finding, and then resolves the slots.
        has_derived_tie = solver.make_or(conflict_set.has_tie for conflict_set in self.conflict_sets.values())
        self.chaining_succeeds = solver.make_not(solver.to_literal(has_derived_tie))
        has_error = solver.make_or(self.encode_fires(rule) for rule in rules.rules if _is_error_rule(rule))
        self.is_accepted = solver.to_literal(solver.make_and([self.chaining_succeeds, solver.make_not(has_error)]))

        self.forbidding_rules: dict[tuple[str, str], list[Rule]] = defaultdict(list)  # by (slot, step name)
        for rule in rules.rules:
            for step_key in sorted(rule.forbids):
                self.forbidding_rules[step_key].append(rule)
        self._is_forbidden = {key: self._encode_any_fires(group) for key, group in self.forbidding_rules.items()}
        for slot in SLOTS:
            self.conflict_sets[slot] = ConflictSet(solver, self._encode_proposals(slot), ())
        parse_options = self.conflict_sets["parse"].result.options
        drop_formulas = [formula for chain, formula in parse_options.items() if chain and chain[0].name == DROP]
        self._is_retained = solver.make_not(solver.make_or(drop_formulas))

        decision_axes = {name: self.conflict_sets[name].result for name in (TASK, ROLE, *SLOTS)}
        self.aspects = {OUTCOME: self._encode_outcome(), **decision_axes}
        self.finding_rules: dict[str, list[Rule]] = defaultdict(list)  # by aspect
        for rule in rules.rules:
            if rule.finding and not _is_error_rule(rule):
                self.finding_rules[format_finding_aspect(*rule.finding, per_column=rule.per_column)].append(rule)

    def encode_fires(self, rule: Rule) -> Term:
        return self.solver.to_literal(self.encode_condition(rule.when))

    def encode_condition(self, condition: Condition) -> Term:
        return encode_condition(condition, self.axes, self.solver, self._comparison_cache)

    def encode_applies(self, aspect: str) -> Term:
        """Return the condition for `aspect` to be decided. A dropped column has no slots after `parse`."""
        return self._is_retained if aspect in _SLOTS_AFTER_PARSE else self.solver.true

    def encode_aspect(self, aspect: str) -> ChoiceAxis:
        """Return the axis of `aspect`, including a finding that this pack never raises."""
        if aspect in self.aspects:
            return self.aspects[aspect]
        is_raised = self._encode_any_fires(self.finding_rules.get(aspect, ()))
        return ChoiceAxis(self.solver, {NOT_RAISED: self.solver.make_not(is_raised), RAISED: is_raised})

    def list_deciding_rules(self, aspect: str) -> list[Rule]:
        """Return the rules that directly affect `aspect`."""
        if aspect == OUTCOME:
            return [rule for rule in self.rules.rules if rule.proposes or rule.forbids or _is_error_rule(rule)]
        if aspect not in self.conflict_sets:
            return self.finding_rules.get(aspect, [])
        rules = [proposal.rule for proposal in self.conflict_sets[aspect].proposals.values()]
        for (slot, _), forbidding_rules in self.forbidding_rules.items():
            if slot == aspect:
                rules += forbidding_rules
        if aspect in _SLOTS_AFTER_PARSE:
            rules += self.list_deciding_rules("parse")
        return rules

    def collect_facts_read(
        self, rules: Iterable[Rule | Invariant], terminal_facts: Collection[str] = (ROLE, TASK)
    ) -> set[str]:
        """Return the facts that `rules` read. Derived facts not in `terminal_facts` are replaced by their inputs."""
        visited, expanded = set(), set()
        stack = [name for rule in rules for name in rule.facts]
        while stack:
            name = stack.pop()
            if name in visited:
                continue
            visited.add(name)
            if name in self.conflict_sets and name not in terminal_facts:
                expanded.add(name)
                stack.extend(fact for rule in self.list_deciding_rules(name) for fact in rule.facts)
        return visited - expanded

    def _encode_any_fires(self, rules: Iterable[Rule]) -> Term:
        return self.solver.to_literal(self.solver.make_or(map(self.encode_fires, rules)))

    def _encode_derived_fact(self, stratum: Stratum) -> ChoiceAxis:
        fact = stratum.fact
        proposals = [Proposal(rule, rule.derives[fact.name], self.encode_fires(rule)) for rule in stratum.rules]
        conflict_set = ConflictSet(self.solver, proposals, fact.default, self.space.declared.get(fact.name))
        self.conflict_sets[fact.name] = conflict_set
        return conflict_set.result

    def _encode_proposals(self, slot: str) -> list[Proposal]:
        solver, proposals = self.solver, []
        for rule in self.rules.rules:
            if slot in rule.proposes:
                chain = rule.proposes[slot]
                step_keys = [key for key in list_step_keys(slot, chain) if key in self._is_forbidden]
                is_allowed = [solver.make_not(self._is_forbidden[key]) for key in step_keys]
                is_eligible = solver.to_literal(solver.make_and([self.encode_fires(rule), *is_allowed]))
                proposals.append(Proposal(rule, chain, is_eligible))
        return proposals

    def _encode_outcome(self) -> ChoiceAxis:
        solver = self.solver
        failures = [self.conflict_sets[name].result.encode_equals(None) for name in (ROLE, TASK)]
        for slot in SLOTS:
            conflict_set = self.conflict_sets[slot]
            is_required = self._is_forbidden.get((slot, NONE), solver.false)
            is_unfilled = solver.make_and([conflict_set.is_unassigned, is_required])
            slot_fails = solver.make_or([is_unfilled, conflict_set.has_tie])
            failures.append(solver.make_and([self.encode_applies(slot), slot_fails]))
        has_plan = solver.to_literal(solver.make_and([self.is_accepted, solver.make_not(solver.make_or(failures))]))
        is_rejected = solver.to_literal(solver.make_and([self.chaining_succeeds, solver.make_not(self.is_accepted)]))
        is_undecided = solver.to_literal(solver.make_not(solver.make_or([has_plan, is_rejected])))
        return ChoiceAxis(solver, {PLAN: has_plan, REFUSED: is_rejected, UNDECIDED: is_undecided})


def _is_error_rule(rule: Rule) -> bool:
    if not rule.finding:
        return False
    _, severity = rule.finding
    return severity == "error"
