"""The paper's findings, on tables that trigger each rule."""

import numpy as np
import pandas as pd
import pytest

from prepwise import advise, read_table
from prepwise.steps.catalogue import describe_chain

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "even": rng.uniform(0, 3, 300),
        "skewed": rng.beta(0.5, 6, 300) * 4,
        "spread": rng.uniform(0, 15, 300),
        "colour": rng.choice(["red", "green", "blue"], 300),
        "grade": rng.choice(["low", "medium", "high"], 300),
    }
)
CLASS_TARGET, CONTINUOUS_TARGET = rng.integers(2, size=300), rng.normal(size=300)


def get_steps_by_column(X, y, model, slot):
    plan = advise(X, y, model, rules="paper").plan
    return {column.name: describe_chain(column.steps[slot]) for column in plan.columns if slot in column.steps}


def test_data_rules_select_power_transform_and_scaler():
    assert get_steps_by_column(TABLE, CLASS_TARGET, "mlp", "shape") == {"skewed": "power"}
    assert get_steps_by_column(TABLE, CLASS_TARGET, "mlp", "scale") == {"spread": "standardize"}
    wide = get_steps_by_column(TABLE.assign(spread=TABLE.spread * 100), CLASS_TARGET, "mlp", "scale")
    assert wide == dict.fromkeys(["even", "skewed", "spread", "grade"], "minmax")


@pytest.mark.parametrize(
    ("model", "encoder"), [("svm", "dummies"), ("knn", "dummies"), ("bayes", "codes"), ("forest", "codes")]
)
def test_encoder_depends_on_model(model, encoder):
    assert get_steps_by_column(TABLE, CLASS_TARGET, model, "encode") == {"colour": encoder}


@pytest.mark.parametrize(
    ("y", "model", "slot", "chain"),
    [
        (CLASS_TARGET, "knn", "scale", "minmax"),
        (CLASS_TARGET, "bayes", "shape", "power"),
        (CLASS_TARGET, "linear", "shape", "power"),
        (CONTINUOUS_TARGET, "knn", "shape", "power"),
        (CONTINUOUS_TARGET, "knn", "scale", "standardize + minmax"),
    ],
)
def test_model_and_task_rules_cover_numeric_and_ordinal_columns(y, model, slot, chain):
    assert get_steps_by_column(TABLE, y, model, slot) == dict.fromkeys(["even", "skewed", "spread", "grade"], chain)


def test_paper_rules_scale_and_transform_heart_disease_columns(corpus):
    X = read_table(corpus / "paper" / "heart_disease.csv.gz")
    y = X.pop("num")
    assert get_steps_by_column(X, y, "knn", "scale")["chol"] == "minmax"
    assert {"chol", "oldpeak"} <= get_steps_by_column(X, y, "knn", "shape").keys()
