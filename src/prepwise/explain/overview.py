"""The overview of a recommendation: one row per group of columns with the same steps, and each reason once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from prepwise.core.facts import ROLE, TASK, Value
from prepwise.core.plan import ROW_SLOTS, SLOTS, TARGET_SLOT
from prepwise.core.privacy import redact_quoted_line
from prepwise.core.text import format_count
from prepwise.explain.answers import Change
from prepwise.explain.formatting import DERIVE_SLOT, MAX_LISTED_ITEMS, make_change_table, make_finding_items
from prepwise.explain.rerun import find_tradeoffs
from prepwise.explain.trace_view import TraceView, build_trace_views
from prepwise.recommendation import Recommendation
from prepwise.render.document import (
    Block,
    Bullets,
    Item,
    Line,
    Paragraph,
    Span,
    Table,
    abbreviate_names,
    make_bullets,
    make_muted_span,
    make_name_spans,
    make_section,
)
from prepwise.rules.rule import PLACEHOLDER, Rule, fill_placeholders

PIPED_WIDTH = 100  # the overview wraps even when piped, since it is read in logs and in printed notebook output
_LABELS_BY_SLOT = {TARGET_SLOT: "(target)", **dict.fromkeys(ROW_SLOTS, "(rows)")}


def build_overview(recommendation: Recommendation, *, notes: Iterable[str] = (), show_all: bool = False) -> list[Block]:
    """Return the overview. `notes` come from the file reader. With `show_all`, each column has a separate row."""
    table_view, *column_views = build_trace_views(recommendation, [None, *recommendation.profile.columns])
    return [
        Paragraph(format_headline(recommendation)),
        _build_step_table(column_views, table_view, show_all=show_all),
        *make_section("Findings", Bullets(make_finding_items(recommendation.trace.findings, show_all=show_all))),
        *build_reason_section([*column_views, table_view]),
        *build_candidate_section(column_views),
        *make_section("Roles and task", make_bullets(_iter_role_reasons(column_views, table_view))),
        *build_tradeoff_sections(find_tradeoffs(recommendation)),
        *build_notes_section(map(redact_quoted_line, notes)),
    ]


def format_headline(recommendation: Recommendation) -> str:
    """Return one sentence that names the model, the task, the table's size and the rule pack."""
    row_count = int(recommendation.profile.table["table.rows"])
    file_row_count = recommendation.profile.sampled_from
    if file_row_count:
        rows = f"a sample of {row_count:,} of {format_count(file_row_count, 'row')}"
    else:
        rows = format_count(row_count, "row")
    plan = recommendation.plan
    return (
        f"Advice for {recommendation.facts.shared['model.name']} ({plan.task}) on {rows} and "
        f"{format_count(len(plan.columns), 'column')}, by the {recommendation.pack.name} rules."
    )


def group_by_steps(views: Iterable[TraceView], *, compare_parameters: bool = False) -> list[list[TraceView]]:
    """Group columns by role and steps, ignoring the derive slot. The largest group is first."""
    groups = defaultdict(list)
    for view in views:
        key: list[object] = [view.role, *view.step_titles]
        if compare_parameters:
            decisions = view.outcome.decisions.items()
            key += [decision.steps for slot, decision in decisions if slot != DERIVE_SLOT and decision.steps]
        groups[tuple(key)].append(view)
    return sorted(groups.values(), key=len, reverse=True)


def get_column_names(views: Iterable[TraceView]) -> list[str]:
    return [str(view.column) for view in views]


def _build_step_table(column_views: Sequence[TraceView], table_view: TraceView, *, show_all: bool) -> Table:
    groups = [[view] for view in column_views] if show_all else group_by_steps(column_views)
    max_names = MAX_LISTED_ITEMS if len(column_views) <= MAX_LISTED_ITEMS else 3
    rows: list[list[Line]] = []
    for group in groups:
        names = make_name_spans(get_column_names(group), max_count=max_names)
        rows.append([names, group[0].role, make_name_spans(group[0].step_titles, "step")])

    titles_by_label: dict[str, list[str]] = defaultdict(list)
    for slot in table_view.displayed_slots:
        label = _LABELS_BY_SLOT.get(slot, "(then all columns)")
        titles_by_label[label] += table_view.get_slot_titles(slot)
    for label, titles in titles_by_label.items():
        rows.append([make_muted_span(label), "", make_name_spans(titles, "step")])
    return Table(["columns", "role", "steps"], rows)


def build_reason_section(views: Iterable[TraceView]) -> list[Block]:
    """Return a section with one line per rule whose steps are displayed, in slot order."""
    # The inner dictionaries are used as ordered sets.
    titles_by_rule: dict[str, dict[str, None]] = defaultdict(dict)
    views_by_rule: dict[str, dict[TraceView, None]] = defaultdict(dict)
    slot_views = [(slot, view) for view in views for slot in view.displayed_slots]
    for slot, view in sorted(slot_views, key=lambda slot_view: SLOTS.index(slot_view[0])):
        rule_id = view.outcome.decisions[slot].rule
        if rule_id:
            titles_by_rule[rule_id] |= dict.fromkeys(view.get_slot_titles(slot))
            views_by_rule[rule_id][view] = None

    labels = {rule_id: ", ".join(titles) for rule_id, titles in titles_by_rule.items()}
    label_counts = Counter(labels.values())
    lines: list[Line] = []
    for rule_id, label in labels.items():
        rule_views = list(views_by_rule[rule_id])
        line: list[str | Span] = [Span(label, "step")]
        if rule_views[0].is_column and label_counts[label] > 1:
            # Several rules propose these steps, so name the columns that this reason applies to.
            line.append(_make_column_label(rule_views))
        line.append(f": {_format_group_reason(rule_views[0].recommendation.rules[rule_id], rule_views)}")
        lines.append(line)
    return make_section("Why these steps", make_bullets(lines))


def build_candidate_section(column_views: Sequence[TraceView]) -> list[Block]:
    """Return a section for the derive steps, which are proposed for most columns and would clutter the table."""
    views = [view for view in column_views if view.get_slot_titles(DERIVE_SLOT)]
    if not views:
        return []
    views_by_rule = defaultdict(list)
    for view in views:
        rule_id = str(view.outcome.decisions[DERIVE_SLOT].rule)
        views_by_rule[view.recommendation.rules[rule_id]].append(view)
    titles = dict.fromkeys(title for view in views for title in view.get_slot_titles(DERIVE_SLOT))
    reasons = dict.fromkeys(_format_group_reason(rule, rule_views) for rule, rule_views in views_by_rule.items())
    line = [*make_name_spans(list(titles), "step"), f", from {abbreviate_names(get_column_names(views))}."]
    item = Item(line, [Item(reason) for reason in reasons])
    is_fitted = views[0].feature_count is not None
    title = "Derived features" if is_fitted else "Candidate features (the fit may select few or none)"
    return make_section(title, Bullets([item]))


def build_tradeoff_sections(tradeoffs: Mapping[str, Sequence[Change]]) -> list[Block]:
    """Return a section for each option in the result of `find_tradeoffs`."""
    blocks: list[Block] = []
    for option, changes in tradeoffs.items():
        if changes:
            table = make_change_table(changes, ("advised", "otherwise"))
            blocks += make_section(f"Trade-offs of {option}=True", table)
        else:
            blocks.append(Paragraph(f"{option}=True changes no decision."))
    return blocks


def build_notes_section(redacted_notes: Iterable[str]) -> list[Block]:
    """Return a section with the file reader's notes."""
    return make_section("How the file was read", make_bullets(redacted_notes))


def _make_column_label(views: Sequence[TraceView]) -> Span:
    return make_muted_span(f" ({abbreviate_names(get_column_names(views), 2)})")


def _format_group_reason(rule: Rule, views: Sequence[TraceView]) -> str:
    """Format the rule's reason once for several columns. A number that differs among them becomes a range."""
    values = dict(views[0].redacted_facts)
    for match in PLACEHOLDER.finditer(rule.because):
        placeholder, fact = match[0], match[1]
        # Iterating in reverse maps each value to the first column that has it.
        column_by_value = {
            view.redacted_facts[fact]: view.column for view in reversed(views) if fact in view.redacted_facts
        }
        if column_by_value:
            values[fact] = _summarize_values(placeholder, fact, column_by_value)
    return rule.format_reason(values)


def _summarize_values(placeholder: str, fact: str, column_by_value: Mapping[Value, str | None]) -> Value:
    """Return the range of a fact's numeric values, or a list of its other values."""
    numbers = sorted(
        value for value in column_by_value if isinstance(value, int | float) and not isinstance(value, bool)
    )
    if not numbers:
        return abbreviate_names(sorted(map(str, column_by_value)))
    endpoints = {fill_placeholders(placeholder, {fact: value}): value for value in (numbers[0], numbers[-1])}
    if len(endpoints) == 1:
        return numbers[0]
    labels = []
    for text, value in endpoints.items():
        # A range of counts is clear without column names, and 0 is usually common to many columns.
        needs_column_name = isinstance(value, float) and value != 0
        labels.append(f"{text} ({column_by_value[value]})" if needs_column_name else text)
    return " to ".join(labels)


def _iter_role_reasons(column_views: Sequence[TraceView], table_view: TraceView) -> Iterator[Line]:
    """Yield a line for each pair of role and rule, then one for the task."""
    groups = defaultdict(list)
    for view in column_views:
        groups[view.role, view.outcome.derived[ROLE].rule or ""].append(view)
    rules = table_view.recommendation.rules
    for (role, rule_id), views in sorted(groups.items()):
        reason = _format_group_reason(rules[rule_id], views) if rule_id else "No rule assigns a role."
        yield [role, _make_column_label(views), f": {reason}"]
    task = table_view.outcome.derived[TASK]
    task_reason = f": {table_view.format_reason(task.rule)}" if task.rule else ""
    yield [str(task.value), make_muted_span(" (target)"), task_reason]
