"""Keys and times as people write them, and the errors and warnings about related tables."""

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise import Related
from prepwise.data.tables import as_table
from prepwise.errors import DataError, PrepwiseWarning, UsageError
from prepwise.relational.keys import KeyIndex
from tests.relational.shop import make_related, make_shop

X, y, ORDERS, STORES = make_shop()


def find_keys(related_keys, main_keys):
    related, main = as_table(pd.DataFrame(related_keys)), as_table(pd.DataFrame(main_keys))
    index = KeyIndex([related.get_column(name) for name in related.names])
    codes = index.find_codes(main, main.names).tolist()
    single_rows = map(as_table, pd.DataFrame(main_keys).to_dict("records"))
    assert [index.find_codes(row, row.names).item() for row in single_rows] == codes
    return codes


@pytest.mark.parametrize(
    ("related_keys", "main_keys", "expected"),
    [
        ([7, 8], [8.0, 7.0, np.nan, 7.5], [1, 0, -1, -1]),
        ([7.0, 8.0], ["8", " 7 ", "7.0", "007"], [1, 0, 0, -1]),
        (["007", "7"], [7], [1]),
        (["a", None, "", "nan"], ["a", "A", None, "", "nan"], [0, -1, -1, -1, -1]),
        ([2**60, 2**60 + 1], [str(2**60 + 1)], [1]),
        (pd.array([7, None], "Int64"), pd.Categorical([None, "7"]), [-1, 0]),
        (pd.to_datetime(["2024-05-01", "2024-05-02"]), ["2024-05-02", "2024-05-01T00:00:00"], [1, 0]),
    ],
)
def test_keys_match_by_value(related_keys, main_keys, expected):
    assert find_keys({"key": related_keys}, {"key": main_keys}) == expected


def test_composite_key_needs_every_part():
    related_keys = {"a": ["1", "11", "1"], "b": ["11", "1", None]}
    assert find_keys(related_keys, {"a": [11, 1, 1, 11], "b": [1, 11, None, 11]}) == [1, 0, -1, -1]


def count_visible_rows(related_times, main_times, **options):
    """Fit on `main_times`, and return the number of related rows that each of them sees."""
    main = pd.DataFrame({"key": 1, "time": main_times})
    related = {"events": Related(pd.DataFrame({"key": 1, "at": related_times}), on="key", time="at", **options)}
    advice = prepwise.advise(
        main, np.arange(len(main)) + 0.5, "tree", rules="base", time="time", related=related, exclude="events.at"
    )
    return (
        prepwise.freeze(advice.preprocessor().fit(main, np.arange(len(main)))).to_frame(main)["count(events)"].tolist()
    )


DAYS = ["2024-03-01", "2024-03-02", "2024-03-03"]
NOONS = [f"{day} 12:00" for day in DAYS]
NEW_YORK_EVENINGS = pd.to_datetime([f"{day} 22:00" for day in DAYS]).tz_localize("America/New_York")


@pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
@pytest.mark.parametrize(
    ("related_times", "main_times", "options", "expected"),
    [
        (DAYS, DAYS, {}, [0, 1, 2]),
        (DAYS, NOONS, {}, [0, 1, 2]),
        (NOONS, NOONS, {}, [0, 1, 2]),
        (NOONS, [f"{day} 12:01" for day in DAYS], {}, [1, 2, 3]),
        (DAYS, NOONS, {"delay": "1D"}, [0, 0, 1]),
        (DAYS, NEW_YORK_EVENINGS, {}, [0, 1, 2]),
        (pd.to_datetime(DAYS).tz_localize("UTC") + pd.Timedelta("28h"), NEW_YORK_EVENINGS, {}, [0, 1, 2]),
        ([20240301, 20240302, 20240303], NOONS, {}, [0, 1, 2]),
        ([20240229, 20240301, 20240302], [20240301, 20240302, 20240303], {"delay": "1D"}, [0, 1, 2]),
        ([1.7e9, 1.7e9 + 60, 1.7e9 + 120], [1.7e9 + 60, 1.7e9 + 120, 1.7e9 + 180], {"delay": "1min"}, [0, 1, 2]),
        ([1, 2, 3], [2, 3, 4], {"delay": 1}, [0, 1, 2]),
    ],
)
def test_row_sees_only_earlier_rows(related_times, main_times, options, expected):
    assert count_visible_rows(related_times, main_times, **options) == expected


def advise(related, **options):
    return prepwise.advise(X, y, "linear", related=related, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either on= or both"),
        ({"on": "a", "left_on": "a"}, "either on= or both"),
        ({"left_on": ["a", "b"], "right_on": "a"}, "same number of columns"),
        ({"on": "a", "delay": "1D"}, "also needs time="),
        ({"on": "a", "time": "b", "delay": "-1D"}, "non-negative duration"),
        ({"on": "a", "time": "b", "delay": "soon"}, "delay='soon'"),
    ],
)
def test_related_rejects_invalid_arguments(arguments, message):
    with pytest.raises(UsageError, match=message):
        Related(ORDERS, **arguments)


@pytest.mark.parametrize(
    ("related", "options", "message"),
    [
        ({"orders": ORDERS}, {}, "must be prepwise.Related"),
        ({"orders": Related(ORDERS, on="customer")}, {}, "related table 'orders'.*did you mean 'customer_id'"),
        ({"orders": Related(ORDERS, on="customer_id", time="ordered_at")}, {}, "main table needs time="),
        ({"orders": Related(ORDERS, on="customer_id", time="ordered_at", delay=14)}, {"time": "cutoff"}, "'14D'"),
        ({"orders": Related(ORDERS, on="customer_id", time="amount")}, {"time": "cutoff"}, "time='amount'"),
        ({"orders": Related(ORDERS, left_on="customer_id", right_on="channel")}, {}, "no key .* matches"),
        (make_related(ORDERS, STORES), {"time": "cutoff", "portable": True}, "portable"),
        (make_related(ORDERS, STORES), {"time": "cutoff", "monotone": {"orders.amount": "increasing"}}, "monotone"),
        (make_related(ORDERS, STORES), {"time": "cutoff", "rules": "default@0.2.0"}, "installed base pack"),
    ],
)
def test_advise_rejects_invalid_relation(related, options, message):
    with pytest.raises(prepwise.PrepwiseError, match=message):
        advise(related, **options)


@pytest.mark.parametrize("key", ["customer_id", "store"])
@pytest.mark.parametrize("target", [y, (y > y.median()).rename("is_large")], ids=["regression", "classification"])
def test_untimed_table_with_target_is_an_error(key, target):
    related = {"outcomes": Related(X[[key]].assign(outcome=target), on=key)}
    with pytest.raises(DataError, match=r"outcomes\.outcome.*seems to hold the target"):
        prepwise.advise(X, target, "linear", related=related)
    assert prepwise.advise(X, target, "linear", related=related, exclude="outcomes.outcome").plan.relations


def test_time_that_precedes_own_outcome_emits_warning():
    outcomes = X[["customer_id"]].assign(signed_at=X["cutoff"] - pd.Timedelta("3D"), outcome=y)
    advice = advise({"outcomes": Related(outcomes, on="customer_id", time="signed_at")}, time="cutoff")
    assert [finding.column for finding in advice.findings if finding.kind == "leak"] == ["outcomes.outcome"]


def test_untimed_dates_and_few_matches_emit_warnings():
    related = {
        "orders": Related(ORDERS, on="customer_id"),
        "stores": Related(STORES[:1], left_on="store", right_on="id"),
    }
    warnings = {finding.column: finding.kind for finding in advise(related).findings if finding.severity == "warning"}
    assert warnings == {"orders.ordered_at": "untimed", "stores.id": "few_matches"}


def test_serving_reports_duplicate_keys_stale_history_and_few_matches():
    fitted = advise(make_related(ORDERS, STORES), time="cutoff").pipeline().fit(X, y)
    with pytest.raises(DataError, match=r"'stores' is a lookup.*duplicate rows for 2 key"):
        prepwise.with_related(fitted, stores=pd.concat([STORES, STORES[:2]])).predict(X)
    with pytest.warns(PrepwiseWarning, match="'orders': its history ends"):
        fitted.predict(X.head(1).assign(cutoff=pd.Timestamp("2025-01-01")))
    with pytest.warns(PrepwiseWarning, match="'orders': only 0% of the rows match"):
        assert len(fitted.predict(X.assign(customer_id=X["customer_id"] + 10_000))) == len(X)


def test_table_joined_twice_gives_difference():
    rng = np.random.default_rng(0)
    strength = rng.normal(size=40)
    results = pd.DataFrame({"player": np.arange(40).repeat(5), "score": strength.repeat(5)})
    matches = pd.DataFrame({"home": rng.integers(40, size=500), "away": rng.integers(40, size=500)})
    target = strength[matches["home"]] > strength[matches["away"]]
    related = {side: Related(results, left_on=side, right_on="player") for side in matches}
    steps = prepwise.advise(matches, target, "boosting", related=related, exclude=list(matches)).preprocessor()
    frozen = prepwise.freeze(steps.fit(matches, target))
    assert ("home.score", "away.score") in frozen.lineage
