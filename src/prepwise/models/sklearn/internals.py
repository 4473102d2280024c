"""Access to scikit-learn's private modules and undocumented attributes, other than those of its trees."""

from collections.abc import Sequence
from inspect import isclass, isfunction
from typing import Any

from sklearn.utils import Tags, TargetTags, get_tags

# By module, the names of the types that fitted estimators contain and skops does not trust by default.
_TRUSTED_NAMES = {
    "sklearn.calibration": ("_CalibratedClassifier", "_SigmoidCalibration", "_TemperatureScaling"),
    "sklearn.ensemble._hist_gradient_boosting.predictor": ("TreePredictor",),
    "sklearn.gaussian_process._gpc": ("_BinaryGaussianProcessClassifierLaplace",),
    "sklearn.metrics._scorer": ("_CurveScorer", "_PassthroughScorer", "_Scorer"),
    "sklearn.multiclass": ("_ConstantPredictor",),
    "sklearn.neighbors._ball_tree": ("BallTree",),
    "sklearn.neighbors._kd_tree": ("KDTree",),
    "sklearn.neural_network._stochastic_optimizers": ("AdamOptimizer", "SGDOptimizer"),
    "sklearn.tree._tree": ("Tree",),
    "sklearn.utils._bunch": ("Bunch",),
    "sklearn.utils._metadata_requests": ("MetadataRequest", "MethodMetadataRequest"),
    "sklearn.utils.validation": ("check_array",),
}
# The attribute in which an estimator stores its metadata routing requests.
METADATA_REQUEST_ATTRIBUTE = "_metadata_request"


def list_trusted_sklearn_types() -> list[str]:
    """Return the paths of `_TRUSTED_NAMES`, and of all distance metrics, kernels, losses, splitters and scores."""
    # Imported here, because only saving and loading need these modules.
    from sklearn import metrics, model_selection
    from sklearn._loss import loss
    from sklearn.gaussian_process import kernels
    from sklearn.metrics import _dist_metrics

    base_classes = {
        _dist_metrics: _dist_metrics.DistanceMetric64,
        kernels: kernels.Kernel,
        loss: loss.BaseLoss,
        model_selection._split: (model_selection.BaseCrossValidator, model_selection._split._RepeatedSplits),
    }
    members = [model_selection.ShuffleSplit, model_selection.StratifiedShuffleSplit, model_selection.GroupShuffleSplit]
    for module, base_class in base_classes.items():
        members += [member for member in vars(module).values() if isclass(member) and issubclass(member, base_class)]
    for name, member in vars(metrics).items():
        if name.endswith(("_score", "_loss", "_error")) and isfunction(member):
            members.append(member)
    paths = [f"{module}.{name}" for module, names in _TRUSTED_NAMES.items() for name in names]
    return paths + [f"{member.__module__}.{member.__name__}" for member in members]


def get_model_tags(model: Any) -> Tags:
    """Return the scikit-learn tags of `model`, or default tags if it only implements `fit` and `predict`."""
    try:
        return get_tags(model)
    except AttributeError:
        return Tags(getattr(model, "_estimator_type", None), TargetTags(required=True))


def has_decreasing_calibration(model: Any) -> bool:
    """Return whether `model` is a fitted CalibratedClassifierCV with a sigmoid that decreases with the score."""
    # The sigmoid is 1 / (1 + exp(a_ * score + b_)).
    classifiers = getattr(model, "calibrated_classifiers_", ())
    return any(getattr(calibrator, "a_", 0) > 0 for classifier in classifiers for calibrator in classifier.calibrators)


def make_visual_block(transformers: Sequence[tuple[str, str, Sequence[str]]]) -> Any:
    """Return the HTML diagram block of a ColumnTransformer with (name, description, columns) `transformers`."""
    from sklearn.compose import ColumnTransformer

    return ColumnTransformer(transformers)._sk_visual_block_()
