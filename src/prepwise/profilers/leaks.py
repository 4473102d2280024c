"""Facts that indicate target leakage which the dependence on a single column does not show. They use a row sample."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from prepwise.core.facts import Value
from prepwise.core.profile import Profile
from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import Column, NumericColumn, Table
from prepwise.data.values.column import Floats, mask_sentinel_dates
from prepwise.data.values.dates import parse_dates
from prepwise.ops.base import IndexArray
from prepwise.profilers.columns import MeasuredColumn, get_row_values
from prepwise.profilers.target_dependence import compute_dependence_scores

_MIN_ROWS = 30
_MAX_PAIR_COLUMNS = 200  # the search is quadratic in the column count
_SCREENING_VALUE_BUDGET = 50_000  # a wide table is screened on fewer rows
_MIN_PAIR_COVERAGE = 0.4  # the fraction of rows in which both columns must be present
_CANDIDATES_PER_SEARCH = 2
_MAX_CLASSES = 20  # a numeric target with more distinct values is treated as continuous
_OPERATIONS = {"difference": np.subtract, "sum": np.add, "ratio": np.divide, "product": np.multiply}
_MIN_AUC_PURITY = 0.5
_MAX_AUC_CATEGORIES = 50
_MAX_FILL_RATE_RATIO = 0.02  # of the rows without the outcome to those with it
_MAX_FILL_LOG_P_VALUE = -15
_TIME_SAMPLE_SIZE = 3000
_SECONDS_PER_DAY = 86_400


class _Pair(NamedTuple):
    operation: str
    first_index: int
    second_index: int


def add_leak_facts(
    columns: Mapping[str, MeasuredColumn], target: MeasuredColumn, row_indices: IndexArray, y: Floats
) -> None:
    """Add the leak facts to `columns`, in place. `y` is the target at `row_indices`, and has no missing value."""
    classes, class_codes, class_counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(classes) < 2:
        return
    is_continuous = "variance" in target.facts and len(classes) > _MAX_CLASSES
    for measured in columns.values():
        if measured.facts["missing_share"] and measured.facts["present"]:
            is_present = ~np.isnan(get_row_values(measured, row_indices))
            measured.facts.update(_compute_fill_facts(is_present, class_codes, class_counts, is_continuous))
        if len(classes) == 2 and float(measured.facts.get("target_purity", 0)) >= _MIN_AUC_PURITY:
            auc = _compute_single_column_auc(get_row_values(measured, row_indices), class_codes, measured.facts)
            measured.facts["target_auc"] = round(auc, 4)

    ranks = (np.cumsum(class_counts) - class_counts / 2)[class_codes]
    responses = [(ranks, ranks)]
    if is_continuous:
        responses.append((y, np.log(np.abs(y))))
    elif len(classes) > 2:  # the order of the classes may be arbitrary
        is_largest_class = (class_codes == class_counts.argmax()).astype(float)
        responses.append((is_largest_class, is_largest_class))
    _add_pair_facts(columns, row_indices, y, responses, is_continuous)


def add_time_facts(profile: Profile, table: Table, time_name: str) -> Profile:
    """Return `profile` with the fraction of each date column that is later than the date column `time_name`."""
    date_names = [name for name in table.column_indices if _is_date_column(profile.columns.get(name, {}), "column.")]
    if time_name not in date_names or len(date_names) < 2:
        return profile
    row_indices = sample_row_indices(table.row_count, _TIME_SAMPLE_SIZE, 0)
    seconds = {}
    for name in date_names:
        column = table.get_column(name)
        if name in profile.declared:
            column = column.mask_sentinels(profile.declared[name].missing)
        seconds[name] = _get_timestamps(column, profile.columns[name].get("column.day_first"), row_indices)
    times = seconds.pop(time_name)
    if not np.nan_to_num(times % _SECONDS_PER_DAY).any():  # a date without a time of day includes the whole day
        times = times + _SECONDS_PER_DAY - 1
    columns = dict(profile.columns)
    for name, values in seconds.items():
        if compared_count := np.count_nonzero(np.isfinite(values - times)):
            later_fraction = round(float(np.count_nonzero(values > times) / compared_count), 4)
            columns[name] = columns[name] | {"column.after_time_share": later_fraction}
    return profile.model_copy(update={"columns": columns})


def _is_date_column(facts: Mapping[str, Value], prefix: str = "") -> bool:
    """Return whether the dates outnumber the numbers. A token such as "never" may fill most rows."""
    return float(facts.get(f"{prefix}date_share", 0)) > float(facts.get(f"{prefix}number_share", 0))


def _get_timestamps(column: Column, day_first: Value | None, row_indices: IndexArray) -> Floats:
    if isinstance(column, NumericColumn):
        return mask_sentinel_dates(column.to_floats()[row_indices])
    entry_seconds = parse_dates(column, "dmy" if day_first else None).seconds
    return mask_sentinel_dates(np.append(entry_seconds, np.nan)[column.codes[row_indices]])


def _compute_fill_facts(
    is_present: np.ndarray, class_codes: IndexArray, class_counts: IndexArray, is_continuous: bool
) -> dict[str, Value]:
    """Test whether values are present only for one outcome: a class, or one tail of a continuous target.

    If the outcome has the frequency p, then n present values all have it by chance with probability p ** n.
    """
    present_codes = np.sort(class_codes[is_present])
    if not len(present_codes):
        return {}
    outcomes = [class_codes == np.bincount(present_codes, minlength=len(class_counts)).argmax()]
    if is_continuous:
        trim_count = len(present_codes) // 100
        outcomes += [class_codes >= present_codes[trim_count], class_codes <= present_codes[-1 - trim_count]]
    for has_outcome in outcomes:
        if len(present_codes) * np.log(has_outcome.mean()) > _MAX_FILL_LOG_P_VALUE:
            continue
        fill_rate = float(is_present[has_outcome].mean())
        if is_present[~has_outcome].mean() <= _MAX_FILL_RATE_RATIO * fill_rate:
            return {"outcome_fill_share": round(fill_rate, 4)}
    return {}


def _compute_single_column_auc(values: Floats, labels: IndexArray, facts: Mapping[str, Value]) -> float:
    """Return the AUC of the numbers in either direction, or that of two-fold cross-fitted category means if higher."""
    codes = np.unique(values, return_inverse=True)[1]
    auc = 0.5
    if "variance" in facts or facts["storage"] == "datetime":
        auc += abs(_compute_auc(codes, labels) - 0.5)
    if codes.max() < _MAX_AUC_CATEGORIES:
        predictions = np.empty(len(codes))
        is_even = np.arange(len(codes)) % 2 == 0
        for is_training in (is_even, ~is_even):
            sums = np.bincount(codes, is_training * (labels - labels.mean()))
            predictions[~is_training] = (sums / (np.bincount(codes, is_training) + 1))[codes[~is_training]]
        auc = max(auc, _compute_auc(np.unique(predictions, return_inverse=True)[1], labels))
    return auc


def _compute_auc(score_codes: IndexArray, labels: IndexArray) -> float:
    """Return the Mann-Whitney AUC of scores given as dense ranks. Ties count as one half."""
    positives, negatives = np.bincount(score_codes, labels), np.bincount(score_codes, 1 - labels)
    return float(positives @ (np.cumsum(negatives) - negatives / 2) / (positives.sum() * negatives.sum()))


def _add_pair_facts(
    columns: Mapping[str, MeasuredColumn],
    row_indices: IndexArray,
    y: Floats,
    responses: list[tuple[Floats, Floats]],
    is_continuous: bool,
) -> None:
    """Find the arithmetic combination of two columns that best predicts `y`, and record it on both columns.

    Candidates are screened by their Pearson correlation with each of `responses`, a pair for the values and for their
    logarithms, in which products become sums. They are then scored by ranks, as single columns are.
    """
    score_fact = "target_r2" if is_continuous else "target_purity"
    single_scores = {
        name: float(measured.facts.get(score_fact, 0))
        for name, measured in columns.items()
        if int(measured.facts["distinct"]) > 2 and (measured.facts.get("variance") or _is_date_column(measured.facts))
    }
    names = sorted(single_scores, key=lambda name: (not _is_date_column(columns[name].facts), -single_scores[name]))
    names = names[:_MAX_PAIR_COLUMNS]
    if len(names) < 2:
        return
    values = np.array([_get_numbers(columns[name], row_indices) for name in names])
    rows = slice(_SCREENING_VALUE_BUDGET // len(names))
    logarithms = np.log(np.abs(values[:, rows]))
    date_count = sum(_is_date_column(columns[name].facts) for name in names)
    pairs: list[_Pair] = []
    for response, log_response in responses:
        pairs += _screen_pairs(values[:, rows], response[rows], "difference", "sum")
        pairs += _screen_pairs(logarithms, log_response[rows], "ratio", "product")
        if 2 <= date_count < len(names):  # the best difference of two dates is always a candidate
            pairs += _screen_pairs(values[:date_count], response, "difference", "sum")

    def score_variables(variables: Floats) -> Floats:
        """Return the score of each of `variables`, on the rows in which all are present."""
        is_complete = ~np.isnan(variables).any(axis=0)
        scores = {}
        if np.count_nonzero(is_complete) >= max(_MIN_ROWS, _MIN_PAIR_COVERAGE * len(y)):
            scores = compute_dependence_scores(variables[:, is_complete], y[is_complete], is_continuous)
        return scores.get(score_fact, np.zeros(len(variables)))

    pairs = list(dict.fromkeys(pairs))
    if not pairs:
        return
    combinations = np.array([_OPERATIONS[name](values[first], values[second]) for name, first, second in pairs])
    # Combinations with missing values are scored separately, each on its own rows.
    batches = np.split(combinations, len(pairs)) if np.isnan(combinations).any() else [combinations]
    pair_scores = np.concatenate([score_variables(batch) for batch in batches])
    best_pair, score = pairs[pair_scores.argmax()], float(pair_scores.max())
    single_score = float(score_variables(values[[best_pair.first_index, best_pair.second_index]]).max())
    if score <= single_score:
        return
    first_name, second_name = names[best_pair.first_index], names[best_pair.second_index]
    for name, partner in ((first_name, second_name), (second_name, first_name)):
        columns[name].facts.update(
            pair_partner=partner,
            pair_operation=best_pair.operation,
            pair_score=round(score, 4),
            pair_gain=round((score - single_score) / (1 - single_score), 4),
        )


def _get_numbers(measured: MeasuredColumn, row_indices: IndexArray) -> Floats:
    """Return the numbers or timestamps at `row_indices`, with NaN for a missing or sentinel value."""
    if _is_date_column(measured.facts):
        return _get_timestamps(measured.column, measured.facts.get("day_first"), row_indices)
    values = get_row_values(measured, row_indices)
    return np.where(values == measured.facts.get("sentinel", np.nan), np.nan, values)


def _screen_pairs(values: Floats, response: Floats, difference_name: str, sum_name: str) -> Iterator[_Pair]:
    """Yield the pairs of rows of `values` whose difference or sum correlates most with `response`.

    cov(a ± b, y) = cov(a, y) ± cov(b, y) and var(a ± b) = var(a) + var(b) ± 2 cov(a, b), so a few matrix products give
    all correlations. Each uses the table rows in which a, b and y are finite.
    """
    is_finite = np.isfinite(values) & np.isfinite(response)
    mask = is_finite.astype(float)
    x = np.where(is_finite, values, 0)
    x = (x - x.sum(axis=1, keepdims=True) / mask.sum(axis=1, keepdims=True).clip(1)) * mask
    y = np.where(np.isfinite(response), response, 0)
    y = y - y.mean()
    # Element (a, b) of each matrix is a sum over the table rows in which both a and b are present.
    # If all are present in the same rows, one column of each matrix suffices.
    masks = (mask[:1] if (is_finite == is_finite[0]).all() else mask).T
    counts, x_sums, xx_sums = mask @ masks, x @ masks, (x * x) @ masks
    weighted_masks = masks * y[:, None]
    xy_sums, y_sums, yy_sums = x @ weighted_masks, mask @ weighted_masks, mask @ (weighted_masks * y[:, None])
    covariances = xy_sums - x_sums * y_sums / counts
    variances = xx_sums - x_sums**2 / counts
    cross_covariances = x @ x.T - x_sums * x_sums.T / counts
    y_variances = yy_sums - y_sums**2 / counts
    for operation, sign in ((difference_name, -1), (sum_name, 1)):
        pair_variances = variances + variances.T + 2 * sign * cross_covariances
        squared_correlations = (covariances + sign * covariances.T) ** 2 / (pair_variances * y_variances)
        is_valid = np.triu((counts >= _MIN_ROWS) & (pair_variances > 1e-12 * variances) & (y_variances > 0), 1)
        # The weight favors a pair that covers all rows over one that fits a few by chance.
        scores = np.where(is_valid & np.isfinite(squared_correlations), squared_correlations * counts, 0).ravel()
        for flat_index in np.argpartition(-scores, _CANDIDATES_PER_SEARCH)[:_CANDIDATES_PER_SEARCH].tolist():
            if scores[flat_index]:
                yield _Pair(operation, *divmod(flat_index, len(x)))
