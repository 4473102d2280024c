"""The cross-validated score at the top of a fitted model's report."""

import warnings
from typing import Any

import pandas as pd
from sklearn.compose import TransformedTargetRegressor

from prepwise.core.text import format_count, format_fact_value
from prepwise.errors import PrepwiseError, PrepwiseWarning
from prepwise.models.classes import clone_estimator
from prepwise.profilers.model import compute_model_facts
from prepwise.recommendation import Recommendation
from prepwise.recommendation.request import restore_options
from prepwise.render.document import Block, Line, Paragraph, Span, Table, make_muted_span
from prepwise.validation.baselines import PLAIN, PLAIN_PREPROCESSING
from prepwise.validation.candidates import ADVICE
from prepwise.validation.inputs import DEFAULT_VALIDATION_FOLDS, prepare_inputs
from prepwise.validation.metrics import get_task_kind, resolve_metrics
from prepwise.validation.results import CrossValidationResult, describe_comparison
from prepwise.validation.study import Study

_CANDIDATE_LABELS = {ADVICE: "with the advice", PLAIN: "plain baseline"}


def render_validation_score(recommendation: Recommendation, X: Any, y: Any, fitted_model: Any) -> list[Block]:
    """Cross-validate the advice, recomputed in each fold from the same request, against the plain baseline.

    Both get the hyperparameters of `fitted_model`, which differ from those of the advice's model after tuning.
    """
    while recommendation.plan.target and isinstance(fitted_model, TransformedTargetRegressor):
        fitted_model = fitted_model.regressor  # each fold's plan adds the target transform again
    model = clone_estimator(fitted_model)
    try:
        with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):  # the report lists the findings
            result = _run_cross_validation(recommendation, X, y, model)
    except PrepwiseError:
        # The error message may quote a data value, which the report must not contain.
        return [Paragraph("These rows could not be cross-validated. Run prepwise.evaluate on them to see the error.")]

    table = result.table.loc[result.models[0]]
    metrics = [metric for metric in result.metrics if metric.name in (result.metric, result.loss, "accuracy")]
    headers = [""]
    for metric in metrics:
        direction = "lower" if metric.sign < 0 else "higher"
        headers.append(f"{metric.name.replace('_', ' ')} ({direction} is better)")
    rows: list[list[Line]] = [
        [Span(label, "name"), *(_format_score(table.loc[candidate, metric.name]) for metric in metrics)]
        for candidate, label in _CANDIDATE_LABELS.items()
    ]
    method = (
        f"Mean on held-out rows, over {result.protocol} of {format_count(len(y), 'row')}, with the advice and "
        f"{compute_model_facts(model)['model.name']} refitted in each. The plain baseline is the same model with "
        f"{PLAIN_PREPROCESSING}."
    )
    if repr(model.get_params()) != repr(recommendation.model.get_params()):
        method += " Both use the fitted model's hyperparameters; if tuned on these rows, both scores are optimistic."
    comparison = Paragraph(describe_comparison(table.loc[PLAIN], result.metric))
    return [Table(headers, rows), comparison, Paragraph(make_muted_span(method))]


def _run_cross_validation(recommendation: Recommendation, X: Any, y: Any, model: Any) -> CrossValidationResult:
    options = restore_options(recommendation)
    X, y, splitter, _ = prepare_inputs(
        X, y, options, recommendation.plan, cv=DEFAULT_VALIDATION_FOLDS, groups=options.groups, time=options.time
    )
    metrics = resolve_metrics(None, get_task_kind(recommendation.plan.task, y), [model])
    result = Study(X, y, {"model": model}, options, splitter, metrics).run()
    result.check_advice_fitted()
    return result


def _format_score(score: float) -> str:
    return "no score" if pd.isna(score) else format_fact_value(score)
