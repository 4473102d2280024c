"""Partial dependence of the prediction on one input column."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prepwise.adapters.sklearn.prediction import get_output_names
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.core.profile import resolve_column_name
from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import NumericColumn, Table
from prepwise.errors import PrepwiseWarning, UsageError, format_name_list
from prepwise.inspection.predictor import Predictor, take_raw_rows
from prepwise.inspection.synthetic_rows import create_recombiner
from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.categories import ReadCategories
from prepwise.ops.graph import Program
from prepwise.ops.lookups import Lookup
from prepwise.ops.readers import ReadDates, ReadNumbers


class _Grid(NamedTuple):
    """The values at which the partial dependence is evaluated."""

    values: list[Any]
    source_rows: IndexArray  # for each value, the index of a row that contains it


def effect_curve(
    fitted: Any, X: Any, column: Any, *, points: int = 20, rows: int = 300, random_state: int = 0
) -> pd.DataFrame:
    """Return the partial dependence on `column`: the mean prediction with the column set to each value of a grid.

    The index is the grid, in the column's original units: numbers or dates at evenly spaced quantiles, or the most
    frequent categories with at least five rows. It ends with NaN if the column has missing values. The result has the
    column `prediction` for a regressor, a column for the second of two classes, and otherwise a column for each class.
    `attrs["kind"]` is "number", "date" or "level", and `attrs["scale"]` is "target", "probability" or "vote".
    A date stands for the period around it, so that the curve averages over weekdays and hours.

    Parameters
    ----------
    fitted : a fitted pipeline from advice, or an Advised* estimator
    X : a table
    column : a column of X or of a lookup, or the name of an aggregate
    points : the maximum number of grid values
    rows : the maximum number of rows to average over
    random_state : the seed of the row sample

    >>> import pandas as pd, prepwise
    >>> X = pd.DataFrame({"rooms": [1, 2, 3, 4] * 50})
    >>> fitted = prepwise.AdvisedRegressor("linear").fit(X, 10.0 * X["rooms"])
    >>> prepwise.effect_curve(fitted, X, "rooms")["prediction"].round().to_dict()
    {1.0: 10.0, 2.0: 20.0, 3.0: 30.0, 4.0: 40.0}
    """
    predictor = Predictor(fitted)
    table = predictor.load_table(X)
    name = resolve_column_name(column, list(dict.fromkeys([*predictor.columns, *predictor.used_columns])))
    aggregates = predictor.group_used_columns().get(name, [name])
    if aggregates != [name]:
        raise UsageError(f"column {name!r} has many values per row; pass an aggregate: {format_name_list(aggregates)}")
    if name not in predictor.used_columns:
        raise UsageError(f"the model does not use column {name!r}, so it has no effect")
    kind, numbers = _parse_column(predictor, table, name)
    if numbers is None:
        grid = _build_category_grid(predictor, table, name, points)
    else:
        grid = _build_quantile_grid(numbers, points)
    sample_rows = sample_row_indices(table.row_count, rows, random_state)
    source_rows = grid.source_rows[:, None]
    if kind == "date" and numbers is not None:
        source_rows = _sample_period_rows(numbers, grid, len(sample_rows), random_state)
    means = _compute_mean_predictions(predictor, table, name, sample_rows, source_rows)

    index = pd.to_datetime(grid.values, unit="s") if kind == "date" else pd.Index(grid.values)
    curve = pd.DataFrame(means, index.rename(name), predictor.output_classes or get_output_names(means.shape[1]))
    curve.attrs |= {"kind": kind, "scale": predictor.prediction_scale}
    return curve


def _sample_period_rows(seconds: FloatArray, grid: _Grid, sample_size: int, random_state: int) -> IndexArray:
    """Return `sample_size` rows for each grid date, drawn from the rows that are nearest to it.

    A single date would add the effect of its weekday and hour to that of its period.
    """
    source_rows = np.tile(grid.source_rows[:, None], sample_size)
    dates = np.array([value for value in grid.values if np.isfinite(value)])
    periods = np.where(np.isfinite(seconds), np.searchsorted((dates[1:] + dates[:-1]) / 2, seconds), -1)
    rng = np.random.default_rng(random_state)
    for period in range(len(dates)):
        source_rows[period] = rng.choice(np.flatnonzero(periods == period), sample_size)
    return source_rows


def _compute_mean_predictions(
    predictor: Predictor, table: Table, name: str, sample_rows: IndexArray, grid_rows: IndexArray
) -> FloatArray:
    """Return the mean prediction over `sample_rows`, with column `name` taken from `grid_rows`.

    `grid_rows` has a row per grid value, with one source row for all sample rows, or one for each of them.
    """
    sample_size, grid_size = len(sample_rows), len(grid_rows)
    if not grid_size:
        return np.empty((0, predictor.output_count))
    recombiner = create_recombiner(predictor, take_raw_rows(table, np.append(sample_rows, grid_rows)))
    frame_rows = np.broadcast_to(
        sample_size + np.arange(grid_rows.size).reshape(grid_rows.shape), (grid_size, sample_size)
    )
    predictions = []
    for chunk in recombiner.iter_chunks(grid_size * sample_size):
        grid_indices, sample_indices = np.divmod(chunk, sample_size)
        source_rows = np.tile(sample_indices, (len(predictor.used_columns), 1))
        source_rows[predictor.used_columns.index(name)] = frame_rows[grid_indices, sample_indices]
        predictions.append(predictor.compute_predictions(recombiner.compute_features(source_rows)))
    means: FloatArray = np.vstack(predictions).reshape(grid_size, sample_size, -1).mean(axis=1)
    return means


def _parse_column(predictor: Predictor, table: Table, name: str) -> tuple[str, FloatArray | None]:
    """Return the kind of column `name`, and its numeric values unless it is categorical.

    The column is parsed by the pipeline's reader if it has one, and otherwise according to its dtype.
    """
    readers = [reader for reader in predictor.readers if name in reader.columns]
    for reader in readers:
        if isinstance(reader, ReadNumbers | ReadDates):
            index = reader.columns.index(name)
            with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):
                values = reader.run(table.select_columns(reader.columns))[:, index]
            if isinstance(reader, ReadDates):
                return "date", values
            return "number", values * reader.units.get(index, 1) + reader.origins.get(index, 0)
    if not any(isinstance(reader, ReadCategories) for reader in readers):
        column = table.get_column(name)
        if isinstance(column, NumericColumn):
            kind = "date" if column.storage == "datetime" else "number"
            return kind, column.to_floats()
    return "level", None


def _append_missing_value(grid: _Grid, is_missing: Any) -> _Grid:
    """Append NaN to `grid` if any row `is_missing`."""
    if not is_missing.any():
        return grid
    return _Grid([*grid.values, np.nan], np.append(grid.source_rows, np.argmax(is_missing)))


def _build_quantile_grid(numbers: FloatArray, max_size: int) -> _Grid:
    """Return the distinct values, or their quantiles from 1% to 99% if there are more than `max_size`."""
    is_finite = np.isfinite(numbers)
    sorted_numbers = np.sort(numbers[is_finite])
    values = np.unique(sorted_numbers)
    if len(values) > max_size:
        ranks = np.round(np.linspace(0.01, 0.99, max_size) * (len(sorted_numbers) - 1)).astype(np.intp)
        values = np.unique(sorted_numbers[ranks])
    source_rows = np.array([np.argmax(numbers == value) for value in values], np.intp)
    return _append_missing_value(_Grid(values.tolist(), source_rows), ~is_finite)


def _build_category_grid(predictor: Predictor, table: Table, name: str, max_size: int) -> _Grid:
    """Return the most frequent categories, sorted by rank for an ordinal column and by frequency otherwise."""
    column = table.get_column(name).as_strings()
    categories = column.categories
    row_codes = column.expand_to_rows(categories.entry_codes, -1)
    grid_size = min(max_size, np.count_nonzero(categories.counts >= MIN_CATEGORY_ROWS))
    frequent_codes = np.argsort(-categories.counts, kind="stable")[:grid_size]
    source_rows = np.array([np.argmax(row_codes == code) for code in frequent_codes], dtype=np.intp)
    order = np.argsort(_compute_ordinal_ranks(predictor, table, name)[source_rows], kind="stable")
    grid = _Grid(categories.names.take(frequent_codes[order]).to_pylist(), source_rows[order])
    return _append_missing_value(grid, row_codes < 0)


def _compute_ordinal_ranks(predictor: Predictor, table: Table, name: str) -> FloatArray:
    """Return the rank of each row's category, or zeros if the pipeline has no step `rank` for column `name`."""
    frozen = predictor.frozen
    if frozen is None:
        return np.zeros(table.row_count)
    for offset, operation in zip(frozen.graph.offsets, frozen.operations, strict=False):
        source_columns = frozen.graph.get_source_columns()[offset : offset + operation.width]
        if isinstance(operation, Lookup) and operation.step == "rank" and (name,) in source_columns:
            with warnings.catch_warnings(action="ignore", category=PrepwiseWarning):
                blocks, row_count = frozen.read_blocks(table)
            program = Program(frozen.graph, np.array([offset + source_columns.index((name,))]), blocks)
            ranks: FloatArray = program(blocks, row_count)[:, 0]
            return ranks
    return np.zeros(table.row_count)
