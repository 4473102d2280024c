"""Every public signature exposes the options that `AdviceOptions` declares, and forwards them."""

from inspect import signature

import pytest

import prepwise
from prepwise.recommendation.options import OPTION_NAMES, parse_options, select_options
from prepwise.recommendation.recommend import recommend_from_data
from prepwise.recommendation.request import restore_options


@pytest.mark.parametrize(
    ("function", "omitted_options", "other_parameters"),
    [
        (prepwise.advise, set(), {"X", "y", "model"}),
        (prepwise.Advisor.advise, {"rules", "missing", "formats", "related"}, {"self", "profile", "model"}),
        (prepwise.AdvisedClassifier, {"task"}, {"model", "choices", "memory"}),
        (prepwise.AdvisedRegressor, {"task"}, {"model", "choices", "memory"}),
        (prepwise.AdvisedTransformer, set(), {"model", "choices", "memory"}),
    ],
)
def test_signature_matches_declared_options(function, omitted_options, other_parameters):
    defaults = {name: parameter.default for name, parameter in signature(function).parameters.items()}
    assert defaults.keys() == (set(OPTION_NAMES) - omitted_options) | other_parameters
    rules = prepwise.load_rules(defaults.get("rules", "default"))
    assert parse_options(**select_options(defaults) | {"rules": rules}) == parse_options(rules)


def test_restored_options_reproduce_plan(customers):
    overrides = {"age": {"scale": "minmax"}, "*": {"encode": "codes"}}
    advice = prepwise.advise(*customers, "knn", overrides=overrides, missing={"age": [30]}, exclude="income")
    assert recommend_from_data(*customers, advice.model, restore_options(advice)).plan == advice.plan


def test_evaluate_rejects_unknown_option(customers):
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'drop'.*exclude="):
        prepwise.evaluate(*customers, "knn", drop=["age"])
