import numpy as np
import pandas as pd
import pytest

import prepwise


@pytest.fixture
def people():
    rng, row_count = np.random.default_rng(0), 800
    woman, age = rng.random(row_count) < 0.5, rng.integers(18, 80, row_count)
    origin = rng.choice(["a", "b", "c", "d"], row_count, p=[0.4, 0.3, 0.22, 0.08])
    X = pd.DataFrame(
        {
            "sex": np.where(woman, "f", "m"),
            "age": age,
            "origin": origin,
            "height": rng.normal(178 - 13 * woman, 6),
            "first_name": [
                f"{'fm'[not is_woman]}{'abcdefghij'[rng.integers(10)] * rng.integers(1, 9)}" for is_woman in woman
            ],
            "born": (
                pd.Timestamp("2020-01-01") - pd.to_timedelta(age * 365 + rng.integers(365, size=row_count), "D")
            ).astype(str),
            "language": np.where(origin == "d", "rare", rng.choice(["one", "other"], row_count)),
            "shop": [f"s{shop_id}" for shop_id in rng.integers(250, size=row_count)],
            "noise": rng.normal(size=row_count),
        }
    )
    return X, rng.normal(size=row_count)


def get_proxies(advice):
    proxy_columns = [finding.column for finding in advice.findings if finding.kind == "stand_in"]
    return {name: advice.profile.columns[name]["column.stands_in_for"] for name in proxy_columns}


def test_advise_detects_each_kind_of_proxy_without_false_positives(people):
    advice = prepwise.advise(*people, "linear", exclude=["sex", "age"], roles={"origin": "excluded"})
    assert get_proxies(advice) == {"height": "sex", "first_name": "sex", "born": "age", "language": "origin"}
    assert not get_proxies(prepwise.advise(*people, "linear"))


def test_column_determined_by_high_cardinality_excluded_column_is_proxy(people):
    X, y = people
    shop_id = X["shop"].str[1:].astype(int)
    X = X.assign(latitude=shop_id / 50 + X["noise"] / 9, coast=np.where(shop_id < 60, "yes", "no"))
    assert get_proxies(prepwise.advise(X, y, "linear", exclude="shop")) == {"latitude": "shop", "coast": "shop"}


@pytest.mark.parametrize("row_count", [8, 40, 200])
def test_independent_columns_are_not_proxies(row_count):
    rng = np.random.default_rng(row_count)
    X = pd.DataFrame({f"c{index}": rng.integers(2 + index, size=row_count) for index in range(60)})
    X["empty"], X["same"] = np.nan, "x"
    assert not get_proxies(
        prepwise.advise(X, rng.normal(size=row_count), "linear", exclude=["c0", "c30", "empty", "same"])
    )


def test_profile_without_rows_detects_duplicate_and_correlated_proxies(people):
    X, y = people
    profile = prepwise.profile(X.assign(gender=X["sex"], months=X["age"] * 12 + X["noise"]), y)
    proxies = get_proxies(prepwise.Advisor().advise(profile, "linear", exclude=["gender", "age"]))
    assert proxies == {"sex": "gender", "months": "age"}


def test_excluded_column_has_no_stored_values_and_no_findings(people, tmp_path):
    X, y = people
    X = X[["noise", "shop"]].assign(
        salary=np.r_[-99999, 7654321.5, 4321.5 + np.arange(798) % 97],
        diagnosis=pd.Categorical(np.tile(["secret mild", "secret grave"], 400), ordered=True),
        weight=[f"{index % 90 + 1} {'kg' if index % 2 else 'apples'}" for index in range(800)],
        leak=y,
    )
    excluded = ["salary", "diagnosis", "weight", "leak"]
    advice = prepwise.advise(X, y, "linear", exclude=excluded, missing={"salary": 4321.5}, log=tmp_path / "log")
    assert not [finding for finding in advice.findings if finding.column in excluded]
    texts = [advice.profile.to_json(), advice.to_json(), advice.to_code(), (tmp_path / "log").read_text()]
    for text in [*texts, advice.to_html(data=(X, y)), str(advice.explain(depth="full"))]:
        assert not [
            fragment for fragment in ("secret", "7654", "7.654", "7,654", "4321", "4,32", "99999,") if fragment in text
        ]
    assert not {"column.mean", "column.variance", "column.min"} & advice.profile.columns["salary"].keys()


@pytest.mark.parametrize(
    "options",
    [
        {"drop": ["sex"]},
        {"ignore_columns": ["sex"]},
        {"excluded": ["sex"]},
        {"roles": {"sex": "drop"}},
        {"roles": {"sex": "ignore"}},
        {"roles": {"sex": "exclude"}},
        {"roles": {"sex": None}},
        {"overrides": {"sex": "drop"}},
        {"overrides": {"sex": {"drop": True}}},
        {"overrides": {"sex": {"encode": "drop"}}},
        {"overrides": {"sex": {"parse": "ignore"}}},
    ],
    ids=str,
)
def test_invalid_drop_option_suggests_exclude(people, options):
    with pytest.raises((TypeError, prepwise.PrepwiseError), match="exclude="):
        prepwise.advise(*people, "linear", **options)
    with pytest.raises((TypeError, prepwise.PrepwiseError), match="exclude="):
        prepwise.AdvisedRegressor(**options).fit(*people)
