"""Parsing conventions are fixed in `fit`, and a batch that deviates from the training data emits a warning."""

import warnings
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.errors import DataError, PrepwiseWarning

pytestmark = pytest.mark.filterwarnings("error::prepwise.errors.PrepwiseWarning")
ROW_COUNT = 300
rng = np.random.default_rng(0)
TIMESTAMPS = pd.Timestamp("2022-01-01", tz="UTC") + pd.to_timedelta(rng.integers(24 * 700, size=ROW_COUNT), "h")
SYDNEY = TIMESTAMPS.tz_convert("Australia/Sydney")
UNIX_SECONDS = TIMESTAMPS.as_unit("s").astype("int64")


def advise_column(column_values, name="x", **options):
    X, y = pd.DataFrame({name: column_values}), np.random.default_rng(1).normal(size=len(column_values))
    return prepwise.advise(X, y, "tree", rules="base", **options), X, y


def fit_column_transform(column_values, name="x", **options):
    """Fit on one column, round-trip through JSON, and return a function from new values to a frame of features."""
    advice, X, y = advise_column(column_values, name, **options)
    with warnings.catch_warnings(action="ignore"):
        frozen = prepwise.Frozen.from_json(prepwise.freeze(advice.preprocessor().fit(X, y)).to_json())
    return lambda new_values=column_values: pd.DataFrame(
        frozen.transform(pd.DataFrame({name: new_values})), columns=frozen.feature_names
    )


def collect_warnings(column_values, name="x", **options):
    other, y = np.random.default_rng(1).normal(size=(2, len(column_values)))
    advice = prepwise.advise(pd.DataFrame({name: column_values, "other": other}), y, "tree", **options)
    return " ".join(str(finding) for finding in advice.findings if finding.severity == "warning")


def is_perfectly_correlated(feature, values):
    return np.corrcoef(feature, np.asarray(values, float))[0, 1] == pytest.approx(1)


@pytest.mark.parametrize(
    "training_values", [SYDNEY, SYDNEY.astype(str), pd.Categorical(SYDNEY), SYDNEY.to_pydatetime()]
)
def test_calendar_features_use_training_time_zone(training_values):
    transform = fit_column_transform(training_values)
    assert is_perfectly_correlated(transform()["x_hour"], SYDNEY.hour) and is_perfectly_correlated(
        transform()["x_weekday"], SYDNEY.day_of_week
    )
    for serving_values in (TIMESTAMPS, TIMESTAMPS.tz_convert("America/Lima").astype(str), SYDNEY.tz_localize(None)):
        np.testing.assert_allclose(transform(serving_values)["x_hour"], transform()["x_hour"])
        np.testing.assert_allclose(transform(serving_values[:1]), transform()[:1])


def test_mixed_time_zones_preserve_local_times():
    zones = rng.choice(["Asia/Tokyo", "Europe/Rome", "America/Lima"], ROW_COUNT)
    local = [timestamp.tz_convert(zone) for timestamp, zone in zip(TIMESTAMPS, zones, strict=True)]
    transform = fit_column_transform(list(map(str, local)))
    assert is_perfectly_correlated(
        transform()["x_hour"], [timestamp.hour for timestamp in local]
    ) and is_perfectly_correlated(transform()["x_time"], UNIX_SECONDS)
    np.testing.assert_allclose(transform(local[:1]), transform()[:1])


@pytest.mark.parametrize(
    ("name", "column_values", "options"),
    [
        ("created_at", UNIX_SECONDS, {}),
        ("ts", UNIX_SECONDS * 1000, {}),
        ("timestamp", UNIX_SECONDS.astype(str), {}),
        ("x", UNIX_SECONDS, {"roles": {"x": "datetime"}}),
        ("order_date", UNIX_SECONDS / 86_400 + 25_569, {}),
        ("x", TIMESTAMPS.strftime("%Y%m%d%H%M%S").astype(int), {}),
        ("x", TIMESTAMPS.strftime("%Y%m%d %H:%M:%S"), {}),
    ],
)
def test_epoch_numbers_are_parsed_as_dates(name, column_values, options):
    transform = fit_column_transform(column_values, name, **options)
    assert is_perfectly_correlated(transform()[f"{name}_month"], TIMESTAMPS.month) and is_perfectly_correlated(
        transform()[f"{name}_hour"], TIMESTAMPS.hour
    )
    np.testing.assert_allclose(transform(TIMESTAMPS.astype(str)), transform(), atol=1e-6)


def test_dates_in_numeric_column_raise_error():
    with pytest.raises(DataError, match="'x' contains dates"):
        fit_column_transform(rng.integers(44_000, 45_000, ROW_COUNT))(TIMESTAMPS)


def test_century_window_is_fixed_in_fit():
    birth_dates = pd.Timestamp("1945-01-01") + pd.to_timedelta(rng.integers(365 * 55, size=ROW_COUNT), "D")
    transform = fit_column_transform(formatted_dates := birth_dates.strftime("%m/%d/%y"))
    assert is_perfectly_correlated(transform()["x_time"], birth_dates.astype("int64"))
    np.testing.assert_allclose(transform(["01/13/05"]), transform([pd.Timestamp("2005-01-13")]))
    assert "century" in collect_warnings(formatted_dates)
    assert not collect_warnings(TIMESTAMPS.strftime("%m/%d/%y"))


@pytest.mark.parametrize(
    "column_values",
    [
        pd.period_range("2020-01-06", periods=ROW_COUNT, freq="W"),
        np.uint64(2**63) + rng.integers(1000, size=ROW_COUNT).astype("u8"),
        [f"{number}ms" if number < 1000 else f"{number / 1000}s" for number in rng.integers(100, 3000, ROW_COUNT)],
        [
            f"{number // 3600}:{number // 60 % 60:02}:{number % 60:02}".removeprefix("0:")
            for number in rng.integers(2100, 5100, ROW_COUNT)
        ],
        [f"{number:,}".replace(",", ".") for number in rng.integers(500, 2_000_000, ROW_COUNT)],
    ],
)
def test_single_row_matches_batch_transform(column_values):
    transform = fit_column_transform(column_values)
    assert transform().iloc[:, 0].nunique() > ROW_COUNT / 2
    np.testing.assert_allclose(
        pd.concat([transform(column_values[index : index + 1]) for index in range(12)]), transform()[:12]
    )


def test_other_columns_disambiguate_thousands_separator():
    X = pd.DataFrame({"price": ["12,5", "3,75", "8,1"] * 9, "sold": ["1.234", "987", "2.500"] * 9})
    advice = prepwise.advise(X, np.arange(27.0) % 5, "tree", rules="base", roles={"sold": "numeric"})
    assert advice.preprocessor().fit_transform(X)[:2].tolist() == [[12.5, 1234], [3.75, 987]]


def test_numbers_served_for_ambiguous_strings_emit_warning():
    transform = fit_column_transform(["1.1", "1.10", "1.20", "1.9.1"] * 9, roles={"x": "nominal"})
    assert transform([1.2]).equals(transform(["1.20"]))
    with pytest.warns(PrepwiseWarning, match=r"'x'.*'1.1', '1.10'"):
        transform([1.1])
    with pytest.warns(PrepwiseWarning, match="was parsed as 850"):
        fit_column_transform(["850.000", "1.250.000", "900"] * 9)([850.0])


def test_sentinel_is_masked_only_if_seen_in_training():
    amounts = rng.uniform(1, 200, ROW_COUNT)
    with pytest.warns(PrepwiseWarning, match="999 is read as a number"):
        assert fit_column_transform(amounts)([999.0])["x"][0] == 999
    transform = fit_column_transform(np.append(amounts, [-200] * 40))
    assert transform([-200.0]).equals(transform([np.nan]))


def test_unseen_case_variant_maps_to_most_frequent_variant():
    transform = fit_column_transform(["aa"] * 30 + ["AA"] * 10 + ["Aa"] * 10)
    assert len(transform().drop_duplicates()) == 3
    assert transform([" aA"]).equals(transform(["aa"]))
    assert fit_column_transform(["A", "a", "b"] * 9, roles={"x": ["a", "A", "b"]})(["a", "A", "B"])["x"].tolist() == [
        1,
        2,
        3,
    ]


@pytest.mark.parametrize("format_tags", [", ".join, "|".join, "/".join, list, lambda tags: str(list(map(str, tags)))])
def test_each_tag_becomes_indicator_feature(format_tags):
    tags, has_tag = np.array(["ash", "elm", "red oak", "yew", "fir"]), rng.random((ROW_COUNT, 5)) < 0.4
    transform = fit_column_transform([format_tags(tags[row].tolist()) for row in has_tag])
    np.testing.assert_array_equal(transform()[[f"x={tag}" for tag in tags]], has_tag)
    assert transform([format_tags(["teak", "yew"])]).sum(axis=None, numeric_only=True).sum() == 1


def test_comma_separated_choices_are_not_parsed_as_decimals():
    column_values = [",".join(map(str, sorted(set(pair)))) for pair in rng.integers(1, 7, (ROW_COUNT, 2))]
    assert fit_column_transform(column_values)()["x=3"].tolist() == ["3" in value for value in column_values]
    assert "comma" in collect_warnings(column_values)
    assert list(fit_column_transform(column_values, formats={"x": "decimal_comma"})()) == ["x"]
    assert list(
        fit_column_transform([f"{number:g}".replace(".", ",") for number in rng.uniform(1, 7, ROW_COUNT).round(1)])()
    ) == ["x"]


@pytest.mark.parametrize("pair_format", ["({}, {})", "{},{}", "POINT ({} {})", "[{}; {}]"])
def test_coordinate_pair_gives_two_features(pair_format):
    coordinates = rng.uniform(-70, 70, (ROW_COUNT, 2)).round(5)
    np.testing.assert_allclose(
        fit_column_transform([pair_format.format(*point) for point in coordinates])(), coordinates
    )


def test_number_lists_give_aggregate_features():
    lists = [rng.integers(90, size=size).tolist() for size in rng.integers(1, 6, ROW_COUNT)]
    features = fit_column_transform(lists)()
    assert features["x_sum"].tolist() == list(map(sum, lists))
    assert features["x_count"].tolist() == list(map(len, lists))


@pytest.mark.parametrize("name", ["time_on_site", "months_in_job", "visits_store"])
def test_column_name_alone_does_not_make_numbers_nominal(name):
    assert advise_column(rng.integers(5, 70, ROW_COUNT), name)[0].roles[name] == "numeric"


@pytest.mark.parametrize(
    ("column_values", "cause"),
    [
        ([f"INV-{number}" for number in range(ROW_COUNT)], "dropped"),
        ([f"{number} {'cups' if number % 30 else 'jars'}" for number in range(ROW_COUNT)], "units"),
        ([*map(str, rng.uniform(1, 9, ROW_COUNT)), "<1"], "bound"),
        ([f"{number % 20}:{number % 60:02}" + ":30" * (number % 2) for number in range(ROW_COUNT)], "minutes"),
    ],
)
def test_ambiguous_parsing_is_reported_as_warning(column_values, cause):
    assert cause in collect_warnings(column_values)


@pytest.mark.parametrize(
    "column_values", [rng.uniform(5, 30, ROW_COUNT), rng.choice(["a", "b", "c"], ROW_COUNT), TIMESTAMPS]
)
def test_all_missing_batch_emits_warning(column_values):
    with pytest.warns(PrepwiseWarning, match="'x': 100% of the values are missing or empty"):
        fit_column_transform(column_values)([None] * 30)
    fit_column_transform(column_values)([None])
    fit_column_transform(pd.Series(column_values).where(np.arange(ROW_COUNT) % 2 == 0))([None] * 30)


def test_out_of_range_batch_emits_warning_unless_later_in_time():
    rates = rng.uniform(5, 30, ROW_COUNT)
    with pytest.warns(PrepwiseWarning, match="outside the training range"):
        fit_column_transform(rates)(rates / 100)
    with pytest.warns(PrepwiseWarning, match="before the training range"):
        fit_column_transform(TIMESTAMPS)(TIMESTAMPS - pd.Timedelta(days=9000))
    fit_column_transform(TIMESTAMPS)(TIMESTAMPS + pd.Timedelta(days=900))
    fit_column_transform(rng.integers(2015, 2020, ROW_COUNT))([2021] * 30)
    fit_column_transform(rates, time="x")(rates + 30)


def test_named_tables_are_matched_by_column_name():
    dask = pytest.importorskip("dask.dataframe")
    X = pd.DataFrame(rng.normal(size=(40, 2)), columns=["a", "b"])
    named, unnamed = (prepwise.AdvisedRegressor("linear").fit(table, X.a**3 - X.b) for table in (X, X.to_numpy()))
    swapped = X[["b", "a"]]
    for table in (dask.from_pandas(swapped, npartitions=2), [namedtuple("Row", "b a")(*row) for row in swapped.values]):
        np.testing.assert_allclose(named.predict(table), named.predict(X))
    np.testing.assert_allclose(unnamed.predict(swapped.set_axis([1, 0], axis=1)), named.predict(X))
    with pytest.raises(DataError, match="column names"):
        unnamed.predict(swapped)


@pytest.mark.parametrize(("name", "min_key"), [("patient_id", 1000), ("card", 4 * 10**15)])
def test_profile_contains_no_identifier_values(name, min_key):
    keys = rng.integers(min_key, 2 * min_key, 40) | 1
    facts = prepwise.profile(pd.DataFrame({name: keys}), np.arange(40)).columns[name]
    derived = round(facts["column.range"] / facts["column.relative_range"])
    assert set(keys.tolist()).isdisjoint([*facts.values(), derived])


@pytest.mark.parametrize("options", [{"roles": {"pay": "identifier"}}, {"exclude": ["pay"]}, {"groups": "pay"}])
def test_log_contains_no_values_of_private_column(tmp_path, options):
    X = pd.DataFrame({"pay": rng.integers(10_000, 90_000, 60) | 1, "x": rng.normal(size=60)})
    advice = prepwise.advise(X, X.x, "linear", log=tmp_path / "log", **options)
    stored = (tmp_path / "log").read_text() + advice.profile.to_json()
    assert not [value for value in (X.pay.min(), X.pay.max()) if f"{value}.0" in stored]
    assert not collect_warnings([f"INV-{number}" for number in range(ROW_COUNT)], "pay", **options)
