"""Sample weights and deviances in `evaluate`, `validate` and the command line."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import GammaRegressor, LogisticRegression, PoissonRegressor, Ridge, TweedieRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import prepwise
from prepwise.cli.app import main
from prepwise.errors import DataError, UsageError
from prepwise.evaluator import validate
from prepwise.models.objectives import apply_objective, get_deviance_power
from prepwise.profilers.model_family import make_default_model

TRAIN, TEST = np.arange(300), np.arange(300, 400)


@pytest.fixture
def policies():
    """Return a table, its claim frequency and its exposure."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["age", "power"])
    exposure = rng.uniform(0.05, 1, 400)
    return X, rng.poisson(exposure * np.exp(0.5 * X["age"])) / exposure, exposure


def build_scaled(model, X, y):
    return make_pipeline(StandardScaler(), model)


def compute_scores(X, y, model, weights, **options):
    result = validate(X, y, model, cv=[(TRAIN, TEST)], sample_weight=weights, rivals={"mine": build_scaled}, **options)
    return result.table.droplevel("model")


@pytest.mark.parametrize(
    ("model", "metric", "power"),
    [
        (PoissonRegressor(), "poisson_deviance", 1),
        (GammaRegressor(), "gamma_deviance", 2),
        (TweedieRegressor(power=1.3), "tweedie_deviance", 1.3),
    ],
)
def test_weighted_deviance_of_the_objective_matches_scikit_learn(policies, model, metric, power):
    X, y, weights = policies
    y = y + 0.1
    table = compute_scores(X, y, model, weights)
    assert table.columns[0] == metric
    train = X.iloc[TRAIN], y[TRAIN]
    fitted_by_name = {
        "advice": prepwise.AdvisedRegressor(model).fit(*train, weights[TRAIN]),
        "mine": build_scaled(model, *train).fit(
            *train, **{f"{type(model).__name__.lower()}__sample_weight": weights[TRAIN]}
        ),
    }
    for name, fitted in fitted_by_name.items():
        predicted = fitted.predict(X.iloc[TEST])
        expected = metrics.mean_tweedie_deviance(y[TEST], predicted, sample_weight=weights[TEST], power=power)
        assert table.loc[name, metric] == pytest.approx(expected)
        assert table.loc[name, "r2"] == pytest.approx(metrics.r2_score(y[TEST], predicted, sample_weight=weights[TEST]))
    assert table.loc["plain", metric] == pytest.approx(table.loc["mine", metric])


def test_weighted_classification_metrics_match_scikit_learn(policies):
    X, y, weights = policies
    y, weights = (y > 0).astype(int), weights / 1000
    scorers = {"auc": "roc_auc", "log_loss": "neg_log_loss", "accuracy": "accuracy", "f1": "f1"}
    model = LogisticRegression(C=1000)
    scores = compute_scores(X, y, model, weights, scoring=[*scorers, "neg_brier_score"]).loc["mine"]
    fitted = build_scaled(model, X, y).fit(X.iloc[TRAIN], y[TRAIN], logisticregression__sample_weight=weights[TRAIN])
    for name, scorer in (scorers | {"neg_brier_score": "neg_brier_score"}).items():
        expected = metrics.get_scorer(scorer)(fitted, X.iloc[TEST], y[TEST], sample_weight=weights[TEST])
        assert abs(scores[name]) == pytest.approx(abs(expected))


def test_rows_of_weight_zero_change_no_score(policies):
    X, y, weights = policies
    weights[:50], y[:50] = 0, 1e6
    result = validate(X, y, Ridge(), sample_weight=weights)
    expected = validate(X[50:], y[50:], Ridge(), sample_weight=weights[50:])
    assert result.summary["advice"].iloc[0] == expected.summary["advice"].iloc[0]
    assert "with sample weights" in result.protocol


def test_invalid_weights_and_targets_raise(policies):
    X, y, weights = policies
    with pytest.raises(UsageError, match="'knn' cannot be weighted"):
        validate(X, y, "knn", sample_weight=weights)
    with pytest.raises(DataError, match="non-negative"):
        validate(X, y, "linear", sample_weight=-weights)
    with pytest.raises(DataError, match="gamma_deviance requires a positive target"):
        validate(X, y, "linear", scoring="gamma_deviance")


def test_deviance_power_is_read_through_wrappers():
    assert get_deviance_power(GridSearchCV(HistGradientBoostingRegressor(loss="gamma"), {"max_iter": [5]})) == 2
    assert get_deviance_power(TweedieRegressor(power=0)) is None
    assert get_deviance_power(Ridge()) is None


@pytest.mark.slow
@pytest.mark.parametrize("library", ["lightgbm", "xgboost", "catboost"])
def test_boosters_take_and_report_an_objective(library):
    pytest.importorskip(library)
    model = make_default_model(library, "regression")
    assert get_deviance_power(model) is None
    assert [get_deviance_power(apply_objective(model, name)) for name in ("poisson", "tweedie")] == [1, 1.5]


def test_command_line_weights_the_rows_and_drops_the_column(policies, tmp_path, capsys):
    X, y, weights = policies
    path, output = tmp_path / "policies.csv", tmp_path / "model.prepwise"
    X.assign(frequency=y, exposure=weights).to_csv(path, index=False)
    arguments = [str(path), *"-t frequency -m linear --weight exposure --objective poisson --format json".split()]
    documents = []
    for command in (["fit", "-o", str(output)], ["evaluate", "--no-treatments", "--folds", "3"]):
        with pytest.raises(SystemExit, match="0"):
            main([*command, *arguments])
        documents.append(json.loads(capsys.readouterr().out))
    notes, evaluation = documents
    assert notes["validation"]["metric"] == evaluation["metric"] == "poisson_deviance"
    assert notes["validation"]["scores"]["poisson_deviance"]["advice"] == pytest.approx(
        evaluation["summary"][0]["advice"]
    )
    predicted_claims = prepwise.load(output).predict(X) @ weights
    assert predicted_claims == pytest.approx(y @ weights, rel=1e-3)

    with pytest.raises(SystemExit, match="2"):
        main(["fit", str(path), "-o", str(output), *"-t frequency -m knn --weight exposure --no-validate".split()])
    assert "'knn' cannot be weighted" in capsys.readouterr().err
