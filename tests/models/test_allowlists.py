"""Every parameter of an installed library is classified, and an unlisted setting voids the guarantees."""

import json
from inspect import signature
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators

import prepwise
from prepwise import AdvisedClassifier, AdvisedRegressor, PrepwiseError
from prepwise.adapters.exports.models import InverseTargetTransform, extract_linear_model
from prepwise.adapters.exports.verification import verify_export
from prepwise.models.allowlist import get_public_path
from prepwise.models.registry import BOOSTER_LIBRARIES, LIBRARIES, SKLEARN
from prepwise.models.trees import extract_tree_ensemble

pytestmark = pytest.mark.filterwarnings("ignore")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 2)), columns=["size", "age"])
Y = X["size"] + np.sin(4 * X["size"]) - X["age"] + RNG.normal(0, 0.3, 300)


def list_setting_names(function):
    parameters = signature(function).parameters.values()
    names = {parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD}
    return names - {"self", "X", "y"}


def list_unclassified(library, allowlist, names):
    return sorted(name for name in names if not allowlist.is_classified(library.resolve_alias(name)))


@pytest.mark.parametrize("library", LIBRARIES, ids=lambda library: library.name)
def test_every_parameter_and_fit_keyword_is_classified(library):
    pytest.importorskip(library.name)
    unclassified = {}
    for allowlist in library.allowlists:
        for path in allowlist.classes:
            estimator_class = resolve_name(path)
            assert get_public_path(estimator_class) == path
            names = list_setting_names(estimator_class.__init__) | list_setting_names(estimator_class.fit)
            unclassified[path] = list_unclassified(
                library, allowlist, names | set(estimator_class().get_params(deep=False))
            )
    assert {path: names for path, names in unclassified.items() if names} == {}


def test_every_sklearn_regressor_that_wraps_no_estimator_has_an_allowlist():
    wrapper_parameters = {"estimator", "estimators", "base_estimator", "regressor"}
    listed_paths = {path for allowlist in SKLEARN.allowlists for path in allowlist.classes}
    paths = {
        get_public_path(estimator_class)
        for _, estimator_class in all_estimators("regressor")
        if wrapper_parameters.isdisjoint(list_setting_names(estimator_class.__init__))
    }
    assert paths - listed_paths == set()


def test_every_native_lightgbm_parameter_is_classified_and_column_aliases_are_complete():
    aliases_by_name = pytest.importorskip("lightgbm.basic")._ConfigAliases._get_all_param_aliases()
    library = BOOSTER_LIBRARIES["lightgbm"]
    assert list_unclassified(library, *library.allowlists, aliases_by_name) == []
    for names in (library.column_parameters, library.loss_parameters):
        assert {alias for name in names for alias in aliases_by_name[library.resolve_alias(name)]} == set(names)


@pytest.mark.parametrize("booster", ["gbtree", "dart", "gblinear"])
def test_every_native_xgboost_parameter_is_classified(booster):
    model = pytest.importorskip("xgboost").XGBRegressor(booster=booster, n_estimators=1, n_jobs=1).fit(X, Y)
    names = set()

    def collect_names(section):
        names.update(name for name, value in section.items() if isinstance(value, str))
        return section

    json.loads(model.get_booster().save_config(), object_hook=collect_names)
    fitted_state = {"name", "num_feature", "num_target", "num_trees", "updater_seq"}
    library = BOOSTER_LIBRARIES["xgboost"]
    assert list_unclassified(library, *library.allowlists, names - fitted_state) == []


@pytest.mark.parametrize("setting", ["linear_trees", "pred_early_stop", "zero_as_missing", "future_option"])
def test_lightgbm_setting_is_refused_by_name_or_takes_the_general_path(setting):
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=5, n_jobs=1, verbose=-1, **{setting: True})
    with pytest.raises(PrepwiseError, match=f"{setting}=True"):
        AdvisedClassifier(model, monotone={"size": "increasing"}).fit(X, Y > 0)
    fitted = AdvisedClassifier(model, rules="base").fit(X, Y > 0)
    with pytest.raises(PrepwiseError, match=f"{setting}=True"):
        prepwise.to_onnx(fitted)
    reasons = prepwise.reasons(fitted, X[:20])
    np.testing.assert_allclose(reasons.sum(axis=1) + reasons.attrs["average"], fitted.predict(X[:20], raw_score=True))


class ClippedRidge(Ridge):
    def predict(self, X):
        return super().predict(X).clip(-100)


class NamedRidge(Ridge):
    def __init__(self, alpha=1.0, owner=None):
        super().__init__(alpha)
        self.owner = owner


def test_subclass_keeps_the_guarantees_unless_it_overrides_prediction():
    fitted = AdvisedRegressor(NamedRidge(owner="pricing"), monotone={"size": "increasing"}).fit(X, Y)
    assert "prediction" in prepwise.to_sql(fitted, "rows") and prepwise.formula(fitted).terms

    with pytest.raises(PrepwiseError, match="its own method predict"):
        AdvisedRegressor(ClippedRidge(), monotone={"size": "increasing"}).fit(X, Y)
    fitted = AdvisedRegressor(ClippedRidge()).fit(X, Y)
    with pytest.raises(PrepwiseError, match="its own method predict"):
        prepwise.to_sql(fitted, "rows")
    with pytest.raises(PrepwiseError, match="no linear formula"):
        prepwise.formula(fitted)


def test_modified_huber_is_refused_by_name():
    fitted = AdvisedClassifier(SGDClassifier(loss="modified_huber", random_state=0)).fit(X, Y > 2)
    with pytest.raises(PrepwiseError, match="loss='modified_huber'"):
        prepwise.to_sql(fitted, "rows")


def test_verification_rejects_a_linear_model_that_differs():
    fitted = AdvisedClassifier(LogisticRegression()).fit(X, Y > 0)
    model = extract_linear_model(fitted.model_)
    verify_export(fitted, model, InverseTargetTransform())
    with pytest.raises(PrepwiseError, match=r"differs from LogisticRegression\.predict_proba"):
        verify_export(fitted, model._replace(intercepts=model.intercepts + 1e-4), InverseTargetTransform())


def test_verification_rejects_trees_that_differ_only_at_the_thresholds():
    fitted = AdvisedRegressor(DecisionTreeRegressor(max_depth=3), rules="base").fit(X, Y)
    ensemble = extract_tree_ensemble(fitted.model_)
    verify_export(fitted, ensemble, InverseTargetTransform())
    with pytest.raises(PrepwiseError, match="probe rows"):
        verify_export(fitted, ensemble._replace(single_precision=False), InverseTargetTransform())


class UnconstrainedTree(DecisionTreeRegressor):
    def fit(self, X, y):
        self.monotonic_cst = None
        return super().fit(X, y)


def test_probe_rejects_a_model_that_ignores_its_constraints():
    with pytest.raises(PrepwiseError, match="does not keep column 'size' monotone"):
        AdvisedRegressor(UnconstrainedTree(), monotone={"size": "increasing"}).fit(X, Y)
