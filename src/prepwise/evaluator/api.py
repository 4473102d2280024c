"""`evaluate` and `validate`, which convert their arguments to a study and run it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

from sklearn.model_selection import ParameterGrid

from prepwise.core.naming import allocate_unique_name
from prepwise.core.trace import Finding
from prepwise.data.tables import as_table, as_target
from prepwise.data.tables.rows import take_rows
from prepwise.data.tables.target import get_target_name
from prepwise.errors import PrepwiseWarning, UsageError, format_unknown_name
from prepwise.evaluator.datasets import DirectoryPath
from prepwise.evaluator.evaluation import Evaluation
from prepwise.evaluator.grids import get_default_grid
from prepwise.evaluator.runner import run_studies
from prepwise.evaluator.task import infer_task
from prepwise.evaluator.treatments import TREATMENT_NAMES, TREATMENTS
from prepwise.profilers.declarations import split_target_declaration
from prepwise.profilers.model_family import make_default_model
from prepwise.recommendation.options import parse_options
from prepwise.recommendation.recommend import recommend_from_data
from prepwise.rules.loader import RulesLike
from prepwise.validation.baselines import PLAIN, TEXTBOOK
from prepwise.validation.candidates import Builder
from prepwise.validation.inputs import DEFAULT_VALIDATION_FOLDS, prepare_inputs
from prepwise.validation.metrics import Scoring, get_task_kind, resolve_metrics
from prepwise.validation.splits import PAPER_TEST_FRACTION
from prepwise.validation.study import Study, check_builder_names

_DEFAULT_FOLD_COUNT = 5
_PROTOCOLS = ("folds", "paper")


def evaluate(
    X: Any,
    y: Any,
    models: Any,
    *,
    rules: RulesLike = "default",
    scoring: Scoring = None,
    cv: Any = 5,
    repeats: int = 1,
    groups: Any = None,
    time: Any = None,
    sample_weight: Any = None,
    protocol: Literal["folds", "paper"] = "folds",
    grids: Mapping[str, Any] | None = None,
    search: bool = True,
    treatments: bool = True,
    rivals: Mapping[str, Builder] | None = None,
    task: str | None = None,
    resume: DirectoryPath | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
    random_state: int = 0,
    name: str | None = None,
    **options: Any,
) -> Evaluation:
    """Score the advice, the plain baseline, the textbook treatment and the paper's 20 treatments on the same splits.

    Parameters
    ----------
    X, y : a table and its target.
    models : an estimator or a family's name, a list of them, or a dict of them by name.
    scoring : a metric, the name of a scikit-learn scorer, a scorer, or a list of those. The first is used to rank.
        By default that is the Poisson, gamma or Tweedie deviance if the models minimize it.
    cv, repeats : the number of folds and of repeats. `cv` may also be a scikit-learn splitter, or a list of splits.
    groups, time : a column's name or one value per row. Test rows are from other groups, or later, or both.
        A column name is passed on to the advice.
    sample_weight : the weight of each row, such as its exposure, in every fit and every metric.
    protocol : "paper" makes each repeat a 70/30 split, and searches a grid of the model's hyperparameters.
    grids : by model name, the hyperparameters to search on the training rows, as for `GridSearchCV`.
    search : whether to also select a treatment on the training rows, which takes about three times as long.
    treatments : whether to score the textbook and the 20 treatments. If False, the only baseline is the plain one.
    rivals : more candidates by name, each a function from a model and training rows to an unfitted estimator.
    resume : a directory that caches finished scores, for a later call with the same inputs.
    rules, task : as for `advise`.
    n_jobs, progress : the number of processes, and whether to show a progress bar.
    random_state : the seed of the splits and the steps.
    name : the table's name, for the title of the result. The target has the name of `y`.
    options : other keywords of `advise`. Declarations also apply to the baselines, and exclusions to all candidates.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> summary = prepwise.evaluate(X, y, "knn", cv=2, search=False).summary
    >>> bool(summary.loc["knn", "advice"] > 0.9)
    True
    """
    if protocol not in _PROTOCOLS:
        raise UsageError(format_unknown_name("protocol", protocol, _PROTOCOLS))
    check_builder_names(rivals or {}, TREATMENT_NAMES)
    advice_options = parse_options(
        rules,
        task=task,
        time=_get_column_label(time),
        groups=_get_column_label(groups),
        random_state=random_state,
        **options,
    )
    models_by_name = _assign_model_names(models)
    table = as_table(X)
    as_target(y, table.row_count)  # an invalid table or target is reported before the task is inferred
    target_name = get_target_name(y)
    declarations = split_target_declaration(y, table.column_indices, advice_options.missing, advice_options.formats)
    task = infer_task(y, models_by_name.values(), advice_options.task, advice_options.rules, declarations.target)
    advice_options = replace(advice_options, task=task)
    for model_name, model in models_by_name.items():
        if isinstance(model, str):
            models_by_name[model_name] = make_default_model(model, task, random_state)
    advice = recommend_from_data(X, y, next(iter(models_by_name.values())), replace(advice_options, log=None))
    # From here on the target is parsed, and has no name.
    advice_options = replace(advice_options, missing=declarations.missing, formats=declarations.formats)

    X, y, splitter, weights = prepare_inputs(
        X,
        y,
        advice_options,
        advice.plan,
        cv=_DEFAULT_FOLD_COUNT if cv is None else cv,
        groups=groups,
        time=time,
        sample_weight=sample_weight,
        repeats=repeats,
        test_fraction=PAPER_TEST_FRACTION if protocol == "paper" else None,
    )
    study = Study(
        X,
        y,
        models_by_name,
        advice_options,
        splitter,
        metrics=resolve_metrics(scoring, get_task_kind(task, y), list(models_by_name.values())),
        references=(PLAIN, TEXTBOOK) if treatments else (PLAIN,),
        treatments=TREATMENTS if treatments else (),
        builders=rivals or {},
        grids=_resolve_grids(grids or {}, models_by_name, use_defaults=protocol == "paper"),
        search=search,
        weights=weights,
    )
    _emit_warnings(study, advice.trace.findings)
    (evaluation,) = run_studies([study], resume=resume, n_jobs=n_jobs, progress=progress)
    return replace(evaluation, table_name=name, target_name=target_name)


def validate(X: Any, y: Any, model: Any, **options: Any) -> Evaluation:
    """Cross-validate the advice for one model against the plain baseline, with three folds unless `cv` is set.

    Raises a `DataError` if a fit of the advice fails.

    Parameters
    ----------
    X, y, model : as for `advise`.
    options : keywords of `evaluate`. Set `time` or `groups` if new rows will be later, or from new entities.

    >>> from prepwise.evaluator import validate
    >>> from sklearn.datasets import load_diabetes
    >>> summary = validate(*load_diabetes(return_X_y=True), "linear").summary.iloc[0]
    >>> bool(summary["advice"] > 0.4), bool(summary["plain"] > 0.4), bool(abs(summary["error_removed"]) < 0.1)
    (True, True, True)
    """
    evaluation = evaluate(X, y, [model], **{"cv": DEFAULT_VALIDATION_FOLDS, "treatments": False, **options})
    evaluation.check_advice_fitted()
    return evaluation


def _get_column_label(split_key: Any) -> str | int | None:
    """Return the argument `time` or `groups` if it names a column, or None if it holds one value per row."""
    return split_key if isinstance(split_key, str | int) else None


def _assign_model_names(models: Any) -> dict[str, Any]:
    """Return `models` by unique name: the key in a dict, or else the family name or class name."""
    if isinstance(models, Mapping):
        models_by_name = {str(name): model for name, model in models.items()}
    else:
        models_by_name = {}
        used_names: set[str] = set()
        for model in models if isinstance(models, list | tuple) else [models]:
            name = model if isinstance(model, str) else type(model).__name__
            models_by_name[allocate_unique_name(name, used_names)] = model
    if not models_by_name:
        raise UsageError(f"models must contain at least one model, got {models!r}")
    return models_by_name


def _resolve_grids(grids: Mapping[str, Any], models: Mapping[str, Any], use_defaults: bool) -> dict[str, Any]:
    """Validate `grids`. If `use_defaults`, add the default grid of each model that has none."""
    for name, grid in grids.items():
        if name not in models:
            raise UsageError(f"the keys of grids must be model names: {format_unknown_name('model', name, models)}")
        try:
            parameters = {parameter for setting in ParameterGrid(grid) for parameter in setting}
        except (TypeError, ValueError) as error:
            raise UsageError(f"grids[{name!r}] is not a valid parameter grid: {error}") from error
        valid_parameters = models[name].get_params()
        if unknown_parameters := sorted(parameters - valid_parameters.keys()):
            raise UsageError(format_unknown_name(f"parameter of {name}", unknown_parameters[0], valid_parameters))
    default_grids = {name: get_default_grid(model) for name, model in models.items()} if use_defaults else {}
    return {**default_grids, **grids}


def _emit_warnings(study: Study, findings: Sequence[Finding]) -> None:
    """Warn about duplicate rows and the target's notation in `findings`, and repeat the first fold's warnings.

    Trials record errors and suppress warnings, so an invalid option would otherwise only fail in every fold.
    """
    train = study.splits[0].train
    X_train, y_train = take_rows(study.X, train), study.y[train]
    plans = [recommend_from_data(X_train, y_train, model, study.options).plan for model in study.models.values()]
    messages = [message for plan in plans for message in plan.warnings]
    # The folds get the parsed target, so their advice has no finding about its notation.
    messages += [str(finding) for finding in findings if finding.kind == "ambiguous" and finding.column is None]
    for message in dict.fromkeys(filter(None, [*messages, study.describe_duplicates()])):
        warnings.warn(message, PrepwiseWarning, stacklevel=3)
