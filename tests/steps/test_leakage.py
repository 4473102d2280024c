"""Steps do not leak the target with imbalanced, weighted, duplicated or time-ordered rows."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor
from tests.steps.single_step import REGRESSION, make_category_table, make_step_preprocessor

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def to_category_names(codes):
    return [f"level {code}" for code in codes]


def compute_abs_correlation(features, y):
    return abs(np.corrcoef(np.asarray(features)[:, 0], y)[0, 1])


def fit_target_encoding(X, y, model="linear", fit=None, **options):
    """Return the training values of column c's target encoding."""
    overrides = {"c": {"encode": "effects"}}
    advice = prepwise.advise(X, y, model, rules="base", roles={"c": "nominal"}, overrides=overrides, **options)
    return advice.preprocessor().set_output(transform="pandas").fit_transform(X, y, **(fit or {}))[["c_effect"]]


@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_target_encoding_of_noise_does_not_leak(rng, rate):
    y = rng.random(6000) < rate
    assert (
        compute_abs_correlation(
            make_step_preprocessor("effects", "c").fit_transform(
                make_category_table(to_category_names(rng.integers(200, size=6000))), y
            ),
            y,
        )
        < 0.05
    )


def test_strong_column_with_large_categories_is_not_cross_fitted(rng):
    codes = rng.integers(30, size=3000)
    X, y, step = (
        make_category_table(to_category_names(codes)),
        codes + rng.normal(size=3000),
        make_step_preprocessor("effects", "c", **REGRESSION),
    )
    np.testing.assert_array_equal(step.fit_transform(X, y), step.transform(X))


@pytest.mark.parametrize("as_weights", [False, True])
def test_target_encoding_of_oversampled_rows_does_not_leak(rng, as_weights):
    X, y = (
        make_category_table(to_category_names(rng.integers(300, size=3000)), x=rng.normal(size=3000)),
        rng.random(3000) < 0.05,
    )
    weights = np.where(y, 19, 1)
    rows = np.arange(3000) if as_weights else rng.permutation(np.arange(3000).repeat(weights))
    encoded = fit_target_encoding(X.iloc[rows], y[rows], fit={"sample_weight": weights} if as_weights else {})
    assert compute_abs_correlation(encoded, y[rows]) < 0.12


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("coarse", [False, True])
@pytest.mark.parametrize("model", [Ridge(), KNeighborsRegressor(40)], ids=["linear", "knn"])
def test_repeated_entity_rows_do_not_cause_overfitting(rng, model, coarse, shuffled):
    attributes, entity_ids = rng.normal(size=(400, 10)), np.repeat(np.arange(400), 12)
    entity_ids = rng.permutation(entity_ids) if shuffled else entity_ids
    X = (
        pd.DataFrame((3 * attributes).round() / 3 if coarse else attributes)
        .iloc[entity_ids]
        .assign(t=rng.normal(size=len(entity_ids)))
    )
    y = (
        (attributes[:, 0] + rng.normal(size=400))[entity_ids]
        + 0.5 * X.t.to_numpy()
        + 0.3 * rng.normal(size=len(entity_ids))
    )
    X, is_train = X.rename(columns=str), entity_ids < 150
    advised_score, baseline_score = (
        estimator.fit(X[is_train], y[is_train]).score(X[~is_train], y[~is_train])
        for estimator in (AdvisedRegressor(model), model)
    )
    assert advised_score > baseline_score - 0.1


def test_groups_column_and_fit_parameter_produce_same_folds(rng):
    entity_ids = rng.integers(100, size=1500)
    X, y = (
        make_category_table(to_category_names(entity_ids // 2), entity=entity_ids),
        rng.normal(size=100)[entity_ids] + rng.normal(0, 0.1, 1500),
    )
    by_name = fit_target_encoding(X, y, groups="entity")
    pd.testing.assert_frame_equal(by_name, fit_target_encoding(X[["c"]], y, fit={"groups": entity_ids}))
    assert (
        compute_abs_correlation(by_name, y) < 0.3 < 0.5 < compute_abs_correlation(fit_target_encoding(X[["c"]], y), y)
    )


def test_groups_column_is_not_required_for_prediction(rng):
    X = pd.DataFrame({"x": rng.normal(size=200), "entity": rng.integers(20, size=200)})
    fitted = AdvisedRegressor(groups="entity").fit(X, X.x + X.entity)
    assert prepwise.freeze(fitted).used_columns == ["x"]
    assert fitted.predict(X[["x"]]).shape == (200,)


def test_target_encoding_ignores_later_rows(rng):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(300, size=2000)), "D")
    X, y = make_category_table(to_category_names(rng.integers(40, size=2000)), day=days), rng.normal(size=2000)
    order = rng.permutation(2000)
    X, y, is_late = X.iloc[order], y[order], (days >= days[1500])[order]
    changed = y.copy()
    changed[is_late] = rng.permutation(y[is_late])
    before, after = (fit_target_encoding(X, target, time="day")[~is_late].to_numpy() for target in (y, changed))
    # The smoothing is estimated on all rows, which scales a category's value but cannot change its sign.
    assert np.array_equal(np.sign(before), np.sign(after)) and before.any()


@pytest.mark.parametrize("model", ["linear", "knn", "boosting"])
def test_zero_weight_row_is_ignored(customers, model):
    X, y = customers
    has_weight = np.arange(len(X)) % 3 > 0
    corrupted = X.assign(age=X.age.where(has_weight, 1e6))
    weighted = prepwise.AdvisedTransformer(model).fit(corrupted, y, sample_weight=has_weight.astype(float))
    assert prepwise.freeze(weighted) == prepwise.freeze(
        prepwise.AdvisedTransformer(model).fit(corrupted[has_weight], y[has_weight])
    )


@pytest.mark.parametrize("step", ["mean", "median", "mode", "standardize", "mean_normalize", "winsorize", "squash"])
def test_integer_weight_equals_repeated_rows(rng, step):
    x, weights = rng.lognormal(size=(60, 1)).round(1), rng.integers(1, 5, 60)
    new = np.array([[np.nan], [0.5], [9.0]])
    weighted, repeated = (
        make_step_preprocessor(step, 1).fit(x, None, weights),
        make_step_preprocessor(step, 1).fit(x.repeat(weights, axis=0)),
    )
    np.testing.assert_allclose(weighted.transform(new), repeated.transform(new))


def test_frequency_weights_preserve_single_column_signal(rng):
    rates = rng.uniform(0.1, 0.9, 40)
    clicks = rng.binomial(30, rates)
    X, y = make_category_table(to_category_names(np.tile(np.arange(40), 2))), np.repeat([1, 0], 40)
    encoded = fit_target_encoding(X, y, fit={"sample_weight": np.r_[clicks, 30 - clicks]})
    assert compute_abs_correlation(encoded, np.tile(rates, 2)) > 0.8


@pytest.mark.parametrize("weights", [[1, -1, 1], [0, 0, 0], [1, np.nan, 1], [1, 1]])
def test_invalid_sample_weight_error_names_parameter(weights):
    with pytest.raises(prepwise.PrepwiseError, match="sample_weight"):
        make_step_preprocessor("median", 1).fit(np.ones((3, 1)), None, weights)


@pytest.mark.slow
@pytest.mark.parametrize("model", ["linear", "knn", "bayes"])
@pytest.mark.parametrize("as_text", [False, True])
def test_encoding_preserves_signal_with_100_classes(rng, model, as_text):
    words = np.array(["".join(rng.choice(list("abcdefghiklmnoprstu"), 7)) for _ in range(400)])
    y = rng.permutation(np.arange(3000) % 100)
    texts = [
        f"{filler} {word} {more}"
        for word, filler, more in zip(words[y], *rng.choice(words[100:], (2, 3000)), strict=True)
    ]
    X = make_category_table(texts if as_text else words[y], x=rng.normal(size=3000))
    assert AdvisedClassifier(model).fit(X[:2400], y[:2400]).score(X[2400:], y[2400:]) > 0.85


@pytest.mark.parametrize(("category_count", "by_number"), [(100, True), (800, False)])
def test_table_sorted_by_category_preserves_its_signal(rng, category_count, by_number):
    shop = rng.integers(category_count, size=4000)
    X = make_category_table(to_category_names(shop), x=rng.normal(size=4000), **({"number": shop} if by_number else {}))
    y = 2 * rng.normal(size=category_count)[shop] + X.x + rng.normal(0, 0.3, 4000)
    order = np.argsort(shop[:3200], kind="stable")
    assert AdvisedRegressor(roles={"c": "nominal"}).fit(X.iloc[order], y.iloc[order]).score(X[3200:], y[3200:]) > 0.75


def test_constant_time_column_is_ignored(rng):
    shop = rng.integers(60, size=1000)
    X, y = make_category_table(to_category_names(shop), day=1), rng.normal(size=60)[shop]
    assert compute_abs_correlation(fit_target_encoding(X, y, time="day"), y) > 0.9


def test_category_with_only_interaction_effect_is_kept(rng):
    shop, x = rng.integers(20, size=2000), rng.normal(size=2000)
    X, y = make_category_table(to_category_names(shop), x=x), rng.normal(size=20)[shop] * x + rng.normal(0, 0.3, 2000)
    assert AdvisedRegressor("boosting").fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.6


def test_rescaled_frequency_weights_are_detected(rng):
    rates = rng.uniform(0.1, 0.9, 40)
    clicks = rng.binomial(30, rates)
    X, y = make_category_table(to_category_names(np.tile(np.arange(40), 2))), np.repeat([1, 0], 40)
    assert (
        compute_abs_correlation(
            fit_target_encoding(X, y, fit={"sample_weight": np.r_[clicks, 30 - clicks] / 7}), np.tile(rates, 2)
        )
        > 0.8
    )


def test_oversampling_is_detected_with_low_cardinality_columns(rng):
    X, y = (
        make_category_table(to_category_names(rng.integers(250, size=5000)), x=rng.normal(size=5000).round()),
        rng.random(5000) < 0.04,
    )
    rows = rng.permutation(np.arange(5000).repeat(np.where(y, 24, 1)))
    assert np.corrcoef(fit_target_encoding(X.iloc[rows], y[rows]).iloc[:, 0], y[rows])[0, 1] < 0.15


def test_entities_are_detected_despite_measurement_noise(rng):
    attributes, entity_ids = rng.normal(size=(400, 10)), np.repeat(np.arange(400), 15)
    X = attributes[entity_ids] + rng.normal(0, 0.02, (6000, 10))
    y, is_train = (attributes[:, 0] + rng.normal(size=400))[entity_ids] + 0.3 * rng.normal(size=6000), entity_ids < 150
    advised_score, baseline_score = (
        estimator.fit(X[is_train], y[is_train]).score(X[~is_train], y[~is_train])
        for estimator in (AdvisedRegressor(), Ridge())
    )
    assert advised_score > baseline_score - 0.1
