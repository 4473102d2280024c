"""Metrics that share one set of predictions, scikit-learn scorers, and confidence intervals of mean scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats
from sklearn.metrics import (
    accuracy_score,
    get_scorer,
    get_scorer_names,
    mean_squared_error,
    mean_tweedie_deviance,
    multilabel_confusion_matrix,
    r2_score,
    roc_auc_score,
    root_mean_squared_error,
)

from prepwise.errors import DataError, UsageError, format_unknown_name
from prepwise.models.objectives import POWER_BY_OBJECTIVE, get_deviance_power

CONFIDENCE_LEVEL = 0.95
LOSS_BY_TASK_KIND = {"binary": "log_loss", "multiclass": "log_loss", "regression": "rmse"}
DEFAULT_METRIC_BY_TASK_KIND = {"binary": "auc", "multiclass": "accuracy", "regression": "r2"}
_POWER_BY_DEVIANCE = {f"{objective}_deviance": power for objective, power in POWER_BY_OBJECTIVE.items()}
_TWEEDIE_DEVIANCE = "tweedie_deviance"
LOSS_NAMES = ("log_loss", "rmse", *_POWER_BY_DEVIANCE)
_MIN_PROBABILITY = 1e-6
_MIN_RELATIVE_PREDICTION = 1e-6  # in a deviance, relative to the mean target

Scorer = Callable[..., float]  # (model, X, y), and `sample_weight` if the rows are weighted
Scoring = str | Scorer | Sequence[str | Scorer] | None


class ConfusionCounts(NamedTuple):
    """One-vs-rest counts, or sums of weights, with one entry per class."""

    true_negatives: NDArray[Any]
    false_positives: NDArray[Any]
    false_negatives: NDArray[Any]
    true_positives: NDArray[Any]


class Predictions:
    """A fitted model and its test rows. `predict` is called once, however many metrics are computed."""

    def __init__(self, model: Any, X: Any, y: NDArray[Any], weights: NDArray[Any] | None = None) -> None:
        self.model = model
        self.X = X
        self.y = y
        self.weights = weights
        # Cached by hand: before Python 3.12, cached_property has one lock for all instances, which serializes threads.
        self._y_pred: NDArray[Any] | None = None
        self._confusion_counts: ConfusionCounts | None = None

    @property
    def y_pred(self) -> NDArray[Any]:
        if self._y_pred is None:
            self._y_pred = np.ravel(self.model.predict(self.X))
        return self._y_pred

    @property
    def confusion_counts(self) -> ConfusionCounts:
        """The counts of the second class if there are two, else those of each true or predicted class."""
        if self._confusion_counts is None:
            classes = np.union1d(self.model.classes_, self.y)
            true_codes, predicted_codes = np.searchsorted(classes, self.y), np.searchsorted(classes, self.y_pred)
            matrices = multilabel_confusion_matrix(
                true_codes, predicted_codes, sample_weight=self.weights, labels=[1] if len(classes) == 2 else None
            )
            self._confusion_counts = ConfusionCounts(*matrices.reshape(-1, 4).T)
        return self._confusion_counts


def _compute_accuracy(predictions: Predictions) -> float:
    return float(accuracy_score(predictions.y, predictions.y_pred, sample_weight=predictions.weights))


# scikit-learn has no false positive rate. Precision, recall and F1 are ratios of the same confusion matrices, which
# precision_score, recall_score and f1_score would each validate and compute again.
def _compute_precision(predictions: Predictions) -> float:
    counts = predictions.confusion_counts
    return _compute_macro_average(counts.true_positives, counts.true_positives + counts.false_positives)


def _compute_recall(predictions: Predictions) -> float:
    counts = predictions.confusion_counts
    return _compute_macro_average(counts.true_positives, counts.true_positives + counts.false_negatives)


def _compute_f1(predictions: Predictions) -> float:
    counts = predictions.confusion_counts
    error_counts = counts.false_positives + counts.false_negatives
    return _compute_macro_average(2 * counts.true_positives, 2 * counts.true_positives + error_counts)


def _compute_false_positive_rate(predictions: Predictions) -> float:
    counts = predictions.confusion_counts
    return _compute_macro_average(counts.false_positives, counts.false_positives + counts.true_negatives)


def _compute_macro_average(numerators: NDArray[Any], denominators: NDArray[Any]) -> float:
    """Return the mean of the ratios over classes, where 0 / 0 counts as 0."""
    return float(np.mean(numerators / np.where(denominators > 0, denominators, 1)))


def _compute_auc(predictions: Predictions) -> float:
    """Return the ROC AUC, macro-averaged one-vs-rest for over two classes, or NaN if the test rows have one class.

    The classes are scored separately because `roc_auc_score(multi_class="ovr")` rejects decision function values, and
    test rows that lack a class.
    """
    model, y = predictions.model, predictions.y
    is_binary = len(model.classes_) == 2
    # A probability can round to 1, unlike a margin. With over two classes, only probabilities are comparable.
    if hasattr(model, "decision_function") and (is_binary or not hasattr(model, "predict_proba")):
        scores = model.decision_function(predictions.X)
    else:
        scores = model.predict_proba(predictions.X)
    class_scores = np.reshape(scores, (len(y), -1)).T
    if np.isnan(class_scores).any():
        raise ValueError("the model's scores contain NaN")
    if np.isinf(class_scores).any():
        class_scores = stats.rankdata(class_scores, axis=1)  # roc_auc_score rejects infinity, and uses only the order

    labels = model.classes_
    if is_binary:
        labels, class_scores = labels[1:], class_scores[-1:]
    areas = []
    for label, label_scores in zip(labels, class_scores, strict=True):
        is_positive = y == label
        if 0 < np.sum(is_positive) < len(y):
            areas.append(roc_auc_score(is_positive, label_scores, sample_weight=predictions.weights))
    return float(np.mean(areas)) if areas else np.nan


def _compute_log_loss(predictions: Predictions) -> float:
    """Return the log loss, with probabilities clipped at `_MIN_PROBABILITY`.

    scikit-learn's `log_loss` clips at machine epsilon, and rejects a class that the training rows lack.
    """
    model = predictions.model
    is_true_class = predictions.y[:, None] == model.classes_
    true_class_probabilities = (model.predict_proba(predictions.X) * is_true_class).sum(axis=1)
    if np.isnan(true_class_probabilities).any():
        raise ValueError("the model's probabilities contain NaN")
    losses = -np.log(np.maximum(true_class_probabilities, _MIN_PROBABILITY, dtype=float))
    return float(np.average(losses, weights=predictions.weights))


def _get_finite_predictions(predictions: Predictions) -> NDArray[Any]:
    if not np.isfinite(predictions.y_pred).all():
        raise ValueError("the model's predictions are not finite")
    return predictions.y_pred


def _compute_mse(predictions: Predictions) -> float:
    y_pred = _get_finite_predictions(predictions)
    return float(mean_squared_error(predictions.y, y_pred, sample_weight=predictions.weights))


def _compute_rmse(predictions: Predictions) -> float:
    y_pred = _get_finite_predictions(predictions)
    return float(root_mean_squared_error(predictions.y, y_pred, sample_weight=predictions.weights))


def _compute_r2(predictions: Predictions) -> float:
    """Return R², or NaN for a constant target, where `r2_score` would return 0 or 1."""
    if not np.ptp(predictions.y):
        return np.nan
    return float(r2_score(predictions.y, _get_finite_predictions(predictions), sample_weight=predictions.weights))


def _compute_deviance(predictions: Predictions, power: float) -> float:
    """Return the mean Tweedie deviance. It is undefined for a prediction of 0 or less, which gets a small floor."""
    y_pred = _get_finite_predictions(predictions).astype(float)
    floor = _MIN_RELATIVE_PREDICTION * (np.average(predictions.y, weights=predictions.weights) or 1)
    y_pred[y_pred <= 0] = floor
    return float(mean_tweedie_deviance(predictions.y, y_pred, sample_weight=predictions.weights, power=power))


_CLASSIFICATION_METRICS = {
    "accuracy": _compute_accuracy,
    "precision": _compute_precision,
    "recall": _compute_recall,
    "f1": _compute_f1,
    "tpr": _compute_recall,
    "fpr": _compute_false_positive_rate,
    "auc": _compute_auc,
    "log_loss": _compute_log_loss,
}
_REGRESSION_METRICS = {"r2": _compute_r2, "mse": _compute_mse, "rmse": _compute_rmse}
_BUILTIN_METRICS = _CLASSIFICATION_METRICS | _REGRESSION_METRICS
_LOWER_IS_BETTER = {"fpr", "log_loss", "mse", "rmse", *_POWER_BY_DEVIANCE}
# A model needs at least one of these methods.
_REQUIRED_METHODS = {"auc": ("decision_function", "predict_proba"), "log_loss": ("predict_proba",)}


@dataclass(frozen=True)
class Metric:
    """The built-in metric `name`, or a scikit-learn `scorer` that is reported under `name`."""

    name: str
    scorer: Scorer | None = None
    power: float | None = None  # of a Tweedie deviance

    @property
    def sign(self) -> int:
        """1 if higher is better, -1 if lower is better."""
        return -1 if self.scorer is None and self.name in _LOWER_IS_BETTER else 1

    def supports_model(self, model: Any) -> bool:
        return any(hasattr(model, method) for method in _REQUIRED_METHODS.get(self.name, ("fit",)))

    def __call__(self, predictions: Predictions) -> float:
        if self.power is not None:
            return _compute_deviance(predictions, self.power)
        if self.scorer is None:
            return _BUILTIN_METRICS[self.name](predictions)
        keywords = {} if predictions.weights is None else {"sample_weight": predictions.weights}
        return float(self.scorer(predictions.model, predictions.X, predictions.y, **keywords))

    def check_target(self, y: NDArray[Any]) -> None:
        """Raise a `DataError` if `y` is outside the domain of this metric."""
        if self.power is None:
            return
        allows_zero = self.power < POWER_BY_OBJECTIVE["gamma"]
        if invalid_count := np.count_nonzero(y < 0 if allows_zero else y <= 0):
            raise DataError(
                f"{self.name} requires a {'non-negative' if allows_zero else 'positive'} target, "
                f"and {invalid_count:,} of {len(y):,} values are not"
            )


def get_task_kind(task: str, y: NDArray[Any]) -> str:
    """Return "binary", "multiclass" or "regression"."""
    if task == "regression":
        return task
    return "binary" if len(np.unique(y)) <= 2 else "multiclass"


def resolve_metrics(scoring: Scoring, task_kind: str, models: Sequence[Any]) -> tuple[Metric, ...]:
    """Return the metrics that `scoring` names. The first one ranks the candidates.

    If `scoring` is None, return every built-in metric that applies to `task_kind` and to all `models`. A
    deviance is among them only if all `models` minimize it, and then comes first.
    """
    is_regression = task_kind == "regression"
    default_names = list(_REGRESSION_METRICS if is_regression else _CLASSIFICATION_METRICS)
    valid_names = [*default_names, *_POWER_BY_DEVIANCE] if is_regression else default_names
    powers = {get_deviance_power(model) for model in models} if is_regression else set()
    model_power = powers.pop() if len(powers) == 1 else None
    if scoring is None:
        defaults = [Metric(name) for name in dict.fromkeys([DEFAULT_METRIC_BY_TASK_KIND[task_kind], *default_names])]
        if model_power is not None:
            name = next((name for name, power in _POWER_BY_DEVIANCE.items() if power == model_power), _TWEEDIE_DEVIANCE)
            defaults.insert(0, Metric(name, power=model_power))
        return tuple(metric for metric in defaults if all(metric.supports_model(model) for model in models))
    if isinstance(scoring, Mapping):
        raise UsageError("scoring must be a metric name, a scorer or a list of those, got a dict")

    entries = [scoring] if isinstance(scoring, str) or callable(scoring) else scoring
    metrics: dict[str, Metric] = {}
    for entry in entries:
        if callable(entry):
            name = f"scorer_{len(metrics) + 1}" if metrics else "scorer"
            metrics[name] = Metric(name, entry)
        elif entry == _TWEEDIE_DEVIANCE and model_power is not None:
            metrics[entry] = Metric(entry, power=model_power)
        elif entry in valid_names:
            metrics[entry] = Metric(entry, power=_POWER_BY_DEVIANCE.get(entry))
        elif entry in [*_BUILTIN_METRICS, *_POWER_BY_DEVIANCE]:
            raise UsageError(
                f"scoring={entry!r} does not apply to a {task_kind} task; choose from {', '.join(valid_names)}"
            )
        elif entry in get_scorer_names():
            metrics[entry] = Metric(entry, get_scorer(entry))
        else:
            raise UsageError(format_unknown_name("metric", entry, [*valid_names, *get_scorer_names()]))
    if not metrics:
        raise UsageError(f"scoring must name at least one metric, got {scoring!r}")
    return tuple(metrics.values())


def to_points(scores: Any, failed: Any = False, baseline_losses: Any = None) -> Any:
    """Convert a Series or DataFrame of `scores` to points, the unit that is averaged across datasets.

    Points are 100 × score, at least 0. With `baseline_losses`, they are the percentage by which the loss is lower
    than the baseline's, at least -100. The floor keeps one outlier from dominating a mean, and `failed` fits get it.
    """
    if baseline_losses is None:
        floor, points = 0, 100 * scores
    else:
        floor, points = -100, 100 * (baseline_losses - scores) / baseline_losses.mean()
    return points.clip(lower=floor).mask(np.broadcast_to(failed, points.shape), floor)


def compute_margin_of_error(differences: ArrayLike, test_train_ratio: float = 0.0) -> float:
    """Return half the width of the t confidence interval of the mean, or NaN for fewer than two values.

    Folds share training rows, so their scores are not independent. For folds, pass the ratio of test rows to training
    rows as `test_train_ratio`, which applies the variance correction of Nadeau and Bengio (2003).
    """
    values = np.asarray(differences, dtype=float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return np.nan
    standard_error = np.sqrt((1 / len(values) + test_train_ratio) * values.var(ddof=1))
    return float(stats.t.ppf((1 + CONFIDENCE_LEVEL) / 2, len(values) - 1) * standard_error)
