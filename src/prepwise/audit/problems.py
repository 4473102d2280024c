"""Find the problems of one pack."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import PurePath
from typing import Any, NamedTuple

from prepwise.audit.edits import split_conjunction
from prepwise.audit.encoding import ConflictSet, Proposal
from prepwise.audit.invariants import find_counterexample
from prepwise.audit.regions import find_region
from prepwise.audit.results import Check
from prepwise.audit.schema import Problem, ProblemKind
from prepwise.audit.solver import Assignment, SolverLimitError, Term
from prepwise.audit.witnesses import ConfirmedInput, WitnessSearch
from prepwise.core.facts import ROLE, TASK, Facts
from prepwise.core.plan import NONE, SLOTS
from prepwise.engine import find_failing_examples, run_forward_chaining
from prepwise.engine.chain import ChainingResult
from prepwise.engine.errors import TieError, UndecidedError, UnfilledSlotError
from prepwise.engine.resolve import find_forbidding_rule, resolve_slots
from prepwise.errors import RuleError
from prepwise.rules.conditions import All, Condition
from prepwise.rules.rule import Rule
from prepwise.rules.rulebase import RuleBase
from prepwise.rules.source import SourceLocation
from prepwise.steps.catalogue import describe_chain

_MAX_REGION_BOXES = 8


class _Diagnosis(NamedTuple):
    rule_id: str | None
    location: SourceLocation
    message: str


def find_problems(rules: RuleBase, timeout_seconds: float, *, inherited: bool = False) -> Check:
    """Check `rules`.

    Invariant violations, ties and unfilled slots are checked in the entire pack. The other checks cover only the
    pack's local files, unless `inherited`.
    """
    local_rules = [rule for rule in rules.written if inherited or rule.pack == rules.name]
    local_thresholds = {
        name: location
        for name, location in rules.pack.threshold_locations.items()
        if inherited or _is_local(location, rules)
    }
    problems = [*_find_unused_thresholds(rules, local_thresholds), *_check_examples(rules, local_rules)]
    checker = _Checker(rules, timeout_seconds)
    try:
        for problem in chain(
            checker.check_invariants(inherited),
            checker.find_ties(),
            checker.find_unfilled_slots(),
            checker.find_ineffective_rules(local_rules, set(local_thresholds)),
        ):
            problems.append(problem)  # one at a time, so that a timeout does not discard earlier problems
    except SolverLimitError as error:
        checker.search.inconclusive.append(f"{error}, so the list of problems may be incomplete")

    owners: dict[str | None, str] = {rule.id: rule.owner for rule in rules.rules}
    for index, problem in enumerate(problems):
        problems[index] = problem.model_copy(update={"owner": problem.owner or owners.get(problem.rule, "")})
    problems.sort(key=lambda problem: (problem.kind != "broken-invariant", problem.file, problem.line))
    return Check(
        pack=rules.name,
        rules=len(rules.written),
        invariants=len(rules.invariants),
        problems=tuple(problems),
        unsettled=tuple(checker.search.inconclusive),
    )


def _is_local(location: SourceLocation, rules: RuleBase) -> bool:
    """Return whether `location` is in the pack's own file or directory, as opposed to a parent pack."""
    return PurePath(rules.name) in (PurePath(location.file), PurePath(location.file).parent)


def _make_problem(
    kind: ProblemKind, rule_id: str | None, location: SourceLocation, message: str, **fields: Any
) -> Problem:
    return Problem(kind=kind, rule=rule_id, file=location.file, line=location.line, message=message, **fields)


def _find_unused_thresholds(rules: RuleBase, thresholds: dict[str, SourceLocation]) -> Iterator[Problem]:
    used = rules.pack.retired_thresholds.union(*(rule.thresholds for rule in rules.written))
    # An inherited invariant uses the thresholds of the pack that defines it.
    used = used.union(*(invariant.thresholds for invariant in rules.invariants if invariant.pack == rules.name))
    for name, location in thresholds.items():
        if name not in used:
            yield _make_problem("unused-threshold", None, location, f"no rule uses the threshold ${name}")


def _check_examples(rules: RuleBase, local_rules: Sequence[Rule]) -> Iterator[Problem]:
    deriving_rules = [rule for rule in rules.rules if rule.derives]
    for rule in local_rules:
        if not rule.examples:
            continue
        # Only deriving rules affect whether another rule fires, and running all rules would take quadratic time.
        single_rule_pack = replace(rules.pack, rules={rule.id: rules.pack.rules[rule.id]})
        location = rule.location / "examples"
        try:
            for _, index in find_failing_examples(RuleBase(single_rule_pack, {rule, *deriving_rules}, ())):
                if rule.examples[index].fires:
                    message = f"example {index + 1} has fires: true, but the rule does not fire"
                else:
                    message = f"example {index + 1} has fires: false, but the rule fires"
                yield _make_problem("failing-example", rule.id, location / index, message)
        except RuleError as error:
            yield _make_problem("failing-example", rule.id, location, f"an example cannot be run: {error}")


def _list_first_column_rules(rules: RuleBase, chaining: ChainingResult) -> list[Rule]:
    """Return the rules that fired for the first column."""
    fired_rules = []
    for rule in rules.rules:
        mask = chaining.fired[rule.id]
        has_fired = mask if isinstance(mask, bool) else mask[0]
        if has_fired:
            fired_rules.append(rule)
    return fired_rules


class _Checker:
    """The checks that need the solver. A subject is a slot or a derived fact."""

    def __init__(self, rules: RuleBase, timeout_seconds: float) -> None:
        self.rules = rules
        self.search = WitnessSearch([rules], timeout_seconds)
        self.solver = self.search.solver
        self.encoding = self.search.encodings[0]

    def check_invariants(self, inherited: bool) -> Iterator[Problem]:
        for invariant in self.rules.invariants:
            counterexample = find_counterexample(self.search, self.encoding, invariant)
            if counterexample:
                yield _make_problem(
                    "broken-invariant",
                    invariant.id,
                    invariant.location,
                    f"it states {invariant.statement}, but {counterexample.violation}",
                    witness=counterexample.witness,
                    owner=invariant.owner,
                )
            elif inherited or invariant.pack == self.rules.name:
                yield from self._check_satisfiable(invariant.id, invariant.location, invariant.when)

    def find_ties(self) -> Iterator[Problem]:
        """Yield ties. Every rule that can tie appears in at least one, but not every pair is reported."""
        solver, encoding = self.solver, self.encoding
        earlier_ties: list[Term] = []
        for subject, conflict_set in encoding.conflict_sets.items():
            if subject in SLOTS:
                assumptions = self._encode_slot_reached(subject)
            else:
                assumptions = [solver.make_not(has_tie) for has_tie in earlier_ties]
            assumptions.append(self.search.space.is_unwrapped_model)
            earlier_ties.append(conflict_set.has_tie)
            pending = dict(conflict_set.ties)
            while pending and solver.is_satisfiable([*assumptions, solver.make_or(pending.values())]):
                proposals = self._read_tied_proposals(solver.get_model(), conflict_set, pending)
                first, second = (proposal.rule for proposal in proposals)
                goal = [*assumptions, conflict_set.wins[first.id], conflict_set.wins[second.id]]
                confirmed = self._confirm_error(f"a tie of {first.id} and {second.id}", goal, subject, TieError)
                if confirmed:
                    values = [describe_chain(value) if subject in SLOTS else value for _, value, _ in proposals]
                    message = (
                        f"it gives {values[0]} and {second.id} ({second.location}) gives {values[1]} for {subject}, "
                        f"both at priority {first.priority}"
                    )
                    witness = self.search.make_witness(confirmed, sorted(encoding.collect_facts_read([first, second])))
                    yield _make_problem("tie", first.id, first.location, message, witness=witness)
                pending.pop(first.id, None)
                pending.pop(second.id, None)

    def find_unfilled_slots(self) -> Iterator[Problem]:
        """Yield a problem of kind "gap" for each required slot, task or role that can be left without a value."""
        solver, encoding = self.solver, self.encoding
        for subject in (TASK, ROLE, *SLOTS):
            is_empty = [encoding.conflict_sets[subject].is_unassigned, encoding.encode_applies(subject)]
            requiring_rules = encoding.forbidding_rules.get((subject, NONE), ()) if subject in SLOTS else [None]
            for requiring_rule in requiring_rules:
                is_required = encoding.encode_fires(requiring_rule) if requiring_rule else solver.true
                goal = solver.make_and([*is_empty, is_required])
                if not solver.is_satisfiable([encoding.is_accepted, goal]):
                    continue
                claim = f"an unfilled {subject}"
                confirmed = self._confirm_error(claim, [encoding.is_accepted, goal], subject, UnfilledSlotError)
                if confirmed:
                    region = find_region(
                        self.search, subject, [encoding.is_accepted], goal, confirmed.model, _MAX_REGION_BOXES
                    )
                    witness = self.search.make_witness(confirmed, region.leading_facts)
                    diagnosis = self._diagnose_unfilled_slot(subject, requiring_rule, confirmed.facts)
                    yield _make_problem("gap", *diagnosis, region=region, witness=witness)

    def find_ineffective_rules(self, local_rules: Sequence[Rule], local_thresholds: set[str]) -> Iterator[Problem]:
        """Yield the rules that never fire or never win.

        An inherited rule may be outranked intentionally, so it is reported only if a local threshold stops it firing.
        """
        local_rule_set = set(local_rules)
        for rule in self.rules.written:
            if rule not in local_rule_set and local_thresholds.isdisjoint(rule.thresholds):
                continue
            must_win = rule in local_rule_set and not rule.forbids and not rule.finding
            subjects = [*rule.proposes, *rule.derives]
            if must_win and any(self._can_take_effect(rule, subject) for subject in subjects):
                continue
            problems = list(self._check_satisfiable(rule.id, rule.location, rule.when))
            if problems:
                yield from problems
            elif must_win:
                yield self._diagnose_losing_rule(rule, subjects[0])

    def _read_tied_proposals(
        self, model: Assignment, conflict_set: ConflictSet, ties: dict[str, Term]
    ) -> list[Proposal]:
        """Return two proposals that tie in `model`, one of them from `ties`. A local rule comes first."""
        first = conflict_set.proposals[next(rule_id for rule_id, formula in ties.items() if model.is_true(formula))]
        second = next(
            proposal
            for proposal in conflict_set.proposals.values()
            if proposal.rule.priority == first.rule.priority
            and proposal.value != first.value
            and model.is_true(proposal.is_eligible)
        )
        return sorted((first, second), key=lambda proposal: proposal.rule.pack != self.rules.name)

    def _check_satisfiable(self, rule_id: str, location: SourceLocation, condition: Condition) -> Iterator[Problem]:
        conjuncts = split_conjunction(condition)
        formulas = [self.encoding.encode_condition(conjunct) for conjunct in conjuncts]
        if not self.solver.is_satisfiable(formulas):
            core = All(tuple(conjuncts[index] for index in self.solver.get_core_indices(formulas)))
            yield _make_problem("never-fires", rule_id, location, f"no possible input has {core}")

    def _encode_slot_reached(self, slot: str) -> list[Term]:
        return [self.encoding.is_accepted, self.encoding.encode_applies(slot)]

    def _can_take_effect(self, rule: Rule, subject: str) -> bool:
        conflict_set = self.encoding.conflict_sets[subject]
        takes_effect = conflict_set.wins[rule.id]
        if subject not in SLOTS:
            return self.solver.is_satisfiable([takes_effect])
        if rule.purpose == "alternative":  # it is intended to rank second, so it only has to be eligible
            takes_effect = conflict_set.proposals[rule.id].is_eligible
        return self.solver.is_satisfiable([*self._encode_slot_reached(subject), takes_effect])

    def _diagnose_losing_rule(self, rule: Rule, subject: str) -> Problem:
        solver, encoding = self.solver, self.encoding
        goal, message = [encoding.encode_fires(rule)], ""
        if subject in SLOTS:
            if not solver.is_satisfiable([*goal, encoding.is_accepted]):
                message = "it fires only on inputs for which an error stops the advice"
            elif not solver.is_satisfiable([*goal, *self._encode_slot_reached(subject)]):
                message = "it fires only on columns that are dropped"
                goal.append(encoding.is_accepted)
            else:
                goal += self._encode_slot_reached(subject)
        confirmed = self.search.find_confirmed_input(
            [*goal, encoding.chaining_succeeds], lambda facts: rule in self._find_fired_rules(facts)
        )
        if not message:
            message = f"it never decides {subject}"
            if confirmed:
                message += self._explain_rejection(rule, subject, confirmed)
        witness = None
        if confirmed:
            witness = self.search.make_witness(confirmed, sorted(encoding.collect_facts_read([rule])))
        return _make_problem("always-loses", rule.id, rule.location, message, witness=witness)

    def _explain_rejection(self, rule: Rule, subject: str, confirmed: ConfirmedInput) -> str:
        """Return a message suffix that names the rule that forbids or outranks `rule` on the confirmed input."""
        if subject in SLOTS:
            steps = rule.proposes[subject]
            forbidding_rule = find_forbidding_rule(self._find_fired_rules(confirmed.facts), subject, steps)
            if forbidding_rule:
                return f"; here {forbidding_rule.id} forbids {describe_chain(steps)}"
        for rule_id, wins in self.encoding.conflict_sets[subject].wins.items():
            if confirmed.model.is_true(wins):
                return f"; here {rule_id} ({self.rules[rule_id].location}) outranks it"
        return ""

    def _diagnose_unfilled_slot(self, subject: str, requiring_rule: Rule | None, facts: Facts) -> _Diagnosis:
        """Attribute an unfilled slot to a pack rule that forbids a proposal for it, or else to `requiring_rule`."""
        local_files = [rule.location.file for rule in self.rules.written if rule.pack == self.rules.name]
        pack_location = SourceLocation(local_files[0] if local_files else self.rules.name)
        if not requiring_rule:
            return _Diagnosis(None, pack_location, f"no rule derives {subject}")
        message = f"no valid step fills {subject}, which {requiring_rule.id} requires"
        fired_rules, forbidding_rules = self._find_fired_rules(facts), []
        for steps in (rule.proposes[subject] for rule in fired_rules if subject in rule.proposes):
            forbidding_rule = find_forbidding_rule(fired_rules, subject, steps)
            if forbidding_rule:
                forbidding_rules.append(forbidding_rule)
                message += f"; {forbidding_rule.id} forbids {describe_chain(steps)}"
        for rule in (*forbidding_rules, requiring_rule):
            if rule.id in self.rules.pack.rules:
                return _Diagnosis(rule.id, rule.location, message)
        return _Diagnosis(requiring_rule.id, pack_location, message)

    def _find_fired_rules(self, facts: Facts) -> list[Rule]:
        try:
            return _list_first_column_rules(self.rules, run_forward_chaining(self.rules, facts))
        except RuleError:
            return []

    def _confirm_error(
        self, claim: str, goal: Sequence[Term], subject: str, error_class: type[UndecidedError]
    ) -> ConfirmedInput | None:
        """Return an input for which the engine raises `error_class` for `subject`, or derives no role or task."""

        def has_error(facts: Facts) -> bool:
            try:
                chaining = run_forward_chaining(self.rules, facts)
                if subject in SLOTS:
                    resolve_slots(_list_first_column_rules(self.rules, chaining), [subject], "the column")
            except UndecidedError as error:
                return isinstance(error, error_class) and error.subject == subject
            table = chaining.table
            return subject in (ROLE, TASK) and (table.shared.get(subject) or table.get_values(subject)[0]) is None

        return self.search.find_confirmed_input(goal, has_error, claim)
