"""Time and memory of `prepwise predict` on Parquet, beside pandas with a textbook pipeline.

python benchmarks/predict.py [ROWS]
"""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import joblib
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from timing import make_mixed_table, make_textbook_preprocessor

import prepwise

SHAPE = {"numbers": 10, "strings": 4}
ROW_GROUP = 1_000_000

OURS = """
from prepwise.cli.app import main
main(["predict", "saved.prepwise", "new.parquet", "-o", "ours.parquet"])
"""
PANDAS = """
import joblib, pandas as pd
pipeline = joblib.load("textbook.pickle")
probabilities = pipeline.predict_proba(pd.read_parquet("new.parquet"))
result = pd.DataFrame(probabilities, columns=[f"probability_{label}" for label in pipeline.classes_])
result.insert(0, "prediction", pipeline.classes_[probabilities.argmax(axis=1)])
result.to_parquet("theirs.parquet")
"""
# The peak in getrusage would be inherited from this process.
MEASURED = """
import atexit, re, time
peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
atexit.register(lambda: print(time.process_time(), peak()))
"""


def time_script(title, script, directory):
    start = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-c", MEASURED + script], cwd=directory, check=True, stdout=subprocess.PIPE
    )
    wall, (cpu, kilobytes) = time.perf_counter() - start, map(float, process.stdout.split())
    print(f"| {title} | {wall:.1f} s | {cpu:.1f} s | {kilobytes * 1024 / 1e6:,.0f} MB |", flush=True)
    return wall, cpu


def main(rows):
    X, y = make_mixed_table(20_000, **SHAPE)
    y, model = (y > 0).astype(int), LogisticRegression(max_iter=1000)
    with TemporaryDirectory() as name:
        directory = Path(name)
        ours, theirs = (
            prepwise.AdvisedClassifier(model).fit(X, y),
            make_pipeline(make_textbook_preprocessor(X), model).fit(X, y),
        )
        prepwise.save(ours, directory / "saved.prepwise")
        joblib.dump(theirs, directory / "textbook.pickle")
        with pq.ParquetWriter(directory / "new.parquet", pa.Table.from_pandas(X).schema) as writer:
            for start in range(0, rows, ROW_GROUP):
                part, _ = make_mixed_table(min(ROW_GROUP, rows - start), seed=start + 1, **SHAPE)
                writer.write_table(pa.Table.from_pandas(part))
        widths = len(prepwise.freeze(ours).feature_names), theirs[-1].n_features_in_
        print(f"{rows:,} rows of {X.shape[1]} columns; {widths[0]} features, and {widths[1]} for the textbook")
        print("\n| Run | Wall time | Processor time | Peak memory |\n|---|---|---|---|")
        our_seconds, peer = (
            time_script("prepwise predict", OURS, directory),
            time_script("pandas and the textbook", PANDAS, directory),
        )
        assert pq.read_metadata(directory / "ours.parquet").num_rows == rows
    print(
        f"\n{peer[0] / our_seconds[0]:.1f}x as fast by the clock, and {peer[1] / our_seconds[1]:.1f}x by processor time"
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000)
