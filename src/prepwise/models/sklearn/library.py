"""The `Library` implementation for scikit-learn."""

from typing import Any

from prepwise.models.base import Library
from prepwise.models.classes import is_instance_of
from prepwise.models.parameters import Params, refers_to_columns
from prepwise.models.representation import TreeEnsemble
from prepwise.models.sklearn.allowlists import ALLOWLISTS
from prepwise.models.sklearn.families import FAMILIES, GRADIENT_BOOSTING, HISTOGRAM_BOOSTING, TREES_AND_FORESTS
from prepwise.models.sklearn.gaussian_process import convert_gaussian_process_units
from prepwise.models.sklearn.internals import list_trusted_sklearn_types
from prepwise.models.sklearn.trees import convert_forest, convert_gradient_boosting, convert_histogram_boosting

# Each category needs its own histogram bin, and the `native` step keeps up to this many categories.
_MAX_NATIVE_CATEGORIES = 250


class SklearnLibrary(Library):
    """The estimators of scikit-learn. It also handles third-party estimators, so each method checks the class."""

    name = "sklearn"
    allowlists = ALLOWLISTS
    family_classes = {name: family.classes for name, family in FAMILIES.items()}
    argmax_classifiers = (
        "sklearn.ensemble.RandomForestClassifier",
        "sklearn.ensemble.ExtraTreesClassifier",
        "sklearn.ensemble.HistGradientBoostingClassifier",
        "sklearn.neighbors.KNeighborsClassifier",
        "sklearn.linear_model.LogisticRegression",
    )
    column_parameters = (
        *("categorical_features", "monotonic_cst", "interaction_cst", "min_categories"),
        *("coef_init", "precompute", "Xy"),
    )
    validation_fit_keywords = ("X_val",)
    loss_parameters = ("loss", "criterion")
    link_losses = frozenset({"poisson", "gamma"})

    def convert_target_units(self, model: Any, scale: float) -> dict[str, Any]:
        if is_instance_of(model, "sklearn.gaussian_process.GaussianProcessRegressor"):
            return convert_gaussian_process_units(model, scale)
        return super().convert_target_units(model, scale)

    def stops_early(self, params: Params) -> bool:
        if "early_stopping" in params:  # "auto" depends on the number of rows
            return params["early_stopping"] is True
        return params.get("n_iter_no_change") is not None

    def accepts_categories(self, model: Any, params: Params) -> bool:
        if not is_instance_of(model, *HISTOGRAM_BOOSTING) or params.get("max_bins", 255) < _MAX_NATIVE_CATEGORIES:
            return False
        categorical_features = params.get("categorical_features")
        return isinstance(categorical_features, str) or refers_to_columns(categorical_features)

    def get_categorical_parameters(self, model: Any) -> tuple[str, ...]:
        return ("categorical_features",) if is_instance_of(model, *HISTOGRAM_BOOSTING) else ()

    def get_monotone_parameters(self, model: Any) -> tuple[str, ...]:
        return ("monotonic_cst",) if is_instance_of(model, *TREES_AND_FORESTS, *HISTOGRAM_BOOSTING) else ()

    def get_neutral_value(self, parameter: str) -> Any:
        return "from_dtype" if parameter == "categorical_features" else None

    def extract_tree_ensemble(self, model: Any) -> TreeEnsemble | None:
        if is_instance_of(model, *TREES_AND_FORESTS):
            return convert_forest(model)
        if is_instance_of(model, *GRADIENT_BOOSTING):
            return convert_gradient_boosting(model)
        if is_instance_of(model, *HISTOGRAM_BOOSTING):
            return convert_histogram_boosting(model)
        return None

    def list_trusted_types(self) -> list[str]:
        return list_trusted_sklearn_types()
