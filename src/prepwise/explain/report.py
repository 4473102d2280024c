"""The report: a self-contained HTML page that needs no network and contains no data rows."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from prepwise.adapters.script.writer import generate_script
from prepwise.core.facts import UNSUPERVISED
from prepwise.core.privacy import MIN_CATEGORY_ROWS, redact_quoted_line
from prepwise.core.trace import Finding
from prepwise.explain import plots
from prepwise.explain.answers import Feature, Fit, Lesson, Subject
from prepwise.explain.column_importance import rank_columns
from prepwise.explain.counterfactuals import find_borderline_counterfactuals
from prepwise.explain.explanation import build_subject_sections
from prepwise.explain.feature_tracer import FeatureTracer
from prepwise.explain.fit_summary import (
    build_statistics_sections,
    make_feature_table,
    select_top_features,
    summarize_fit,
)
from prepwise.explain.formatting import make_finding_items
from prepwise.explain.inputs import read_input_data, resolve_pipeline
from prepwise.explain.overview import (
    build_candidate_section,
    build_notes_section,
    build_reason_section,
    build_tradeoff_sections,
    get_column_names,
    group_by_steps,
)
from prepwise.explain.rerun import find_tradeoffs
from prepwise.explain.rule_descriptions import describe_action
from prepwise.explain.trace_view import TraceView, build_trace_views
from prepwise.recommendation import Recommendation
from prepwise.render.document import Block, Bullets, make_bullets, make_section
from prepwise.render.page import load_page_template
from prepwise.rules.evidence import RuleEvidence
from prepwise.rules.rule import Rule, fill_placeholders
from prepwise.steps.catalogue import CATALOGUE, Entry

MAX_LISTED_COLUMNS = 2000
MAX_LISTED_FEATURES = 100
# The sample has about `MAX_SAMPLE_VALUES` values, within these limits on its rows.
MIN_SAMPLE_ROWS = 2000
MAX_SAMPLE_ROWS = 20_000
MAX_SAMPLE_VALUES = 1_000_000
_MAX_SOURCE_COLUMNS = 3  # a feature or statistic with more source columns is not listed under any of them
_KEY_FACT_LABELS = {
    "column.distinct": "distinct values",
    "column.missing_share": "missing",
    "column.range": "range",
    "column.skewness": "skewness",
    "column.outlier_share": "outliers",
}

_Record = TypeVar("_Record", Feature, Lesson)


class ColumnSection(NamedTuple):
    """The report's entry for one column."""

    subject: Subject
    view: TraceView
    rule_ids: list[str]  # of the rules that proposed or forbade a step
    findings: list[Finding]
    plots: plots.ColumnPlots
    key_facts: list[tuple[str, str]]  # labels and formatted values
    features: list[Feature]
    details: list[Block]


class RuleUsage(NamedTuple):
    """The numbers of slots for which a rule's proposal was accepted and rejected."""

    rule: Rule
    action: str
    accepted_count: int
    rejected_count: int
    evidence: RuleEvidence | None


def to_html(
    recommendation: Recommendation,
    *,
    fitted: Any = None,
    data: Any = None,
    name: str | None = None,
    target: str | None = None,
    notes: Iterable[str] = (),
    score: Callable[[Recommendation, Any, Any, Any], list[Block]] | None = None,
) -> str:
    """Implement `Advice.to_html`.

    `score(recommendation, X, y, model)` cross-validates the advice, and returns the blocks of the score section.
    """
    max_rows = max(min(MAX_SAMPLE_ROWS, MAX_SAMPLE_VALUES // len(recommendation.plan.columns)), MIN_SAMPLE_ROWS)
    input_data = None if data is None else read_input_data(recommendation, data, max_rows)
    if target is None and input_data is not None:
        target = input_data.target_name

    pipeline = resolve_pipeline(recommendation, fitted, input_data)
    tracer, fit, ranking = None, None, None
    score_blocks: list[Block] = []
    if pipeline is not None:
        tracer = FeatureTracer(recommendation, pipeline, input_data.table if input_data else None)
        fit = summarize_fit(recommendation, tracer)
        is_supervised = recommendation.plan.task != UNSUPERVISED
        if is_supervised and tracer.model is not None and input_data is not None and input_data.y is not None:
            if score:
                score_blocks = score(recommendation, input_data.X, input_data.y, tracer.model)
            ranking = rank_columns(recommendation, pipeline, input_data)

    table_view, *column_views = build_trace_views(recommendation, [None, *recommendation.profile.columns], fit)
    groups = group_by_steps(column_views)
    listed_views = _select_listed_columns(recommendation, column_views, groups)
    counterfactuals = find_borderline_counterfactuals(recommendation, [table_view, *listed_views])
    table_subject = table_view.build_subject(counterfactuals.get(None, ()))
    column_plots = {}
    if input_data is not None:
        column_plots = plots.plot_columns(recommendation, get_column_names(listed_views), input_data, tracer)

    findings = recommendation.trace.findings
    findings_by_column = defaultdict(list)
    for finding in findings:
        findings_by_column[finding.column].append(finding)
    statistics_by_column = _group_by_column(fit.lessons if fit else ())
    features_by_column = _group_by_column(fit.features if fit else ())
    column_sections = [
        _build_column_section(
            view,
            view.build_subject(counterfactuals.get(column, ())),
            table_subject,
            findings=findings_by_column[column],
            column_plots=column_plots.get(column, plots.ColumnPlots()),
            statistics=statistics_by_column[column],
            features=features_by_column[column],
        )
        for column, view in zip(get_column_names(listed_views), listed_views, strict=True)
    ]
    feature_blocks = []
    if fit is not None:
        feature_blocks = [make_feature_table(select_top_features(fit.features, MAX_LISTED_FEATURES), fit.weights)]

    return load_page_template("report", "prepwise.explain").render(
        title=_format_title(recommendation, name, target),
        recommendation=recommendation,
        model_name=recommendation.facts.shared["model.name"],
        row_count=int(recommendation.profile.table["table.rows"]),
        warning_count=sum(finding.severity == "warning" for finding in findings),
        borderline_count=sum(map(bool, counterfactuals.values())),
        score_blocks=score_blocks,
        ranking=ranking,
        finding_blocks=[Bullets(make_finding_items(findings))] if findings else [],
        groups=groups,
        reason_blocks=[*build_reason_section([*column_views, table_view]), *build_candidate_section(column_views)],
        table_view=table_view,
        all_steps=_collect_step_entries([table_view, *column_views]),
        column_sections=column_sections,
        roles=sorted({view.role for view in listed_views}),
        column_steps=_collect_step_entries(listed_views),
        table_blocks=_build_table_blocks(recommendation, table_subject, fit, notes),
        fit=fit,
        feature_blocks=feature_blocks,
        max_listed_features=MAX_LISTED_FEATURES,
        rule_usages=_count_rule_usages(recommendation),
        code=generate_script(recommendation),
        input_data=input_data,
        is_fitted_for_report=fitted is None and fit is not None,
        min_category_rows=MIN_CATEGORY_ROWS,
        plots=plots,
    )


def _format_title(recommendation: Recommendation, table_name: str | None, target_name: str | None) -> str:
    if target_name is not None:
        return f"Predicting {target_name} from {table_name}" if table_name else f"Predicting {target_name}"
    model_name = recommendation.facts.shared["model.name"]
    return f"Preprocessing {table_name} for {model_name}" if table_name else f"Preprocessing for {model_name}"


def _select_listed_columns(
    recommendation: Recommendation, views: Sequence[TraceView], groups: Sequence[Sequence[TraceView]]
) -> list[TraceView]:
    """Select at most `MAX_LISTED_COLUMNS` views, preferring one column per group and the columns with findings."""
    representatives = [group[0].column for group in groups]
    flagged_columns = [finding.column for finding in recommendation.trace.findings if finding.column is not None]
    by_priority = list(dict.fromkeys([*representatives, *flagged_columns, *recommendation.profile.columns]))
    selected_columns = set(by_priority[:MAX_LISTED_COLUMNS])
    return [view for view in views if view.column in selected_columns]


def _group_by_column(records: Iterable[_Record]) -> defaultdict[str, list[_Record]]:
    """List each record under each of its source columns, unless it has more than `_MAX_SOURCE_COLUMNS`."""
    records_by_column: defaultdict[str, list[_Record]] = defaultdict(list)
    for record in records:
        if len(record.columns) <= _MAX_SOURCE_COLUMNS:
            for column in record.columns:
                records_by_column[column].append(record)
    return records_by_column


def _build_column_section(
    view: TraceView,
    subject: Subject,
    table_subject: Subject,
    *,
    findings: list[Finding],
    column_plots: plots.ColumnPlots,
    statistics: list[Lesson],
    features: list[Feature],
) -> ColumnSection:
    key_facts = []
    for fact, label in _KEY_FACT_LABELS.items():
        if fact in subject.facts:
            format_spec = ":%" if fact.endswith("_share") else ""
            key_facts.append((label, fill_placeholders("{" + fact + format_spec + "}", subject.facts)))
    details = [
        *make_section("Findings", make_bullets(finding.message for finding in findings)),
        *build_subject_sections(subject, table_subject, show_all=False),
        *build_statistics_sections(statistics, (), show_all=False),
    ]
    citations = [choice.by for choice in subject.choices]
    for choice in subject.choices:
        for proposal in choice.lost:
            citations += [proposal.by, proposal.forbidden_by]
    rule_ids = list(dict.fromkeys(citation.rule for citation in citations if citation))
    return ColumnSection(subject, view, rule_ids, findings, column_plots, key_facts, features, details)


def _build_table_blocks(
    recommendation: Recommendation, table_subject: Subject, fit: Fit | None, notes: Iterable[str]
) -> list[Block]:
    """Return the content that belongs to no single column."""
    blocks = build_subject_sections(table_subject, table_subject, show_all=False)
    if fit is not None:
        step_usages = [usage for usage in fit.steps if usage.features or not usage.applied]
        step_ids = {usage.step for usage in step_usages}
        statistics = [
            statistic for statistic in fit.lessons if statistic.step in step_ids or len(statistic.columns) != 1
        ]
        blocks += build_statistics_sections(statistics, step_usages, show_all=False)
    blocks += build_tradeoff_sections(find_tradeoffs(recommendation))
    return blocks + build_notes_section(map(redact_quoted_line, notes))


def _collect_step_entries(views: Iterable[TraceView]) -> list[Entry]:
    """Return the catalogue entries of the steps in `views`, sorted by title."""
    step_ids = {step_id for view in views for step_id in view.step_ids}
    return sorted((CATALOGUE[step_id] for step_id in step_ids), key=lambda entry: entry.title.lower())


def _count_rule_usages(recommendation: Recommendation) -> list[RuleUsage]:
    accepted_counts, rejected_counts = Counter[str](), Counter[str]()
    for outcome in (recommendation.trace.table, *recommendation.trace.groups):
        slot_count = len(outcome.columns) or 1  # the table's outcome has no columns
        for decision in outcome.decisions.values():
            if decision.rule:
                accepted_counts[decision.rule] += slot_count
            for proposal in decision.losers:
                rejected_counts[proposal.rule] += slot_count
    evidence = recommendation.pack.pack.evidence
    return [
        RuleUsage(
            rule, describe_action(rule), accepted_counts[rule.id], rejected_counts[rule.id], evidence.get(rule.id)
        )
        for rule in recommendation.rules.rules
        if accepted_counts[rule.id] or rejected_counts[rule.id]
    ]
