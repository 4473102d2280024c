"""Times 500 trees on a table in DuckDB: as a query of ours, as one of orbital, and by fetching the rows for `predict`.

    python benchmarks/sql_trees.py [ROWS [MODEL...]]

All times are processor time on one thread. orbital is compared if it is installed, on the one model that it supports.
"""

import sys
import time
from importlib.util import find_spec

import duckdb
import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import prepwise

TREE_COUNT = 500
TRAINING_ROW_COUNT = 5000
MODELS = {
    "lightgbm": LGBMRegressor(n_estimators=TREE_COUNT, n_jobs=1, verbose=-1),
    "xgboost": XGBRegressor(n_estimators=TREE_COUNT, learning_rate=0.05, n_jobs=1),
    "sklearn": GradientBoostingRegressor(n_estimators=TREE_COUNT, max_depth=4, max_features=3, random_state=0),
    "forest": RandomForestRegressor(TREE_COUNT, min_samples_leaf=5, max_features=3, random_state=0),
}


def make_table(row_count, seed):
    rng = np.random.default_rng(seed)
    # orbital stores thresholds in float32, so the values have few digits.
    X = pd.DataFrame(rng.normal(size=(row_count, 20)).round(2)).add_prefix("x")
    return X, X["x0"] * X["x1"] + np.sin(2 * X["x2"]) + X.iloc[:, 3:10].sum(axis=1) + rng.normal(size=row_count)


def measure_processor_time(function):
    start = time.process_time()
    result = function()
    return result, time.process_time() - start


def export_with_orbital(model, X):
    import orbital
    import orbital.types

    features = {name: orbital.types.DoubleColumnType() for name in X}
    pipeline = orbital.parse_pipeline(make_pipeline(model), features)
    return orbital.export_sql("new_rows", pipeline, dialect="duckdb")


def compare_methods(name, database):
    X, y = make_table(TRAINING_ROW_COUNT, 0)
    fitted = prepwise.AdvisedRegressor(MODELS[name], rules="base").fit(X, y)
    expected, seconds = measure_processor_time(lambda: fitted.predict(database.sql("FROM new_rows").df()))
    print(f"| {name} | fetch and predict | | {seconds:.1f} s | |", flush=True)

    exporters = {"prepwise": lambda: prepwise.to_sql(fitted, "new_rows")}
    if name == "sklearn" and find_spec("orbital"):
        exporters["orbital"] = lambda: export_with_orbital(fitted.model_, X)
    for method, export in exporters.items():
        query, export_seconds = measure_processor_time(export)
        result, seconds = measure_processor_time(lambda query=query: database.execute(query).df())
        error = np.abs(result.iloc[:, -1].to_numpy(float) - expected).max()
        print(f"| {name} | {method} | {export_seconds:.1f} s | {seconds:.1f} s | {error:.0e} |", flush=True)


if __name__ == "__main__":
    connection = duckdb.connect(config={"threads": 1})
    connection.from_df(make_table(int(sys.argv[1]) if sys.argv[1:] else 1_000_000, 1)[0]).create("new_rows")
    print("| Model | Method | Export | Scoring | Largest error |\n|---|---|---|---|---|")
    for model_name in sys.argv[2:] or ("lightgbm", "xgboost", "sklearn"):
        compare_methods(model_name, connection)
