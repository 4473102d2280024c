"""Explain why a column, or the table, does not get a step or a role."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from pydantic import Field

from prepwise.core.facts import ROLE, ROLES, TASK
from prepwise.core.plan import COLUMN_SLOTS, NONE
from prepwise.core.profile import resolve_column_name
from prepwise.errors import UsageError, format_unknown_name
from prepwise.explain.answers import Choice, Citation, ColumnName, Flip, Rival
from prepwise.explain.counterfactuals import find_counterfactuals
from prepwise.explain.fit_summary import summarize_pipeline
from prepwise.explain.formatting import (
    DERIVE_SLOT,
    format_check,
    format_steps,
    make_check_items,
    make_choice_item,
    make_counterfactual_line,
    make_rule_label,
    parse_step_ids,
)
from prepwise.explain.trace_view import TraceView, build_trace_views, get_outcome
from prepwise.recommendation import Recommendation
from prepwise.render.display import Answer
from prepwise.render.document import Block, Bullets, Item, Paragraph, Span, make_bullets, make_section
from prepwise.steps.catalogue import CATALOGUE, describe_chain

Verdict = Literal["chosen", "not_kept", "dropped", "forbidden", "outranked", "not_fired", "not_proposed"]
_ROLE_SLOT = "role"  # a role is explained as if it were a step in this slot
_MAX_LISTED_COUNTERFACTUALS = 3


class WhyNot(Answer):
    """The reason why a column, or the table, does not get a step or a role."""

    kind: Literal["why_not"] = "why_not"
    summary: str
    column: ColumnName
    step: str
    verdict: Verdict
    winners: tuple[Choice, ...] = Field(description="The decisions for the slots that the step can occupy.")
    forbidden_by: tuple[Citation, ...]
    proposals: tuple[Rival, ...] = Field(description="Every rule that proposes the step, fired or not, nearest first.")
    underived: dict[str, tuple[Citation, ...]] = Field(
        description="For each derived fact that a proposal requires but lacks, the rules that could derive it."
    )
    flips: tuple[Flip, ...] = Field(description="Counterfactuals in which the step is selected.")

    def to_blocks(self) -> list[Block]:
        forbidding_items = [
            Item([str(citation.reason), make_rule_label(citation)], make_check_items(citation, {}))
            for citation in self.forbidden_by
        ]
        proposal_items = [self._make_rule_item(proposal.by) for proposal in self.proposals]
        choice_items = [make_choice_item(choice) for choice in self.winners if choice.by]
        counterfactual_lines = map(make_counterfactual_line, self.flips[:_MAX_LISTED_COUNTERFACTUALS])
        return [
            Paragraph(self.summary),
            *make_section("Rules that forbid it", Bullets(forbidding_items)),
            *make_section("Rules that propose it", Bullets(proposal_items)),
            *make_section("Current decision", Bullets(choice_items)),
            *make_section("What would select it", make_bullets(counterfactual_lines)),
        ]

    def _make_rule_item(self, citation: Citation) -> Item:
        """Describe a rule. If it did not fire, list its failed checks and the rules that derive their facts."""
        rule_name = Span(citation.rule, "code")
        if citation.fired:
            return Item([rule_name, f" fired, with priority {citation.priority}: {citation.reason}"])
        check_items = [
            Item(format_check(check), list(map(self._make_rule_item, self.underived.get(check.fact, ()))))
            for check in citation.checks
        ]
        return Item([rule_name, " did not fire:"], check_items)


def why_not(
    recommendation: Recommendation, column: object, step: str, *, fitted: Any = None, data: Any = None
) -> WhyNot:
    """Implement `Advice.why_not`."""
    column_name = None if column is None else resolve_column_name(column, recommendation.profile.columns)
    step = _resolve_step(recommendation, column_name, step)
    column_name, slots = _resolve_slots(column_name, step)
    fit = summarize_pipeline(recommendation, fitted, data, column_name)
    (view,) = build_trace_views(recommendation, [column_name], fit)

    choices = tuple(_build_role_choice(view) if slot == _ROLE_SLOT else view.build_choice(slot) for slot in slots)
    proposals = sorted(
        _iter_proposals(view, slots, step),
        key=lambda proposal: (not proposal.by.fired, _count_failed_checks(proposal.by)),
    )
    forbidding_rules = _find_forbidding_rules(view, choices, step)
    deriving_rules = _find_deriving_rules(view, [proposal.by for proposal in proposals])
    verdict, summary = _determine_verdict(view, step, choices, forbidding_rules, proposals, deriving_rules)

    counterfactuals = []
    if verdict not in ("chosen", "not_kept"):
        for counterfactual in find_counterfactuals(recommendation, column_name):
            if any(change.slot in slots and _contains_step(change.after, step) for change in counterfactual.changes):
                counterfactuals.append(counterfactual)
    return WhyNot(
        summary=summary,
        column=column_name,
        step=step,
        verdict=verdict,
        winners=choices,
        forbidden_by=tuple(forbidding_rules),
        proposals=tuple(proposals),
        underived=deriving_rules,
        flips=tuple(counterfactuals),
    )


def _resolve_step(recommendation: Recommendation, column: str | None, step: object) -> str:
    """Return the step id or the role that `step` names, by id, by title, or as the printed `title (id)`."""
    if isinstance(step, str) and (step in CATALOGUE or step in ROLES):
        return step
    text = str(step).strip().casefold()
    step_ids = [
        name for name, entry in CATALOGUE.items() if text in (entry.title.casefold(), format_steps(name).casefold())
    ]
    if not step_ids:
        titles = (entry.title for entry in CATALOGUE.values())
        raise UsageError(format_unknown_name("step", step, dict.fromkeys([*CATALOGUE, *ROLES, *titles])))
    # Of several steps with one title, a planned one is meant.
    decisions = get_outcome(recommendation, column).decisions.values()
    planned_ids = {planned.name for decision in decisions for planned in decision.steps}
    return next((name for name in step_ids if name in planned_ids), step_ids[0])


def _resolve_slots(column: str | None, step: str) -> tuple[str | None, list[str]]:
    """Return the column to explain and the slots that `step` can occupy. A table step is explained for the table."""
    slots = CATALOGUE[step].slots if step in CATALOGUE else (_ROLE_SLOT,)
    column_slots = [slot for slot in slots if slot in (*COLUMN_SLOTS, _ROLE_SLOT)]
    table_slots = [slot for slot in slots if slot not in column_slots]
    if column is not None and column_slots:
        return column, column_slots
    if not table_slots:
        raise UsageError(f"step={step!r} is decided per column; expected a column name, got column=None")
    return None, table_slots


def _contains_step(steps: str, step_id: str) -> bool:
    return step_id in parse_step_ids(steps)


def _count_failed_checks(citation: Citation) -> tuple[int, int]:
    """Return the numbers of checks on the model, task or role, and of all checks.

    As a sort key, this ranks a rule that fails on a measurement before one that is for another role or model.
    """
    context_count = sum(check.fact.startswith(("model.", "task.", ROLE)) for check in citation.checks)
    return context_count, len(citation.checks)


def _build_role_choice(view: TraceView) -> Choice:
    role = view.outcome.derived[ROLE]
    return Choice(slot=_ROLE_SLOT, steps=str(role.value), by=view.get_optional_citation(role.rule), lost=())


def _iter_proposals(view: TraceView, slots: Sequence[str], step: str) -> Iterator[Rival]:
    """Yield every rule's proposal of `step` for `slots`, whether or not the rule fired."""
    for rule in view.recommendation.rules.rules:
        for slot in slots:
            if slot == _ROLE_SLOT and rule.derives.get(ROLE) == step:
                yield Rival(slot=slot, steps=step, by=view.get_citation(rule.id))
            elif any(proposed_step.name == step for proposed_step in rule.proposes.get(slot, ())):
                yield Rival(slot=slot, steps=describe_chain(rule.proposes[slot]), by=view.get_citation(rule.id))


def _find_forbidding_rules(view: TraceView, choices: Sequence[Choice], step: str) -> list[Citation]:
    """Return the fired rules that forbid `step` in all its slots, or else those that forbid all its proposals."""
    rules = view.recommendation.rules
    citations = [
        view.get_citation(rule_id)
        for rule_id in view.outcome.fired
        if all((choice.slot, step) in rules[rule_id].forbids for choice in choices)
    ]
    if citations:
        return citations
    # A proposal is also rejected if another step of its chain is forbidden.
    rejected = [proposal for choice in choices for proposal in choice.lost if _contains_step(proposal.steps, step)]
    if not all(proposal.forbidden_by for proposal in rejected):
        return []
    return list(dict.fromkeys(proposal.forbidden_by for proposal in rejected if proposal.forbidden_by))


def _find_deriving_rules(view: TraceView, citations: Sequence[Citation]) -> dict[str, tuple[Citation, ...]]:
    """Map each derived fact on which one of `citations` failed to the rules that derive it, recursively."""
    derivations = {**view.recommendation.trace.table.derived, **view.outcome.derived}
    rules_by_fact = {stratum.fact.name: stratum.rules for stratum in view.recommendation.rules.strata}
    deriving_rules: dict[str, tuple[Citation, ...]] = {}
    pending = list(citations)
    while pending:
        citation = pending.pop()
        if citation.fired:
            continue
        for check in citation.checks:
            fact = check.fact
            # The role and the task are skipped, since `explain` always cites the rules that derive them.
            if fact in (ROLE, TASK) or fact in deriving_rules or not rules_by_fact.get(fact):
                continue
            # If a rule did derive the fact, only that rule is relevant.
            applied_rule_id = derivations[fact].rule if fact in derivations else None
            deriving_rules[fact] = tuple(
                view.get_citation(rule.id) for rule in rules_by_fact[fact] if applied_rule_id in (None, rule.id)
            )
            pending += deriving_rules[fact]
    return deriving_rules


def _determine_verdict(
    view: TraceView,
    step: str,
    choices: Sequence[Choice],
    forbidding_rules: Sequence[Citation],
    proposals: Sequence[Rival],
    deriving_rules: Mapping[str, Sequence[Citation]],
) -> tuple[Verdict, str]:
    """Return the verdict and the summary that explains it."""
    subject = view.column if view.is_column else "The table"
    is_role = choices[0].slot == _ROLE_SLOT
    for choice in choices:
        if _contains_step(choice.steps, step):
            if step in view.unused_steps:
                return (
                    "not_kept",
                    f"{subject} does not get {format_steps(step)}: it is planned, but the fit kept no feature.",
                )
            verb = "is" if is_role else "does get"
            if choice.slot == DERIVE_SLOT and view.feature_count is None:
                verb = "is a candidate for"  # the fit decides
            reason = choice.by.reason if choice.by else ""
            return "chosen", f"{subject} {verb} {format_steps(step)}. {reason}".rstrip()

    verb = "is not" if is_role else "does not get"
    statement = f"{subject} {verb} {format_steps(step)}"
    if view.is_dropped and choices[0].slot not in (_ROLE_SLOT, "parse"):
        return "dropped", f"{statement}: it is dropped. {view.format_main_reasons()}"

    decisions = "".join(
        f" The decision for {choice.slot} is {format_steps(choice.steps)}, by rule {choice.by.rule}."
        for choice in choices
        if choice.by and choice.steps != NONE
    )
    if forbidding_rules:
        citation = forbidding_rules[0]
        return "forbidden", f"{statement}: rule {citation.rule} forbids it. {citation.reason}{decisions}"
    if not proposals:
        pack_name = view.recommendation.pack.name
        return "not_proposed", f"{statement}: no rule of the {pack_name} pack proposes it.{decisions}"

    nearest = proposals[0]
    if nearest.by.fired:
        choice = next(choice for choice in choices if choice.slot == nearest.slot)
        accepted_rule = _format_rule_priority(choice.by) if choice.by else "no rule"
        return "outranked", (
            f"{statement}: rule {_format_rule_priority(nearest.by)} proposes it, "
            f"but {accepted_rule} outranks that with {format_steps(choice.steps)}."
        )
    failed_checks = "; ".join(map(format_check, _find_root_cause(nearest.by, deriving_rules).checks))
    cause = failed_checks or "its condition never holds"
    return "not_fired", f"{statement}: rule {nearest.by.rule} did not fire, since {cause}.{decisions}"


def _format_rule_priority(citation: Citation) -> str:
    return f"{citation.rule} (priority {citation.priority})"


def _find_root_cause(citation: Citation, deriving_rules: Mapping[str, Sequence[Citation]]) -> Citation:
    """While a rule fails on a single derived fact, descend to the nearest rule that failed to derive that fact."""
    while len(citation.checks) == 1:
        causes = deriving_rules.get(citation.checks[0].fact)
        if not causes or causes[0].fired:
            break
        citation = min(causes, key=_count_failed_checks)
    return citation
