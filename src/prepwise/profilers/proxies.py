"""Detection of proxy variables for excluded columns, and redaction of those columns in a profile."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from prepwise.core.facts import FACTS, Value
from prepwise.core.privacy import remove_value_facts
from prepwise.core.profile import Profile
from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import NumericColumn, Table
from prepwise.data.values.column import Floats
from prepwise.data.values.dates import can_contain_dates, parse_dates
from prepwise.data.values.numbers import parse_numbers

_SAMPLE_SIZE = 3000
_BIN_COUNT = 10
_MAX_ONE_VS_REST_CATEGORIES = 30
_MIN_ROWS = 20  # per one-vs-rest category; also the minimum residual degrees of freedom
_MIN_Z_SCORE = 5  # high because many pairs of columns are tested


class _EncodedColumn(NamedTuple):
    codes: Any  # category codes, with -1 for a missing value
    numbers: Floats | None  # numbers or timestamps, if most values parse as such


class _Response(NamedTuple):
    """A representation of a column to be predicted: its ranks, its one-hot encoding, or one category's indicator."""

    row_indices: Any  # the rows in which the column is not missing
    values: Any  # a sparse matrix with one row per index


def add_proxy_facts(profile: Profile, table: Table, excluded: Collection[str]) -> Profile:
    """Record for each column the `excluded` column that it shares the most variance with, if that is significant."""
    excluded = [name for name in excluded if name in table.column_indices]  # an aggregated column has other rows
    if not excluded:
        return profile
    row_indices = sample_row_indices(table.row_count, _SAMPLE_SIZE, 0)
    excluded_columns = {name: _encode_column(table, name, row_indices) for name in excluded}
    responses = [(name, response) for name, column in excluded_columns.items() for response in _iter_responses(column)]
    high_cardinality_codes = {
        name: column.codes
        for name, column in excluded_columns.items()
        if column.codes.max() >= _MAX_ONE_VS_REST_CATEGORIES
    }
    columns = dict(profile.columns)
    for name in table.column_indices.keys() - excluded_columns.keys():
        column = _encode_column(table, name, row_indices)
        groupings = [column.codes + 1]
        if column.numbers is not None:
            groupings.append(_bin_by_quantile(column.numbers))
        scores = [
            (_compute_adjusted_r2(groups, response), excluded_name)
            for excluded_name, response in responses
            for groups in groupings
        ]
        # No column can predict one of hundreds of districts, so the reverse direction is tested too: a column
        # that the district determines, such as a latitude, is a close proxy.
        for excluded_name, codes in high_cardinality_codes.items():
            scores += [
                (_compute_adjusted_r2(codes + 1, response), excluded_name) for response in _iter_responses(column)
            ]
        best_score, best_name = max(scores, default=(0.0, ""))
        if best_score:
            columns[name] = columns[name] | _make_proxy_facts(best_name, best_score)
    return profile.model_copy(update={"columns": columns})


def redact_excluded_columns(profile: Profile, excluded: Collection[str]) -> Profile:
    """Return `profile` with only the counts of each `excluded` column.

    The profile's duplicate and correlation facts become proxy facts first, for the case where no rows are available.
    """
    if not excluded:
        return profile
    columns = dict(profile.columns)
    for name, facts in profile.columns.items():
        for other_name, r2 in _iter_related_columns(facts, int(profile.table["table.rows"])):
            if (name in excluded) == (other_name in excluded):
                continue
            excluded_name, proxy_name = (name, other_name) if name in excluded else (other_name, name)
            if r2 > float(columns[proxy_name].get("column.stand_in_share", 0)):
                columns[proxy_name] = columns[proxy_name] | _make_proxy_facts(excluded_name, r2)
    for name in excluded:
        required_facts = {
            fact: value for fact, value in columns[name].items() if fact in FACTS and not FACTS[fact].optional
        }
        columns[name] = remove_value_facts(required_facts)
        columns[name] |= {"column.declared_order": False, "column.declared_format": False}
    declared = {name: declaration for name, declaration in profile.declared.items() if name not in excluded}
    return profile.model_copy(update={"columns": columns, "declared": declared})


def _iter_related_columns(facts: dict[str, Value], row_count: int) -> Iterator[tuple[str, float]]:
    """Yield the name and R² of the column's duplicate, and of its most correlated column if that is significant."""
    if "column.duplicate_of" in facts:
        yield str(facts["column.duplicate_of"]), 1.0
    r2 = float(facts.get("column.twin_correlation", 0)) ** 2
    if "column.twin" in facts and row_count * r2 > _MIN_Z_SCORE**2:
        yield str(facts["column.twin"]), r2


def _make_proxy_facts(excluded_name: str, r2: float) -> dict[str, Value]:
    return {"column.stands_in_for": excluded_name, "column.stand_in_share": round(min(r2, 1.0), 2)}


def _encode_column(table: Table, name: str, row_indices: Any) -> _EncodedColumn:
    column = table.get_column(name)
    if isinstance(column, NumericColumn):
        numbers = column.to_floats()[row_indices]
        return _EncodedColumn(np.where(np.isnan(numbers), -1, np.unique(numbers, return_inverse=True)[1]), numbers)
    codes = column.expand_to_rows(column.categories.entry_codes, -1)[row_indices]
    numbers = column.expand_to_rows(parse_numbers(column).values)[row_indices]
    if np.isnan(numbers).all() and can_contain_dates(column):
        numbers = column.expand_to_rows(parse_dates(column).seconds)[row_indices]
    is_mostly_numeric = np.count_nonzero(~np.isnan(numbers)) > 0.9 * np.count_nonzero(codes >= 0)
    # Renumber the sampled categories consecutively. The appended -1 reserves that code for missing values.
    consecutive_codes = np.unique(np.append(codes, -1), return_inverse=True)[1][:-1] - 1
    return _EncodedColumn(consecutive_codes, numbers if is_mostly_numeric else None)


def _bin_by_quantile(numbers: Floats) -> Any:
    """Return the quantile bin index of each number. Missing values get a separate bin."""
    ranks = rankdata(numbers, nan_policy="omit")
    bin_indices = (ranks - 1) * _BIN_COUNT // max(np.isfinite(ranks).sum(), 1)
    return np.where(np.isnan(ranks), _BIN_COUNT, bin_indices).astype(np.intp)


def _iter_responses(column: _EncodedColumn) -> Iterator[_Response]:
    if column.numbers is not None:
        row_indices = np.flatnonzero(~np.isnan(column.numbers))
        yield _Response(row_indices, sparse.csr_matrix(rankdata(column.numbers[row_indices])[:, None]))
    row_indices = np.flatnonzero(column.codes >= 0)
    if not len(row_indices):
        return
    one_hot = sparse.eye(column.codes.max() + 1, format="csr")[column.codes[row_indices]]
    yield _Response(row_indices, one_hot)
    counts = np.bincount(column.codes[row_indices])
    if 2 < len(counts) <= _MAX_ONE_VS_REST_CATEGORIES:  # a proxy may reveal a single category only
        for code in np.flatnonzero(counts >= _MIN_ROWS):
            yield _Response(row_indices, one_hot[:, [code]])


def _compute_adjusted_r2(groups: Any, response: _Response) -> float:
    """Return the adjusted R² of a one-way ANOVA of `response` by `groups`, or 0 if it is not significant."""
    groups, values = groups[response.row_indices], response.values
    row_count = len(response.row_indices)
    group_sizes = np.bincount(groups)
    between_dof = np.count_nonzero(group_sizes) - 1
    within_dof = row_count - np.count_nonzero(group_sizes)
    if between_dof < 1 or within_dof < _MIN_ROWS:
        return 0.0
    scaled_group_sums = sparse.csr_matrix((group_sizes[groups] ** -0.5, (groups, np.arange(row_count)))) @ values
    raw_sum_of_squares = float(values.data @ values.data)
    total_sum_of_squares = raw_sum_of_squares - float((np.asarray(values.sum(axis=0)) ** 2).sum()) / row_count
    if total_sum_of_squares <= 1e-9 * raw_sum_of_squares:
        return 0.0
    within_sum_of_squares = raw_sum_of_squares - float(scaled_group_sums.data @ scaled_group_sums.data)
    adjusted_r2 = 1 - within_sum_of_squares / within_dof / (total_sum_of_squares / (row_count - 1))
    null_standard_error = np.sqrt(2 * between_dof / within_dof / row_count)
    return float(adjusted_r2) if adjusted_r2 > _MIN_Z_SCORE * null_standard_error else 0.0
