"""The interface that each model library implements."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from importlib import import_module
from inspect import signature
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from prepwise.errors import MissingExtraError
from prepwise.models.allowlist import (
    Allowlist,
    Guarantee,
    find_overridden_method,
    format_setting,
    get_public_path,
    is_default_value,
)
from prepwise.models.export_errors import ModelExportError
from prepwise.models.offsets import Objective
from prepwise.models.parameters import Params
from prepwise.models.representation import TreeEnsemble


class Library:
    """What is known about one model library. The defaults describe an estimator with no special support.

    The attributes are tables, and the methods take a `model` for which `registry.get_library` returns this library.
    """

    # The name under which the library is imported.
    name: ClassVar[str]
    # The classes and settings for which each guarantee is known to hold.
    allowlists: ClassVar[tuple[Allowlist, ...]] = ()
    # By model family, the dotted paths of its classes. A module's path matches all its classes.
    family_classes: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    # The classifiers whose `predict` is by definition the argmax of `predict_proba`.
    argmax_classifiers: ClassVar[tuple[str, ...]] = ()
    # The parameters and fit keywords that refer to columns by name or index, with their aliases.
    column_parameters: ClassVar[tuple[str, ...]] = ()
    # The fit keywords that list categorical columns.
    categorical_fit_keywords: ClassVar[tuple[str, ...]] = ()
    # The fit keywords that hold validation rows.
    validation_fit_keywords: ClassVar[tuple[str, ...]] = ()
    # The keyword of `fit`, and perhaps of `predict`, that holds an offset of the raw score for each row.
    offset_keyword: ClassVar[str | None] = None
    # The fit keyword that holds a fitted model whose training is continued.
    continuation_keyword: ClassVar[str | None] = None
    # The keywords with which `predict` returns a classifier's raw scores.
    raw_score_keywords: ClassVar[Params] = {}
    # The prediction keywords with which `predict` still returns values in the target's unit.
    target_unit_prediction_keywords: ClassVar[frozenset[str]] = frozenset()
    # The parameters that enable a booster's early stopping, with their aliases.
    early_stopping_parameters: ClassVar[tuple[str, ...]] = ()
    # The parameters that name the loss, with their aliases.
    loss_parameters: ClassVar[tuple[str, ...]] = ()
    # Tokens of the losses that restrict the target's range or are not invariant to a shift of the target.
    link_losses: ClassVar[frozenset[str]] = frozenset()
    # Whether `get_fit_keywords` and `set_feature_names` should be given the names of the features.
    stores_feature_names: ClassVar[bool] = False
    # Whether the library rejects feature names with whitespace, brackets or JSON punctuation.
    requires_plain_names: ClassVar[bool] = False
    # Whether categorical features must be listed in `fit`, in addition to having a categorical dtype.
    requires_categorical_keyword: ClassVar[bool] = False

    def resolve_alias(self, name: str) -> str:
        """Return the canonical name of the parameter `name`."""
        return name

    def get_setting(self, params: Params, name: str, default: Any = None) -> Any:
        """Return the value that `params` give to the canonical parameter `name`, under any alias."""
        values = [value for alias, value in params.items() if value is not None and self.resolve_alias(alias) == name]
        return values[-1] if values else default

    def get_allowlist(self, model: Any) -> Allowlist | None:
        """Return the allowlist of the class of `model`, or of the library's class that it derives from."""
        path = get_public_path(self._get_library_class(model))
        return next((allowlist for allowlist in self.allowlists if path in allowlist.classes), None)

    def supports(self, model: Any, guarantee: Guarantee) -> bool:
        """Return whether `guarantee` is known to hold for the class and the parameters of `model`."""
        allowlist = self.get_allowlist(model)
        if allowlist is None or guarantee not in allowlist.guarantees:
            return False
        return self.find_unsupported_setting(model, guarantee) is None

    def find_unsupported_setting(self, model: Any, guarantee: Guarantee) -> str | None:
        """Describe the first parameter or overridden method that voids `guarantee`, if it holds for the class."""
        allowlist, library_class = self.get_allowlist(model), self._get_library_class(model)
        if allowlist is None or guarantee not in allowlist.guarantees:
            return None
        if guarantee is not Guarantee.SCALED_TARGET and (method := find_overridden_method(model, library_class)):
            return f"its own method {method}"
        for name, value in self._get_library_parameters(model).items():
            is_allowed = allowlist.allows(guarantee, self.resolve_alias(name), self._simplify_value(name, value))
            if not is_allowed and not is_default_value(library_class, name, value):
                return format_setting(name, value)
        return None

    def find_unsupported_keyword(self, model: Any, guarantee: Guarantee, keywords: Params) -> str | None:
        """Return the first of `keywords` that the library's `fit` of `model` names, and that voids `guarantee`."""
        allowlist = self.get_allowlist(model)
        if allowlist is None:
            return None
        fit_parameters = signature(self._get_library_class(model).fit).parameters
        for name, value in keywords.items():
            if name in fit_parameters and value is not None and not allowlist.allows(guarantee, name, value):
                return name
        return None

    def convert_target_units(self, model: Any, scale: float) -> dict[str, Any]:
        """Return the non-default parameters of `model` in the target's unit, for a target divided by `scale`."""
        allowlist, library_class = self.get_allowlist(model), self._get_library_class(model)
        if allowlist is None:
            return {}
        return {
            name: float(value) / scale**exponent
            for name, value in self._get_library_parameters(model).items()
            if (exponent := allowlist.unit_exponents.get(self.resolve_alias(name)))
            and value
            and not is_default_value(library_class, name, value)
        }

    def get_objective(self, model: Any) -> Objective | None:
        """Return how the raw score of `model`, to which an offset is added, relates to the target. None if unknown."""
        return None

    def reshape_offset(self, offset: Any, row_count: int) -> Any:
        """Return the array `offset` in the shape (`row_count`, scores)."""
        return offset.reshape(row_count, -1)

    def get_booster(self, model: Any) -> Any:
        """Return the object that holds the trees of a fitted `model`, which the continuation keyword accepts."""
        return model

    def copy_booster(self, model: Any) -> Any:
        """Return a copy of `get_booster(model)` from which training can continue on the same features."""
        return deepcopy(self.get_booster(model))

    def infer_family(self, params: Params) -> str | None:
        """Return the model family that `params` select in place of the family of the class, or None."""
        return None

    def stops_early(self, params: Params) -> bool:
        """Return whether `params` make a booster stop early, whatever the number of rows."""
        return any(params.get(name) not in (None, 0, -1) for name in self.early_stopping_parameters)

    def accepts_categories(self, model: Any, params: Params) -> bool:
        """Return whether `model` splits natively on features with a categorical dtype."""
        return False

    def get_categorical_parameters(self, model: Any) -> tuple[str, ...]:
        """Return the parameter that lists the categorical features of `model`, followed by its aliases."""
        return ()

    def get_monotone_parameters(self, model: Any) -> tuple[str, ...]:
        """Return the parameter that holds the monotone constraints of `model`, followed by its aliases."""
        return ()

    def format_monotone_signs(self, signs: list[int]) -> Any:
        """Return `signs`, one per feature, in the type that the monotone parameter requires."""
        return signs

    def get_neutral_value(self, parameter: str) -> Any:
        """Return the value of a monotone or categorical `parameter` that refers to no column."""
        return None

    @contextmanager
    def override_parameters(self, model: Any, overrides: Params) -> Iterator[None]:
        """Set parameters of `model` for the duration of the context, and then restore the previous values.

        `set_params` cannot restore them: a fitted CatBoost model rejects it, and XGBoost reconfigures its booster.
        """
        if not overrides:
            yield
            return
        previous_params = self._get_stored_parameters(model, overrides)
        self._set_stored_parameters(model, overrides, overrides)
        try:
            yield
        finally:
            self._set_stored_parameters(model, overrides, previous_params)

    def get_fit_keywords(self, features: Any, feature_names: list[str] | None, fit_params: Params) -> dict[str, Any]:
        """Return the keywords to add to `fit_params` to describe `features`. `feature_names` is None if unknown."""
        return {}

    def set_feature_names(self, model: Any, feature_names: list[str]) -> None:
        """Store `feature_names` in a `model` that was fitted on an array, if it then still accepts arrays.

        This avoids the cost of a DataFrame, which scikit-learn's estimators would need in order to have names.
        """

    def extract_tree_ensemble(self, model: Any) -> TreeEnsemble | None:
        """Return the trees of a fitted `model`, or None if it is not a supported tree model.

        Raise `ModelExportError` if `TreeEnsemble` cannot represent one of its settings exactly.
        """
        return None

    def get_coefficients(self, model: Any, feature_count: int) -> Any:
        """Return the coefficients of a fitted `model` with one row per output, or None if it has none."""
        coefficients = getattr(model, "coef_", None)
        if coefficients is None:
            return None
        return np.atleast_2d(coefficients.toarray() if sparse.issparse(coefficients) else coefficients)

    def compute_tree_contributions(self, model: Any, features: Any) -> Iterable[Any] | None:
        """Return the library's own SHAP values for `model`, or None if it computes none.

        There is one matrix per output, with a column per feature and a last column for the intercept.
        """
        return None

    def list_trusted_types(self) -> list[str]:
        """Return the dotted paths of the library's types that a saved model may contain.

        A listed type must not run code or read a file while its state is restored. Check that before adding one:
        a `scipy.stats` distribution, for example, executes a string from its state.
        """
        return []

    def _get_library_class(self, model: Any) -> Any:
        """Return the nearest estimator class of `model` that the library defines, or `object` if there is none."""
        classes = (cls for cls in type(model).__mro__ if cls.__module__.startswith(f"{self.name}."))
        return next((cls for cls in classes if hasattr(cls, "fit")), object)

    def _get_library_parameters(self, model: Any) -> dict[str, Any]:
        """Return the parameters of `model`, without those that only its third-party subclass reads."""
        params: dict[str, Any] = model.get_params(deep=False)
        library_class = self._get_library_class(model)
        if library_class is type(model):
            return params
        subclass_parameter_names = signature(type(model)).parameters.keys() - signature(library_class).parameters.keys()
        allowlist = self.get_allowlist(model)
        return {
            name: value
            for name, value in params.items()
            if name not in subclass_parameter_names or (allowlist and allowlist.is_classified(self.resolve_alias(name)))
        }

    def _simplify_value(self, name: str, value: Any) -> Any:
        """Return the `value` of the setting `name` in the form in which the allowlist has it."""
        return value

    def _get_stored_parameters(self, model: Any, names: Iterable[str]) -> dict[str, Any]:
        """Return the stored value of each parameter in `names` that has one."""
        return {name: vars(model)[name] for name in names if name in vars(model)}

    def _set_stored_parameters(self, model: Any, names: Iterable[str], values: Params) -> None:
        """Remove the stored parameters in `names`, and store `values`."""
        replace_items(vars(model), names, values)


class BoosterLibrary(Library):
    """An optional gradient boosting library, whose name is accepted as the `model` argument."""

    stores_feature_names = True

    # The module that defines the library's scikit-learn estimators.
    estimator_module: ClassVar[str]
    # The names of its default classifier and regressor.
    classifier_name: ClassVar[str]
    regressor_name: ClassVar[str]
    # The parameters that make a default model accept categories, print nothing and write no files.
    default_params: ClassVar[Params] = {}

    def make_default_model(self, task: str, random_state: int, portable: bool) -> Any:
        """Return the default estimator for `task`. With `portable`, its class does not come from prepwise."""
        return self._import_estimator_class(task, portable)(random_state=random_state, **self.default_params)

    def _import_estimator_class(self, task: str, portable: bool) -> Any:
        try:
            module = import_module(self.name)
        except ImportError as error:
            raise MissingExtraError(
                f"model={self.name!r} requires the package {self.name}: pip install {self.name}"
            ) from error
        return getattr(module, self.regressor_name if task == "regression" else self.classifier_name)


def replace_items(mapping: dict[str, Any], keys: Iterable[str], items: Params) -> None:
    """Remove `keys` from `mapping`, and then insert `items`."""
    for key in keys:
        mapping.pop(key, None)
    mapping.update(items)


def split_contributions(contributions: Any, features: Any) -> Any:
    """Reshape a booster's dense SHAP values for `features` to (outputs, rows, features + 1)."""
    row_count, feature_count = features.shape
    return np.asarray(contributions).reshape(row_count, -1, feature_count + 1).swapaxes(0, 1)


def make_export_error(model: Any, setting: str) -> ModelExportError:
    """Return the error for a `model` whose trees cannot be exported because of `setting`."""
    return ModelExportError(f"{type(model).__name__} with {setting} cannot be exported")
