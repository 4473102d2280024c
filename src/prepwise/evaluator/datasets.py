"""Read a corpus: a directory of tables, with an optional manifest that names their targets."""

import csv
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from prepwise.core.sampling import sample_row_indices
from prepwise.data.files import read_table
from prepwise.data.tables import as_table, parse_target
from prepwise.errors import DataError, UsageError, format_name_list, format_unknown_name
from prepwise.evaluator.task import infer_task
from prepwise.validation.metrics import get_task_kind
from prepwise.validation.split_keys import encode_groups, encode_times
from prepwise.validation.splits import IndexArray

MANIFEST_FILENAME = "manifest.csv"
_FORMAT_SUFFIXES = (".csv", ".tsv", ".data", ".parquet", ".arff", ".jsonl", ".xlsx", ".xls")
_COMPRESSION_SUFFIXES = ("", ".gz", ".bz2", ".xz", ".zip")
_TABLE_SUFFIXES = tuple(suffix + compression for suffix in _FORMAT_SUFFIXES for compression in _COMPRESSION_SUFFIXES)

DirectoryPath = str | os.PathLike[str]


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    task: str  # "classification" or "regression"
    X: pd.DataFrame
    y: NDArray[Any]
    total_row_count: int  # before sampling
    options: dict[str, Any]  # the manifest's declarations, as keyword arguments of `advise`
    times: IndexArray | None
    groups: IndexArray | None

    @property
    def task_kind(self) -> str:
        return get_task_kind(self.task, self.y)


def read_corpus(
    directory: DirectoryPath, rows: int | None = None, names: Iterable[str] | None = None, random_state: int = 0
) -> list[Dataset]:
    """Read the tables in `directory`, or those in `names`, each subsampled to at most `rows` rows.

    `manifest.csv` has the column `name`, and may have `target`, `task`, `categorical`, `order` and `group`. Without
    it, every table is read. By default the target is the last column, and the rules infer the task.
    """
    directory = Path(directory)
    if not directory.is_dir():
        raise UsageError(f"there is no directory of tables at {str(directory)!r}")
    if rows is not None and rows < 1:
        raise UsageError(f"rows must be at least 1, got {rows}")
    manifest_path = directory / MANIFEST_FILENAME
    if manifest_path.exists():
        entries = _read_manifest(manifest_path)
    else:
        entries = {name: {} for name in _find_table_files(directory)}
    if not entries:
        raise UsageError(f"the directory {str(directory)!r} contains no tables")

    selected_names = [names] if isinstance(names, str) else list(dict.fromkeys(names or entries))
    datasets = []
    for name in selected_names:
        if name not in entries:
            raise UsageError(format_unknown_name("dataset", name, entries))
        path = _find_dataset_file(directory, name)
        try:
            datasets.append(_load_dataset(name, path, entries[name], rows, random_state))
        except (DataError, UsageError) as error:
            raise DataError(f"dataset {name!r}: {error}") from error
    return datasets


def _find_table_files(directory: Path) -> dict[str, list[Path]]:
    """Return the table files in `directory`, by file name without the suffixes."""
    paths_by_name: dict[str, list[Path]] = {}
    for path in sorted(directory.glob("*")):
        suffix = next((suffix for suffix in _TABLE_SUFFIXES if path.name.lower().endswith(suffix)), None)
        if suffix and path.is_file() and path.name != MANIFEST_FILENAME and not path.name.startswith("."):
            paths_by_name.setdefault(path.name[: -len(suffix)], []).append(path)
    return paths_by_name


def _find_dataset_file(directory: Path, name: str) -> Path:
    paths = _find_table_files((directory / name).parent).get(Path(name).name, [])
    if len(paths) != 1:
        filenames = format_name_list(path.name for path in paths) or "none"
        raise DataError(f"dataset {name!r} needs one file, such as {name}.csv, but the directory has {filenames}")
    return paths[0]


def _read_manifest(path: Path) -> dict[str, dict[str, str]]:
    """Return the rows of the manifest, by dataset name."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file, restval=""))
    except (UnicodeDecodeError, csv.Error) as error:
        raise DataError(f"{path} is not a valid UTF-8 CSV file: {error}") from error
    if rows and "name" not in rows[0]:
        raise DataError(f"{path} lacks the column 'name'")
    entries = {}
    for row in rows:
        if row["name"] in entries:
            raise DataError(f"{path} lists the dataset {row['name']!r} twice")
        entries[row["name"]] = row
    return entries


def _load_dataset(name: str, path: Path, entry: dict[str, str], max_rows: int | None, random_state: int) -> Dataset:
    table = read_table(path)
    target_column = entry.get("target") or table.columns[-1]
    categorical_columns = [column for column in entry.get("categorical", "").split("|") if column]
    time_column = entry.get("order") or None
    group_column = entry.get("group") or None
    for column in (target_column, *categorical_columns, time_column, group_column):
        if column and column not in table:
            raise DataError(format_unknown_name("column", column, table.columns))

    task = infer_task(table[target_column], task=entry.get("task") or None)
    y, has_target = parse_target(table.pop(target_column), task)
    total_row_count = int(has_target.sum())
    row_indices = np.flatnonzero(has_target)[sample_row_indices(total_row_count, max_rows or len(table), random_state)]
    times = encode_times(time_column, as_table(table), row_indices, {}) if time_column else None
    groups = encode_groups(group_column, as_table(table), row_indices) if group_column else None

    X = table.iloc[row_indices].reset_index(drop=True)
    code_columns = [
        column for column in categorical_columns if column in X and pd.api.types.is_numeric_dtype(X[column])
    ]
    # Third-party candidates take no roles, so numeric category codes are converted to strings.
    for column in code_columns:
        X[column] = X[column].convert_dtypes().astype("string")
    roles = {column: "nominal" for column in code_columns if X[column].nunique() > 2}
    options = {"task": task, "roles": roles, "time": time_column, "groups": group_column}
    return Dataset(name, task, X, y[row_indices], total_row_count, options, times, groups)
