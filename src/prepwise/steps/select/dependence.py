"""Univariate feature selection. scikit-learn's selectors reject missing values and lack most of these measures."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from prepwise.ops.graph import ALL_ROWS, RowIndexer
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, StepDecorator, step
from prepwise.steps.learning.statistics import compute_range

if TYPE_CHECKING:
    from prepwise.measures.methods import ColumnSource
    from prepwise.measures.variable import Variable

_DEFAULT_CORRELATION_THRESHOLDS = (0.32, 0.48, 0.44)


def _register_selector(method: str, measure: str, summary: str = "", **traits: Any) -> StepDecorator:
    summary = summary or f"Keeps the `count` features with the largest {measure}, or those that reach `threshold`."
    fixed: dict[str, Any] = {"method": method}
    if method != "correlations":
        fixed["thresholds"] = _DEFAULT_CORRELATION_THRESHOLDS
    traits = {"gives": "same_sign", "keeps_sparse": True, "learns_target": True, **traits}
    return step(method, f"selection by {measure}", "select", summary=summary, fixed=fixed, **traits)


@_register_selector("anova", "F statistic")
@_register_selector("chi2", "chi-square statistic", task="classification")
@_register_selector("mutual_information", "mutual information")
@_register_selector("copula_entropy", "negative copula entropy")
@_register_selector("dcor", "distance correlation")
@_register_selector("dhsic", "dHSIC")
@_register_selector("pearson", "absolute Pearson correlation")
@_register_selector("spearman", "absolute Spearman correlation")
@_register_selector("kendall", "absolute Kendall correlation")
@_register_selector(
    "correlations",
    "three correlations",
    "Keeps the features whose Pearson, Spearman and Kendall correlations all reach their thresholds.",
    defaults={"threshold": 1.0},
)
@_register_selector(
    "variance",
    "variance",
    "Keeps the features whose variance reaches `threshold`.",
    defaults={"threshold": 0.0},
    learns_target=False,
)
def select_features(
    block: Block,
    context: Context,
    *,
    count: Annotated[int | None, Parameter("The maximum number of features to keep.", low=1)] = None,
    threshold: Annotated[float | None, Parameter("The minimum score of a selected feature.", low=-np.inf)] = None,
    thresholds: Annotated[
        tuple[float, ...], Parameter("The minimum Pearson, Spearman and Kendall correlations.", 0, 1)
    ] = _DEFAULT_CORRELATION_THRESHOLDS,
    usual_count: Annotated[int, Parameter("The default `count` if `threshold` is not set either.", low=1)] = 10,
    method: str,
) -> Block:
    """Keeps the `count` features with the highest scores, or those that reach `threshold`.

    A univariate filter; `prepwise.measures` defines the score of each `method`. If no feature qualifies, the best one
    is kept, because a model needs at least one. Weighted rows are resampled.
    """
    from prepwise.measures.methods import get_method, score_columns, select_top_indices

    rows = ALL_ROWS if context.weights is None else context.sample_rows(10 * context.row_count)
    X = block.get_values(rows)
    if not isinstance(X, np.ndarray):
        X = X.tocsc()
    if method == "chi2":
        X = _make_nonnegative(X)
    target = None
    if context.y is not None and get_method(method).needs_target:
        target = _make_target_variable(context, rows)
    columns = _make_column_source(X)
    scores = score_columns(columns, target, method, thresholds=thresholds, random_state=context.seed)  # type: ignore[arg-type]

    if count is None and threshold is None:
        count = usual_count
    selected_indices = np.sort(select_top_indices(scores.values, scores.constant_indices, count, threshold))
    if not len(selected_indices):
        selected_indices = np.argsort(-scores.values, kind="stable")[:1]
    block.record_statistics(score=scores.values, kept=np.isin(np.arange(len(block)), selected_indices))
    return block[selected_indices]


def _make_target_variable(context: Context, rows: RowIndexer) -> "Variable":
    """Return the target on `rows`. Classes are ordered if their labels are numeric or there are at most two."""
    from prepwise.measures.variable import Variable

    if context.task == "regression":
        return Variable(context.target_values[rows])
    has_numeric_labels = np.asarray(context.y).dtype.kind in "fiu"
    codes = np.unique(np.ravel(context.y), return_inverse=True)[1] if has_numeric_labels else context.class_codes
    return Variable(codes[rows].astype(np.float64), nominal=True, ordered=bool(has_numeric_labels or codes.max() < 2))


def _make_nonnegative(X: Any) -> Any:
    """Min-max scale the columns of `X` that have negative values, or take absolute values if it is sparse.

    The chi-square score requires non-negative values, and an earlier step can have centred the features. The result is
    used for scoring only.
    """
    if not isinstance(X, np.ndarray):
        return abs(X)
    low, high = compute_range(X)
    return np.divide(X - low, high - low, out=X.copy(), where=(low < 0) & (high > low))


def _make_column_source(X: Any) -> "ColumnSource":
    """Return the columns of an array or a CSC matrix. Sparse columns are densified one at a time."""
    from prepwise.measures.methods import ColumnSource
    from prepwise.measures.variable import Variable

    def read_column(index: int) -> Variable:
        if isinstance(X, np.ndarray):
            return Variable(X[:, index])
        entries = slice(*X.indptr[index : index + 2])
        return Variable(np.bincount(X.indices[entries], X.data[entries], X.shape[0]).astype(np.float64))

    return ColumnSource(X.shape[1], read_column, lambda: (np.arange(X.shape[1]), X))
