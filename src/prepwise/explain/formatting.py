"""Format the parts of answers as text and document items."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from prepwise.core.facts import Value
from prepwise.core.plan import NONE, TARGET_SLOT
from prepwise.core.text import format_fact_value
from prepwise.core.trace import Finding
from prepwise.explain.answers import Change, Check, Choice, Citation, Derived, Flip, Rival, Shift
from prepwise.render.document import Item, Line, Span, Table, abbreviate_names, make_muted_span, make_name_spans
from prepwise.steps.catalogue import CATALOGUE

DERIVE_SLOT = "derive"  # its steps are proposed for many columns, so they are listed apart from the other steps
MAX_LISTED_ITEMS = 30  # longer lists of columns or features are abbreviated
_MAX_FINDINGS_PER_RULE = 3
_MAX_LISTED_BOUNDS = 10
_OPERATOR_PHRASES = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most", "in": "exactly"}
_SLOT_NOUNS = {
    "parse": "parsing",
    "derive": "derived features",
    "impute": "imputation",
    "shape": "distribution transform",
    "scale": "scaling",
    "encode": "encoding",
    "expand": "expansion",
    "row_order": "inferred time order",
    "row_groups": "inferred groups",
    "row_repeats": "check of identical rows",
    "select": "selection",
    "weight": "weighting",
    "interact": "interactions",
    "rotate": "rotation",
    "limit": "feature limit",
    "transform": "target transform",
}
# Keyed by a statistic's name, or by "name=value". Other statistics are printed by name, so a step needs an entry only
# if the name is not self-explanatory.
_STATISTIC_TEMPLATES = {
    "added=hinge": "hinge feature with a knot at the percentile that follows 'p' in its name",
    "added=product": "product that models an interaction between columns",
    "bears_on_target": "is associated with the target",
    "code_for_gaps": "the sentinel value {} is parsed as missing",
    "constraint=1": "the prediction is non-decreasing in this feature",
    "constraint=-1": "the prediction is non-increasing in this feature",
    "copied_rows": "{} rows are copies, and share a fold with their originals",
    "entity_columns": "they are identified by {}",
    "entity_count": "the rows belong to {} entities",
    "entity_folds=0": "their rows count as dependent in significance tests",
    "entity_folds=1": "their rows count as dependent in significance tests, and share a fold",
    "explained_share": "explains {} of the target's variance",
    "features_added": "{} selected",
    "frequency_weights": "the sample weights count observations",
    "level_of_1": "{} is encoded as 1",
    "main_inputs": "its main inputs are {}",
    "prior_rows": "category means are shrunk toward the global mean with a prior weight of {} rows",
    "relative_weight": "its weight is {} times the mean feature weight",
    "share_of_variance": "explains {} of the variance",
    "skewness_before": "its skewness before the transform was {}",
    "standard_errors": "its association with the target has a z-score of {}",
    "time_column": "derived features are tested and cross-fitted forward in {}",
    "wild_values": "has outliers, which are compressed",
}


def get_step_title(step_id: str) -> str:
    """Return the title of a step. Any other name, such as a role, is returned unchanged."""
    return CATALOGUE[step_id].title if step_id in CATALOGUE else step_id


def parse_step_ids(steps: str) -> list[str]:
    """Return the ids in an answer's `Steps` string, without their parameters."""
    return [step.partition("(")[0] for step in steps.split(" + ")]


def format_steps(steps: str) -> str:
    """Format an answer's `Steps` string as titles, followed by the ids that `overrides` accepts."""
    titles = " + ".join(map(get_step_title, parse_step_ids(steps)))
    return titles if titles == steps else f"{titles} ({steps})"


def get_slot_noun(slot: str) -> str:
    return _SLOT_NOUNS.get(slot, slot)


def format_subject_name(column: str | None, slot: str = "") -> str:
    """Return `column`, or if it is None, "(target)" or "(table)" according to `slot`."""
    if column is not None:
        return column
    return "(target)" if slot in (TARGET_SLOT, "task") else "(table)"


def format_statistics(statistics: Mapping[str, Value]) -> str:
    """Format the statistics that a step recorded in `fit` as phrases separated by semicolons."""
    return "; ".join(_format_statistic(name, value) for name, value in statistics.items())


def _format_statistic(name: str, value: Value) -> str:
    label = name.replace("_", " ")
    if isinstance(value, bool):
        return _STATISTIC_TEMPLATES.get(name, label) if value else f"{label}: no"
    if "share" in label.split() and not isinstance(value, str):
        text = f"{100 * value:.3g}%"
    else:
        text = format_fact_value(value)
    template = _STATISTIC_TEMPLATES.get(f"{name}={value}") or _STATISTIC_TEMPLATES.get(name)
    return template.format(text) if template else f"{label} is {text}"


def _format_compared_value(value: float, bound: float) -> str:
    """Format `value`, with more digits if it would otherwise look equal to `bound`."""
    text = format_fact_value(value)
    if value != bound and text == format_fact_value(bound):
        return f"{value:.12g}"
    return text


def format_check(check: Check) -> str:
    """Format a comparison with the fact's value, for example "column.range is 3, not above 5: off by 2"."""
    statement = f"{check.fact} is {format_fact_value(check.value)}"
    if isinstance(check.bound, tuple) and not check.holds and not isinstance(check.value, bool):
        expected = " or ".join(map(format_fact_value, check.bound[:_MAX_LISTED_BOUNDS]))
        suffix = " and so on" if len(check.bound) > _MAX_LISTED_BOUNDS else ""
        return f"{statement}, not {expected}{suffix}"
    if not isinstance(check.bound, int | float):
        return statement

    condition = f"{_OPERATOR_PHRASES[check.op]} {check.bound:,.12g}"
    if check.threshold:
        condition += f" (${check.threshold})"
    if not isinstance(check.value, int | float):
        conjunction = "and" if check.holds else "so not"
        return f"{statement}, {conjunction} {condition}"

    statement = f"{check.fact} is {_format_compared_value(check.value, check.bound)}"
    if check.holds:
        return f"{statement}, {condition}"
    difference = abs(check.value - check.bound)
    suffix = f": off by {format_fact_value(difference)}" if difference else ""
    return f"{statement}, not {condition}{suffix}"


def make_rule_label(citation: Citation) -> Span:
    """Return the rule's id, priority and source, in brackets."""
    source = f"; {citation.source}" if citation.source else ""
    return make_muted_span(f" [{citation.rule}, priority {citation.priority}{source}]")


def make_reason_spans(citation: Citation) -> list[str | Span]:
    """Return the rule's reason and label. A citation without a reason refers to an earlier occurrence."""
    return [f". {citation.reason or 'As above.'}", make_rule_label(citation)]


def make_check_items(citation: Citation, derived_facts: Mapping[str, Derived]) -> list[Item]:
    """Return a rule's checks, each traced through `derived_facts` to measured facts, and the rule's evidence."""
    items = []
    for check in citation.checks:
        derived = derived_facts.get(check.fact)
        if derived and derived.by:
            line: Line = [format_check(check), make_rule_label(derived.by)]
            items.append(Item(line, make_check_items(derived.by, derived_facts)))
        else:
            items.append(Item(format_check(check)))
    if citation.evidence:
        items.append(Item(f"evidence: {citation.evidence}"))
    return items


def make_choice_item(choice: Choice, derived_facts: Mapping[str, Derived] | None = None) -> Item:
    """Return a slot's steps and reason. With `derived_facts`, add the rule's checks and the rejected proposals."""
    line: list[str | Span] = [f"{choice.slot}: ", Span(format_steps(choice.steps), "step")]
    if choice.idle:
        all_steps_unused = list(choice.idle) == parse_step_ids(choice.steps)
        unused_titles = "" if all_steps_unused else ", ".join(map(get_step_title, choice.idle)) + " "
        line.append(Span(f" [{unused_titles}planned, but produced no feature]", "warning"))
    if choice.by:
        line += make_reason_spans(choice.by)
    if derived_facts is None:
        return Item(line)
    children = make_check_items(choice.by, derived_facts) if choice.by else []
    children += [_make_rejected_proposal_item(proposal, choice) for proposal in choice.lost]
    return Item(line, children)


def _make_rejected_proposal_item(proposal: Rival, choice: Choice) -> Item:
    steps = Span(format_steps(proposal.steps), "code")
    if proposal.forbidden_by:
        rule_label = make_muted_span(f" [{proposal.forbidden_by.rule}]")
        return Item([steps, f" was forbidden: {proposal.forbidden_by.reason}", rule_label])
    if proposal.steps == choice.steps:
        return Item(["also proposed by ", Span(proposal.by.rule, "code"), f": {proposal.by.reason}"])
    outcome = f"was outranked by {choice.by.rule}" if choice.by else "was rejected"
    return Item([steps, f" {outcome}: {proposal.by.reason}", make_rule_label(proposal.by)])


def _format_shift(shift: Shift) -> str:
    value = _format_compared_value(shift.value, shift.bound)
    return f"{shift.fact} were {_OPERATOR_PHRASES[shift.op]} {shift.bound:,.12g} (it is {value})"


def _format_change(change: Change) -> str:
    if change.after == NONE:
        return f"there would be no {format_steps(change.before)}"
    if change.before == NONE:
        return f"{format_steps(change.after)} would be added"
    return f"the {get_slot_noun(change.slot)} would be {format_steps(change.after)}, not {format_steps(change.before)}"


def format_counterfactual(counterfactual: Flip) -> str:
    """Format `counterfactual` as one conditional sentence."""
    changes = counterfactual.changes
    if changes[0].slot in ("role", "task"):
        changes = changes[:1]  # a different role or task implies the changes in the slots
    conditions = " and ".join(map(_format_shift, counterfactual.shifts))
    consequences = " and ".join(map(_format_change, changes))
    return f"If {conditions}, {consequences}."


def make_counterfactual_line(counterfactual: Flip) -> Line:
    sentence = format_counterfactual(counterfactual)
    return [Span("Borderline:", "warning"), " ", sentence] if counterfactual.close else sentence


def make_change_table(changes: Sequence[Change], headers: Sequence[str] = ("before", "after")) -> Table:
    """Return a table with one row per distinct change, listing the columns that it applies to."""
    groups = defaultdict(list)
    for change in changes:
        groups[change.slot, change.before, change.after, change.rule].append(change)
    rows: list[list[Line]] = []
    for group in groups.values():
        first = group[0]
        names = [format_subject_name(change.column, change.slot) for change in group]
        has_common_reason = all(change.reason == first.reason for change in group)
        rows.append(
            [
                make_name_spans(names, max_count=6),
                Span(_format_slot_steps(first.slot, first.before), "code"),
                Span(_format_slot_steps(first.slot, first.after), "step"),
                first.reason if has_common_reason else f"For {names[0]}: {first.reason}",
            ]
        )
    return Table(["columns", *headers, "reason"], rows)


def _format_slot_steps(slot: str, steps: str) -> str:
    return f"no {get_slot_noun(slot)}" if steps == NONE else format_steps(steps)


def make_finding_items(findings: Iterable[Finding], *, show_all: bool = False) -> list[Item]:
    """Return the findings grouped by rule. Unless `show_all`, a long group ends with a list of its other columns."""
    findings_by_rule = defaultdict(list)
    for finding in findings:
        findings_by_rule[finding.rule].append(finding)
    items: list[Item] = []
    for group in findings_by_rule.values():
        if show_all or len(group) <= _MAX_FINDINGS_PER_RULE + 1:
            items += map(_make_finding_item, group)
            continue
        items += map(_make_finding_item, group[:_MAX_FINDINGS_PER_RULE])
        omitted_columns = [str(finding.column) for finding in group[_MAX_FINDINGS_PER_RULE:]]
        items[-1] = Item(items[-1].line, [Item(f"Also applies to {abbreviate_names(omitted_columns, 5)}.")])
    return items


def _make_finding_item(finding: Finding) -> Item:
    label = Span(f"{finding.severity}:", "muted" if finding.severity == "note" else "warning")
    prefix: list[str | Span] = [] if finding.column is None else [Span(finding.column, "name"), ": "]
    return Item([label, " ", *prefix, finding.message])
