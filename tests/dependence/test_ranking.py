import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats

import prepwise
from prepwise import dependence
from prepwise.dependence import METHODS, score, select
from prepwise.errors import DataError, UsageError
from prepwise.measures.methods import ColumnSource, score_columns
from prepwise.measures.variable import Variable


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    amount = rng.uniform(1, 9, 300)
    X = pd.DataFrame(
        {
            "amount": np.where(rng.random(300) < 0.1, np.nan, amount),
            "price": [f"${value:,.2f}" for value in 1000 * amount],
            "grade": np.array(["low", "medium", "high"])[np.digitize(amount, [3.5, 6.5])],
            "day": (pd.Timestamp("2020-01-01") + pd.to_timedelta(100 * amount, "D")).strftime("%Y-%m-%d"),
            "colour": rng.choice(["red", "green", "blue", None], 300),
            "noise": rng.uniform(1, 9, 300),
            "same": 3,
            "key": [f"k{row}x" for row in range(300)],
        }
    )
    return X, pd.Series(np.where(amount + rng.normal(size=300) > 5, "yes", "no"))


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"variance"}))
def test_mixed_columns_get_score_or_note(method, mixed):
    X, y = mixed
    scores = score(X, y, method=method)
    notes = scores.attrs["notes"]
    assert list(scores.index) == list(X)
    assert scores[["amount", "price", "grade"]].min() > scores[["noise", "colour"]].max()
    assert (scores["same"], notes["same"]) == (0, "constant")
    assert np.isnan(scores["key"])
    assert all(notes[name].startswith("not scored: ") for name in scores.index[scores.isna()])
    assert "dates" in notes["day"] if method == "chi2" else scores["day"] > scores["noise"]


def test_scores_ignore_table_type(mixed):
    X, y = mixed
    pd.testing.assert_series_equal(score(pl.from_pandas(X), y.tolist(), "dcor"), score(X, y, "dcor"))
    numbers = X[["amount", "noise"]].fillna(0)
    for table in numbers.to_numpy(), sparse.csr_array(numbers), numbers.astype("Float64"):
        for method in "anova", "spearman":
            assert score(table, y, method).tolist() == pytest.approx(score(numbers, y, method).tolist())


@pytest.mark.parametrize("method", ["anova", "chi2", "pearson", "variance"])
@pytest.mark.parametrize("classes", [2, 20, None])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_block_scores_equal_column_scores(method, classes, convert):
    rng = np.random.default_rng(0)
    y = rng.integers(classes or 1000, size=200).astype(float)
    x = rng.lognormal(size=200) + y / y.max()
    X = np.column_stack([x, x + 1e9, x * 1e-170, x * 1e140, -x, y, 0 * x, 0 * x + 0.1, np.where(x > 3, np.nan, x)])
    if method == "chi2" and not classes:
        with pytest.raises(UsageError, match="needs classes"):
            score(convert(X), y, method)
        return
    expected = score_columns(
        ColumnSource(9, lambda index: Variable(X[:, index])), Variable(y, nominal=bool(classes)), method
    )
    actual = score(convert(X), y, method, task="classification" if classes else "regression")
    np.testing.assert_allclose(actual, expected.values, rtol=1e-8)
    assert actual.attrs["constant"] == ["x6", "x7"]


def test_declarations_change_parsing():
    rng = np.random.default_rng(0)
    code = rng.integers(4, size=200)
    y = np.array([0.0, 5, 5, 0])[code] + rng.normal(size=200)
    X = pd.DataFrame({"code": code, "size": np.array(["p", "z", "m", "a"])[code], "y2": np.where(code, y, 777)})
    assert score(X, y, "anova", roles={"code": "nominal"})["code"] == pytest.approx(score(X, y, "anova")["size"])
    assert score(X, code, "spearman", roles={"size": ["p", "z", "m", "a"]})["size"] == pytest.approx(1)
    assert score(X, y, "pearson", missing={"y2": 777})["y2"] == pytest.approx(1)
    assert score(X, y, "pearson", roles={"code": "identifier"}).attrs["notes"]["code"].endswith("an identifier")


def test_rows_with_missing_target_are_ignored():
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    expected = abs(stats.pearsonr(x[9:], y[9:]).statistic)
    y[:9] = np.nan
    assert score(x[:, None], y, "pearson").iloc[0] == pytest.approx(expected)


def test_select_by_count_or_threshold(mixed):
    X, y = mixed
    X = X[["noise", "same", "grade", "price", "key"]]
    assert select(X, y, "pearson", count=1) == ["price"]
    assert select(X, y, "pearson", count=9) == ["price", "grade", "noise"]
    assert select(X, y, "pearson", threshold=0.5) == ["price", "grade"]
    assert set(select(X, y, "correlations")) == {"price", "grade"}
    assert select(X, y, "correlations", thresholds=(0.1, 0.1, 0.99)) == []
    assert select(X, method="variance", threshold=1) == ["price", "noise"]


def test_invalid_arguments_name_cause(mixed):
    X, y = mixed
    with pytest.raises(DataError, match="differ in length"):
        score(X, y[1:])
    with pytest.raises(DataError, match="numeric target"):
        score(X, y, task="regression")
    with pytest.raises(UsageError, match="needs a target"):
        score(X)
    with pytest.raises(UsageError, match="did you mean 'amount'"):
        score(X, y, roles={"amont": "nominal"})
    with pytest.raises(UsageError, match="at least 1"):
        select(X, y, "anova", count=0)


@pytest.mark.slow
def test_chart_sorts_columns_and_escapes_names(tmp_path):
    y = np.arange(40) % 2
    X = pd.DataFrame({"noise": np.arange(40) % 7, r"$\nosuch{$": y, "esc\x1b": np.arange(40) % 4})
    figure = dependence.chart(score(X, y, "anova"), kept=["noise"])
    figure.savefig(tmp_path / "chart.svg")  # mathtext would raise here
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == [r"$\nosuch{$", r"esc\x1b", "noise"]


def test_columns_are_parsed_by_base_rules():
    rng = np.random.default_rng(0)
    code = rng.integers(4, size=200)
    y = np.array([0.0, 5, 5, 0])[code] + rng.normal(size=200)
    X = pd.DataFrame({"customer_id": np.argsort(np.argsort(y)), "zip_code": 1000 + code, "y2": np.where(code, y, -999)})
    scores = score(X, y, "anova")
    assert scores.attrs["notes"] == {"customer_id": "not scored: it is an identifier"}
    pd.testing.assert_series_equal(scores, score(X, y, "anova", roles=prepwise.advise(X, y, "linear").roles))
    assert scores["zip_code"] == pytest.approx(
        stats.f_oneway(*(y[code == category] for category in range(4))).statistic
    )
    assert score(X, y, "pearson")["y2"] == pytest.approx(1)
    for matrix in X.to_numpy(), sparse.csr_array(X):
        assert score(matrix, y, "anova", roles={1: "nominal"})["x1"] == pytest.approx(scores["zip_code"])
    assert score(X[["customer_id"]], y).isna().all()


def test_ordinal_text_target_supports_correlation():
    rank = np.arange(60) % 3
    for y in (words := np.array(["low", "medium", "high"])[rank]), pd.Series(words), pl.Series(words), list(words):
        assert score(rank[:, None], y, "spearman").iloc[0] == pytest.approx(1)


def test_sentinel_is_detected_in_wide_frame():
    wide = pd.DataFrame(np.random.default_rng(0).uniform(20, 80, size=(200, 300))).add_prefix("x")
    y = wide["x0"].copy()
    wide.loc[::10, "x0"] = -999.0
    assert [score(table, y, "pearson")["x0"] for table in (wide.iloc[:, :3], wide)] == pytest.approx([1, 1])
