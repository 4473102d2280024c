"""The model family of each scikit-learn estimator, and each family's default estimators."""

from pkgutil import resolve_name
from typing import Any, NamedTuple

from prepwise.models.classes import expand_estimator_paths, is_instance_of

FORESTS = expand_estimator_paths("sklearn.ensemble.RandomForest", "sklearn.ensemble.ExtraTrees")
TREES_AND_FORESTS = ("sklearn.tree", *FORESTS)
GRADIENT_BOOSTING = expand_estimator_paths("sklearn.ensemble.GradientBoosting")
HISTOGRAM_BOOSTING = expand_estimator_paths("sklearn.ensemble.HistGradientBoosting")


class SklearnFamily(NamedTuple):
    """The scikit-learn estimators of one model family."""

    classes: tuple[str, ...]  # dotted paths; a module's path matches all its classes
    classifier: str  # the default classifier, as "module:name"
    regressor: str | None = None


FAMILIES = {
    "linear": SklearnFamily(
        ("sklearn.linear_model", "sklearn.cross_decomposition"),
        "sklearn.linear_model:LogisticRegression",
        "sklearn.linear_model:Ridge",
    ),
    "svm": SklearnFamily(("sklearn.svm", "sklearn.kernel_ridge"), "sklearn.svm:SVC", "sklearn.svm:SVR"),
    "knn": SklearnFamily(
        ("sklearn.neighbors", "sklearn.semi_supervised.LabelPropagation", "sklearn.semi_supervised.LabelSpreading"),
        *expand_estimator_paths("sklearn.neighbors:KNeighbors"),
    ),
    "bayes": SklearnFamily(("sklearn.naive_bayes",), "sklearn.naive_bayes:GaussianNB"),
    "discriminant": SklearnFamily(
        ("sklearn.discriminant_analysis",), "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"
    ),
    "gaussian_process": SklearnFamily(
        ("sklearn.gaussian_process",), *expand_estimator_paths("sklearn.gaussian_process:GaussianProcess")
    ),
    "mlp": SklearnFamily(("sklearn.neural_network",), *expand_estimator_paths("sklearn.neural_network:MLP")),
    "tree": SklearnFamily(("sklearn.tree",), *expand_estimator_paths("sklearn.tree:DecisionTree")),
    "forest": SklearnFamily(FORESTS, *expand_estimator_paths("sklearn.ensemble:RandomForest")),
    "boosting": SklearnFamily(
        (*GRADIENT_BOOSTING, *HISTOGRAM_BOOSTING), *expand_estimator_paths("sklearn.ensemble:HistGradientBoosting")
    ),
}
# These estimators often do not converge within scikit-learn's default `max_iter`.
_MAX_ITERATIONS = {"sklearn.linear_model.LogisticRegression": 1000, "sklearn.neural_network": 500}


def make_sklearn_model(family: str, task: str) -> Any:
    """Return the default estimator of a built-in `family` that has one for `task`."""
    factory = FAMILIES[family].regressor if task == "regression" else FAMILIES[family].classifier
    assert factory is not None
    return configure_default_model(resolve_name(factory)(), random_state=0)


def configure_default_model(model: Any, random_state: int) -> Any:
    """Set `random_state` and, where needed, a larger `max_iter` on a newly created default `model`."""
    for path, max_iter in _MAX_ITERATIONS.items():
        if is_instance_of(model, path):
            model.set_params(max_iter=max_iter)
    if "random_state" in model.get_params():
        return model.set_params(random_state=random_state)
    return model
