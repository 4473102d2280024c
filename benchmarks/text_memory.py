"""The memory that 28 MB of text takes to fit and to transform: python benchmarks/text_memory.py [SHAPE [FAMILY]]

Each figure comes from a fresh process, and is the peak of its resident memory over that before the work. Linux only.
"""

import pickle
import subprocess
import sys
import tempfile
import time
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

import prepwise

FAMILIES = ("linear", "svm", "knn", "bayes", "mlp", "tree", "forest", "boosting")
LATIN, GREEK, HAN = (list(map(chr, range(first, first + size))) for first, size in ((97, 26), (945, 25), (19968, 2000)))
SHAPES = {  # rows, columns, words per value, letters and classes
    "long": (14_000, 1, 290, LATIN, 2),
    "few": (1000, 1, 4000, LATIN, 2),
    "short": (500_000, 1, 8, LATIN, 2),
    "columns": (10_000, 4, 100, LATIN, 2),
    "classes": (14_000, 1, 290, LATIN, 20),
    "greek": (10_000, 1, 215, GREEK, 2),
    "chinese": (10_000, 1, 147, HAN, 2),
}


def make_table(rows, columns, words, letters, classes):
    rng = np.random.default_rng(0)
    vocabulary = np.array(["".join(rng.choice(letters, 6)) for _ in range(20_000)], object)
    topics = rng.integers(classes, size=rows)
    X = pd.DataFrame()
    for index in range(columns):
        chosen = rng.integers(len(vocabulary), size=(rows, words))
        chosen[:, : words // 20 + 1] = topics[:, None] * 10 + rng.integers(10, size=(rows, words // 20 + 1))
        X[f"note_{index}"] = list(map(" ".join, vocabulary[chosen]))
    return X, pd.Series(topics).map("topic {}".format)


def read_process_status(key):
    lines = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(lines[key].split()[0]) * 1024


def measure_job(directory, family, job):
    X, y = pickle.loads(Path(directory, "table").read_bytes())

    def fit(X, y):
        (steps := prepwise.advise(X, y, family).preprocessor()).fit_transform(X, y)
        return steps

    fit(X[:100].map(lambda text: text[:100]), y[:100])  # so that imports are not counted
    steps = pickle.loads(Path(directory, "steps").read_bytes()) if job == "transform" else None
    pa.default_memory_pool().release_unused()
    if job == "traced":
        tracemalloc.start()
    before, start = read_process_status("VmRSS"), time.process_time()
    result = steps.transform(X) if steps else fit(X, y)
    peak = tracemalloc.get_traced_memory()[1] if job == "traced" else read_process_status("VmHWM") - before
    print(f"{peak / 1e6:.0f} MB" + ("" if job == "traced" else f", {time.process_time() - start:.1f} s"))
    if job == "fit":
        Path(directory, "steps").write_bytes(pickle.dumps(result))


def main(shape=None, family=None):
    print("| Text | Model | Fit | Transform | Fit, by tracemalloc |\n|---|---|---|---|---|")
    for name in [shape] if shape else SHAPES:
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, "table").write_bytes(pickle.dumps(make_table(*SHAPES[name])))
            for model in [family] if family else FAMILIES if name == "long" else ["linear"]:
                command = [sys.executable, __file__, "--measure", directory, model]
                outputs = [
                    subprocess.check_output([*command, job], text=True) for job in ("fit", "transform", "traced")
                ]
                print(f"| {name} | {model} | {' | '.join(map(str.strip, outputs))} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    measure_job(*sys.argv[2:]) if sys.argv[1:2] == ["--measure"] else main(*sys.argv[1:])
