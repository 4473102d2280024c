"""The scikit-learn equivalent of each portable step in the catalogue, as a call tree."""

import inspect
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import sklearn
from scipy import special
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline

from prepwise.adapters.sklearn import portable_parts
from prepwise.adapters.sklearn.call_tree import Call, make_call
from prepwise.adapters.sklearn.routes import ColumnGroup, get_factory_arguments, resolve_step_params
from prepwise.core.plan import Declared, Plan, StepSpec
from prepwise.data.values.column import MISSING_TOKEN_ARRAY, parse_numeric_sentinels, to_category_keys, to_string_array
from prepwise.errors import UsageError
from prepwise.steps.catalogue import get_step_entry, resolve_factory
from prepwise.steps.rotate.pca import to_pca_n_components

_chain_steps = partial(make_call, make_pipeline)
_wrap_function = partial(make_call, portable_parts.wrap_function)


def _normalize_categories(values: Any) -> list[str]:
    return list(to_category_keys(to_string_array(values)).to_pylist())


def _list_missing_tokens(declared: Declared) -> list[str]:
    return [*MISSING_TOKEN_ARRAY.to_pylist(), *_normalize_categories(declared.missing)]


def _make_number_parser(declared: Declared, allow_affixes: bool = False) -> Call:
    return make_call(
        portable_parts.make_number_parser,
        missing=parse_numeric_sentinels(declared.missing),
        decimal_comma=bool(declared.decimal_comma),
        allow_affixes=allow_affixes,
    )


def _make_text_parser(declared: Declared, exact: bool = False) -> Call:
    return make_call(portable_parts.make_text_parser, missing=_list_missing_tokens(declared), exact=exact)


def _make_boolean_parser(declared: Declared) -> Call:
    return make_call(portable_parts.make_category_parser, missing=_list_missing_tokens(declared))


def _make_ordinal_parser(declared: Declared) -> Call:
    order = _normalize_categories(declared.levels)
    if len(set(order)) < len(order):
        raise UsageError(
            "a portable pipeline cannot rank declared categories that differ only in case; rename them, or advise "
            "with portable=False"
        )
    order = [re.sub(r"^0+(\d+)$", r"\1", category) for category in order]  # the text parser removes leading zeros
    missing_tokens = _list_missing_tokens(declared)
    return make_call(portable_parts.make_category_parser, missing=missing_tokens, order=order, first_code=1)


def _make_duration_parser(declared: Declared) -> Call:
    return make_call(portable_parts.make_duration_parser, missing=_list_missing_tokens(declared))


def _make_date_parser(
    declared: Declared, parts: Sequence[str], cyclic: bool, seasonal_parts: Sequence[str] = (), **min_counts: float
) -> Call:
    """The parser learns nothing from the training rows, so it extracts `seasonal_parts` whatever their cycle count."""
    parts = tuple(dict.fromkeys([*parts, *seasonal_parts]))
    missing_tokens = _list_missing_tokens(declared)
    day_first = declared.format == "dmy"
    return make_call(portable_parts.make_date_parser, parts, missing_tokens, cyclic=cyclic, day_first=day_first)


def _make_sparse_parser(declared: Declared) -> Call:
    """Replace NaN and each sentinel value with 0."""
    sentinels = [value for value in parse_numeric_sentinels(declared.missing) if value]
    imputers = [_make_imputer("constant", missing_values=value, fill_value=0) for value in [np.nan, *sentinels]]
    return _chain_steps(*imputers)


def _make_imputer(strategy: str, **keywords: Any) -> Call:
    return make_call(SimpleImputer, strategy=strategy, keep_empty_features=True, **keywords)


def _make_mode_imputer(is_categorical: bool) -> Call:
    return _make_imputer("most_frequent", missing_values="(missing)" if is_categorical else np.nan)


def _make_missing_indicator() -> Call:
    return _chain_steps(make_call(MissingIndicator, error_on_new=False), _wrap_function(np.asarray, dtype=float))


def _make_one_hot_encoder(max_levels: int | None, min_rows: int) -> Call:
    return make_call(
        preprocessing.OneHotEncoder,
        handle_unknown="ignore",
        sparse_output=False,
        max_categories=max_levels,
        min_frequency=min_rows if min_rows > 1 else None,
    )


def _make_ordinal_encoder() -> Call:
    encoder = make_call(preprocessing.OrdinalEncoder, handle_unknown="use_encoded_value", unknown_value=np.nan)
    return _chain_steps(encoder, _make_imputer("mean"))


def _make_target_encoder(standardize: bool, task: str, random_state: int) -> Call:
    split_params: dict[str, Any] = {"cv": make_call(KFold, shuffle=True, random_state=random_state)}
    if [int(part) for part in sklearn.__version__.split(".")[:2]] < [1, 9]:  # `cv` accepts a splitter from 1.9 on
        split_params = {"random_state": random_state}
    target_type = "continuous" if task == "regression" else "auto"
    encoder = make_call(preprocessing.TargetEncoder, target_type=target_type, **split_params)
    if standardize or task == "regression":  # in regression, the encoded values have the target's unit
        return _chain_steps(encoder, make_call(preprocessing.StandardScaler))
    return encoder


def _make_discretizer(bins: int) -> Call:
    return make_call(preprocessing.KBinsDiscretizer, bins, encode="ordinal", strategy="uniform", subsample=None)


def _make_binarizer(threshold: float) -> Call:
    return _chain_steps(_make_imputer("median"), make_call(preprocessing.Binarizer, threshold=threshold))


def _make_positive_transform(function: Any) -> Call:
    """Apply a `function` that is defined only for positive values."""
    return _chain_steps(make_call(portable_parts.make_positive_imputer), _wrap_function(function))


def _make_nonnegative_transform(function: Any, is_sparse: bool) -> Call:
    """Apply a `function` that is defined only for non-negative values. `np.clip` does not support sparse input."""
    if is_sparse:
        return _wrap_function(function)
    return _chain_steps(make_call(portable_parts.make_clipper, 0), _wrap_function(function))


def _make_box_cox_transform() -> Call:
    return _chain_steps(
        make_call(portable_parts.make_positive_imputer),
        make_call(preprocessing.MaxAbsScaler),
        make_call(preprocessing.PowerTransformer, "box-cox"),
    )


def _make_yeo_johnson_transform() -> Call:
    """Scale first, because PowerTransformer overflows on values such as years and maps large values to a constant."""
    return _chain_steps(make_call(preprocessing.RobustScaler), make_call(preprocessing.PowerTransformer))


def _make_pca(n_components: Any, random_state: int) -> Call:
    return make_call(PCA, to_pca_n_components(n_components), random_state=random_state)


def _make_spline_transform(n_knots: int, degree: int) -> Call:
    return make_call(preprocessing.SplineTransformer, n_knots, degree, extrapolation="linear")


def _make_polynomial_transform(degree: int, interaction_only: bool) -> Call:
    return make_call(preprocessing.PolynomialFeatures, degree, interaction_only=interaction_only, include_bias=False)


# By step name. A factory receives the arguments that its signature names, from the step's parameters and from
# `declared`, `task`, `random_state`, `is_categorical` and `is_sparse`.
_PORTABLE_FACTORIES: dict[str, Callable[..., Call]] = {
    "number": _make_number_parser,
    "amount": partial(_make_number_parser, allow_affixes=True),
    "duration": _make_duration_parser,
    "sparse": _make_sparse_parser,
    "rank": _make_ordinal_parser,
    "flag": _make_boolean_parser,
    "label": _make_text_parser,
    "spelling": partial(_make_text_parser, exact=True),
    "date": _make_date_parser,
    "flag_gaps": _make_missing_indicator,
    "mean": lambda: _make_imputer("mean"),
    "median": lambda: _make_imputer("median"),
    "mode": _make_mode_imputer,
    "zero": lambda: _make_imputer("constant", fill_value=0),
    "dummies": _make_one_hot_encoder,
    "codes": _make_ordinal_encoder,
    "standardize": lambda: make_call(preprocessing.StandardScaler),
    "minmax": lambda clip: make_call(preprocessing.MinMaxScaler, clip=clip),
    "maxabs": lambda: make_call(preprocessing.MaxAbsScaler),
    "bin_codes": _make_discretizer,
    "log10": partial(_make_positive_transform, np.log10),
    "reciprocal": partial(_make_positive_transform, np.reciprocal),
    "log1p": partial(_make_nonnegative_transform, np.log1p),
    "sqrt": partial(_make_nonnegative_transform, np.sqrt),
    "logistic": lambda: _wrap_function(special.expit),
    "binarize": _make_binarizer,
    "box_cox": _make_box_cox_transform,
    "yeo_johnson": _make_yeo_johnson_transform,
    "unskew": _make_yeo_johnson_transform,
    "squash": lambda limit: make_call(portable_parts.make_asinh_scaler, limit),
    "effects": _make_target_encoder,
    "pca": _make_pca,
    "unit_rows": lambda norm: make_call(preprocessing.Normalizer, norm),
    "splines": _make_spline_transform,
    "polynomial": _make_polynomial_transform,
}

# By step name, the equivalents that use a different method. The advice reports them as portability losses.
APPROXIMATIONS = {
    "bin_codes": "bins of equal width",
    "unskew": "PowerTransformer",
    "squash": "a plain z-score through asinh",
    "effects": "TargetEncoder",
}


def make_portable_step(step: StepSpec, plan: Plan, group: ColumnGroup | None = None) -> Call:
    """Return the call that constructs the equivalent of `step`. `group` is None for a table or target step."""
    entry = get_step_entry(step.name)
    if step.name not in _PORTABLE_FACTORIES:
        factory = resolve_factory(entry.factory)
        if not entry.portable or not factory.__module__.startswith("sklearn."):
            raise UsageError(f"step {step.name!r} has no scikit-learn equivalent, so portable=True cannot use it")
        return make_call(factory, **get_factory_arguments(step, plan))

    parser_name = group.parser_name if group else None
    arguments = {
        **resolve_step_params(step),
        "declared": group.declared if group else Declared(),
        "task": plan.task,
        "random_state": plan.random_state,
        "is_categorical": parser_name in ("label", "spelling"),
        "is_sparse": parser_name == "sparse",
    }
    make_step = _PORTABLE_FACTORIES[step.name]
    parameters = inspect.signature(make_step).parameters
    return make_step(**{name: value for name, value in arguments.items() if name in parameters})
