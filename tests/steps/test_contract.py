"""Contract tests: every step satisfies its catalogue entry in each of its slots."""

import pickle
from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor

import prepwise
from prepwise.core.plan import COLUMN_SLOTS, DROP, TARGET_SLOT, ColumnPlan, Plan
from prepwise.extend import register_function
from prepwise.steps.catalogue import CATALOGUE, make_step

ROWS = 300
rng = np.random.default_rng(0)
Z = rng.normal(size=(ROWS, 3))
SIGNAL = Z[:, 0] + Z[:, 1] ** 2 + Z[:, 0] * Z[:, 2] + rng.normal(0, 0.3, ROWS)
PARAMS = {"function": {"name": "contract"}}
PARSERS = {"numeric": "number", "binary": "flag", "datetime": "date", "nominal": "label"}
# The steps that aggregate a related table are tested in tests/relational.
ENTRIES = [entry for entry in CATALOGUE.values() if entry.name != DROP and "column.aggregated" not in entry.requires]
CASES = [(entry, slot) for entry in ENTRIES for slot in entry.slots]


def parametrize_steps(predicate=lambda entry, slot: slot != TARGET_SLOT):
    selected_cases = [(entry, slot) for entry, slot in CASES if predicate(entry, slot)]
    return pytest.mark.parametrize(
        ("entry", "slot"), selected_cases, ids=[f"{slot}={entry.name}" for entry, slot in selected_cases]
    )


def get_role(entry):
    return next(role for role in PARSERS if role in entry.roles)


def make_table(entry, needs=None):
    """Return a table that covers the full input domain that `entry` declares."""
    numbers = {"any": Z, "nonnegative": Z.clip(0), "positive": np.exp(Z)}[needs or entry.needs]
    values_by_role = {
        "numeric": numbers,
        "binary": np.where(Z > 0, "yes", "no"),
        "datetime": np.datetime64("2020-01-01", "s") + (Z * 3e7).astype("m8[s]"),
        "nominal": np.char.add("level ", (2 * Z).round().astype(str)),
    }
    return pd.DataFrame(values_by_role[get_role(entry)], columns=["a", "b", "c"])


def make_plan(entry, slot, parser=None):
    register_function("contract", np.cbrt)
    role, chain = get_role(entry), (make_step(entry.name, slot, PARAMS.get(entry.name, {})),)
    steps = {"parse": (make_step(parser or PARSERS[role], "parse", {}),)}
    if parser == "sparse":
        steps["impute"] = (make_step("zero", "impute", {}),)
    if role == "nominal":
        steps["encode"] = (make_step("codes", "encode", {}),)
    if slot in COLUMN_SLOTS:
        steps[slot] = (*chain, make_step("median", slot, {})) if entry.branch and slot == "impute" else chain
    return Plan(
        task=entry.task or "regression",
        columns=[ColumnPlan(name=name, role=role, steps=steps) for name in "abc"],
        table={} if slot in (*COLUMN_SLOTS, TARGET_SLOT) else {slot: chain},
        target=chain if slot == TARGET_SLOT else (),
    )


def fit_preprocessor(plan, X):
    y = SIGNAL > 1 if plan.task == "classification" else SIGNAL
    return clone(prepwise.build_pipeline(plan, "tree")[:-1]).fit(X, y)


def to_dense(block):
    return block.toarray() if sparse.issparse(block) else pd.DataFrame(block).astype(float).to_numpy()


@parametrize_steps()
def test_output_is_finite_named_and_reproducible(entry, slot):
    X = make_table(entry)
    pipeline = fit_preprocessor(make_plan(entry, slot), X)
    features = to_dense(pipeline.transform(X))
    names = pipeline.get_feature_names_out()
    assert X.equals(make_table(entry))
    assert np.isfinite(features).all()
    assert len(set(names)) == len(names) == features.shape[1] > 0
    np.testing.assert_allclose(to_dense(pipeline.transform(X[7:8]))[0], features[7], atol=1e-9)
    np.testing.assert_array_equal(to_dense(pickle.loads(pickle.dumps(pipeline)).transform(X)), features)
    np.testing.assert_array_equal(to_dense(fit_preprocessor(make_plan(entry, slot), X).transform(X)), features)


VALUE_STRATEGIES = {
    "numeric": st.floats(allow_nan=True) | st.floats(-3, 3) | st.sampled_from(["1.5", "", "?", "n/a", None]),
    "binary": st.sampled_from(["yes", "no", " YES", "maybe", None]),
    "datetime": st.none() | st.datetimes(datetime(1900, 1, 1), datetime(2200, 1, 1)).map(str),
    "nominal": st.none() | st.text(max_size=8) | st.integers(-7, 7).map(lambda level: f"level {level:.1f}"),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
@parametrize_steps(lambda entry, slot: slot != TARGET_SLOT and entry.name != "function")
def test_json_round_trip_preserves_features_and_rows_are_independent(entry, slot):
    pipeline = fit_preprocessor(make_plan(entry, slot), make_table(entry))
    frozen = prepwise.Frozen.from_json(prepwise.freeze(pipeline).to_json())
    assert frozen.feature_names == list(pipeline.get_feature_names_out())

    @settings(max_examples=6)
    @given(st.lists(st.tuples(*[VALUE_STRATEGIES[get_role(entry)]] * 3), min_size=1, max_size=8))
    def check_rows(rows):
        X = pd.DataFrame(rows, columns=list("abc"), dtype=object)
        batch_features = to_dense(frozen.transform(X))
        np.testing.assert_array_equal(batch_features, to_dense(pipeline.transform(X)))
        row_features = np.vstack([to_dense(frozen.transform(X[index : index + 1])) for index in range(len(X))])
        np.testing.assert_allclose(
            row_features, batch_features, rtol=1e-9, atol=1e-9 * np.nan_to_num(abs(batch_features)).max()
        )

    check_rows()


@pytest.mark.parametrize("entry", CATALOGUE.values(), ids=CATALOGUE)
def test_parameters_are_documented_and_defaults_are_valid(entry):
    if entry.shipped:
        assert entry.summary and entry.parameters.keys() == entry.params.keys()
        assert make_step(entry.name, entry.slots[0], entry.params).params == entry.params


@parametrize_steps(lambda entry, slot: slot != TARGET_SLOT and entry.shipped and not entry.learns_target)
def test_unsupervised_step_fits_without_target(entry, slot):
    plan, X = make_plan(entry, slot), make_table(entry)
    unsupervised = prepwise.build_pipeline(plan, "tree")[:-1].fit(X).transform(X)
    np.testing.assert_array_equal(to_dense(unsupervised), to_dense(fit_preprocessor(plan, X).transform(X)))


@parametrize_steps(lambda entry, slot: slot != TARGET_SLOT and get_role(entry) == "numeric" and entry.name != "rank")
def test_extreme_new_values_produce_finite_output(entry, slot):
    extreme_values = pd.DataFrame({key: [-1e300, -5.0, 0.0, 1e-300, 1e300] for key in "abc"})
    assert np.isfinite(
        to_dense(fit_preprocessor(make_plan(entry, slot), make_table(entry)).transform(extreme_values))
    ).all()


@parametrize_steps()
def test_step_accepts_missing_values_and_constant_columns(entry, slot):
    X = make_table(entry)
    X = X.assign(b=X.b.mask(Z[:, 2] > 1), c=X.c[0])
    features = to_dense(fit_preprocessor(make_plan(entry, slot), X).transform(X))
    assert np.isfinite(features[Z[:, 2] <= 1]).all() and not np.isinf(features).any()


@parametrize_steps(lambda entry, slot: slot != TARGET_SLOT and entry.gives != "signed")
def test_output_has_declared_sign(entry, slot):
    preserves_sign = entry.gives == "same_sign" or entry.branch
    X = make_table(entry, "nonnegative" if preserves_sign and entry.needs == "any" else None)
    assert to_dense(fit_preprocessor(make_plan(entry, slot), X).transform(X)).min() >= 0


@parametrize_steps(lambda entry, slot: entry.keeps_sparse)
def test_sparse_output_matches_dense_output(entry, slot):
    X, plan = make_table(entry, "nonnegative"), make_plan(entry, slot, parser="sparse")
    matrix = sparse.csr_matrix(X)
    features = fit_preprocessor(plan, matrix).transform(matrix)
    assert sparse.issparse(features)
    np.testing.assert_allclose(features.toarray(), to_dense(fit_preprocessor(make_plan(entry, slot), X).transform(X)))


@parametrize_steps(lambda entry, slot: slot != TARGET_SLOT and not entry.mixes)
def test_non_mixing_step_has_one_source_column_per_feature(entry, slot):
    X = make_table(entry)
    pipeline = fit_preprocessor(make_plan(entry, slot), X)
    parents = prepwise.freeze(pipeline).lineage
    changed = to_dense(pipeline.transform(X.assign(a=X.b))) != to_dense(pipeline.transform(X))
    assert all(len(sources) == 1 for sources in parents)
    assert {parents[index][0] for index in np.flatnonzero(changed.any(axis=0))} <= {"a"}


@parametrize_steps(lambda entry, slot: slot == TARGET_SLOT)
def test_target_step_predicts_in_original_units(entry, slot):
    X, y = make_table(entry), 1000 * np.exp(SIGNAL / 4)
    pipeline = prepwise.build_pipeline(make_plan(entry, slot), HistGradientBoostingRegressor(min_samples_leaf=2))
    assert pipeline.fit(X, y).score(X, y) > 0.8
