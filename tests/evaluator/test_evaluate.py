import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler

import prepwise
from prepwise.errors import DataError, PrepwiseWarning, UsageError
from prepwise.evaluator.treatments import TREATMENT_NAMES, TREATMENTS
from prepwise.validation.splits import Splitter
from tests.steps.single_step import make_step_preprocessor

STEPS = {"power": lambda: make_step_preprocessor("power", 2), "standardize": StandardScaler, "minmax": MinMaxScaler}
FOLDS = KFold(2, shuffle=True, random_state=0)


def evaluate(X, y, models, **options):
    return prepwise.evaluate(X, y, models, **{"cv": 2, "search": False, "rules": "paper", **options})


def make_sklearn_transformer(treatment):
    numeric_steps = make_pipeline(FunctionTransformer(np.asarray), *(STEPS[step]() for step in treatment.chain))
    encoder = OneHotEncoder(sparse_output=False) if treatment.dummies else OrdinalEncoder()
    return make_column_transformer((numeric_steps, ["small", "large"]), (encoder, ["colour"]))


def make_grid_search(cv):
    pipeline = Pipeline([("columns", None), ("model", KNeighborsRegressor())])
    return GridSearchCV(pipeline, {"columns": list(map(make_sklearn_transformer, TREATMENTS))}, cv=cv, refit=False)


def test_scores_match_sklearn_with_fewer_fits(table, fit_shapes):
    X, y = table
    means = evaluate(X, y, "knn", cv=FOLDS).table.loc["knn", "r2"]
    assert len(fit_shapes) == 2 * (12 + 1)
    assert len(set(TREATMENT_NAMES)) == 20
    assert means[list(TREATMENT_NAMES)].tolist() == pytest.approx(
        make_grid_search(FOLDS).fit(X, y).cv_results_["mean_test_score"]
    )
    advice_scores = []
    for train, test in FOLDS.split(X):
        pipeline = prepwise.advise(X.iloc[train], y[train], "knn", rules="paper").pipeline()
        advice_scores.append(pipeline.fit(X.iloc[train], y[train]).score(X.iloc[test], y[test]))
    assert means["advice"] == pytest.approx(np.mean(advice_scores))
    assert means["textbook"] == means["standardize+dummies"]


@pytest.mark.slow
def test_search_selects_same_treatment_as_grid_search(table):
    X, y = table
    evaluation = evaluate(X, y, "knn", cv=FOLDS, search=True)
    scores = evaluation.scores.query("fold == 0").set_index("contender")
    inner = Splitter().make_inner_splits(next(FOLDS.split(X))[0], y.to_numpy(), stratify=False)
    expected = TREATMENT_NAMES[make_grid_search(inner).fit(X, y).cv_results_["mean_test_score"].round(9).argmax()]
    assert scores.loc["search", "picked"] == expected
    assert scores.loc["search", "r2"] == scores.loc[expected, "r2"]


def test_grid_scores_match_sklearn(table):
    X, y = table
    grid = {"alpha": [1e-3, 1e4]}
    evaluation = evaluate(X, y, Ridge(alpha=1e9), cv=FOLDS, grids={"Ridge": grid})
    pipeline = make_pipeline(make_sklearn_transformer(TREATMENTS[0]), Ridge(alpha=1e-3))
    assert set(evaluation.scores.query("contender == 'none'")["setting"]) == {"alpha=0.001"}
    assert evaluation.summary.loc["Ridge", "none"] == pytest.approx(cross_val_score(pipeline, X, y, cv=FOLDS).mean())


def test_paper_protocol_uses_one_tuned_split(table, fit_shapes):
    evaluation = evaluate(*table, "knn", protocol="paper")
    assert evaluation.protocol == "one 70/30 split, with a grid search"
    assert {rows for rows, _ in fit_shapes} == {56, 84}
    assert evaluation.scores["setting"].str.startswith("n_neighbors=").all()
    assert evaluation.summary.loc["knn", "within_noise"]


def test_held_out_rows_do_not_affect_fitting(table):
    X, y = table
    train, test = next(FOLDS.split(X))

    def predict_first_row(model, X, y):
        return model.predict(X[:1])[0]

    # All test rows but the first are corrupted, enough to change roles, skewness and the search if they leaked.
    X_corrupted, y_corrupted = X.copy(), y.copy()
    X_corrupted.loc[test[1:], ["small", "large", "colour"]] = [1e6, -5.0, "unseen"]
    y_corrupted[test[1:]] = 1e6
    options = {"cv": [(train, test)], "search": True, "rules": "default", "scoring": ["mse", predict_first_row]}
    before, after = (evaluate(*data, "knn", **options).scores for data in ((X, y), (X_corrupted, y_corrupted)))
    pd.testing.assert_frame_equal(before[["scorer_2", "picked"]], after[["scorer_2", "picked"]])
    assert before["scorer_2"].nunique() > 3


def test_rank_regret_and_margin_of_error_for_loss_metric(table):
    evaluation = evaluate(*table, "knn", rules="base", scoring="mse", cv=4)
    folds, summary = evaluation.get_fold_scores("knn"), evaluation.summary.loc["knn"]
    means = folds.mean()
    best = means[list(TREATMENT_NAMES)].idxmin()
    assert summary["best_treatment"] == best
    assert summary["rank"] == 1 + (means[list(TREATMENT_NAMES)] < means["advice"] - 1e-9).sum() > 10
    assert summary["regret"] == pytest.approx(means["advice"] - means[best])
    assert summary["relative_gap"] == pytest.approx(summary["regret"] / means[best])
    noise = stats.t.ppf(0.975, 3) * (folds["advice"] - folds[best]).std() * np.sqrt(1 / 4 + 1 / 3)
    assert evaluation.table.loc[("knn", best), "noise"] == pytest.approx(noise)
    assert summary["regret"] > noise
    assert "worse than the best in hindsight. The difference is significant." in str(evaluation)


def test_tie_selects_simplest_treatment(table):
    evaluation = evaluate(*table, DummyRegressor(), search=True)
    assert evaluation.summary.iloc[0][["best_treatment", "rank", "regret"]].tolist() == ["none", 1, 0]
    assert set(evaluation.scores.query("contender == 'search'")["picked"]) == {"none"}


def test_failed_treatment_is_reported(table):
    X, y = table
    evaluation = evaluate(X, y > 0, {"nb": MultinomialNB()}, search=True)
    assert evaluation.table.loc[("nb", "standardize"), "failures"] == 2
    assert "Negative values" in evaluation.table.loc[("nb", "standardize"), "error"]
    assert evaluation.summary.loc["nb", ["advice", "search", "best"]].notna().all()
    assert "minmax+standardize" in str(evaluation).partition("Failed: ")[2]


@pytest.mark.slow
def test_scores_do_not_depend_on_table_type(table):
    X, y = table
    X = X[["small", "large"]]
    tables = X, X.to_numpy(), pl.from_pandas(X), X.to_dict("list"), sparse.coo_matrix(X)
    best_scores = [evaluate(X_converted, y.tolist(), "knn").summary.loc["knn", "best"] for X_converted in tables]
    assert best_scores == pytest.approx([best_scores[0]] * len(tables))


def test_rows_without_target_are_dropped_with_their_groups(table, fit_shapes):
    X, y = table
    with pytest.warns(PrepwiseWarning, match="20 rows that have no target"):
        evaluate(X, y.mask(y.index < 20), "knn", groups=np.repeat([0, 1, 2], [20, 30, 70]))
    assert {rows for rows, _ in fit_shapes} == {30, 70}


def test_time_is_parsed_from_date_strings(table):
    X, _ = table
    days = np.random.default_rng(0).permutation(len(X))
    X = X.assign(day=(pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")).strftime("%d/%m/%Y"))
    evaluation = evaluate(X, days * 1.0, DummyRegressor(), time="day", scoring=lambda model, X, y: y.min())
    assert evaluation.get_fold_scores("DummyRegressor")["none"].tolist() == [40, 80]


@pytest.mark.slow
def test_heatmap_escapes_model_names(table, tmp_path, capsys):
    name = "$\\nosuch{$\x1b"
    evaluation = evaluate(*table, {name: Ridge(), "knn": "knn"})
    evaluation.heatmap().savefig(tmp_path / "map.svg")  # mathtext would raise here
    assert evaluation.heatmap().axes[0].images[0].get_array().shape == (23, 2)
    assert "\x1b" not in str(evaluation) + (tmp_path / "map.svg").read_text()
    assert capsys.readouterr() == ("", "")


def test_progress_bar_is_opt_in(table, capsys):
    evaluate(*table, "linear", progress=True)
    assert "4/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"models": "knnn"}, UsageError, "did you mean 'knn'"),
        ({"models": []}, UsageError, "at least one model"),
        ({"models": [Ridge(), MultinomialNB()]}, DataError, "is a classifier"),
        ({"scoring": "auc"}, UsageError, "does not apply to a regression"),
        ({"scoring": "r3"}, UsageError, "unknown metric"),
        ({"cv": 1}, UsageError, "at least 2 folds"),
        ({"cv": 100}, DataError, "too few"),
        ({"cv": "five"}, UsageError, "number of folds"),
        ({"cv": [([0, 1, 2], [2, 3])]}, UsageError, "disjoint training and test rows"),
        ({"cv": GroupKFold(2)}, UsageError, "groups"),
        ({"random_state": None}, UsageError, "seed"),
        ({"groups": "color"}, UsageError, "did you mean 'colour'"),
        ({"groups": [1, 2]}, DataError, "one value for each"),
        ({"time": "colour"}, DataError, "cannot be parsed as a date"),
        ({"roles": {"nope": "numeric"}}, UsageError, "unknown column"),
        ({"grids": {"knn": {"neighbors": [1]}}}, UsageError, "did you mean 'n_neighbors'"),
        ({"rivals": {"none": None}}, UsageError, "already"),
        ({"n_jobs": 0}, UsageError, "cannot be 0"),
    ],
)
def test_invalid_argument_error_names_cause(table, options, error, message):
    with pytest.raises(error, match=message):
        evaluate(*table, **{"models": "knn", **options})
