import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier

from prepwise.validation.metrics import Predictions, resolve_metrics

X = np.random.default_rng(0).normal(size=(200, 3))
TARGET = X[:, 0] + np.random.default_rng(1).normal(size=200)


def compute_scores(model, y, task_kind, scoring=None):
    predictions = Predictions(model.fit(X[:100], y[:100]), X[100:], y[100:])
    return {metric.name: metric(predictions) for metric in resolve_metrics(scoring, task_kind, [model])}


@pytest.mark.parametrize("model", [LogisticRegression(), KNeighborsClassifier()])
@pytest.mark.parametrize("edges", [[0.5], [-1, 0.5]])
def test_classification_metrics_match_sklearn(model, edges):
    y, binary = np.digitize(TARGET, edges), len(edges) == 1
    scores = compute_scores(model, y, "binary" if binary else "multiclass")
    actual, predicted, probabilities = y[100:], model.predict(X[100:]), model.predict_proba(X[100:])
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        actual, predicted, average="binary" if binary else "macro"
    )
    negatives = metrics.multilabel_confusion_matrix(actual, predicted)[binary:, 0]
    assert scores == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(actual, predicted),
            "precision": precision,
            "recall": recall,
            "tpr": recall,
            "f1": f1,
            "fpr": np.mean(negatives[:, 1] / negatives.sum(axis=1)),
            "log_loss": -np.log(probabilities[np.arange(100), actual].clip(1e-6)).mean(),
            "auc": metrics.roc_auc_score(actual, probabilities[:, 1] if binary else probabilities, multi_class="ovr"),
        }
    )


def test_regression_metrics_match_sklearn_scorers():
    scores = compute_scores(model := Ridge(), TARGET, "regression", ["r2", "mse", "rmse", "neg_mean_squared_error"])
    assert scores["rmse"] == pytest.approx(metrics.root_mean_squared_error(TARGET[100:], model.predict(X[100:])))
    assert scores["r2"] == pytest.approx(model.score(X[100:], TARGET[100:]))
    assert scores["mse"] == pytest.approx(-scores["neg_mean_squared_error"])


def test_log_loss_matches_sklearn_and_is_finite_for_unseen_class():
    y, model = np.where(TARGET > 0, "yes", "no").astype(object), LogisticRegression()
    expected_loss = compute_scores(model, y, "binary", "log_loss")["log_loss"]
    assert expected_loss == pytest.approx(metrics.log_loss(y[100:], model.predict_proba(X[100:])))
    y[-1] = "maybe"
    assert compute_scores(model, y, "multiclass", "log_loss")["log_loss"] == pytest.approx(
        expected_loss + np.log(1e6) / 100, abs=0.03
    )


def test_auc_accepts_infinite_decision_values():
    class SaturatedClassifier(LogisticRegression):
        def decision_function(self, X):
            return np.where(X[:, 0] > 0, np.inf, -np.inf)

    y = TARGET > 0
    auc = compute_scores(SaturatedClassifier(), y, "binary", "auc")["auc"]
    assert auc == pytest.approx(metrics.roc_auc_score(y[100:], X[100:, 0] > 0))
