import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import feature_selection as reference
from sklearn.metrics import mutual_info_score

from prepwise.errors import DataError, UsageError
from prepwise.measures.methods import METHODS, ColumnSource, score_columns, select_top_indices
from prepwise.measures.variable import Variable


def make_numeric(values):
    return Variable(np.asarray(values, dtype=float))


def make_nominal(values):
    return Variable(np.asarray(values, dtype=float), nominal=True, ordered=len(set(values)) <= 2)


def score_variables(columns, y, method, **options):
    return score_columns(ColumnSource(len(columns), columns.__getitem__), y, method, **options)


def score_pair(method, x, y, **options):
    return score_variables([x], y, method, **options).values[0]


@pytest.fixture
def pair():
    rng = np.random.default_rng(1)
    x = rng.normal(size=400)
    return x, x**2 - x + rng.normal(size=400)


def test_copula_entropy_agrees_with_copent_without_ties(pair):
    copent = pytest.importorskip("copent")
    assert score_pair("copula_entropy", *map(make_numeric, pair)) == pytest.approx(
        copent.copent(np.column_stack(pair)), abs=1e-9
    )


@pytest.mark.parametrize("method", ["copula_entropy", "mutual_information"])
def test_information_matches_the_gaussian_closed_form(method):
    x, y = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 5000).T
    assert score_pair(method, make_numeric(x), make_numeric(y)) == pytest.approx(-np.log(1 - 0.8**2) / 2, abs=0.05)


@pytest.mark.parametrize("method", ["copula_entropy", "mutual_information"])
@pytest.mark.parametrize("make_variable", [make_numeric, make_nominal])
def test_ties_do_not_inflate_dependence(method, make_variable):
    rng = np.random.default_rng(0)
    binary = rng.integers(2, size=3000)
    for target in (make_numeric(rng.normal(size=3000)), make_nominal(np.sort(rng.integers(2, size=3000)))):
        assert (
            -0.1 < score_pair(method, make_variable(binary), target) < 0.03
        )  # the copula's edges bias it a little downwards
    assert score_pair(method, make_variable(binary), make_nominal(binary)) == pytest.approx(np.log(2), abs=0.1)


def test_mutual_information_agrees_with_sklearn(pair):
    x, y = pair
    classes = np.digitize(y, [0, 2, 9])
    expected = reference.mutual_info_regression(x[:, None], y, random_state=0)[0]
    assert score_pair("mutual_information", make_numeric(x), make_numeric(y)) == pytest.approx(expected, abs=1e-6)
    expected = reference.mutual_info_classif(x[:, None], classes, random_state=0)[0]
    assert score_pair("mutual_information", make_numeric(x), make_nominal(classes)) == pytest.approx(expected, abs=1e-6)
    assert score_pair("mutual_information", make_nominal(classes), make_numeric(x)) == pytest.approx(expected, abs=1e-6)
    expected = mutual_info_score(x > 0, y > 0) - 1 / (2 * len(x))
    assert score_pair("mutual_information", make_nominal(x > 0), make_nominal(y > 0)) == pytest.approx(expected)


def test_classical_measures_agree_with_sklearn_and_scipy(pair):
    x, y = pair
    x, classes, groups = x.round(1), np.digitize(y, [0, 2]), np.digitize(x, [-1, 0, 1])
    assert score_pair("anova", make_numeric(x), make_nominal(classes)) == pytest.approx(
        reference.f_classif(x[:, None], classes)[0][0]
    )
    assert score_pair("anova", make_nominal(groups), make_numeric(y)) == pytest.approx(
        reference.f_classif(y[:, None], groups)[0][0]
    )
    assert score_pair("anova", make_numeric(x), make_numeric(y)) == pytest.approx(
        reference.f_regression(x[:, None], y)[0][0]
    )
    assert score_pair("chi2", make_numeric(x**2), make_nominal(classes)) == pytest.approx(
        reference.chi2(x[:, None] ** 2, classes)[0][0]
    )
    table = stats.contingency.crosstab(groups, classes).count
    assert score_pair("chi2", make_nominal(groups), make_nominal(classes)) == pytest.approx(
        stats.chi2_contingency(table).statistic
    )
    expected = [abs(test(x, y).statistic) for test in (stats.pearsonr, stats.spearmanr, stats.kendalltau)]
    assert [
        score_pair(name, make_numeric(x), make_numeric(y)) for name in ("pearson", "spearman", "kendall")
    ] == pytest.approx(expected)
    assert score_pair("correlations", make_numeric(x), make_numeric(y), thresholds=(0.1, 0.9, 0.1)) == pytest.approx(
        expected[1] / 0.9
    )
    assert score_pair("variance", make_numeric(x), None) == pytest.approx(x.var())


def compute_distances(variable):
    distances = np.abs(np.subtract.outer(variable.values, variable.values))
    return (distances > 0).astype(float) if variable.nominal else distances


def double_center(matrix):
    return matrix - matrix.mean(0) - matrix.mean(1)[:, None] + matrix.mean()


def compute_kernel(variable):
    distances = compute_distances(variable)
    if variable.nominal:
        return 1 - distances
    return np.exp(-((distances / np.quantile(distances[distances > 0], 0.5, method="inverted_cdf")) ** 2))


@given(
    st.integers(12, 70),
    st.sampled_from([make_numeric, make_nominal]),
    st.sampled_from([make_numeric, make_nominal]),
    st.integers(0, 99),
)
def test_dcor_and_dhsic_equal_their_definitions_on_full_matrices(row_count, make_x, make_y, seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(size=row_count).round(seed % 3) if make_x is make_numeric else rng.permutation(row_count) % 3
    y = x + rng.normal(size=row_count).round(1) if make_y is make_numeric else np.argsort(x) % 4
    x, y = make_x(x), make_y(y)
    a, b = double_center(compute_distances(x)), double_center(compute_distances(y))
    assert score_pair("dcor", x, y) ** 2 == pytest.approx(
        (a * b).sum() / np.sqrt((a * a).sum() * (b * b).sum()), abs=1e-10
    )
    assert score_pair("dhsic", x, y) == pytest.approx(
        (double_center(compute_kernel(x)) * compute_kernel(y)).mean(), abs=1e-7
    )


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"variance"}))
def test_dependent_column_outscores_noise_with_missing_values(method):
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=600)
    signal, noise = 8 - 3 * y + rng.normal(size=600), 8 + rng.normal(size=600)
    signal[::7], noise[::9] = np.nan, np.inf
    strong, weak = score_variables([make_numeric(signal), make_numeric(noise)], make_nominal(y), method).values
    assert strong > 0
    assert strong > 5 * weak


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"variance", "chi2"}))
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_scores_are_scale_invariant(method, unit, pair):
    x, y = pair
    assert score_pair(method, make_numeric(x * unit), make_numeric(y)) == pytest.approx(
        score_pair(method, make_numeric(x), make_numeric(y)), rel=1e-5
    )


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_no_method_needs_quadratic_memory(method):
    rng = np.random.default_rng(0)
    x = rng.lognormal(size=100_000)
    y = make_nominal(x > 1) if method == "chi2" else make_numeric(x + rng.normal(size=len(x)))
    tracemalloc.start()
    scores = score_variables([make_numeric(x)], y, method)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert scores.values[0] > 0
    assert scores.notes == ({0: "on a sample of 5,000 of 100,000 rows"} if method == "dhsic" else {})


@pytest.mark.parametrize(
    ("method", "column", "reason"),
    [
        ("chi2", make_numeric(np.arange(30) - 3), "negative"),
        ("pearson", make_nominal(np.arange(30) % 3), "no order"),
        ("variance", make_nominal(np.arange(30) % 3), "no order"),
        ("dcor", make_nominal(np.arange(30)), "distinct category"),
        ("copula_entropy", make_numeric([1, 2] + [np.nan] * 28), "only 2 rows"),
    ],
)
def test_unsupported_column_gets_nan_and_note(method, column, reason):
    scores = score_variables([column], make_nominal(np.arange(30) % 2), method)
    assert np.isnan(scores.values[0])
    assert reason in scores.notes[0]


def test_unsupported_target_raises():
    x = make_numeric(np.arange(30))
    with pytest.raises(UsageError, match="needs classes"):
        score_pair("chi2", x, x)
    with pytest.raises(UsageError, match="no order"):
        score_pair("kendall", x, make_nominal(np.arange(30) % 3))
    with pytest.raises(DataError, match="two distinct"):
        score_pair("dcor", x, make_numeric(np.ones(30)))
    with pytest.raises(UsageError, match="did you mean 'dcor'"):
        score_pair("dcorr", x, x)


def test_select_top_indices_skips_constant_and_unscored_columns():
    values = np.array([-0.1, 0.0, np.nan, 0.5, 0.2])
    assert select_top_indices(values, [1], 9, None).tolist() == [3, 4, 0]
    assert select_top_indices(values, [1], 1, None).tolist() == [3]
    assert select_top_indices(values, [1], None, 0.2).tolist() == [3, 4]


@pytest.mark.parametrize("row_count", [5, 16, 255, 256, 257, 70_000])
@pytest.mark.parametrize("decimals", [(9, 9), (0, 9), (9, 0), (0, 1)])
def test_kendall_agrees_with_scipy_with_ties(row_count, decimals):
    x, noise = np.random.default_rng(row_count).normal(0, 3, size=(2, row_count))
    x, y = x.round(decimals[0]), (noise - x).round(decimals[1])
    assert score_pair("kendall", make_numeric(x), make_numeric(y)) == pytest.approx(
        abs(stats.kendalltau(x, y).statistic), abs=1e-12
    )
