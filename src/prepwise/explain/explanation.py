"""Explain why a table, or one of its columns, gets its steps."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, Literal, get_args

from pydantic import Field

from prepwise.core.facts import ROLE, TASK
from prepwise.core.plan import DROP, NONE, TABLE_SLOTS, Plan
from prepwise.core.privacy import redact_quoted_line
from prepwise.core.profile import resolve_column_name
from prepwise.core.text import escape_control_characters, escape_spreadsheet_formula, format_fact_value
from prepwise.core.trace import Finding
from prepwise.errors import UsageError, format_unknown_name
from prepwise.explain.answers import Change, Choice, Citation, Fit, Flip, Subject
from prepwise.explain.counterfactuals import (
    find_borderline_counterfactuals,
    find_counterfactuals,
    select_nearest_per_slot,
)
from prepwise.explain.fit_summary import build_fit_sections, summarize_pipeline
from prepwise.explain.formatting import (
    DERIVE_SLOT,
    format_counterfactual,
    format_subject_name,
    make_check_items,
    make_choice_item,
    make_counterfactual_line,
    make_finding_items,
    make_reason_spans,
)
from prepwise.explain.overview import (
    build_notes_section,
    build_tradeoff_sections,
    format_headline,
    get_column_names,
    group_by_steps,
)
from prepwise.explain.rerun import find_tradeoffs
from prepwise.explain.trace_view import build_trace_views
from prepwise.recommendation import Recommendation
from prepwise.render.display import Answer
from prepwise.render.document import (
    Block,
    Bullets,
    Heading,
    Item,
    Line,
    Paragraph,
    Span,
    Table,
    abbreviate_names,
    make_bullets,
    make_section,
)

Depth = Literal["brief", "normal", "full"]
_MAX_BORDERLINE_ITEMS = 8


class Explanation(Answer):
    """The reasons why a table, or one of its columns, gets its steps."""

    kind: Literal["why"] = "why"
    summary: str
    model: str
    task: str
    rules: str
    rules_hash: str
    sampled_from: int | None = Field(description="The file's row count, if the table is a sample of a file.")
    notes: tuple[str, ...] = Field(description="The file reader's notes.")
    findings: tuple[Finding, ...]
    table: Subject
    columns: tuple[Subject, ...]
    groups: tuple[tuple[str, ...], ...] = Field(description="Columns with the same role and steps, ignoring `derive`.")
    given_up: dict[str, tuple[Change, ...]] = Field(
        description="The decisions that would change without `portable` or `interpretable`."
    )
    fit: Fit | None
    plan: Plan | None = Field(description="Null if a single column is explained.")
    depth: Depth = Field(default="normal", exclude=True)

    def to_blocks(self) -> list[Block]:
        blocks: list[Block] = [Paragraph(self.summary)]
        if self.depth == "brief":
            return blocks
        show_all = self.depth == "full"
        blocks += make_section("Findings", Bullets(make_finding_items(self.findings, show_all=show_all)))
        fit_sections = build_fit_sections(self.fit, show_all=show_all) if self.fit else []

        is_single_column = self.plan is None
        if is_single_column:
            blocks += build_subject_sections(self.columns[0], self.table, show_all=show_all)
            blocks += make_section("Subsequent table steps", Bullets(self._make_table_step_items()))
            return blocks + fit_sections

        if show_all:
            blocks += self._build_column_sections()
            table_items = _make_detailed_items(self.table, self.table, expand_guards=True)
        else:
            blocks += self._build_group_sections()
            table_items = _make_summary_items(self.table)
        blocks += [Heading("Table and target"), Bullets(table_items)]
        blocks += make_section("Borderline decisions", Bullets(self._make_borderline_items()))
        blocks += build_tradeoff_sections(self.given_up)
        return blocks + fit_sections + build_notes_section(self.notes)

    def to_csv(self) -> str:
        """Return CSV text with one row per decided slot of each column. Spreadsheet formulas are escaped."""
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerow(["column", "role", "slot", "steps", "rule", "reason", "source"])
        for subject in (*self.columns, self.table):
            for choice in subject.choices:
                citation = choice.by
                if citation is None:
                    continue
                name, role = format_subject_name(subject.name, choice.slot), subject.role or ""
                values = (name, role, choice.slot, choice.steps, citation.rule, citation.reason, citation.source)
                writer.writerow([escape_spreadsheet_formula(escape_control_characters(value)) for value in values])
        return buffer.getvalue()

    def _make_table_step_items(self) -> list[Item]:
        """Return the table steps that follow the single column's steps, or none if the column is dropped."""
        if any(choice.steps == DROP for choice in self.columns[0].choices):
            return []
        return [
            make_choice_item(choice)
            for choice in self.table.choices
            if choice.slot in TABLE_SLOTS and choice.steps != NONE
        ]

    def _build_column_sections(self) -> list[Block]:
        blocks: list[Block] = []
        for column in self.columns:
            blocks += [Heading(str(column.name)), Bullets(_make_detailed_items(column, self.table, expand_guards=True))]
        return blocks

    def _build_group_sections(self) -> list[Block]:
        """Return a section for the first column of each group, then one for the derive steps."""
        columns_by_name = {column.name: column for column in self.columns}
        seen_reasons: set[str | None] = set()
        blocks: list[Block] = []
        for names in self.groups:
            heading = abbreviate_names(names, 6)
            if len(names) > 1:
                heading += f" (values are those of {names[0]})"
            column = columns_by_name[names[0]]
            choices = tuple(choice for choice in column.choices if choice.slot != DERIVE_SLOT)
            items = _make_summary_items(column.model_copy(update={"choices": choices}), seen_reasons)
            blocks += [Heading(heading), Bullets(items)]
        return blocks + make_section("Candidate features", Bullets(self._make_candidate_items(seen_reasons)))

    def _make_candidate_items(self, seen_reasons: set[str | None]) -> list[Item]:
        """Return the derive steps once per rule, since a rule proposes them for many columns."""
        first_choices: dict[str, Choice] = {}
        column_names: dict[str, list[str]] = defaultdict(list)
        for column in self.columns:
            for choice in column.choices:
                if choice.slot == DERIVE_SLOT and choice.by and choice.steps != NONE:
                    first_choices.setdefault(choice.by.rule, choice)
                    column_names[choice.by.rule].append(str(column.name))
        items = []
        for rule_id, choice in first_choices.items():
            # `idle` describes a single column, so it does not apply to the group.
            child = _make_summary_item(choice.model_copy(update={"idle": ()}), seen_reasons)
            items.append(Item(Span(abbreviate_names(column_names[rule_id], 6), "name"), [child]))
        return items

    def _make_borderline_items(self) -> list[Item]:
        entries = [
            (format_subject_name(subject.name), counterfactual)
            for subject in (self.table, *self.columns)
            for counterfactual in subject.flips
            if counterfactual.close
        ]
        entries.sort(key=lambda entry: entry[1].distance)
        listed_count = len(entries) if self.depth == "full" else _MAX_BORDERLINE_ITEMS
        items = [
            Item([Span(name, "name"), ": ", format_counterfactual(counterfactual)])
            for name, counterfactual in entries[:listed_count]
        ]
        omitted_names = list(dict.fromkeys(name for name, _ in entries[listed_count:]))
        if omitted_names:
            items.append(Item(f"Also borderline: {abbreviate_names(omitted_names, 5)}."))
        return items


def _drop_repeated_reason(citation: Citation, seen_reasons: set[str | None] | None) -> Citation:
    """Return `citation` without its reason if that is in `seen_reasons`, and otherwise add the reason to the set."""
    if seen_reasons is None:
        return citation
    if citation.reason in seen_reasons:
        return citation.model_copy(update={"reason": None})
    seen_reasons.add(citation.reason)
    return citation


def _get_role_fact(subject: Subject) -> str:
    """Return the name of the fact that classifies `subject`: a column's role, or the table's task."""
    return TASK if subject.name is None else ROLE


def _make_role_line(subject: Subject, value: object, citation: Citation) -> Line:
    label = "task" if subject.name is None else "role"
    return [f"{label}: ", Span(str(value), "step"), *make_reason_spans(citation)]


def _make_summary_item(choice: Choice, seen_reasons: set[str | None] | None) -> Item:
    if choice.by:
        choice = choice.model_copy(update={"by": _drop_repeated_reason(choice.by, seen_reasons)})
    return make_choice_item(choice)


def _make_summary_items(subject: Subject, seen_reasons: set[str | None] | None = None) -> list[Item]:
    """Return one line for the role or the task, and one per slot. Reasons in `seen_reasons` are not repeated."""
    items = []
    for derived in subject.derived:
        if derived.fact == _get_role_fact(subject) and derived.by:
            citation = _drop_repeated_reason(derived.by, seen_reasons)
            items.append(Item(_make_role_line(subject, derived.value, citation)))
    return items + [_make_summary_item(choice, seen_reasons) for choice in subject.choices]


def _make_detailed_items(subject: Subject, table: Subject, *, expand_guards: bool) -> list[Item]:
    """Return the role or the task, and each slot, with their checks and rejected proposals.

    Unless `expand_guards`, a parse or impute slot for which only a guard rule proposed steps gets a single line.
    """
    derived_facts = {derived.fact: derived for derived in (*table.derived, *subject.derived)}
    items = []
    role = derived_facts.pop(_get_role_fact(subject), None)
    if role and role.by:
        items.append(Item(_make_role_line(subject, role.value, role.by), make_check_items(role.by, derived_facts)))
    for choice in subject.choices:
        is_guard = choice.by is not None and choice.by.purpose == "guard"
        is_routine = is_guard and choice.slot in ("parse", "impute") and not choice.lost
        if is_routine and not expand_guards:
            items.append(make_choice_item(choice))
        else:
            items.append(make_choice_item(choice, derived_facts))
    return items


def build_subject_sections(subject: Subject, table: Subject, *, show_all: bool) -> list[Block]:
    """Return the decisions and counterfactuals of `subject`, and with `show_all` also its facts."""
    counterfactuals = subject.flips if show_all else select_nearest_per_slot(subject.flips)
    blocks = make_section("Why", Bullets(_make_detailed_items(subject, table, expand_guards=show_all)))
    blocks += make_section("What would change it", make_bullets(map(make_counterfactual_line, counterfactuals)))
    if show_all:
        rows: list[list[Line]] = [
            [Span(name, "code"), format_fact_value(value)] for name, value in subject.facts.items()
        ]
        blocks += make_section("Facts", Table(["fact", "value"], rows))
    return blocks


def explain(
    recommendation: Recommendation,
    column: object = None,
    *,
    fitted: Any = None,
    data: Any = None,
    depth: Depth = "normal",
    notes: Iterable[str] = (),
) -> Explanation:
    """Implement `Advice.explain`. `notes` come from the file reader."""
    if depth not in get_args(Depth):
        raise UsageError(format_unknown_name("depth", depth, get_args(Depth)))
    profile = recommendation.profile
    column_name = None if column is None else resolve_column_name(column, profile.columns)
    column_names = list(profile.columns) if column_name is None else [column_name]

    fit = summarize_pipeline(recommendation, fitted, data, column_name)
    table_view, *column_views = build_trace_views(recommendation, [None, *column_names], fit)
    counterfactuals: Mapping[str | None, list[Flip]]
    if column_name is None:
        counterfactuals = find_borderline_counterfactuals(recommendation, [table_view, *column_views])
        tradeoffs = find_tradeoffs(recommendation)
    else:
        counterfactuals = {column_name: find_counterfactuals(recommendation, column_name)}
        tradeoffs = {}
    columns = tuple(view.build_subject(counterfactuals.get(view.column, ())) for view in column_views)
    groups = group_by_steps(column_views, compare_parameters=True)
    return Explanation(
        summary=format_headline(recommendation) if column_name is None else columns[0].summary,
        model=str(recommendation.facts.shared["model.name"]),
        task=recommendation.plan.task,
        rules=recommendation.pack.name,
        rules_hash=recommendation.pack.content_hash,
        sampled_from=profile.sampled_from,
        notes=tuple(map(redact_quoted_line, notes)),
        findings=tuple(finding for finding in recommendation.trace.findings if column_name in (None, finding.column)),
        table=table_view.build_subject(counterfactuals.get(None, ())),
        columns=columns,
        groups=tuple(tuple(get_column_names(group)) for group in groups),
        given_up={option: tuple(changes) for option, changes in tradeoffs.items()},
        fit=fit,
        plan=recommendation.plan if column_name is None else None,
        depth=depth,
    )
