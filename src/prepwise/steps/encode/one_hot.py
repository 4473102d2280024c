"""One-hot encoding of category codes. scikit-learn's OneHotEncoder would look up every value again."""

from typing import Annotated, Any

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE
from prepwise.ops.lookups import OneHot
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.encode.integer_codes import count_categories
from prepwise.steps.entry import Parameter, step

_NO_FEATURE = -1
_TRAITS: dict[str, Any] = {"roles": CATEGORICAL_ROLES, "gives": "nonnegative"}


@step("dummies", "one-hot encoding", "encode", fixed={"merge_rare": True}, portable=True, **_TRAITS)
@step(
    "common_dummies",
    "one-hot encoding of common categories",
    "encode",
    summary="Creates one binary feature per common category. An infrequent one is encoded as unseen, and not stored.",
    fixed={"merge_rare": False},
    **_TRAITS,
)
def encode_one_hot(
    block: Block,
    context: Context,
    *,
    max_levels: Annotated[int, Parameter("The maximum number of features per column.", low=1)] = 100,
    min_rows: Annotated[int, Parameter("Categories with fewer rows get no feature of their own.", low=0)] = 1,
    merge_rare: bool,
) -> Block:
    """Creates one binary feature per category, and merges infrequent categories into one.

    The feature of category c is 1 if x = c and 0 otherwise. The missing value is a category if it occurs in training.
    An unseen category is encoded as all zeros.
    """
    labels: list[str] = []
    tables, private_outputs = [], []
    all_row_counts = count_categories(block)
    all_weights = all_row_counts if context.weights is None else count_categories(block, context.effective_weights)
    for categories, row_counts, weights in zip(block.categories, all_row_counts, all_weights, strict=True):
        observation_counts = weights if context.has_frequency_weights else row_counts
        observed_count = np.count_nonzero(row_counts)
        ordered_codes = np.append(np.arange(FIRST_CATEGORY_CODE, len(row_counts)), MISSING_CODE)
        frequent_codes = ordered_codes[observation_counts[ordered_codes] >= max(min_rows, 1)]
        feature_count = len(frequent_codes) + int(len(frequent_codes) < observed_count)
        if feature_count > max_levels:  # reserve one feature for the infrequent categories
            most_frequent = np.argsort(-weights[frequent_codes], kind="stable")[: max_levels - 1]
            frequent_codes = frequent_codes[np.sort(most_frequent)]

        first_output = len(labels)
        table = np.where(merge_rare & (row_counts > 0), first_output + len(frequent_codes), _NO_FEATURE)
        table[frequent_codes] = first_output + np.arange(len(frequent_codes))
        tables.append(table)
        is_private = (row_counts[frequent_codes] < MIN_CATEGORY_ROWS) & (frequent_codes > MISSING_CODE)
        private_outputs += table[frequent_codes[is_private]].tolist()
        for code in frequent_codes.tolist():
            name = "(missing)" if code == MISSING_CODE else categories[code - FIRST_CATEGORY_CODE]
            labels.append("{}=" + name)
        if merge_rare and len(frequent_codes) < observed_count:
            labels.append("{}=(other)")
    if not labels:
        return block[:0]
    return block.apply(OneHot(tables=tables), labels, private=private_outputs)
