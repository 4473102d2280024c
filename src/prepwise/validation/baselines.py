"""Baselines with fixed preprocessing: plain, textbook and any treatment. On one split they share their features."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prepwise.adapters.sklearn.pipeline import build_preprocessor
from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.core.plan import DROP, Chain, ColumnPlan, Plan
from prepwise.data.tables import as_table
from prepwise.fitting.training import fit_model
from prepwise.models.classes import clone_estimator
from prepwise.profilers.model import compute_model_facts
from prepwise.recommendation.options import AdviceOptions
from prepwise.recommendation.recommend import recommend_from_data
from prepwise.rules.loader import load_rules
from prepwise.steps.catalogue import make_step
from prepwise.validation.candidates import FitResult, FitTask, SplitData
from prepwise.validation.metrics import Predictions

PLAIN = "plain"
TEXTBOOK = "textbook"
PLAIN_PREPROCESSING = (
    "conventional preprocessing: unimputed numbers and native categories for a booster that supports them, and "
    "otherwise median imputation, standardization and one-hot encoding"
)


@dataclass(frozen=True)
class Treatment:
    """A `chain` of steps for the numeric columns, with one-hot (`dummies`) or integer codes for the nominal ones."""

    chain: tuple[str, ...]
    dummies: bool

    @property
    def name(self) -> str:
        step_names = (*self.chain, "dummies") if self.dummies else self.chain
        return "+".join(step_names) or "none"

    @property
    def effective_chain(self) -> tuple[str, ...]:
        """The chain without redundant steps: of two consecutive affine scalers, only the last has an effect."""
        last_scaler = tuple(step for step in self.chain if step != "power")[-1:]
        return ("power", *last_scaler) if "power" in self.chain else last_scaler


@dataclass(frozen=True)
class Baselines:
    """The baselines that are scored together in one trial."""

    references: tuple[str, ...]  # PLAIN, TEXTBOOK or both; their preprocessing depends on the model
    treatments: tuple[Treatment, ...]
    declarations: Mapping[str, Any]  # the fields of `AdviceOptions` that define how to parse and exclude columns

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.references, *(treatment.name for treatment in self.treatments))

    def make_fit_tasks(self, data: SplitData, model: Any) -> dict[str, FitTask]:
        features = _FeatureCache(data, self.declarations)
        model_facts = compute_model_facts(model)
        # Naive Bayes assumes independent features, which the one-hot columns of a category are not.
        textbook = Treatment(("standardize",), dummies=model_facts["model.family"] != "bayes")
        tasks = {TEXTBOOK: features.make_fit_task(textbook)}
        if model_facts["model.accepts_categories"]:
            tasks[PLAIN] = FitTask(PLAIN, features.fit_with_native_categories)
        else:
            tasks[PLAIN] = tasks[TEXTBOOK]
        return tasks | {treatment.name: features.make_fit_task(treatment) for treatment in self.treatments}


class _FeatureBlock(NamedTuple):
    train: Any
    test: Any
    seconds: float  # includes the duration of the blocks that it was computed from


class _FeatureCache:
    """The numeric columns after each chain and the nominal columns under each encoder, each computed once."""

    def __init__(self, data: SplitData, declarations: Mapping[str, Any]) -> None:
        start_time = perf_counter()
        self._data = data
        self._tables = _FeatureBlock(as_table(data.X_train), as_table(data.X_test), 0.0)
        options = AdviceOptions(rules=load_rules("base"), **declarations)
        self._plan = recommend_from_data(self._tables.train, data.y_train, "linear", options).plan
        used_columns = [column for column in self._plan.columns if not column.dropped]
        self._nominal_columns = {
            column.name
            for column in used_columns
            if column.role in CATEGORICAL_ROLES or column.steps["parse"][0].name == "flag"
        }
        self._numeric_columns = {column.name for column in used_columns} - self._nominal_columns
        self._blocks: dict[Hashable, _FeatureBlock] = {}
        self._setup_seconds = perf_counter() - start_time

    def make_fit_task(self, treatment: Treatment) -> FitTask:
        chain = treatment.effective_chain if self._numeric_columns else ()
        encoder = "dummies" if treatment.dummies and self._nominal_columns else "codes"

        def fit(model: Any) -> FitResult:
            start_time = perf_counter()
            blocks = []
            if self._numeric_columns:
                blocks.append(self._get_numeric_block(chain))
            if self._nominal_columns:
                blocks.append(self._get_nominal_block(encoder))
            # The caller's timer already includes the blocks that this call computed.
            elapsed_seconds = perf_counter() - start_time
            cached_seconds = self._setup_seconds + sum(block.seconds for block in blocks) - elapsed_seconds
            train = np.ascontiguousarray(np.hstack([block.train for block in blocks]))
            test = np.ascontiguousarray(np.hstack([block.test for block in blocks]))
            return FitResult(self._fit_model(model, train, test), cached_seconds)

        return FitTask((chain, encoder), fit)

    def fit_with_native_categories(self, model: Any) -> FitResult:
        """Fit `model` on unimputed numbers, the calendar parts of dates, and native categorical features."""
        # In scikit-learn's histogram boosters each category takes one bin; the other libraries have no limit.
        is_histogram_booster = "Hist" in str(compute_model_facts(model)["model.name"])
        encoder_params = {} if is_histogram_booster else {"max_levels": self._tables.train.row_count}
        nominal_steps = _make_steps(parse="label") | {"encode": (make_step("native", "encode", encoder_params),)}

        def get_steps(column: ColumnPlan) -> dict[str, Chain]:
            return nominal_steps if column.name in self._nominal_columns else _get_dense_parse_steps(column)

        block = self._transform_columns(self._numeric_columns | self._nominal_columns, get_steps)
        # LightGBM and XGBoost reject some characters in feature names.
        feature_names = [f"x{index}" for index in range(block.train.shape[1])]
        train = pd.DataFrame(block.train).set_axis(feature_names, axis=1)
        test = pd.DataFrame(block.test).set_axis(feature_names, axis=1)
        return FitResult(self._fit_model(model, train, test), self._setup_seconds)

    def _fit_model(self, model: Any, train: Any, test: Any) -> Predictions:
        estimator = clone_estimator(model)
        fit_model(estimator, None, train, self._data.y_train, self._data.make_fit_params(estimator))
        return Predictions(estimator, test, self._data.y_test, self._data.test_weights)

    def _get_numeric_block(self, chain: tuple[str, ...]) -> _FeatureBlock:
        if chain not in self._blocks:
            self._blocks[chain] = self._compute_numeric_block(chain)
        return self._blocks[chain]

    def _compute_numeric_block(self, chain: tuple[str, ...]) -> _FeatureBlock:
        if not chain:
            return self._transform_columns(
                self._numeric_columns, lambda column: _get_dense_parse_steps(column) | _make_steps(impute="median")
            )
        inputs = self._get_numeric_block(chain[:-1])
        last_step = _make_steps(shape="power") if chain[-1] == "power" else _make_steps(scale=chain[-1])
        steps = {"parse": (make_step("number", "parse", {"sentinels": False}),), **last_step}
        columns = [ColumnPlan(name=f"x{index}", role="numeric", steps=steps) for index in range(inputs.train.shape[1])]
        return self._transform_block(inputs, columns, named=False)

    def _get_nominal_block(self, encoder: str) -> _FeatureBlock:
        if encoder not in self._blocks:
            steps = _make_steps(parse="label", encode=encoder)
            self._blocks[encoder] = self._transform_columns(self._nominal_columns, lambda _: steps)
        return self._blocks[encoder]

    def _transform_columns(self, names: set[str], get_steps: Callable[[ColumnPlan], dict[str, Chain]]) -> _FeatureBlock:
        """Apply `get_steps(column)` to the input columns in `names`, and drop the others."""
        drop_steps = _make_steps(parse=DROP)
        columns = [
            column.model_copy(update={"steps": get_steps(column) if column.name in names else drop_steps})
            for column in self._plan.columns
        ]
        return self._transform_block(self._tables, columns, self._plan.named)

    def _transform_block(self, inputs: _FeatureBlock, columns: list[ColumnPlan], named: bool) -> _FeatureBlock:
        start_time = perf_counter()
        preprocessor = build_preprocessor(Plan(task=self._plan.task, columns=tuple(columns), named=named))
        train = preprocessor.fit_transform(inputs.train)
        test = preprocessor.transform(inputs.test)
        return _FeatureBlock(train, test, inputs.seconds + perf_counter() - start_time)


def _get_dense_parse_steps(column: ColumnPlan) -> dict[str, Chain]:
    """Return the parse step of the base rules, with dense output, since most treatments do not preserve zeros."""
    if column.steps["parse"][0].name == "sparse":
        return _make_steps(parse="number")
    return {"parse": column.steps["parse"]}


def _make_steps(**step_by_slot: str) -> dict[str, Chain]:
    return {slot: (make_step(name, slot, {}),) for slot, name in step_by_slot.items()}
