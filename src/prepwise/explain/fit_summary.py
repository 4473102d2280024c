"""Summarize a fitted pipeline: its fitted statistics, the steps that it used, and each feature's source columns."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from sklearn.compose import TransformedTargetRegressor

from prepwise.core.plan import DROP, ROW_SLOTS, TABLE_SLOTS
from prepwise.core.text import format_count, format_fact_value
from prepwise.explain.answers import Feature, Fit, Lesson, StepUse
from prepwise.explain.feature_tracer import FeatureTracer
from prepwise.explain.formatting import DERIVE_SLOT, MAX_LISTED_ITEMS, get_step_title
from prepwise.explain.inputs import read_input_data, resolve_pipeline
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
    make_muted_span,
    make_section,
)
from prepwise.steps.expand.monotone import MONOTONE

WeightKind = Literal["coefficient", "importance"]
_WEIGHT_ATTRIBUTES: dict[WeightKind, str] = {"coefficient": "coef_", "importance": "feature_importances_"}
# These steps, like all those of the select slot, take effect without producing a feature.
_STEPS_WITHOUT_OUTPUT = (DROP, MONOTONE, "screen")
_MAX_LINES_PER_STEP = 10


def summarize_pipeline(recommendation: Recommendation, fitted: Any, data: Any, column: str | None) -> Fit | None:
    """Summarize `fitted`, or else the steps fitted on `data`. Return None if neither gives a fitted pipeline."""
    input_data = None if data is None else read_input_data(recommendation, data)
    pipeline = resolve_pipeline(recommendation, fitted, input_data)
    if pipeline is None:
        return None
    return summarize_fit(
        recommendation, FeatureTracer(recommendation, pipeline, input_data.table if input_data else None), column
    )


def summarize_fit(recommendation: Recommendation, tracer: FeatureTracer, column: str | None = None) -> Fit:
    """Summarize the traced pipeline. With `column`, include only the statistics, steps and features that involve it."""
    weight_kind, weights = _get_feature_weights(tracer.model, len(tracer.features))
    features = [
        Feature(position=index, name=feature.name, columns=tracer.get_source_columns(feature), weight=weights[index])
        for index, feature in enumerate(tracer.features)
    ]
    used_columns = {name for feature in features for name in feature.columns}
    step_usages = tuple(_iter_step_usages(recommendation, tracer, column))
    unused_steps = {usage.step for usage in step_usages if not usage.applied}
    # An unused step has no features, so only its statistics about the entire input are relevant.
    statistics = [
        statistic for statistic in tracer.statistics if statistic.term is None or statistic.step not in unused_steps
    ]
    return Fit(
        lessons=tuple(statistic for statistic in statistics if column in (None, *statistic.columns)),
        features=tuple(feature for feature in features if column in (None, *feature.columns)),
        unused=tuple(name for name in tracer.columns if name not in used_columns and column in (None, name)),
        weights=weight_kind,
        steps=step_usages,
    )


def _get_feature_weights(model: Any, feature_count: int) -> tuple[WeightKind | None, Sequence[float | None]]:
    """Return the kind and the values of the model's weights, if it has exactly one finite weight per feature."""
    while isinstance(model, TransformedTargetRegressor) and hasattr(model, "regressor_"):
        model = model.regressor_
    for kind, attribute in _WEIGHT_ATTRIBUTES.items():
        weights = getattr(model, attribute, None)
        if not isinstance(weights, np.ndarray):
            continue
        if weights.size == feature_count == weights.shape[-1] and np.isfinite(weights).all():
            return kind, weights.ravel().astype(float).tolist()
    return None, [None] * feature_count


def _iter_step_usages(recommendation: Recommendation, tracer: FeatureTracer, column: str | None) -> Iterator[StepUse]:
    if tracer.step_outputs is None:
        return
    plan = recommendation.plan
    selected_plans = [column_plan for column_plan in plan.columns if column in (None, column_plan.name)]
    planned_slots = [*((column_plan.name, column_plan.steps) for column_plan in selected_plans), (None, plan.table)]
    planned_columns: dict[tuple[str, bool], list[str | None]] = defaultdict(list)
    for name, slots in planned_slots:
        for slot, chain in slots.items():
            is_multi_column = slot in (DERIVE_SLOT, *TABLE_SLOTS)
            for step in chain:
                if slot not in ("select", *ROW_SLOTS) and step.name not in _STEPS_WITHOUT_OUTPUT:
                    planned_columns[step.name, is_multi_column].append(name)

    for (step_id, is_multi_column), names in planned_columns.items():
        outputs = [output for output in tracer.step_outputs.get(step_id, ()) if column in (None, *output.columns)]
        applied_to: set[str | None] = {name for output in outputs for name in output.columns}
        if outputs:
            applied_to.add(None)  # the table
        yield StepUse(
            step=step_id,
            applied=bool(outputs),
            idle_on=tuple(name for name in names if name not in applied_to),
            features=tuple(output.name for output in outputs) if is_multi_column else (),
        )


def build_fit_sections(fit: Fit, *, show_all: bool) -> list[Block]:
    """Return the fitted statistics, features and unused columns. Long lists are abbreviated unless `show_all`."""
    features = fit.features if show_all else select_top_features(fit.features, MAX_LISTED_ITEMS)
    heading = format_count(len(fit.features), "feature")
    if len(features) < len(fit.features):
        if fit.weights:
            heading += f": the {len(features)} with the largest {fit.weights}"
        else:
            heading += f": the first {len(features)}"
    blocks = build_statistics_sections(fit.lessons, fit.steps, show_all=show_all)
    blocks += make_section(heading, make_feature_table(features, fit.weights))
    unused_columns = abbreviate_names(fit.unused, len(fit.unused) if show_all else 8)
    if unused_columns:
        blocks.append(Paragraph(f"No feature is derived from {unused_columns}."))
    return blocks


def build_statistics_sections(
    statistics: Sequence[Lesson], step_usages: Sequence[StepUse], *, show_all: bool
) -> list[Block]:
    """Return a section with the features and statistics of each applied step, and one with the unused steps."""
    statistics_by_step: dict[str, list[Lesson]] = {usage.step: [] for usage in step_usages if usage.features}
    for statistic in sorted(statistics, key=lambda statistic: statistic.step):
        statistics_by_step.setdefault(statistic.step, []).append(statistic)

    unused_items = []
    for usage in step_usages:
        if not usage.applied:
            notes = "".join(f": {statistic.note}" for statistic in statistics_by_step.pop(usage.step, ()))
            unused_items.append(Item([Span(get_step_title(usage.step), "code"), notes]))
    features_by_step = {usage.step: usage.features for usage in step_usages}
    applied_items = [
        _make_step_item(step_id, step_statistics, features_by_step.get(step_id, ()), show_all=show_all)
        for step_id, step_statistics in statistics_by_step.items()
    ]
    return [
        *make_section("Fitted statistics", Bullets(applied_items)),
        *make_section("Steps that produced no feature", Bullets(unused_items)),
    ]


def _make_step_item(
    step_id: str, statistics: Sequence[Lesson], feature_names: Sequence[str], *, show_all: bool
) -> Item:
    """Return an item for one step, with one child per group of features that have the same statistics."""

    def format_names(names: Sequence[str]) -> str:
        return abbreviate_names(names, len(names) if show_all else 5)

    notes_by_feature = defaultdict(list)
    for statistic in statistics:
        notes_by_feature[statistic.term].append(statistic.note)
    features_by_text = defaultdict(list)
    for name, notes in notes_by_feature.items():
        features_by_text["; ".join(dict.fromkeys(notes))].append(name)

    lines: list[Line] = []
    for text, names in features_by_text.items():
        if None in names:
            lines.append(text)
        else:
            lines.append([Span(format_names(list(map(str, names))), "name"), f": {text}"])
    if not show_all and len(lines) > _MAX_LINES_PER_STEP + 1:
        lines[_MAX_LINES_PER_STEP:] = [make_muted_span(f"and {len(lines) - _MAX_LINES_PER_STEP:,} more")]

    outputs = ""
    if feature_names:
        outputs = f" produced {format_count(len(feature_names), 'feature')}"
        if not all(name in notes_by_feature for name in feature_names):
            outputs += f": {format_names(feature_names)}"
    return Item([Span(get_step_title(step_id), "step"), outputs], [Item(line) for line in lines])


def make_feature_table(features: Sequence[Feature], weight_kind: WeightKind | None) -> Table:
    """Return a table of `features`, with a column for their weights unless `weight_kind` is None."""
    rows: list[list[Line]] = []
    for feature in features:
        row: list[Line] = [str(feature.position), Span(feature.name, "name")]
        if weight_kind:
            row.append(format_fact_value(feature.weight))
        rows.append([*row, abbreviate_names(feature.columns, 5)])
    weight_headers = [weight_kind] if weight_kind else []
    return Table(["#", "feature", *weight_headers, "source columns"], rows)


def select_top_features(features: Sequence[Feature], max_count: int) -> Sequence[Feature]:
    """Return all `features` if there are at most `max_count`, and otherwise those with the largest absolute weight."""
    if len(features) <= max_count:
        return features
    return sorted(features, key=lambda feature: -abs(feature.weight or 0))[:max_count]
