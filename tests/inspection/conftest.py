from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def make_loans():
    """A factory of a mixed table and a score that increases with debt and decreases with income, non-monotonically."""

    def make_table(rows=300, seed=0):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame(
            {
                "id": [f"L{number:05}" for number in range(rows)],
                "income": rng.lognormal(10, 0.6, rows).round(),
                "debt": rng.uniform(0, 1, rows),
                "region": rng.choice(["north", "south", "east", "west"], rows),
                "age": rng.normal(45, 12, rows),
                "noise": rng.normal(size=rows),
            }
        )
        score = 3 * X["debt"] + np.sin(9 * X["debt"]) - np.log(X["income"]) + (X["region"] == "east")
        score += (X["age"] - 45) * (X["debt"] - 0.5) / 4 + rng.normal(0, 0.3, rows)
        X.loc[rng.random(rows) < 0.1, "age"] = np.nan
        return X, score - score.median()

    return make_table


@pytest.fixture(scope="session")
def make_model():
    """A factory that returns a small model for a slow family, and the family name unchanged otherwise."""

    def make_small_model(name, task):
        from prepwise.profilers.model_family import make_default_model

        if name not in ("lightgbm", "xgboost", "catboost", "forest", "boosting", "mlp"):
            return name
        if name in ("lightgbm", "xgboost", "catboost") and not find_spec(name):
            pytest.skip(f"{name} is not installed")
        size_params = {"boosting": {"max_iter": 15}, "mlp": {"hidden_layer_sizes": (8,), "max_iter": 20}}
        return make_default_model(name, task).set_params(**size_params.get(name, {"n_estimators": 15}))

    return make_small_model
