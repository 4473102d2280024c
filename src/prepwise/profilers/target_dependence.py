"""Rank-based scores of how well one variable alone predicts the target."""

import numpy as np

from prepwise.data.values.column import Floats

_MIN_ROWS_PER_CLASS = 5  # with fewer on average, the target's values are not treated as classes
# Class changes expected between adjacent rows in random order. Five rows of a rare class give about ten.
_MIN_EXPECTED_CLASS_CHANGES = 8


def compute_dependence_scores(sample: Floats, y: Floats, is_numeric_target: bool) -> dict[str, Floats]:
    """Return the scores that apply to `y`, by fact name, for each variable. `sample` has one row per variable.

    They compare the target's differences between rows adjacent in a variable's sort order with those of random pairs:

    target_r2 = 1 - mean(rank difference ** 2) / (2 * var(ranks))
    target_purity = 1 - (class changes - unavoidable class changes) / (class changes expected in random order)
    """
    sample = np.where(np.isnan(sample), np.inf, sample)
    _, class_codes, class_counts = np.unique(y, return_inverse=True, return_counts=True)
    order = np.argsort(sample, axis=1)
    sorted_values = np.take_along_axis(sample, order, axis=1)
    # In a discrete column the order of the categories is arbitrary, so only pairs within a category are used.
    pair_mask = sorted_values[:, 1:] == sorted_values[:, :-1]
    is_discrete = pair_mask.mean(axis=1) >= 0.9
    pair_mask[~is_discrete] = True
    ranks = (np.cumsum(class_counts) - class_counts / 2)[class_codes]
    rank_differences = np.diff(ranks.astype(np.float32)[order], axis=1) * pair_mask
    pair_counts = pair_mask.sum(axis=1)
    scores_by_fact = {}
    if is_numeric_target and len(class_counts) > 1:
        squared_differences = np.einsum("ij,ij->i", rank_differences, rank_differences)
        scores_by_fact["target_r2"] = 1 - squared_differences / (2 * ranks.var() * pair_counts)
    expected_changes = (1 - np.sum((class_counts / len(y)) ** 2)) * pair_counts
    if len(class_counts) <= len(y) / _MIN_ROWS_PER_CLASS and expected_changes.min() >= _MIN_EXPECTED_CLASS_CHANGES:
        unavoidable_changes = np.where(is_discrete, 0, len(class_counts) - 1)
        excess_changes = np.count_nonzero(rank_differences, axis=1) - unavoidable_changes
        scores_by_fact["target_purity"] = 1 - excess_changes / expected_changes
    return {fact: scores.clip(0, 1) for fact, scores in scores_by_fact.items()}
