"""Predictions for a stream of batches, on a few threads and in order, with progress on standard error."""

import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from math import ceil
from typing import Any, NamedTuple

import joblib
import pyarrow as pa

from prepwise.adapters.sklearn.prediction import (
    find_offset_columns,
    predict_columns,
    read_offsets,
    translate_model_errors,
)
from prepwise.adapters.sklearn.unwrapping import split_steps_and_model
from prepwise.core.naming import allocate_unique_name
from prepwise.core.profile import resolve_column_name
from prepwise.core.text import escape_control_characters, format_count
from prepwise.data.files.batches import Batches, convert_numeric_columns, decode_dictionaries, normalize_number_strings
from prepwise.data.files.keys import get_key_label
from prepwise.data.tables.matching import get_training_names
from prepwise.data.values.numbers import NumberStyle
from prepwise.errors import DataError, PrepwiseWarning, UsageError
from prepwise.models.parameters import Params
from prepwise.ops.frozen import Frozen
from prepwise.ops.readers import ReadNumbers

# Together these two bound the memory.
_MAX_FEATURE_VALUES_PER_BATCH = 4_000_000
_MAX_THREADS = 4
_LOG_INTERVAL_SECONDS = 5
_TERMINAL_INTERVAL_SECONDS = 0.2


class _BatchResult(NamedTuple):
    table: pa.Table
    warnings: list[str]


def iter_predictions(fitted: Any, batches: Batches, keep: Sequence[str], params: Params) -> Iterator[pa.Table]:
    """Return an iterator of tables with the `keep` columns, the prediction and the class probabilities.

    `params` are keywords of the model's prediction methods. The value of an offset keyword names a column.
    """
    steps, model = split_steps_and_model(fitted)
    if not hasattr(model, "predict"):
        raise UsageError("the saved file holds features and no model, so it cannot predict")
    required_columns = steps.frozen_.get_required_columns(batches.names)
    input_names = get_training_names(required_columns, steps.frozen_.columns)
    offset_columns = find_offset_columns(params, batches.names)
    key_columns = list(dict.fromkeys(resolve_column_name(name, batches.names) for name in keep))
    key_labels = list(map(get_key_label, key_columns))
    numeric_columns = _find_plain_numeric_columns(steps.frozen_)

    def predict_batch(batch: pa.Table) -> pa.Table:
        inputs = convert_numeric_columns(batch.select(required_columns).rename_columns(input_names), numeric_columns)
        inputs = normalize_number_strings(inputs, steps.profile_.numeric_category_columns)
        with translate_model_errors("predict"):
            features = steps.transform(inputs)
            try:
                outputs = predict_columns(model, features, {**params, **read_offsets(batch, offset_columns)})
            except TypeError as error:
                if not params:
                    raise
                raise UsageError(f"the model does not accept --param {', '.join(params)}: {error}") from error
        used_names = set(outputs)
        key_output_names = [allocate_unique_name(name, used_names) for name in key_columns]
        keys = dict(zip(key_output_names, decode_dictionaries(batch.select(key_labels)).columns, strict=True))
        return pa.table({**keys, **outputs})

    max_rows = max(_MAX_FEATURE_VALUES_PER_BATCH // len(steps.frozen_.outputs), 100)
    slices = (table for batch in batches.tables for table in _split_evenly(batch, max_rows))
    return _report_progress(_map_in_threads(predict_batch, slices), batches)


def _find_plain_numeric_columns(frozen: Frozen) -> set[str]:
    """Return the columns in which a number and its text give the same features. The number is far quicker to read."""
    text_columns = {name for join in frozen.joins for name in join.left_columns}  # the key 007 is not 7
    for reader in frozen.readers.values():
        if not isinstance(reader, ReadNumbers) or reader.decimal_comma or reader.missing:
            text_columns.update(reader.columns)
        else:
            styled_indices = [index for index, style in reader.styles.items() if style != NumberStyle()]
            indices = (*styled_indices, *reader.origins, *reader.picks, *reader.dotted)
            text_columns.update(reader.columns[index] for index in indices)
    return set(frozen.used_columns) - text_columns


def _split_evenly(table: pa.Table, max_rows: int) -> Iterator[pa.Table]:
    """Yield the fewest slices of about equal size that have at most `max_rows` rows."""
    if len(table):
        slice_size = ceil(len(table) / ceil(len(table) / max_rows))
        yield from (table.slice(start, slice_size) for start in range(0, len(table), slice_size))


def _map_in_threads(function: Callable[[pa.Table], pa.Table], tables: Iterable[pa.Table]) -> Iterator[_BatchResult]:
    """Yield each result, in order, with the warnings that it emitted. Only a few tables are read ahead."""
    thread_count = min(joblib.cpu_count(), _MAX_THREADS)
    thread_state = threading.local()
    pending: deque[Future[_BatchResult]] = deque()

    def run_batch(table: pa.Table) -> _BatchResult:
        thread_state.warnings = []
        return _BatchResult(function(table), thread_state.warnings)

    with warnings.catch_warnings(action="always", category=PrepwiseWarning), ThreadPoolExecutor(thread_count) as pool:
        warnings.showwarning = lambda message, *_, **__: getattr(thread_state, "warnings", []).append(str(message))
        for table in tables:
            pending.append(pool.submit(run_batch, table))
            if len(pending) > thread_count:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _report_progress(results: Iterator[_BatchResult], batches: Batches) -> Iterator[pa.Table]:
    """Yield the tables, and print progress and warnings to standard error.

    Batches tend to emit the same warnings, so those of a batch are shown only if it has more than any earlier one.
    """
    is_terminal = sys.stderr.isatty()
    interval_seconds = _TERMINAL_INTERVAL_SECONDS if is_terminal else _LOG_INTERVAL_SECONDS
    last_report_time = time.monotonic()
    row_count = max_warning_count = suppressed_count = 0

    def print_status(text: str, *, transient: bool = False) -> None:
        line = f"\r\x1b[K{text}" if is_terminal else text
        print(line, end="" if transient and is_terminal else "\n", file=sys.stderr, flush=True)

    for table, messages in results:
        if len(messages) > max_warning_count:
            max_warning_count = len(messages)
            row_range = f"rows {row_count + 1:,} to {row_count + len(table):,}"
            for message in messages:
                print_status(f"warning: {row_range}: {escape_control_characters(message)}")
        else:
            suppressed_count += len(messages)
        yield table
        row_count += len(table)
        if time.monotonic() - last_report_time > interval_seconds:
            total = f" of {batches.row_count:,} ({row_count / batches.row_count:.0%})" if batches.row_count else ""
            print_status(f"{row_count:,} rows{total}", transient=True)
            last_report_time = time.monotonic()
    if not row_count:
        raise DataError("the file has no data rows")
    for note in batches.notes:
        print_status(escape_control_characters(note))
    summary = f"Predicted {format_count(row_count, 'row')}."
    if suppressed_count:
        summary += f" Later rows emitted {format_count(suppressed_count, 'more warning')}; see prepwise drift."
    print_status(summary)
