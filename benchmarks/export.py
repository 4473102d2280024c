"""Times the exports. Given directories of tables, it measures instead what exportable=True costs in score."""

import sys
import warnings
from pathlib import Path

import duckdb
import numpy as np
import onnxruntime
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score
from timing import make_mixed_table, make_textbook_preprocessor, print_comparison, print_header

import prepwise
from prepwise.evaluator.datasets import read_corpus

FAMILIES = ("linear", "knn", "boosting")


def make_session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def make_inputs(session, X):
    return {
        item.name: X[item.name].to_numpy(object if "string" in item.type else float) for item in session.get_inputs()
    }


def time_single_row():
    X, y = make_mixed_table(1000)
    session = make_session(prepwise.freeze(prepwise.AdvisedRegressor(Ridge(), exportable=True).fit(X, y)).to_onnx())
    row, plain = X.iloc[[7]], make_textbook_preprocessor(X).fit(X, y)
    inputs = make_inputs(session, row)
    print_comparison("one row through ONNX", lambda: session.run(None, inputs), textbook=lambda: plain.transform(row))


def time_high_cardinality(rows=200_000, category_count=10_000):
    rng = np.random.default_rng(0)
    codes = rng.integers(category_count, size=(rows, 3))
    X = pd.DataFrame({f"shop_{index}": [f"Shop {code}" for code in column] for index, column in enumerate(codes.T)})
    y = rng.normal(size=category_count)[codes].sum(axis=1)
    frozen = prepwise.freeze(prepwise.AdvisedRegressor(Ridge(), exportable=True).fit(X, y))
    X = X.mask(rng.random(X.shape) < 0.1, "New shop")
    database = duckdb.connect(config={"threads": 1})
    database.from_df(X).create("shops")
    query, session = frozen.to_sql("shops"), make_session(frozen.to_onnx())
    inputs, title = make_inputs(session, X), f"{rows:,} rows of 3 columns with {category_count:,} categories each"
    print_comparison(
        f"{title}, DuckDB", lambda: database.execute(query).fetchnumpy(), numpy=lambda: frozen.transform(X)
    )
    print_comparison(f"{title}, ONNX", lambda: session.run(None, inputs), numpy=lambda: frozen.transform(X))


def measure_exportable_cost(directories, rows=2000):
    """Only where the request changes the steps: R², or ROC AUC, over three folds."""
    warnings.simplefilter("ignore")
    tables = {Path(data.name).name: data for directory in directories for data in read_corpus(directory, rows)}
    changed = set()
    print("| Table | Model | Usual | Exportable |\n|---|---|---|---|")
    for name, data in tables.items():
        for family in FAMILIES:
            advices = [
                prepwise.advise(data.X, data.y, family, exportable=exportable, **data.options)
                for exportable in (False, True)
            ]
            if len({repr((item.plan.columns, item.plan.table, item.plan.target)) for item in advices}) == 1:
                continue
            changed.add(name)
            cv_options = {
                "cv": KFold(3, shuffle=True, random_state=0),
                "scoring": "r2" if data.task == "regression" else "roc_auc_ovr",
            }
            scores = [cross_val_score(item.pipeline(), data.X, data.y, **cv_options).mean() for item in advices]
            print(f"| {name} | {family} | {scores[0]:.3f} | {scores[1]:.3f} |", flush=True)
    print(f"\nThe steps change on {len(changed)} of {len(tables)} tables.")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure_exportable_cost(sys.argv[1:])
    else:
        print_header()
        time_single_row()
        time_high_cardinality()
