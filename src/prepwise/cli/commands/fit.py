"""`prepwise fit`"""

import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from prepwise.cli import options
from prepwise.cli.corpus_options import (
    Folds,
    Jobs,
)
from prepwise.cli.option_groups import expand_option_groups
from prepwise.cli.output import print_document, print_file
from prepwise.cli.output_files import check_outputs
from prepwise.cli.progress import print_stages
from prepwise.core.text import format_count, format_fact_value
from prepwise.core.threads import limit_model_threads
from prepwise.errors import DataError, PrepwiseWarning
from prepwise.render.document import Block, Paragraph, Table

if TYPE_CHECKING:
    from prepwise.advice import Advice
    from prepwise.core.plan import Declared
    from prepwise.evaluator.verdict import Verdict


@print_stages()
def fit_and_save(
    file: options.File,
    target: options.Target,
    model: Annotated[
        str, typer.Option("--model", "-m", help="A family such as linear or boosting, or lightgbm, xgboost, catboost.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to save the fitted pipeline in.")],
    *,
    weight: options.Weight = None,
    objective: options.Objective = None,
    folds: Folds = 3,
    validate: Annotated[bool, typer.Option(help="Score the advice on held-out rows before fitting on all.")] = True,
    validation_rows: Annotated[
        int, typer.Option(min=100, help="Score a larger table on a random sample of this many rows.")
    ] = 100_000,
    output_format: Annotated[Literal["text", "markdown", "json"], typer.Option("--format")] = "text",
    log: options.Log = None,
    jobs: Jobs = None,
    advice_options: options.AdviceOptions,
    file_options: options.TrainingFileOptions,
) -> None:
    """Score the advice beside a plain baseline on held-out rows, then fit it on all rows and save it.

    If the advice is significantly worse, and the plan without the accuracy rules is better, that plan is saved instead.
    """
    from joblib import effective_n_jobs
    from pydantic_core import to_json

    from prepwise.adapters.sklearn.prediction import translate_model_errors
    from prepwise.advisor import advise
    from prepwise.evaluator.task import infer_task
    from prepwise.persistence.archive import save
    from prepwise.profilers.declarations import split_target_declaration
    from prepwise.validation.study import check_accepts_weights

    check_outputs([file, *advice_options.input_paths], output, rules=[advice_options.rules], log=log)
    X, y = options.read_training_data(file, target, file_options)
    keywords = advice_options.to_keywords()
    weights = options.pop_weights(X, weight, keywords)
    estimator = options.make_objective_model(model, objective, advice_options.seed)
    declared = split_target_declaration(y, X.columns, keywords["missing"], keywords["formats"]).target
    task = keywords["task"] = infer_task(y, [estimator], advice_options.task, advice_options.rules, declared)
    X, y, weights = _select_training_rows(X, y, weights, task, declared)
    advice = advise(X, y, estimator, **keywords)
    if weights is not None:
        check_accepts_weights(model, advice.model)
    if task == "regression" and advice.profile.table["target.storage"] == "text":
        separator = "comma" if advice.plan.target_declared.decimal_comma else "point"
        print(f"Parsed the target {y.name!r} as numbers with a decimal {separator}.", file=sys.stderr)

    notes: dict[str, Any] = {"target": str(y.name), "model": model, "task": task, "rows": len(y)}
    notes |= {name: value for name, value in (("weight", weight), ("objective", objective)) if value}
    if validate:
        jobs = jobs and effective_n_jobs(jobs)  # -1 is resolved before the limit lowers joblib's CPU count
        with limit_model_threads(X.size):
            verdict = _validate_advice(
                advice, X, y, sample_size=validation_rows, sample_weight=weights, cv=folds, n_jobs=jobs, **keywords
            )
        notes["validation"] = _summarize_verdict(verdict)
        keywords["rules"] = verdict.fallback_rules or keywords["rules"]
        if output_format != "json":
            print_document(_format_verdict(verdict), output_format)
            sys.stdout.flush()
    if log or keywords["rules"] is not advice_options.rules:  # only the plan that is saved is logged
        advice = advise(X, y, estimator, log=log, **keywords)

    with translate_model_errors("learn from these rows"), limit_model_threads(X.size):
        fitted = _fit_pipeline(advice, X, y, weights)
        with warnings.catch_warnings(action="ignore"):
            fitted.predict(X[:1])  # some models, such as KNN on too few rows, raise an error only when predicting
    save(fitted, output, notes=notes)
    if output_format == "json":
        print_file(to_json(notes, indent=2, inf_nan_mode="null", ensure_ascii=True).decode())
    else:
        print_document([Paragraph(f"Fitted on {format_count(len(y), 'row')}, and saved as {output}.")], output_format)


def _select_training_rows(X: Any, y: Any, weights: Any, task: str, declared: "Declared") -> tuple[Any, Any, Any]:
    """Return the rows that have a target and a positive weight. Class labels are normalized, and numbers left as is."""
    import pandas as pd

    from prepwise.data.tables import parse_target

    labels, is_used = parse_target(y, task, declared)
    if not is_used.all():
        print(f"Left out {format_count(int((~is_used).sum()), 'row')} without a target.", file=sys.stderr)
    if task == "classification":
        y = pd.Series(labels.astype(bool) if y.dtype == bool else labels, y.index, name=y.name)
    if weights is not None:
        if not weights[is_used].any():
            raise DataError("--weight: every row with a target has the weight 0")
        is_used = is_used & (weights > 0)
        weights = weights[is_used]
    return (X, y, weights) if is_used.all() else (X[is_used], y[is_used], weights)


def _fit_pipeline(advice: "Advice", X: Any, y: Any, weights: Any) -> Any:
    """Return the fitted pipeline. A model with `copy_X` overwrites its features, since a copy would double the memory.

    The features are preserved if there are monotone columns, whose check reads them after the fit.
    """
    from prepwise.steps.expand.monotone import MONOTONE

    is_monotone = any(
        step.name == MONOTONE for column in advice.plan.columns for step in column.steps.get("expand", ())
    )
    pipeline = advice.pipeline()
    copy_params = {
        name: value for name, value in pipeline.get_params().items() if name.endswith("__copy_X") and not is_monotone
    }
    pipeline.set_params(**dict.fromkeys(copy_params, False))
    pipeline.fit(X, y, **({} if weights is None else {"sample_weight": weights}))
    return pipeline.set_params(**copy_params)


def _validate_advice(advice: "Advice", X: Any, y: Any, **keywords: Any) -> "Verdict":
    from prepwise.evaluator.verdict import validate_with_fallback

    try:
        with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):  # the fit on all rows repeats them
            return validate_with_fallback(advice, X, y, progress=sys.stderr.isatty(), **keywords)
    except DataError as error:
        raise DataError(f"{error} (--no-validate fits without a score)") from error


def _summarize_verdict(verdict: "Verdict") -> dict[str, Any]:
    """Return the data that `--format json` prints and the saved file keeps."""
    evaluation = verdict.evaluation
    return {
        "protocol": evaluation.protocol,
        "metric": evaluation.metric,
        "scores": {
            metric.name: verdict.means[metric.name].to_dict() | {"better": "higher" if metric.sign > 0 else "lower"}
            for metric in evaluation.metrics
        },
        "within_noise": not verdict.is_significant,
        "saved": "advice" if verdict.fallback_rules is None else "fallback",
    }


def _format_verdict(verdict: "Verdict") -> list[Block]:
    from prepwise.evaluator.verdict import describe_verdict

    def format_score(score: float) -> str:
        return format_fact_value(score) if score == score else "failed"

    evaluation, means = verdict.evaluation, verdict.means
    rows = [
        [metric.name, *map(format_score, means[metric.name]), "higher" if metric.sign > 0 else "lower"]
        for metric in evaluation.metrics
    ]
    return [
        Paragraph(f"Validated on held-out rows, over {evaluation.protocol}."),
        Table(["metric", *means.rename({"plain": "plain baseline"}).index, "better"], rows),
        Paragraph(describe_verdict(verdict)),
    ]


def register(app: typer.Typer) -> None:
    app.command("fit")(expand_option_groups(fit_and_save))
