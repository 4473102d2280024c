import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from prepwise import Profile, profile
from prepwise.errors import FormatError

rng = np.random.default_rng(0)


def compute_facts(values, **declared):
    facts = profile(pd.DataFrame({"x": values}), np.arange(len(values)) % 2, **declared).columns["x"]
    return {name.removeprefix("column."): value for name, value in facts.items()}


@pytest.mark.parametrize("row_count", [50, 70_000])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-100, 0), (1e100, 0), (1, 1e9)])
def test_moments_match_scipy_at_any_scale_and_offset(row_count, scale, offset):
    x = rng.lognormal(size=row_count)
    facts = compute_facts(np.append(x * scale + offset, [np.nan, np.inf]))
    assert facts["skewness"] == pytest.approx(stats.skew(x), rel=1e-5)
    assert facts["kurtosis"] == pytest.approx(stats.kurtosis(x), rel=1e-5)
    assert facts["variance"] / scale**2 == pytest.approx(x.var(), rel=1e-5)
    assert facts["missing_share"] == 2 / (row_count + 2)


def test_profile_computes_counts_and_fractions():
    facts = compute_facts([0, 0, 0, 0, 0, 1, 2, 2, 3, 100])
    expected = {"distinct": 5, "rare_levels": 4, "zero_share": 0.5, "outlier_share": 0.1, "range": 100, "whole": True}
    assert {name: facts[name] for name in expected} == expected
    assert facts["sign"] == "nonnegative"


def test_min_and_present_count_use_all_rows():
    x = rng.uniform(1, 2, 300_000)
    x[123_457], x[5] = -1, np.nan
    facts = compute_facts(x)
    assert (facts["min"], facts["present"]) == (-1, 299_999)


def test_numeric_facts_exclude_missing_tokens_and_sentinels():
    facts = compute_facts(["1", "2.5", "?", "n/a", "-999", "4", "3"] * 2, missing={"x": [4]})
    assert (facts["min"], facts["max"], facts["sentinel"], facts["missing_share"]) == (1, 3, -999, 4 / 7)


def test_sparse_facts_equal_dense_facts():
    dense = rng.exponential(size=(80, 3)) * (rng.random((80, 3)) < 0.3)
    y = np.arange(80) % 2
    for name, facts in profile(sparse.csr_array(dense), y).columns.items():
        expected = profile(dense, y).columns[name]
        assert facts == pytest.approx({fact: expected[fact] for fact in facts})


def test_profile_contains_no_string_values(customers):
    X, y = customers
    assert "Ashford" in set(X.city)
    assert "ashford" not in profile(X, y).to_json().lower()


def test_from_json_rejects_fact_of_wrong_type(customers):
    profile_json = profile(*customers).to_json().replace('"column.min": 18.0', '"column.min": "young"')
    with pytest.raises(FormatError, match=r"column\.min must be a finite number, got 'young'"):
        Profile.from_json(profile_json)


def test_sparse_facts_handle_empty_full_negative_and_missing_columns():
    dense = np.array([[0, 2, -1, np.nan, np.inf, 0], [0, 2, 0, np.nan, 1.5, 0], [0, 3, -1, np.nan, 0, 0]] * 4)
    y = np.arange(12) % 2
    expected = profile(dense, y).columns
    for name, facts in profile(sparse.csr_array(dense), y).columns.items():
        common_names = facts.keys() & expected[name].keys()
        assert {"column.distinct", "column.present", "column.missing_share"} <= common_names
        assert ("column.min" in facts) == ("column.min" in expected[name])
        assert {fact: facts[fact] for fact in common_names} == pytest.approx(
            {fact: expected[name][fact] for fact in common_names}
        )


def test_column_facts_do_not_depend_on_table_width():
    X = pd.DataFrame(rng.normal(size=(20, 210))).add_prefix("x")
    X = X.assign(x3=list("ab") * 10, x7=np.arange(20), x100=pd.date_range("2020", periods=20))
    y, selected_columns = np.arange(20) % 2, ["x2", "x3", "x4", "x7", "x100", "x209"]
    assert {name: profile(X, y).columns[name] for name in selected_columns} == profile(X[selected_columns], y).columns
