"""The inputs and results of one run of the rules, from which explanations, alternatives and code are derived."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from prepwise.core.facts import MONOTONE_DIRECTION, TASK, UNSUPERVISED, Facts, Value
from prepwise.core.facts.leaks import PAIR_FACTS
from prepwise.core.plan import Plan
from prepwise.core.privacy import remove_value_facts
from prepwise.core.profile import Profile, resolve_column_name
from prepwise.core.trace import OVERRIDDEN_RULE_KIND, Trace
from prepwise.engine import (
    Matcher,
    decide,
    enforce_invariants,
    make_plan,
    match_rules,
    merge_derived_facts,
)
from prepwise.engine.enforce import check_facts_measured
from prepwise.errors import PrepwiseWarning, UsageError
from prepwise.models.classes import clone_estimator
from prepwise.recommendation.facts import collect_facts, resolve_model
from prepwise.recommendation.protected import find_protected_columns, redact_protected_columns
from prepwise.recommendation.related import add_relations, check_related_request
from prepwise.recommendation.related_names import enforce_exclusions
from prepwise.relational.related import Related
from prepwise.rules.request import Request
from prepwise.rules.rulebase import RuleBase

_PAIR_FACT_NAMES = frozenset(fact.name for fact in PAIR_FACTS)


@dataclass(frozen=True, eq=False, repr=False)
class Recommendation:
    """The plan for one table and one model, with the facts and the trace of the rules that decided it."""

    pack: RuleBase
    request: Request
    profile: Profile
    model: Any  # an unfitted clone of the user's estimator
    facts: Facts
    trace: Trace
    plan: Plan
    related: Mapping[str, Related] = field(default_factory=dict)  # references to the user's tables

    @classmethod
    def decide(
        cls, pack: RuleBase, profile: Profile, model: Any, request: Request, matcher: Matcher = match_rules
    ) -> Self:
        """Run the rules for `model`, an estimator or a family name. Every recommendation is created here."""
        check_facts_measured(pack, profile.blank, profile.table, *profile.columns.values())
        if request.monotone and not any(MONOTONE_DIRECTION in rule.facts for rule in pack.written):
            raise UsageError(
                f"monotone= requires the rules of the installed base pack, which pack {pack.name!r} does not extend"
            )
        if profile.table.get("target.distinct") == 0:
            _check_supports_absent_target(pack)
        check_related_request(pack, profile, request)
        rules = request.applied_to(pack)
        model = resolve_model(rules, profile, model, request)
        profile = _redact_private_columns(profile, request)
        protected_names = find_protected_columns(rules, profile, model, request)
        if protected_names:
            profile = redact_protected_columns(rules, profile, model, request, protected_names)
        profile = _remove_private_pairs(profile)
        facts = collect_facts(rules, profile, model, request)
        trace = decide(rules, facts, matcher)
        enforce_invariants(rules, facts, trace)
        enforce_exclusions(rules, facts, trace, profile)
        for finding in trace.findings:
            if finding.kind == OVERRIDDEN_RULE_KIND:
                warnings.warn(str(finding), PrepwiseWarning, stacklevel=2)
        # The pack's own exclusions and monotone directions restrict the joins as those of the request do.
        restrictions = {"exclude": (*request.exclude, *protected_names), "monotone": _collect_directions(trace)}
        effective_request = request.model_copy(update=restrictions)
        check_related_request(pack, profile, effective_request)
        plan = add_relations(make_plan(trace, profile, request), profile, effective_request)
        return cls(pack, request, profile, clone_estimator(model), facts, trace, plan)

    @cached_property
    def rules(self) -> RuleBase:
        """The pack extended with the rules compiled from the request. The trace refers to these rules."""
        return self.request.applied_to(self.pack)

    @property
    def monotone(self) -> dict[str, str]:
        """The direction of each column that the request or the pack constrains to be monotone."""
        return _collect_directions(self.trace)

    def facts_of(self, column: object = None) -> dict[str, Value]:
        """Return the measured and derived facts of the table, the target, the model and, if given, `column`."""
        if column is None:
            return merge_derived_facts(self.facts, self.trace)
        name = resolve_column_name(column, self.profile.columns)
        return merge_derived_facts(self.facts, self.trace, self._column_facts[name])

    @cached_property
    def _column_facts(self) -> dict[Value, dict[str, Value]]:
        return {facts["column.name"]: facts for facts in self.facts.columns}


def _check_supports_absent_target(pack: RuleBase) -> None:
    """Raise `UsageError` if `pack` infers only supervised tasks, as the packs of release 0.2.0 do."""
    inferred_tasks = {rule.derives[TASK] for rule in pack.written if TASK in rule.derives}
    if inferred_tasks and UNSUPERVISED not in inferred_tasks:
        # scikit-learn's estimator checks match this wording.
        raise UsageError(
            f"pack {pack.name!r} requires y to be passed, but the target y is None; advice without a target needs a "
            "pack that extends the installed base pack"
        )


def _collect_directions(trace: Trace) -> dict[str, str]:
    return {
        name: str(group.derived[MONOTONE_DIRECTION].value)
        for group in trace.groups
        if MONOTONE_DIRECTION in group.derived
        for name in group.columns
    }


def _redact_private_columns(profile: Profile, request: Request) -> Profile:
    """Remove the facts that hold data values from the identifier, excluded and groups columns of `request`."""
    identifiers = [name for name, role in request.roles.items() if role == "identifier"]
    private_columns = {*identifiers, *request.exclude, request.groups}
    columns = {
        name: remove_value_facts(facts) if name in private_columns else facts for name, facts in profile.columns.items()
    }
    return profile.model_copy(update={"columns": columns})


def _remove_private_pairs(profile: Profile) -> Profile:
    """Remove the facts about a pair with a private column, which cannot leak the target since it is dropped."""
    columns = dict(profile.columns)
    for name, facts in columns.items():
        if "column.pair_partner" in facts and "column.private" in columns[str(facts["column.pair_partner"])]:
            columns[name] = {fact: value for fact, value in facts.items() if fact not in _PAIR_FACT_NAMES}
    return profile.model_copy(update={"columns": columns})
