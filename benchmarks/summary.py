"""Print the main cases of the other speed benchmarks as one Markdown table. Linux only."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import command_line
import pipeline
import reading
import wide
from timing import print_header


def time_fit_command(directory, row_count=1_000_000):
    command_line.write_table(directory, row_count)
    seconds, _, peak_megabytes = command_line.run_once(command_line.COMMAND, command_line.FIT.split(), directory)
    print(f"| `prepwise fit`, {row_count:,} rows | {seconds:.1f} s, {peak_megabytes / 1000:.1f} GB | |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print_header()
    pipeline.time_fitting(1000)
    wide.time_families(1000, ["svm", "knn", "mlp"])
    wide.time_families(50_000, ["boosting"])
    wide.time_sparse()
    pipeline.time_serving_text()
    pipeline.time_serving()
    with TemporaryDirectory() as directory:
        reading.time_csv(Path(directory, "orders.csv"))
        time_fit_command(directory)
