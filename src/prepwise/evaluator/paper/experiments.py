"""Run the paper's experiments on a directory of its datasets."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from prepwise import dependence
from prepwise.evaluator.datasets import Dataset, DirectoryPath, read_corpus
from prepwise.evaluator.grids import get_default_grid
from prepwise.evaluator.paper import heart, published
from prepwise.evaluator.paper.reproduction import Reproduction
from prepwise.evaluator.runner import run_studies
from prepwise.evaluator.treatments import TREATMENTS
from prepwise.recommendation.options import AdviceOptions, parse_options
from prepwise.rules.loader import RulesLike, load_rules
from prepwise.rules.rulebase import RuleBase
from prepwise.validation.baselines import TEXTBOOK
from prepwise.validation.candidates import Builder, build_advised_pipeline
from prepwise.validation.metrics import resolve_metrics
from prepwise.validation.splits import PAPER_TEST_FRACTION, Splitter
from prepwise.validation.study import Study

FULL_REPEATS = 10
QUICK_REPEATS = 3
QUICK_ROWS = 500
_CLASSIFICATION_METRICS = ("accuracy", "precision", "recall", "f1", "tpr", "fpr", "auc")
_POWER_ONLY_OVERRIDES = {"*": {"shape": "power", "encode": "codes"}}


def reproduce(
    corpus: DirectoryPath,
    *,
    quick: bool = False,
    rules: RulesLike = "paper",
    datasets: Iterable[str] | None = None,
    repeats: int | None = None,
    rows: int | None = None,
    tune: bool | None = None,
    random_state: int = 0,
    **run_options: Any,
) -> Reproduction:
    """Score the 20 treatments and the advice with seven models per dataset, and variable selection on Heart Disease.

    The default is 10 splits of all rows, with a grid search. `quick` means 3 splits of 500 rows, without one.
    `run_options` are `resume`, `n_jobs` and `progress`, as for `prepwise.evaluate`.
    """
    pack = load_rules(rules)
    if repeats is None:
        repeats = QUICK_REPEATS if quick else FULL_REPEATS
    if rows is None and quick:
        rows = QUICK_ROWS
    if tune is None:
        tune = not quick

    datasets_by_name = {dataset.name: dataset for dataset in read_corpus(corpus, rows, datasets, random_state)}
    splitter = Splitter(repeats=repeats, test_fraction=PAPER_TEST_FRACTION, random_state=random_state)
    treatment_studies = {
        name: _make_treatment_study(dataset, pack, splitter, tune) for name, dataset in datasets_by_name.items()
    }
    selection_studies = {
        name: _make_selection_study(study)
        for name, study in treatment_studies.items()
        if name in published.HEART_DATASETS and study.options.task == "classification"
    }
    evaluations = run_studies([*treatment_studies.values(), *selection_studies.values()], **run_options)

    reductions = []
    if repeats < FULL_REPEATS:
        reductions.append(f"{repeats} splits instead of {FULL_REPEATS}")
    if not tune:
        reductions.append("no grid search of the hyperparameters")
    sampled_names = [name for name, dataset in datasets_by_name.items() if len(dataset.y) < dataset.total_row_count]
    if sampled_names:
        reductions.append(f"a sample of {rows:,} rows of {', '.join(sampled_names)}")
    return Reproduction(
        datasets_by_name,
        treatments=dict(zip(treatment_studies, evaluations[: len(treatment_studies)], strict=True)),
        selections=dict(zip(selection_studies, evaluations[len(treatment_studies) :], strict=True)),
        pack_name=pack.name,
        reductions=reductions,
    )


def _make_treatment_study(dataset: Dataset, pack: RuleBase, splitter: Splitter, tune: bool) -> Study:
    models = published.MODELS[dataset.task]
    scoring = None if dataset.task == "regression" else _CLASSIFICATION_METRICS
    return Study(
        dataset.X,
        dataset.y,
        models,
        parse_options(pack, task=dataset.task, missing=heart.get_sentinel_values(dataset)),
        splitter,
        resolve_metrics(scoring, dataset.task_kind, []),
        references=(TEXTBOOK,),
        treatments=TREATMENTS,
        grids={name: get_default_grid(model) for name, model in models.items()} if tune else {},
    )


def _make_selection_study(treatment_study: Study) -> Study:
    """Return the study of variable selection for logistic regression, on the data and splits of `treatment_study`."""
    all_columns = list(treatment_study.X)
    paper_columns = [
        name for name in all_columns if published.KAGGLE_COLUMN_NAMES.get(name, name) not in published.DROPPED_COLUMNS
    ]
    options = parse_options(
        "base",
        task=treatment_study.options.task,
        missing=treatment_study.options.missing,
        overrides=_POWER_ONLY_OVERRIDES,
    )
    builders: dict[str, Builder] = {
        heart.ALL_COLUMNS: partial(_build_on_columns, all_columns, options),
        heart.PAPER_COLUMNS: partial(_build_on_columns, paper_columns, options),
    }
    for method in published.SELECTION_METHODS:
        builders[method] = partial(_build_with_selection, method, len(paper_columns), options)
    models = {"linear": treatment_study.models["linear"]}
    return replace(treatment_study, models=models, builders=builders, references=(), treatments=())


def _build_with_selection(
    method: str, column_count: int, options: AdviceOptions, model: Any, X: pd.DataFrame, y: Any
) -> Any:
    """Return the pipeline for the `column_count` columns with the highest dependence score by `method`."""
    scores = dependence.score(heart.to_numeric_frame(X, options.missing).to_numpy(), y, method, task=options.task)
    name_by_label = dict(zip(scores.index, X.columns, strict=True))
    selected_columns = [name_by_label[label] for label in dependence.chosen(scores, column_count)]
    return _build_on_columns(selected_columns, options, model, X, y)


def _build_on_columns(columns: list[str], options: AdviceOptions, model: Any, X: pd.DataFrame, y: Any) -> Any:
    sentinels = {name: values for name, values in options.missing.items() if name in columns}
    X_selected = X[[name for name in X if name in columns]]
    return build_advised_pipeline(model, X_selected, y, replace(options, missing=sentinels))
