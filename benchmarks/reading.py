"""Time `read_table` against pandas, which is told each file's layout, and measure the memory that sampling takes."""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from timing import print_comparison, print_header

from prepwise.data.files import read_table

PEAK_MEMORY = """
import re, sys
from prepwise.data.files import read_table
read_table(sys.argv[1], sample=10_000)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def make_mixed_table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    columns = {f"measure {index}": rng.normal(50, 20, rows).round(4) for index in range(6)}
    columns |= {f"count {index}": rng.poisson(10**index, rows) for index in range(4)}
    columns |= {f"category {index}": rng.choice(["north", "south east", "west", ""], rows) for index in range(4)}
    return pd.DataFrame(columns | {"id": [f"order-{row}" for row in range(rows)]})


def with_free_text(table: pd.DataFrame) -> pd.DataFrame:
    words = ["the", "café", "was", "good,", '"really"', "slow\n", "delivery", "and", "very", "of"]
    prose = map(" ".join, np.random.default_rng(0).choice(words, (len(table), 30)))
    return table.iloc[:, ::5].assign(review=list(prose))


def compare_readers(label: str, path: Path, peer: Callable[[Path], pd.DataFrame]) -> None:
    assert read_table(path).shape == peer(path).shape
    print_comparison(f"read {label}", partial(read_table, path), pandas=partial(peer, path))


def time_csv(path: Path, rows: int = 400_000) -> None:
    make_mixed_table(rows).to_csv(path, index=False)
    compare_readers(f"CSV, {rows:,} x 15", path, pd.read_csv)


def measure_sampling_memory(path: Path) -> None:
    header, body = path.read_text().split("\n", 1)
    for repeat_count in (2, 16):
        large = path.with_name("large.csv")
        with large.open("w") as file:
            file.writelines([header, "\n", *[body] * repeat_count])
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, large]))
        print(f"10,000 rows sampled from {large.stat().st_size / 1e6:,.0f} MB of CSV: peak memory {peak / 1e3:.0f} MB")


def main() -> None:
    table = make_mixed_table(400_000)
    print_header()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table")
        table[:50_000].to_json(path, orient="records", lines=True)
        compare_readers("JSON Lines, 50,000 x 15", path, partial(pd.read_json, lines=True))
        table[:5_000].to_excel(path.with_suffix(".xlsx"), index=False)
        compare_readers("Excel, 5,000 x 15", path.with_suffix(".xlsx"), partial(pd.read_excel, engine="calamine"))
        table.to_parquet(path)
        compare_readers("Parquet, 400,000 x 15", path, pd.read_parquet)
        pd.DataFrame(np.random.default_rng(0).normal(size=(1_000, 2_000))).add_prefix("x").to_csv(path, index=False)
        compare_readers("CSV, 1,000 x 2,000 floats", path, pd.read_csv)
        with_free_text(table[:100_000]).to_csv(path, index=False)
        compare_readers("CSV of prose with line breaks", path, pd.read_csv)
        table.mask(np.random.default_rng(0).random(table.shape) < 0.05).to_csv(path, index=False, na_rep="NA")
        compare_readers("CSV with NA, 400,000 x 15", path, pd.read_csv)
        table.to_csv(path, index=False, compression={"method": "gzip", "compresslevel": 1})
        compare_readers("CSV in gzip, 400,000 x 15", path, partial(pd.read_csv, compression="gzip"))
        time_csv(path, 300)
        time_csv(path)
        if sys.platform == "linux":
            measure_sampling_memory(path)


if __name__ == "__main__":
    main()
