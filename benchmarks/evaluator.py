"""Time `evaluate` against GridSearchCV over the same 20 treatments and folds, and compare their scores.

Our time includes the advice and the textbook treatment, which the peer does not score. scikit-learn lacks the paper's
power step, so the peer uses ours.
"""

import time

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.svm import SVR
from timing import make_mixed_table

import prepwise
from prepwise.adapters.sklearn.preprocessor import Preprocessor
from prepwise.evaluator.treatments import TREATMENT_NAMES, TREATMENTS

STEPS = {"standardize": StandardScaler, "minmax": MinMaxScaler}
FOLDS = KFold(3, shuffle=True, random_state=0)
CASES = [
    (Ridge(), 1_000),
    (Ridge(), 20_000),
    (KNeighborsRegressor(), 1_000),
    (SVR(), 1_000),
    (RandomForestRegressor(20, max_features=0.3, random_state=0), 1_000),
]


def make_transformer(step, width):
    """sklearn has no step that picks among power transforms, so the peer borrows ours."""
    if step in STEPS:
        return STEPS[step]()
    columns, stages = [f"x{index}" for index in range(width)], [("parse", "number", {}), ("shape", step, {})]
    return Preprocessor([{"name": step, "role": "numeric", "columns": columns, "stages": stages}], (), columns, False)


def make_column_steps(treatment, X):
    numbers = list(X.select_dtypes("number"))
    chain = make_pipeline(
        SimpleImputer(strategy="median"), *(make_transformer(step, len(numbers)) for step in treatment.chain)
    )
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False) if treatment.dummies else OrdinalEncoder()
    return ColumnTransformer([("numbers", chain, numbers), ("labels", encoder, list(X.columns.drop(numbers)))])


def run_grid_search(X, y, model):
    grid = {"columns": [make_column_steps(treatment, X) for treatment in TREATMENTS]}
    search = GridSearchCV(Pipeline([("columns", None), ("model", model)]), grid, scoring="r2", cv=FOLDS, refit=False)
    return search.fit(X, y).cv_results_["mean_test_score"]


def run_evaluate(X, y, model):
    evaluation = prepwise.evaluate(X, y, {"model": model}, scoring="r2", cv=FOLDS, search=False)
    return evaluation.table.loc["model", "r2"][list(TREATMENT_NAMES)].to_numpy()


def time_call(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start


def main():
    run_evaluate(*make_mixed_table(200, strings=2), Ridge())  # imports and rule packs load once
    print("| Model | Rows | `evaluate` | `GridSearchCV` | Speed-up | Largest difference in R² |")
    print("|---|---|---|---|---|---|")
    for model, rows in CASES:
        X, y = make_mixed_table(rows)
        (our_scores, seconds), (peer_scores, peer_seconds) = (
            time_call(run_evaluate, X, y, model),
            time_call(run_grid_search, X, y, model),
        )
        max_difference = np.abs(our_scores - peer_scores).max()
        figures = f"{seconds:.2f} s | {peer_seconds:.2f} s | {peer_seconds / seconds:.1f}x | {max_difference:.0e}"
        print(f"| {type(model).__name__} | {rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
