"""Run the rules again on changed inputs, and list the decisions that differ."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

from prepwise.adapters.sklearn.portable_losses import PortabilityLoss, find_portability_losses
from prepwise.core.facts import ROLE, TASK, Facts, Value
from prepwise.core.privacy import redact_facts
from prepwise.core.trace import Decision, Outcome
from prepwise.engine import decide
from prepwise.engine.compare import DecisionDelta, compare_decisions
from prepwise.engine.relations import propagate_changes
from prepwise.explain.answers import Change
from prepwise.explain.trace_view import get_outcome
from prepwise.recommendation import Recommendation
from prepwise.rules.rulebase import RuleBase

_SLOT_NAME_BY_FACT = {ROLE: "role", TASK: "task"}
_EMPTY_DECISION = Decision()


def rerun_with_facts(
    recommendation: Recommendation,
    changed_facts: Mapping[str, Value],
    columns: Collection[str],
    *,
    skip_unaffected: bool = False,
) -> Recommendation:
    """Return a copy of `recommendation` whose facts and trace, but not plan, reflect `changed_facts`.

    Column facts are changed only in `columns`. Facts that depend on a changed fact are updated with it. With
    `skip_unaffected`, the other columns are omitted if their decisions cannot change.
    """
    column_changes = {name: value for name, value in changed_facts.items() if name.startswith("column.")}
    shared_changes = {name: value for name, value in changed_facts.items() if name not in column_changes}
    shared_facts = propagate_changes(recommendation.facts.shared, shared_changes)
    only_column_changes = bool(column_changes) and not shared_changes
    if only_column_changes:
        # Pin the table's aggregates, so that a column's decisions do not depend on changes in other columns.
        for name, derivation in recommendation.trace.table.derived.items():
            if recommendation.rules.facts[name].aggregate:
                shared_facts[name] = derivation.value

    selected_columns = set(columns)
    all_column_facts = []
    for column_facts in recommendation.facts.columns:
        if column_facts["column.name"] in selected_columns:
            all_column_facts.append(_update_column_facts(shared_facts, column_facts, column_changes))
        elif not (skip_unaffected and only_column_changes):
            all_column_facts.append(column_facts)
    facts = Facts.model_construct(shared=shared_facts, columns=tuple(all_column_facts))
    result = replace(recommendation, facts=facts, trace=decide(recommendation.rules, facts))
    vars(result)["rules"] = recommendation.rules  # fill the cached property, to avoid recompiling the request
    return result


def _update_column_facts(
    shared_facts: Mapping[str, Value], column_facts: Mapping[str, Value], changed_facts: Mapping[str, Value]
) -> dict[str, Value]:
    if changed_facts:
        column_facts = propagate_changes({**shared_facts, **column_facts}, changed_facts)
    return {name: value for name, value in column_facts.items() if name not in shared_facts}


def iter_changes(before: Recommendation, after: Recommendation, columns: Iterable[str | None]) -> Iterator[Change]:
    """Yield the decisions that differ for `columns`, where None selects the table and the target."""
    # Columns share `Outcome` objects, so each pair is compared and formatted once.
    cache: dict[tuple[int, int], list[tuple[DecisionDelta, tuple[str, str]]]] = {}
    for column in columns:
        old_outcome, new_outcome = get_outcome(before, column), get_outcome(after, column)
        key = (id(old_outcome), id(new_outcome))
        if key not in cache:
            cache[key] = [(delta, delta.formatted_values) for delta in compare_decisions(old_outcome, new_outcome)]
        if not cache[key]:
            continue
        facts = redact_facts(after.facts_of(column), before.facts_of(column))
        for delta, (old_value, new_value) in cache[key]:
            yield Change(
                column=column,
                slot=_SLOT_NAME_BY_FACT.get(delta.aspect, delta.aspect),
                before=old_value,
                after=new_value,
                rule=delta.new.cause,
                reason=_format_change_reason(delta, new_outcome, after.rules, facts),
            )


def _format_change_reason(delta: DecisionDelta, outcome: Outcome, rules: RuleBase, facts: Mapping[str, Value]) -> str:
    if delta.new.cause:
        return rules[delta.new.cause].format_reason(facts)
    rejected_proposals = outcome.decisions.get(delta.aspect, _EMPTY_DECISION).losers
    if rejected_proposals:
        return rules[str(rejected_proposals[0].forbidden_by)].format_reason(facts)
    if delta.aspect in _SLOT_NAME_BY_FACT:
        return "The what-if scenario sets this value."
    return f"Rule {delta.old.cause} no longer applies, and no other rule proposes a step."


def find_tradeoffs(recommendation: Recommendation) -> dict[str, list[Change]]:
    """Return, for each of the options `portable` and `interpretable` that is set, the changes if it were not."""
    tradeoffs = {}
    if recommendation.request.portable:
        # Unlike a rerun, the adapter also reports the steps that scikit-learn's transformers only approximate.
        tradeoffs["portable"] = [
            Change(
                column=column,
                slot=loss.slot,
                before=loss.used,
                after=loss.preferred,
                rule=loss.rule,
                reason=_format_loss_reason(recommendation, loss, column),
            )
            for loss in find_portability_losses(recommendation)
            for column in loss.columns or (None,)
        ]
    if recommendation.request.interpretable:
        unconstrained = rerun_with_facts(recommendation, {"request.interpretable": False}, ())
        columns = [*recommendation.profile.columns, None]
        tradeoffs["interpretable"] = list(iter_changes(recommendation, unconstrained, columns))
    return tradeoffs


def _format_loss_reason(recommendation: Recommendation, loss: PortabilityLoss, column: str | None) -> str:
    if not loss.rule:
        return "No rule would propose a step."
    return recommendation.rules[loss.rule].format_reason(redact_facts(recommendation.facts_of(column)))
