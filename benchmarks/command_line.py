"""Time each command from start to exit, on a small and a large CSV file.

python benchmarks/command_line.py [ROWS ...]
"""

import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.csv
from timing import make_mixed_table

PACK = """
extends: default
rules:
  - {id: protected, when: {column.name: {like: ["pii_*"]}}, then: {parse: drop}}
invariants:
  - {id: never-protected, when: {column.name: {like: ["pii_*"]}}, always: {parse: drop}}
"""
WITHOUT_DATA = ["--help", "rules list", "rules check pack.yaml"]
FIT = "fit table.csv -t y -m linear -o saved.prepwise"
WITH_DATA = [
    "profile table.csv -t y",
    "advise table.csv -t y -m linear",
    "explain table.csv -t y -m linear",
    FIT,
    "predict saved.prepwise table.csv -o predictions.csv",
]
# The peak in getrusage would be inherited from this process.
PEAK = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
"""
COMMAND = "from prepwise.cli.app import main; main()"
IMPORT_BASELINES = {"import pandas": "import pandas", "import sklearn.linear_model": "import sklearn.linear_model"}


def run_once(script, arguments, directory):
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    process = subprocess.run(
        [sys.executable, "-c", PEAK + script, *arguments], cwd=directory, capture_output=True, text=True
    )
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert process.returncode == 0, process.stdout + process.stderr
    return wall, sum(after[:2]) - sum(before[:2]), int(process.stderr.split()[-1]) * 1024 / 1e6


def time_command(title, script, arguments, directory, repeats=3):
    wall, cpu, peak = map(min, zip(*(run_once(script, arguments, directory) for _ in range(repeats)), strict=True))
    print(f"| {title} | {wall:.2f} s | {cpu:.2f} s | {peak:,.0f} MB |", flush=True)


def write_table(directory, row_count):
    X, y = make_mixed_table(row_count)
    pyarrow.csv.write_csv(pa.Table.from_pandas(X.assign(y=y).round(4)), Path(directory, "table.csv"))


def main(sizes):
    print("| Command | Wall time | Processor time | Peak memory |\n|---|---|---|---|")
    with TemporaryDirectory() as directory:
        Path(directory, "pack.yaml").write_text(PACK)
        for title, script in IMPORT_BASELINES.items():
            time_command(f"Python's `{title}`", script, [], directory)
        for command in WITHOUT_DATA:
            time_command(f"`{command}`", COMMAND, command.split(), directory)
        for row_count in sizes:
            write_table(directory, row_count)
            for command in WITH_DATA:
                title = f"`{command.split()[0]}`, {row_count:,} rows"
                time_command(title, COMMAND, command.split(), directory, 3 if row_count < 100_000 else 1)


if __name__ == "__main__":
    main(list(map(int, sys.argv[1:])) or [1_000, 1_000_000])
