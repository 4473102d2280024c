"""Encoding of categories as integers, or as the model's native categorical type."""

from typing import Annotated

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.ops.base import FIRST_CATEGORY_CODE, MISSING_CODE, UNSEEN_CODE, FloatArray
from prepwise.ops.lookups import Lookup
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.encode.screening import select_predictive_columns
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.category_means import MaxUntestedCategories, MinCategoryZScore


def count_categories(block: Block, weights: FloatArray | None = None) -> list[FloatArray]:
    """Return the weighted number of training rows with each code, for each column of a categorical `block`."""
    code_columns = block.get_values().T.astype(np.intp, copy=False)
    return [
        np.bincount(codes, weights, FIRST_CATEGORY_CODE + len(categories)).astype(np.float64)
        for codes, categories in zip(code_columns, block.categories, strict=True)
    ]


@step("codes", "integer codes", "encode", roles=CATEGORICAL_ROLES, gives="nonnegative", portable=True)
def encode_integer_codes(block: Block, context: Context) -> Block:
    """Encodes the categories as 0, 1, 2, … in sorted order, followed by the missing value.

    Ordinal encoding. An unseen category gets the mean training code, and so does a missing value if training had none.
    scikit-learn's OrdinalEncoder would put both at one end of the range.
    """
    tables = []
    for counts in count_categories(block, context.weights):
        table = np.arange(len(counts), dtype=np.float64) - FIRST_CATEGORY_CODE
        table[:FIRST_CATEGORY_CODE] = len(counts) - FIRST_CATEGORY_CODE
        unobserved_codes = [UNSEEN_CODE] if counts[MISSING_CODE] else [UNSEEN_CODE, MISSING_CODE]
        table[unobserved_codes] = np.average(table, weights=counts)
        tables.append(table)
    return block.apply(Lookup(tables=tables))


@step(
    "native",
    "native categories",
    "encode",
    roles=CATEGORICAL_ROLES,
    requires=("model.accepts_categories",),
    gives="nonnegative",
)
def encode_native_categories(
    block: Block,
    context: Context,
    *,
    max_levels: Annotated[
        int, Parameter("The number of most frequent categories to keep. The others are merged into one.", low=1)
    ] = 250,
    evidence: MinCategoryZScore = None,
    free_levels: MaxUntestedCategories = 12,
) -> Block:
    """Passes the categories to the model as pandas' category dtype.

    The k most frequent categories get the codes 0 to k − 1, a missing value gets k, and any other or unseen category
    gets k + 1.
    """
    block = select_predictive_columns(block, context, evidence, free_levels)
    tables, category_counts = [], []
    for counts in count_categories(block, context.weights):
        frequent_categories = np.sort(np.argsort(-counts[FIRST_CATEGORY_CODE:], kind="stable")[:max_levels])
        other_code = len(frequent_categories) + 1
        table = np.full(len(counts), other_code)
        table[[*(FIRST_CATEGORY_CODE + frequent_categories), MISSING_CODE]] = np.arange(other_code)
        tables.append(table)
        category_counts.append(other_code + 1)
    result = block.apply(Lookup(tables=tables))
    block.builder.native_category_counts.update(zip(result.value_ids.tolist(), category_counts, strict=True))
    return result
