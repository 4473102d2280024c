import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import (
    HuberRegressor,
    Lasso,
    LinearRegression,
    LogisticRegression,
    PoissonRegressor,
    Ridge,
    RidgeCV,
    SGDRegressor,
)
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor, AdvisedTransformer, PrepwiseError, PrepwiseWarning
from prepwise.steps.catalogue import CATALOGUE

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
MODELS = ["linear", "tree", "forest", "boosting", "lightgbm", "xgboost", "catboost"]
DIRECTION_SIGNS = {"increasing": 1, "decreasing": -1}
CONSTRAINTS = {"debt": "increasing", "income": "increasing", "age": "decreasing"}  # the data decreases with income


def compute_max_violation(fitted, X, column, direction, values=()):
    """Return the largest change of a prediction against `direction` as `column` increases, over 12 rows."""
    observed = X[column].dropna().sort_values().iloc[::12]
    grid = np.sort([*observed, *values, *([-9999, -1, 0, 1e-9, 999999999] if observed.dtype == float else [])])
    rows = X[:12].iloc[np.arange(12).repeat(len(grid))].assign(**{column: np.tile(grid, 12)})
    scores = fitted.predict_proba(rows)[:, 1] if hasattr(fitted, "predict_proba") else fitted.predict(rows)
    return -(DIRECTION_SIGNS[direction] * np.diff(scores.reshape(12, -1))).min()


def assert_monotone(fitted, X, constraints):
    assert (
        max(compute_max_violation(fitted, X, column, direction) for column, direction in constraints.items()) <= 1e-12
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=6)
@given(
    seed=st.integers(0, 99),
    classify=st.booleans(),
    constraints=st.dictionaries(
        st.sampled_from(["income", "debt", "age", "noise"]), st.sampled_from([*DIRECTION_SIGNS]), min_size=1
    ),
    values=st.lists(st.floats(-1e12, 1e12), max_size=5),
)
def test_prediction_is_monotone_in_constrained_columns(
    make_loans, make_model, name, seed, classify, constraints, values
):
    X, score = make_loans(300, seed)
    estimator_class, y = (AdvisedClassifier, score > 0) if classify else (AdvisedRegressor, score)
    fitted = estimator_class(make_model(name, estimator_class._task), monotone=constraints).fit(X, y)
    for column, direction in constraints.items():
        assert compute_max_violation(fitted, X, column, direction, values) <= 1e-12


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_constraint_removes_violations_and_preserves_signal(make_loans, make_model, name):
    X, y = make_loans()
    unconstrained, constrained = (
        AdvisedRegressor(make_model(name, "regression"), monotone=constraints).fit(X, y)
        for constraints in (None, CONSTRAINTS)
    )
    assert compute_max_violation(unconstrained, X, "income", "increasing") > 0.01
    assert compute_max_violation(constrained, X, "debt", "decreasing") > 0.01
    assert_monotone(constrained, X, CONSTRAINTS)


@pytest.mark.slow
@pytest.mark.parametrize(
    "model",
    [
        *(LinearRegression(), Lasso(0.01), RidgeCV(), HuberRegressor(), PoissonRegressor(), SVR(kernel="linear")),
        *(SGDRegressor(warm_start=True), ExtraTreesRegressor(5), LinearDiscriminantAnalysis()),
        TransformedTargetRegressor(DecisionTreeRegressor(), func=np.log, inverse_func=np.exp),
        GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=2),
        GridSearchCV(HistGradientBoostingRegressor(max_iter=9), {"max_depth": [2, 4]}, cv=2),
        CalibratedClassifierCV(LogisticRegression(), cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_models_and_wrappers_are_monotone_from_stored_plan_and_after_refit(make_loans, model):
    X, score = make_loans()
    y = score > 0 if hasattr(model, "predict_proba") else np.exp(score / 4)
    plan = prepwise.Plan.from_json(prepwise.advise(X, y, model, monotone=CONSTRAINTS).plan.to_json())
    pipeline = prepwise.build_pipeline(plan, model)
    assert_monotone(pipeline.fit(X, y), X, CONSTRAINTS)
    assert_monotone(clone(pipeline).fit(X[:200], y[:200]), X, CONSTRAINTS)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slot", "name"),
    [
        (slot, name)
        for name, entry in CATALOGUE.items()
        for slot in entry.slots
        if slot not in ("parse", "select", "transform")
    ],
)
def test_overridden_step_is_monotone_or_raises_constraint_error(make_loans, slot, name):
    X, score = make_loans()
    X, y = X[["income", "debt", "noise"]], score > 0
    constraints = {"income": "decreasing", "debt": "increasing"}
    chain = [name, "median"] if slot == "impute" else name
    if name == "function":
        prepwise.register_function("cosine", np.cos)
        chain = {"function": {"name": "cosine"}}
    try:
        fitted = AdvisedClassifier(monotone=constraints, overrides={"*": {slot: chain}}).fit(X, y)
    except PrepwiseError as error:
        assert "monotone" in str(error)
    else:
        assert_monotone(fitted, X, constraints)


@pytest.mark.parametrize("name", [name for name, entry in CATALOGUE.items() if "select" in entry.slots])
def test_selection_step_is_accepted_and_monotone(make_loans, name):
    X, score = make_loans()
    X = X[["income", "debt", "noise"]]
    constraints = {"income": "decreasing", "debt": "increasing"}
    fitted = AdvisedClassifier(monotone=constraints, overrides={"*": {"select": name}}).fit(X, score > 0)
    assert_monotone(fitted, X, constraints)
    # A model that ignores both columns would be trivially monotone.
    assert compute_max_violation(fitted, X, "income", "increasing") > 0.01
    assert compute_max_violation(fitted, X, "debt", "decreasing") > 0.01


def test_column_with_opposite_trend_warns_and_gets_zero_weight(make_loans):
    X, y = make_loans()
    with pytest.warns(PrepwiseWarning, match="contradict the monotone direction of 'income'"):
        fitted = AdvisedRegressor(rules="base", monotone={"income": "increasing"}).fit(X, y)
    excluded = AdvisedRegressor(rules="base", exclude="income").fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), excluded.predict(X), atol=1e-6)


def test_dates_ordinals_integer_codes_and_sparse_columns_can_be_monotone(make_loans):
    X, y = make_loans()
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta((X["debt"] * 900).round(), "D")
    X["zip_code"], X["risk"] = (X["debt"] * 30).astype(int), np.where(X.pop("debt") > 0.5, "high", "low")
    constraints = dict.fromkeys(["day", "zip_code", "risk"], "decreasing")
    fitted = AdvisedRegressor("tree", monotone=constraints, roles={"risk": ["low", "high"]}).fit(X, y)
    assert_monotone(fitted, X, {"day": "decreasing", "zip_code": "decreasing"})
    assert (fitted.predict(X.assign(risk="high")) <= fitted.predict(X.assign(risk="low"))).all()
    with pytest.raises(PrepwiseError, match="no known order"):
        prepwise.advise(X, y, "tree", monotone=constraints)
    matrix = sparse.random(200, 4, density=0.4, random_state=0, format="csr")
    fitted = AdvisedRegressor(monotone={0: "decreasing"}).fit(matrix, matrix @ np.ones(4))
    assert fitted.coef_[0] == 0 and fitted.coef_[1:].min() > 0


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("knn", {}, "does not support monotonic constraints"),
        (GradientBoostingRegressor(), {}, "does not support monotonic constraints"),
        (HistGradientBoostingRegressor(loss="absolute_error"), {}, "does not support monotonic constraints"),
        (BaggingRegressor(), {}, "does not support monotonic constraints"),
        (
            TransformedTargetRegressor(Ridge(), func=np.negative, inverse_func=np.negative),
            {},
            "reverses the order of the target",
        ),
        ("linear", {"portable": True}, "portable plan"),
        ("linear", {"monotone": {"region": "increasing"}}, "have no known order"),
        ("linear", {"overrides": {"debt": {"expand": "splines"}}}, "may not be monotone"),
        ("linear", {"overrides": {"debt": {"expand": "none"}}}, "in place of the step monotone"),
        ("linear", {"rules": "default@0.1.0"}, "monotone= requires the rules"),
        (DecisionTreeRegressor(monotonic_cst=[0, 0, -1, 0, 0, 0]), {}, "opposite directions"),
        (DecisionTreeRegressor(monotonic_cst=[0, 1]), {}, "2 entries, and the table has 6"),
        (HistGradientBoostingRegressor(monotonic_cst={"dept": 1}), {}, "did you mean 'debt'"),
        (HistGradientBoostingRegressor(interaction_cst=[[1, 2]]), {}, "has interaction_cst set"),
        (BaggingRegressor(DecisionTreeRegressor(monotonic_cst=[1] * 6)), {"monotone": None}, "has monotonic_cst set"),
    ],
)
def test_unsatisfiable_constraint_error_names_the_cause(make_loans, model, options, cause):
    with pytest.raises(PrepwiseError, match=cause):
        AdvisedRegressor(model, **{"monotone": {"debt": "increasing"}, **options}).fit(*make_loans())


def test_multiclass_and_decreasing_calibration_raise_errors(make_loans):
    X, score = make_loans()
    with pytest.raises(PrepwiseError, match="3 classes"):
        prepwise.advise(X, pd.qcut(score, 3, labels=False), LogisticRegression(), monotone=CONSTRAINTS)
    # The relationship has opposite signs in the two halves of the rows.
    y = (X["noise"] > 0) == (X.index < 150)
    halves = [(np.arange(150), np.arange(150, 300))]
    with pytest.raises(PrepwiseError, match="calibration reverses"):
        model = CalibratedClassifierCV(LogisticRegression(), cv=halves)
        AdvisedClassifier(model, monotone={"noise": "increasing"}).fit(X[["noise"]], y)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("forest", {"monotonic_cst": np.array([0, 1, 1, 0, -1, 0])}),
        ("boosting", {"monotonic_cst": {"income": 1, "debt": 1, "age": -1}, "categorical_features": ["grade"]}),
        ("boosting", {"monotonic_cst": [0, 1, 1, 0, -1, 0], "categorical_features": np.arange(6) == 5}),
        ("lightgbm", {"monotone_constraints": [0, 1, 1, 0, -1, 0], "categorical_feature": "name:grade"}),
        ("lightgbm", {"mc": "0,1,1,0,-1,0", "cat_column": [5]}),
        ("xgboost", {"monotone_constraints": "(0,1,1,0,-1,0)"}),
        ("xgboost", {"monotone_constraints": {"income": 1, "debt": 1, "age": -1}}),
        ("catboost", {"monotone_constraints": "income:1,2:1,age:-1", "cat_features": ["grade", "region"]}),
    ],
)
def test_model_column_parameters_are_mapped_to_features(make_loans, make_model, name, settings):
    X, y = make_loans()
    X["grade"] = (X.pop("noise") * 2).round().astype(int)
    pipeline = prepwise.advise(X, y, make_model(name, "regression").set_params(**settings)).pipeline()
    for _ in range(2):
        assert_monotone(pipeline.fit(X, y), X, CONSTRAINTS)
        np.testing.assert_equal({key: pipeline[-1].get_params()[key] for key in settings}, settings)
    if len(settings) > 1:
        assert pipeline[:-1].transform(X)["grade"].dtype == "category"


@pytest.mark.parametrize(("name", "keyword"), [("lightgbm", "categorical_feature"), ("catboost", "cat_features")])
def test_fit_keywords_are_mapped_to_features_or_raise_errors(make_loans, make_model, name, keyword):
    X, y = make_loans()
    X["grade"], model = (X["noise"] * 2).round().astype(int), make_model(name, "regression")
    assert AdvisedRegressor(model).fit(X, y, **{keyword: ["grade"]}).advice_.roles["grade"] == "nominal"
    pipeline = prepwise.advise(X, y, model).pipeline()
    assert pipeline.fit(X, y, **{f"model__{keyword}": [3]}).score(X, y) > 0.3
    with pytest.raises(PrepwiseError, match="reads it as numbers"):
        pipeline.fit(X, y, **{f"model__{keyword}": ["grade"]})
    with pytest.raises(PrepwiseError, match="text_features refers to columns"):
        pipeline.fit(X, y, model__text_features=["id"])


def test_plan_rejects_incompatible_model(make_loans):
    X, y = make_loans()
    unconstrained, constrained = (
        prepwise.advise(X, y, "linear", monotone=constraints).plan for constraints in (None, CONSTRAINTS)
    )
    with pytest.raises(PrepwiseError, match="advise with this model"):
        prepwise.build_pipeline(unconstrained, DecisionTreeRegressor(monotonic_cst=[0, 1, 0, 0, 0, 0])).fit(X, y)
    with pytest.raises(PrepwiseError, match="does not support monotone constraints"):
        prepwise.build_pipeline(constrained, "knn").fit(X, y)


def test_transformer_exposes_feature_constraints(make_loans):
    X, y = make_loans()
    transformer = AdvisedTransformer("tree", monotone=CONSTRAINTS).fit(X, y)
    signs = pd.Series(transformer.monotonic_cst_, transformer.get_feature_names_out())
    assert signs[signs != 0].to_dict() == {"income": 1, "debt": 1, "age": -1}
    with pytest.raises(PrepwiseError, match="use AdvisedClassifier"):
        AdvisedTransformer(DecisionTreeRegressor(monotonic_cst=[1] * 6)).fit(X, y)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost"])
@pytest.mark.parametrize("dropped", [["id"], ["id", "region"]])
def test_booster_exposes_feature_names_and_best_iteration(make_loans, make_model, name, dropped):
    X, y = make_loans()
    X = X.drop(columns=dropped).rename(columns={"debt": "debt [%]"})
    model = make_model(name, "regression").set_params(early_stopping_rounds=3)
    rows = {"eval_X": X[200:], "eval_y": y[200:]} if name == "lightgbm" else {"eval_set": [(X[200:], y[200:])]}
    fitted = AdvisedRegressor(model).fit(X[:200], y[:200], **rows)
    names = fitted.preprocessor_.get_feature_names_out().tolist()
    attribute = {"lightgbm": "feature_name_", "xgboost": "feature_names_in_", "catboost": "feature_names_"}[name]
    assert list(getattr(fitted.model_, attribute)) == names and "income" in names
    assert fitted.model_.predict(fitted.preprocessor_.transform(X[:1])) == fitted.predict(X[:1])
    assert len(fitted.feature_importances_) == len(names) and 0 < fitted.best_iteration_ <= 15


def test_only_attributes_of_fitted_model_are_delegated(make_loans):
    searched = AdvisedRegressor(GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=2))
    assert not hasattr(searched, "coef_")
    assert searched.fit(*make_loans()).coef_ is searched.model_.best_estimator_.coef_
    assert not hasattr(searched, "feature_importances_") and not hasattr(searched, "best_iteration_")
