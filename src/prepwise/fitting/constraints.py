"""Enforcement of monotone columns, and remapping of a model's per-column settings to the features."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor

from prepwise.errors import PrepwiseWarning, UsageError, format_name_list
from prepwise.fitting.base import BasePreprocessor, Stage, get_stages, has_step
from prepwise.fitting.monotone_probe import check_predictions_monotone, get_dense_column
from prepwise.models.allowlist import Guarantee
from prepwise.models.column_settings import find_unmappable_parameter, get_remappable_settings, resolve_column_settings
from prepwise.models.registry import get_library
from prepwise.models.sklearn.internals import has_decreasing_calibration
from prepwise.ops.arithmetic import Function
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.frozen import Frozen
from prepwise.profilers.model import compute_model_facts
from prepwise.steps.expand.monotone import MONOTONE
from prepwise.steps.impute.sentinel_indicators import FLAG_SENTINELS


def unwrap_estimator(model: Any) -> Any:
    """Return the estimator inside any target transforms and fitted searches, preferring the fitted copy."""
    if isinstance(model, TransformedTargetRegressor):
        return unwrap_estimator(getattr(model, "regressor_", model.regressor))
    if "best_estimator_" in getattr(model, "__dict__", ()):
        return unwrap_estimator(model.best_estimator_)
    return model


def get_monotone_signs(frozen: Frozen) -> IndexArray:
    """Return each feature's constraint on the prediction: 1 for increasing, -1 for decreasing and 0 for none."""
    constraints = {
        (*statistics.columns, statistics.term): statistics.values["constraint"]
        for statistics in frozen.learned
        if statistics.step == MONOTONE
    }
    signs = np.zeros(len(frozen.outputs), np.intp)
    if not constraints:
        return signs
    monotone_columns = {str(column) for column, *_ in constraints}
    names = frozen.graph.get_names(withhold=True)
    producers = frozen.graph.find_producers(frozen.outputs)
    for index, (value_id, producer) in enumerate(zip(frozen.outputs, producers, strict=True)):
        operation = frozen.operations[producer]
        is_missing_indicator = isinstance(operation, Function) and operation.name == "is_gap"
        monotone_sources = monotone_columns.intersection(frozen.lineage[index])
        if is_missing_indicator or operation.step == FLAG_SENTINELS or not monotone_sources:
            continue
        key = (*frozen.lineage[index], names[value_id])
        if key not in constraints:
            raise UsageError(
                f"column {min(monotone_sources)!r} cannot be monotone: step {operation.step!r} derives an "
                "unconstrained feature from it"
            )
        signs[index] = constraints[key]
    return signs


def fit_constrained(
    model: Any,
    preprocessor: BasePreprocessor,
    features: Any,
    fit_params: Mapping[str, Any],
    fit: Callable[[Any, Mapping[str, Any]], None],
) -> None:
    """Call `fit(features, fit_params)` with the per-column settings of `model` remapped to the features.

    The parameters of `model` are restored afterwards, and its predictions are probed in each monotone column.
    """
    estimator = model
    while isinstance(estimator, TransformedTargetRegressor):
        estimator = estimator.regressor
    unmappable_parameter = find_unmappable_parameter(estimator, fit_params)
    if unmappable_parameter is not None:
        raise UsageError(
            f"the fit keyword {unmappable_parameter} refers to columns, which preprocessing adds, drops and reorders; "
            "remove it from the call to fit"
        )
    column_settings = get_remappable_settings(estimator, fit_params)
    signs = get_monotone_signs(preprocessor.frozen_)
    if column_settings:
        _check_plan_matches_settings(estimator, preprocessor, fit_params)
    fit_params = {name: value for name, value in fit_params.items() if name not in column_settings}

    # Without a list of categorical features, each library infers them from the dtypes.
    library = get_library(estimator)
    overrides = {name: library.get_neutral_value(name) for name in get_remappable_settings(estimator)}
    is_linear = False
    if signs.any():
        facts = compute_model_facts(model)
        setting = facts.get("model.non_monotone_setting") or library.find_unsupported_keyword(
            estimator, Guarantee.MONOTONE, fit_params
        )
        if setting or not facts.get("model.takes_monotone"):
            description = f"{type(model).__name__} with {setting}" if setting else type(model).__name__
            raise UsageError(f"the plan has monotone columns, but {description} does not support monotone constraints")
        is_linear = bool(facts["model.is_linear"])
        if not is_linear:
            overrides[library.get_monotone_parameters(estimator)[0]] = library.format_monotone_signs(signs.tolist())
    with library.override_parameters(estimator, overrides):
        fit(features, fit_params)

    if signs.any():
        _check_target_transform_increases(model)
    if is_linear:
        _enforce_coefficient_signs(model, features, signs, preprocessor.frozen_, lambda X: fit(X, fit_params))
    if signs.any():
        check_predictions_monotone(model, features, signs, preprocessor.frozen_)


def check_calibration_increases(model: Any, preprocessor: Any) -> None:
    """Raise `UsageError` if `preprocessor` has monotone columns and the calibration in `model` reverses the scores.

    A sigmoid is decreasing when it was fitted to scores that are worse than chance.
    """
    if not has_decreasing_calibration(unwrap_estimator(model)):
        return
    if any(has_step(route, MONOTONE) for route in getattr(preprocessor, "routes", ())):
        raise UsageError(
            "the calibration reverses the order of the model's scores, because the training rows contradict the "
            "monotone directions; check the directions, or calibrate with method='isotonic'"
        )


def _check_plan_matches_settings(model: Any, preprocessor: BasePreprocessor, fit_params: Mapping[str, Any]) -> None:
    """Raise `UsageError` if the plan lacks a monotone or categorical column that `model` or `fit_params` declare.

    This happens if the plan was made for another model, or before `fit_params` were known.
    """
    settings = resolve_column_settings(model, preprocessor.frozen_.columns, fit_params)
    routes = {name: route for route in preprocessor.routes for name in route["columns"]}
    for name, direction in settings.monotone.items():
        if name in routes and _get_planned_direction(get_stages(routes[name])) != direction:
            raise UsageError(
                f"{type(model).__name__} declares column {name!r} as monotone {direction}, but the plan does not; "
                "advise with this model"
            )
    for name in settings.categorical:
        if name in routes and not (get_stages(routes[name], "encode") or has_step(routes[name], "flag")):
            raise UsageError(
                f"{type(model).__name__} declares column {name!r} as categorical, but the plan reads it as numbers; "
                f"advise with roles={{{name!r}: 'nominal'}}"
            )


def _get_planned_direction(stages: list[Stage]) -> str | None:
    for stage in reversed(stages):
        if stage.name == MONOTONE:
            return str(stage.settings.get("direction", "increasing"))
    return None


def _check_target_transform_increases(model: Any) -> None:
    while isinstance(model, TransformedTargetRegressor):
        low, high = np.ravel(model.transformer_.inverse_transform([[0.25], [0.75]]))
        if not low < high:
            raise UsageError(
                "monotone columns require an increasing target transform, but "
                f"{type(model.transformer_).__name__} reverses the order of the target"
            )
        model = model.regressor_


def _enforce_coefficient_signs(
    model: Any, features: Any, signs: IndexArray, frozen: Frozen, refit: Callable[[Any], None]
) -> None:
    """Refit a linear `model` until its coefficients agree with `signs`, by backward elimination.

    scikit-learn's linear models accept no bounds. In each iteration, the feature whose standardized coefficient
    violates its sign the most is set to 0 in the training data. That gives it the nearest feasible coefficient, 0.
    """
    constrained_indices = np.flatnonzero(signs)
    standard_deviations = np.array([get_dense_column(features, index).std() for index in constrained_indices.tolist()])
    is_eliminated = np.zeros(len(signs), dtype=bool)
    while True:
        active_signs = (signs * ~is_eliminated)[constrained_indices]
        signed_coefficients = _get_coefficients(model)[constrained_indices] * active_signs  # negative if violated
        if not signed_coefficients.min() < 0:
            break
        violations = np.where(signed_coefficients < 0, signed_coefficients * standard_deviations, np.inf)
        is_eliminated[constrained_indices[violations.argmin()]] = True
        refit(_set_columns_to_zero(features, is_eliminated))
    if not is_eliminated.any():
        return

    coefficients = vars(unwrap_estimator(model)).get("coef_")
    if isinstance(coefficients, np.ndarray):
        coefficients[..., is_eliminated] = 0  # a solver may leave rounding error or a warm start there
    columns = dict.fromkeys(frozen.lineage[index][0] for index in np.flatnonzero(is_eliminated))
    warnings.warn(
        f"the training rows contradict the monotone direction of {format_name_list(columns)}, so the coefficients "
        "that violate it are set to 0",
        PrepwiseWarning,
        stacklevel=2,
    )


def _get_coefficients(model: Any) -> FloatArray:
    coefficients = unwrap_estimator(model).coef_
    return np.ravel(coefficients.toarray() if sparse.issparse(coefficients) else coefficients)


def _set_columns_to_zero(features: Any, column_mask: Any) -> Any:
    """Return a copy of `features`, of the same type, with zeros in the columns of `column_mask`."""
    if sparse.issparse(features):
        return features @ sparse.diags(1.0 - column_mask)
    values = np.where(column_mask, 0, features)
    if isinstance(features, pd.DataFrame):
        return pd.DataFrame(values, features.index, features.columns)
    return values
