"""The cost of twenty LightGBM trials with `memory=`, over that of the model's own fits and one preprocessing."""

import time
import warnings
from tempfile import TemporaryDirectory

from lightgbm import LGBMRegressor
from timing import make_mixed_table

import prepwise

MODELS = [LGBMRegressor(num_leaves=leaf_count, n_jobs=1, verbose=-1) for leaf_count in range(12, 52, 2)]


def measure_cost_ratio(X, y):
    start_time = time.process_time()
    features = prepwise.AdvisedTransformer(MODELS[0]).fit_transform(X, y)
    for model in MODELS:
        LGBMRegressor(**model.get_params()).fit(features, y)
    minimum_seconds = time.process_time() - start_time
    with TemporaryDirectory() as memory:
        start_time = time.process_time()
        for model in MODELS:
            prepwise.AdvisedRegressor(model, memory=memory).fit(X, y)
        return (time.process_time() - start_time) / minimum_seconds


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    prepwise.AdvisedRegressor(MODELS[0]).fit(*make_mixed_table(3000))  # imports and compiles the rules
    for row_count in (1000, 20_000):
        print(f"{row_count:,} rows: {measure_cost_ratio(*make_mixed_table(row_count)):.2f}")
