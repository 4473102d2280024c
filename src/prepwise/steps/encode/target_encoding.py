"""Target encoding of category codes.

scikit-learn's TargetEncoder infers the task, returns one feature per class, and supports neither groups nor time.
"""

from typing import Annotated

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.ops.base import FIRST_CATEGORY_CODE
from prepwise.ops.lookups import Lookup
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.encode.screening import has_interaction_effect, select_predictive_columns
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.category_means import (
    CategoryMeans,
    FoldCount,
    LargeCategoryEvents,
    LargeCategoryRows,
    MaxPrior,
    MaxUntestedCategories,
    MinCategoryZScore,
    MinPrior,
    PeriodCount,
    compute_large_category_size,
    compute_target_kurtosis,
)
from prepwise.steps.learning.statistics import compute_target_axes

ComponentCount = Annotated[int, Parameter("The number of features per column for a multiclass target.", low=1)]
MaxComponentCount = Annotated[
    int, Parameter("The maximum number of features per column, if `components` would lose most classes.", low=1)
]


def make_component_labels(suffix: str, count: int) -> list[str]:
    """Return `count` name templates: "{}_suffix", "{}_suffix2", "{}_suffix3" and so on."""
    return [f"{{}}_{suffix}{number if number > 1 else ''}" for number in range(1, count + 1)]


@step(
    "effects",
    "target encoding",
    "encode",
    roles=CATEGORICAL_ROLES,
    portable=True,
    learns_target=True,
    encodes_target=True,
)
def encode_target_means(
    block: Block,
    context: Context,
    *,
    components: ComponentCount = 3,
    max_components: MaxComponentCount = 12,
    trusted_rows: Annotated[
        int, Parameter("Columns with fewer rows per category are always cross-fitted.", low=0)
    ] = 20,
    trusted_ratio: Annotated[
        float,
        Parameter(
            "The F statistic, or the multiple of `trusted_rows` in the minority class, at which cross-fitting is "
            "skipped.",
            low=0,
        ),
    ] = 10.0,
    large_rows: LargeCategoryRows = None,
    large_events: LargeCategoryEvents = 5.0,
    min_prior: MinPrior = 1.0,
    max_prior: MaxPrior = 50.0,
    evidence: MinCategoryZScore = None,
    free_levels: MaxUntestedCategories = 12,
    standardize: Annotated[bool, Parameter("Whether to scale a column's features to a total variance of 1.")] = False,
    folds: FoldCount = 5,
    periods: PeriodCount = 20,
) -> Block:
    """Encodes each category by its smoothed target mean, cross-fitted wherever a row's target could leak.

    Empirical Bayes target encoding: a category with n rows gets Σ y / (n + m), where y is the standardized target and m
    is the within-category variance over the between-category variance, clipped to [`min_prior`, `max_prior`]. An unseen
    category gets 0. The means of a multiclass target are projected onto a few axes.

    Cross-fitting adds noise, so it is skipped if the categories are large, the rows are independent, and the leakage is
    either negligible or much smaller than the column's signal. With `large_rows`, it is also skipped for each large
    category.
    """
    block = select_predictive_columns(block, context, evidence, free_levels)
    if not len(block):
        return block
    target = context.weighted_target
    imbalance = 1.0 if context.task == "regression" else compute_target_kurtosis(context)
    large_size = compute_large_category_size(context, large_rows, large_events)
    cluster_ids = context.get_folds(folds, periods).cluster_ids
    independent_fraction = 1.0 if cluster_ids is None else (cluster_ids.max() + 1) / context.row_count

    source_indices, tables, labels, training_blocks, smoothings = [], [], [], [], []
    code_columns = block.get_values().T.astype(np.intp)
    for index, (codes, categories) in enumerate(zip(code_columns, block.categories, strict=True)):
        encoder = CategoryMeans(codes, FIRST_CATEGORY_CODE + len(categories), target, context, (min_prior, max_prior))
        axis_count = max(1, min(components, encoder.category_count - 1, target.shape[1] - 1))
        weighted_means = encoder.means * np.sqrt(encoder.counts)
        axes = compute_target_axes(weighted_means, axis_count, max_components, context.make_rng())
        if standardize:
            total_variance = (encoder.counts * (encoder.means @ axes) ** 2).sum() / encoder.counts.sum()
            axes = axes / max(np.sqrt(total_variance), 1e-6)
        encodings = encoder.means @ axes

        rows_per_category = independent_fraction * encoder.counts.sum() / encoder.category_count
        is_leakage_negligible = rows_per_category >= trusted_ratio * trusted_rows * imbalance
        has_main_effect = independent_fraction * encoder.f_statistic >= trusted_ratio
        # For an interaction, the model must identify a category by its encoded value, which cross-fitting perturbs.
        has_interaction = has_interaction_effect(int(block.value_ids[index]), context, evidence)
        has_strong_signal = rows_per_category >= trusted_rows and (has_main_effect or has_interaction)
        can_skip_cross_fitting = context.time_order is None and (
            is_leakage_negligible or (has_strong_signal and context.groups is None)
        )
        if can_skip_cross_fitting:
            training_blocks.append(encodings[codes])
        else:
            training_blocks.append(
                encoder.predict_training_rows(context.get_folds(folds, periods, codes), large_size, axes)
            )
        source_indices += [index] * axes.shape[1]
        tables += list(encodings.T)
        labels += make_component_labels("effect", axes.shape[1])
        smoothings.append(encoder.smoothing)
    block.record_statistics(prior_rows=smoothings)
    training_values = np.vstack([values.T for values in training_blocks]).T  # column-major
    return block[source_indices].apply(Lookup(tables=tables), labels, training_values=training_values)
