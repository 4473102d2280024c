"""A pack with everything that it inherits, compiled and stratified."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from prepwise.core.facts import FACTS, NAME_HINT, ROLE, TASK, Fact
from prepwise.errors import RuleError, UsageError, format_unknown_name
from prepwise.rules.compiler import RuleCompiler
from prepwise.rules.conditions import AnyOf
from prepwise.rules.evidence import RuleEvidence
from prepwise.rules.invariants import Invariant, inline_derived_facts
from prepwise.rules.rule import Rule
from prepwise.rules.schema import InvariantSpec, PackFile, RuleSpec, Threshold
from prepwise.rules.source import PackError, SourceLocation, collect_errors
from prepwise.rules.step_guards import compile_guards
from prepwise.steps.catalogue import CATALOGUE


class RuleSource(NamedTuple):
    """An uncompiled rule and where it is defined."""

    spec: RuleSpec
    location: SourceLocation
    pack: str
    is_builtin: bool


class InvariantSource(NamedTuple):
    """An uncompiled invariant and where it is defined."""

    spec: InvariantSpec
    location: SourceLocation


@dataclass(frozen=True)
class Pack:
    """The uncompiled content of a pack, after `extends`, replacements and `disable` are applied."""

    name: str
    rules: Mapping[str, RuleSource] = field(default_factory=dict)
    thresholds: Mapping[str, Threshold] = field(default_factory=dict)
    threshold_locations: Mapping[str, SourceLocation] = field(default_factory=dict)
    facts: Mapping[str, Fact] = field(default_factory=dict)
    evidence: Mapping[str, RuleEvidence] = field(default_factory=dict)
    retired_rules: frozenset[str] = frozenset()
    retired_thresholds: frozenset[str] = frozenset()
    errors: tuple[RuleError, ...] = ()
    # The remaining fields describe this pack only, and include nothing from its parent.
    invariants: tuple[InvariantSource, ...] = ()
    files: tuple[PackFile, ...] = ()
    installed: bool = False  # an upgrade may change an installed pack
    parent: "Pack | None" = None

    @property
    def lineage(self) -> list["Pack"]:
        """The pack, followed by its ancestors."""
        return [self, *self.parent.lineage] if self.parent else [self]


class Stratum(NamedTuple):
    """A derived or aggregate fact, with the rules that set it, highest priority first."""

    fact: Fact
    rules: tuple[Rule, ...]


class RuleBase:
    """A compiled rule pack. `prepwise.load_rules` returns one, and any `rules=` accepts it.

    It is immutable, so threads may share it. Index it by a rule's id. `rules` holds the pack's rules, the guards
    compiled from the step catalogue, and any that a request added, sorted by descending priority and then by id.
    `strata` lists the derived facts in dependency order.

    >>> import prepwise
    >>> paper = prepwise.load_rules("paper")
    >>> paper.name, paper["knn-minmax"].priority
    ('paper', 60)
    >>> len(paper.written) - len(paper.without("knn-minmax").written)
    1
    >>> paper.with_thresholds({"strong_skew": 3}).content_hash == paper.content_hash
    False
    """

    def __init__(
        self, pack: Pack, rules: Iterable[Rule] | None = None, invariants: Iterable[Invariant] | None = None
    ) -> None:
        self.pack = pack
        self.facts: Mapping[str, Fact] = {**FACTS, **pack.facts}
        errors = list(pack.errors)
        if rules is None:
            rules = (*_compile_rules(pack, pack.rules.values(), errors), *compile_guards(CATALOGUE.values()))
        self.rules = tuple(sorted(rules, key=lambda rule: (-rule.priority, rule.id)))
        self._rules_by_id = {rule.id: rule for rule in self.rules}
        with collect_errors(errors, SourceLocation(pack.name)):
            self.strata = _build_strata(self.rules, self.facts)
        self.invariants = tuple(self._compile_invariants(errors) if invariants is None else invariants)
        if errors:
            raise PackError(errors)

    def _compile_invariants(self, errors: list[RuleError]) -> Iterator[Invariant]:
        """Yield the invariants of the pack and its ancestors, each with the thresholds of the pack that defines it."""
        for defining_pack in reversed(self.pack.lineage):
            facts = {**FACTS, **defining_pack.facts}
            deriving_rules = None
            for spec, location in defining_pack.invariants:
                compiler = RuleCompiler(facts, defining_pack.thresholds, errors)
                invariant = compiler.compile_invariant(spec, location, defining_pack.name)
                if defining_pack is not self.pack and not errors:
                    if deriving_rules is None:
                        deriving_rules = _compile_deriving_rules(defining_pack, facts, errors)
                    invariant = self._extend_inherited_condition(invariant, facts, deriving_rules)
                yield invariant

    def _extend_inherited_condition(
        self, invariant: Invariant, ancestor_facts: Mapping[str, Fact], ancestor_rules: list[Rule]
    ) -> Invariant:
        """Extend an inherited `invariant` to hold wherever the rules of its defining pack derive its condition.

        Otherwise a child pack could make it vacuous by changing those rules.
        """
        ancestor_condition = inline_derived_facts(invariant.when, ancestor_facts, ancestor_rules)
        if any(ancestor_facts[name] != self.facts[name] for name in invariant.facts):
            return replace(invariant, when=ancestor_condition)
        if ancestor_condition != inline_derived_facts(invariant.when, self.facts, self.rules):
            return replace(invariant, when=AnyOf((invariant.when, ancestor_condition)))
        return invariant

    @property
    def name(self) -> str:
        """The pack's name, or its path."""
        return self.pack.name

    @property
    def written(self) -> list[Rule]:
        """The rules that are defined in files, in file order."""
        return [self._rules_by_id[rule_id] for rule_id in self.pack.rules]

    def __getitem__(self, rule_id: str) -> Rule:
        if rule_id not in self._rules_by_id:
            raise UsageError(format_unknown_name("rule", rule_id, self._rules_by_id))
        return self._rules_by_id[rule_id]

    def __repr__(self) -> str:
        return f"RuleBase({self.name!r}, {len(self.pack.rules)} rules)"

    def __deepcopy__(self, memo: object) -> "RuleBase":
        return self  # immutable, and sklearn's clone copies every parameter

    @cached_property
    def content_hash(self) -> str:
        """A SHA-256 of every rule's condition, action and reason, independent of the order and layout of files."""
        logic = [
            (
                rule.id,
                rule.when,
                sorted(rule.derives.items()),
                sorted(rule.proposes.items()),
                sorted(rule.forbids),
                rule.finding,
            )
            for rule in self.rules
        ]
        metadata = [(rule.priority, rule.purpose, rule.because) for rule in self.rules]
        invariants = sorted((invariant.id, invariant.when, invariant.constraints) for invariant in self.invariants)
        content = (logic, metadata, sorted(self.pack.facts.items()), invariants)
        return hashlib.sha256(repr(content).encode()).hexdigest()

    @cached_property
    def facts_read(self) -> frozenset[str]:
        """The names of the facts that any rule or invariant tests."""
        rule_facts = (rule.facts for rule in self.rules)
        return frozenset().union(*rule_facts, *(invariant.facts for invariant in self.invariants))

    @cached_property
    def reads_names(self) -> bool:
        """Whether any rule derives `column.name_hint`. A pack that does not extend `base` uses the profile's hint."""
        return any(NAME_HINT in rule.derives for rule in self.rules)

    def with_rules(self, extra_rules: Iterable[Rule]) -> "RuleBase":
        """Return a copy with `extra_rules` added."""
        extra_rules = tuple(extra_rules)
        if any(rule.derives.keys() - {ROLE, TASK} for rule in extra_rules):
            return RuleBase(self._edit_pack(), (*self.rules, *extra_rules))
        return RuleBase(self.pack, (*self.rules, *extra_rules), self.invariants)

    def without(self, *rule_ids: str) -> "RuleBase":
        """Return a copy without the rules with these `rule_ids`. The invariants apply as before."""
        removed_ids = {self[rule_id].id for rule_id in rule_ids}
        sources = {rule_id: source for rule_id, source in self.pack.rules.items() if rule_id not in removed_ids}
        return RuleBase(self._edit_pack(rules=sources), (rule for rule in self.rules if rule.id not in removed_ids))

    def with_thresholds(self, values: Mapping[str, float]) -> "RuleBase":
        """Return a copy with other `values` for some thresholds, by name. The invariants keep the old values."""
        thresholds = dict(self.pack.thresholds)
        for name, value in values.items():
            if name not in thresholds:
                raise UsageError(format_unknown_name("threshold", name, thresholds))
            thresholds[name] = Threshold(value=value, meaning=thresholds[name].meaning)
        return RuleBase(self._edit_pack(thresholds=thresholds))

    def _edit_pack(self, **changes: Any) -> Pack:
        """Return the pack with `changes`. It inherits the invariants as a child pack does, so it cannot weaken them."""
        if not self.pack.invariants:
            return replace(self.pack, **changes)
        return replace(self.pack, invariants=(), files=(), parent=self.pack, **changes)


def _compile_rules(pack: Pack, sources: Iterable[RuleSource], errors: list[RuleError]) -> list[Rule]:
    facts = {**FACTS, **pack.facts}
    return [RuleCompiler(facts, pack.thresholds, errors).compile_rule(*source) for source in sources]


def _compile_deriving_rules(pack: Pack, facts: Mapping[str, Fact], errors: list[RuleError]) -> list[Rule]:
    """Compile the rules of `pack` that set one of `facts`."""
    sources = (source for source in pack.rules.values() if not facts.keys().isdisjoint(source.spec.then))
    rules = _compile_rules(pack, sources, errors)
    _build_strata(tuple(rules), facts)  # raises on a cycle
    return rules


def _build_strata(rules: tuple[Rule, ...], facts: Mapping[str, Fact]) -> tuple[Stratum, ...]:
    """Sort the derived and aggregate `facts` topologically. A dependency cycle raises a `RuleError`."""
    setters: dict[str, list[Rule]] = {name: [] for name, fact in facts.items() if fact.derived or fact.aggregate}
    for rule in rules:
        for name in rule.derives:
            setters[name].append(rule)
    dependencies = {}
    for name in sorted(setters):
        if aggregate := facts[name].aggregate:
            dependencies[name] = [ROLE, aggregate.source_fact or ROLE]
        else:
            dependencies[name] = sorted({input_name for rule in setters[name] for input_name in rule.facts})
    try:
        order = list(TopologicalSorter(dependencies).static_order())
    except CycleError as error:
        cycle = error.args[1]
        cyclic_rule = next(rule for name in cycle for rule in setters[name] if rule.facts & set(cycle))
        message = f"rule {cyclic_rule.id} closes a cycle of derived facts: {' -> '.join(cycle)}"
        raise cyclic_rule.location.make_error(message) from None
    return tuple(Stratum(facts[name], tuple(setters[name])) for name in order if name in setters)
