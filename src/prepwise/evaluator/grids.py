"""The hyperparameter grids of the paper's protocol. Our copy of the paper lists none, so they are chosen here."""

from collections.abc import Mapping
from typing import Any

from prepwise.profilers.model import compute_model_facts

_BAGGING_GRID = {"max_samples": [1.0, 0.5]}
_GRID_BY_FAMILY: dict[str, Mapping[str, list[Any]]] = {
    "linear": {"C": [1.0, 0.1, 10.0], "alpha": [1.0, 0.1, 10.0]},
    "svm": {"C": [1.0, 10.0, 100.0]},
    "knn": {"n_neighbors": [5, 11, 25]},
    "bayes": {"var_smoothing": [1e-9, 1e-6], "alpha": [1.0, 0.1]},
    "mlp": {"alpha": [1e-4, 1.0]},
    "tree": {"max_depth": [3, 6, None], **_BAGGING_GRID},
    "forest": {"max_depth": [None, 5], **_BAGGING_GRID},
    "boosting": {"learning_rate": [0.1, 1.0]},
}


def get_default_grid(model: Any) -> dict[str, list[Any]]:
    """Return a grid over the first of the family's hyperparameters that `model`, or a model it wraps, has."""
    model_parameters = model.get_params() if hasattr(model, "get_params") else {}
    family = str(compute_model_facts(model)["model.family"])
    for hyperparameter, values in _GRID_BY_FAMILY.get(family, {}).items():
        for parameter in model_parameters:
            if parameter.rpartition("__")[2] == hyperparameter:
                return {parameter: values}
    return {}
