"""Times `reasons` where they must be sampled, and measures their error: python benchmarks/reasons.py CORPUS

The error is the root mean square distance from an estimate with 256 orders, over that estimate's own root mean square.
"""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import prepwise

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    X = pd.read_csv(Path(sys.argv[1], "dev/credit_scoring.csv.gz"))
    y = X.pop("Status")
    for model in ("linear", "boosting"):
        fitted = prepwise.AdvisedClassifier(model).fit(X, y)
        start = time.process_time()
        contributions = prepwise.reasons(fitted, X[:200]).to_numpy()
        seconds = time.process_time() - start
        reference = prepwise.reasons(fitted, X[:200], orders=256, random_state=1).to_numpy()
        error = np.linalg.norm(contributions - reference) / np.linalg.norm(reference)
        print(f"{model}: {1000 * seconds / len(contributions):.1f} ms a row, error {error:.0%}")
