"""Screening of candidate features for gradient boosting: a candidate must explain the residuals of a small booster.

The booster is used for selection only. It is then discarded, and its predictions never become a feature.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, TypeVar

import numpy as np

from prepwise.ops.base import FIRST_CATEGORY_CODE, FloatArray, IndexArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter
from prepwise.steps.learning.category_means import CategoryMeans, compute_clustered_z_score
from prepwise.steps.learning.folds import assign_periods, sum_by_code
from prepwise.steps.learning.statistics import compute_principal_axes, standardize_columns

Candidate = TypeVar("Candidate")

_TIME_CLUSTER_COUNT = 80
_MIN_HOLDOUT_ROWS = 20
_SMOOTHING_ROWS = 10  # shrinks the mean residual of a code towards 0
_BIN_COUNT = 16  # quantile bins of a numeric candidate
_SHORTLIST_ROWS = 3000  # rows on which numeric candidates are ranked
_SURROGATE_ROWS = 2000  # rows of each tree that ranks the columns

ScreeningRows = Annotated[int, Parameter("The maximum number of rows on which candidates are screened.", low=8)]
ScreeningTrees = Annotated[
    int, Parameter("The number of trees in the booster whose residuals a candidate must explain.", low=1)
]
MinHoldoutZScore = Annotated[float, Parameter("The minimum z-score of a candidate on the holdout rows.", low=-np.inf)]
TimeMargin = Annotated[float, Parameter("Added to `evidence` for time-ordered rows, to allow for drift.", low=0)]
MaxFeatures = Annotated[int, Parameter("The maximum number of candidates to select.", low=0)]
ShortlistSize = Annotated[int, Parameter("The maximum number of candidates to test on the holdout rows.", low=1)]
MaxInputColumns = Annotated[
    int, Parameter("The maximum number of columns to combine, ranked by their importance to the booster.", low=2)
]


class ResidualScreener:
    """Tests candidates against the residuals of a small gradient boosting model.

    A quarter of the sample is held out: the latest rows if there is a time order, and otherwise entire clusters.
    """

    def __init__(self, context: Context, max_rows: int, tree_count: int) -> None:
        assert context.parsed is not None
        parsed = context.parsed
        self.context = context
        sampled_rows, self.cluster_ids = context.sample_with_clusters(max_rows, len(parsed))
        self.rows = np.arange(context.row_count)[sampled_rows]
        folds = context.get_folds(fold_count=4, period_count=4)
        is_holdout = (folds.fold_ids >= len(folds.training_mask) * 3 // 4)[self.rows]
        # Both are indices into `rows`. Indexing with a random boolean mask would be several times slower.
        self._training, self._holdout = np.flatnonzero(~is_holdout), np.flatnonzero(is_holdout)
        if context.time_order is not None:
            # Residuals are autocorrelated, so the standard errors are clustered by period.
            self.cluster_ids = assign_periods(context.time_order[self.rows], _TIME_CLUSTER_COUNT)
        self.target = self._reduce_target(context.weighted_target, parsed)
        features = self._encode_features(parsed)
        self.residuals = self.target[self.rows]
        self.has_valid_holdout = _MIN_HOLDOUT_ROWS <= len(self._holdout) < 0.6 * len(self.rows)
        importances = np.zeros(len(parsed))
        if self.has_valid_holdout:
            self._subtract_booster_predictions(features, tree_count)
            predictions = self.target[self.rows] - self.residuals
            importances = _compute_importances(features[self._training], predictions[self._training], context.seed)
        self._importance_by_value_id = dict(zip(parsed.value_ids.tolist(), importances.tolist(), strict=True))

    def _subtract_booster_predictions(self, features: FloatArray, tree_count: int) -> None:
        """Fit a booster to each column of `residuals`, and subtract its predictions in place."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        for residuals in self.residuals.T:
            booster = HistGradientBoostingRegressor(
                learning_rate=min(10 / tree_count, 0.5),
                max_iter=tree_count,
                max_leaf_nodes=12,
                max_bins=63,
                early_stopping=False,
            )
            booster.fit(features[self._training], residuals[self._training])
            residuals -= booster.predict(features)
            residuals[self._holdout] -= residuals[self._holdout].mean()

    def _reduce_target(self, target: FloatArray, parsed: Block) -> FloatArray:
        """Project a multiclass target onto the two axes that have the highest covariance with the parsed columns."""
        if target.shape[1] == 1:
            return target
        z_scores = np.nan_to_num(standardize_columns(parsed.get_values(self.rows).astype(np.float64)).z_scores)
        target = target @ compute_principal_axes(z_scores.T @ target[self.rows], 2)
        return target / (np.sqrt(target.var(axis=0).sum()) or 1)

    def _encode_features(self, parsed: Block) -> FloatArray:
        """Return the parsed columns on the sample, with categorical ones target-encoded."""
        features = np.array(parsed.get_values(self.rows), dtype=np.float64, order="F")
        for index in np.flatnonzero(parsed.categorical_mask):
            codes = parsed[index].get_values()[:, 0].astype(np.intp)
            code_count = FIRST_CATEGORY_CODE + len(parsed[index].categories[0])
            encoder = CategoryMeans(codes, code_count, self.target[:, :1], self.context)
            # Leakage is negligible in large categories, so they are not cross-fitted.
            has_large_categories = self.context.row_count > 100 * encoder.category_count
            encoded = encoder.means[codes] if has_large_categories else encoder.predict_out_of_fold()
            features[:, index] = encoded[self.rows, 0]
        features[:, np.isnan(features[self._training]).all(axis=0)] = 0
        return features

    def get_min_z_score(self, evidence: float, time_margin: float) -> float:
        """Return `evidence`, plus `time_margin` if the rows are time-ordered."""
        return evidence if self.context.time_order is None else evidence + time_margin

    def select_important_columns(self, block: Block, count: int) -> Block:
        """Return the `count` columns of `block` that are most important to the booster, in descending order."""
        negative_importances = [-self._importance_by_value_id[value_id] for value_id in block.value_ids.tolist()]
        return block[np.argsort(negative_importances, kind="stable")[:count]]

    def compute_screening_scores(self, candidate_codes: Iterable[IndexArray]) -> list[float]:
        """Return Σ ((Σ r)² − Σ r²) / (n + smoothing) over each candidate's codes, for the training residuals r.

        Its expectation is 0 if the residuals are independent of the codes.
        """
        residuals = self.residuals[self._training]
        residuals_and_squares = np.asfortranarray(np.c_[residuals, (residuals**2).sum(axis=1)])
        scores = []
        for codes in candidate_codes:
            counts, sums = sum_by_code(codes[self._training], codes.max() + 1, residuals_and_squares)
            residual_sums, square_sums = sums[:, :-1], sums[:, -1]
            weights = 1 / (counts[:, 0] + _SMOOTHING_ROWS)
            scores.append(float(((residual_sums**2).sum(axis=1) - square_sums) @ weights))
        return scores

    def select_candidates(
        self,
        candidates: Sequence[Candidate],
        get_codes: Callable[[Candidate], IndexArray],
        min_z_score: float,
        max_count: int,
    ) -> dict[Candidate, float]:
        """Return the z-scores of the candidates whose mean residuals by code predict the holdout residuals.

        Candidates are tested in order, and each selected one is regressed out of the residuals.
        """
        if not self.has_valid_holdout:
            return {}
        training, holdout = self._training, self._holdout
        holdout_clusters = None if self.cluster_ids is None else self.cluster_ids[holdout]
        z_scores: dict[Candidate, float] = {}
        for candidate in candidates:
            if len(z_scores) >= max_count:
                break
            codes = get_codes(candidate)
            counts, sums = sum_by_code(codes[training], codes.max() + 1, self.residuals[training])
            means = sums / (counts + _SMOOTHING_ROWS)
            predictions = means[codes[holdout]]
            products = np.einsum("ij,ij->i", predictions, self.residuals[holdout])
            z_score = compute_clustered_z_score(products, holdout_clusters)
            if z_score >= min_z_score:
                z_scores[candidate] = z_score
                holdout_slope = products.sum() / ((predictions**2).sum() or 1)
                self.residuals -= means[codes] * min(holdout_slope, 1)
        return z_scores

    def select_numeric_candidates(
        self,
        candidates: Sequence[Candidate],
        make_features: Callable[[Sequence[Candidate]], Block],
        min_z_score: float,
        max_count: int,
        shortlist_size: int,
    ) -> Block:
        """Apply `select_candidates` to quantile-binned numeric features, after shortlisting them on a subsample.

        `make_features` returns one column per candidate. An operation always computes all its outputs, so the features
        are rebuilt after each stage of the selection.
        """
        if not candidates or not self.has_valid_holdout:
            return make_features([])
        stride = -(-len(self._training) // _SHORTLIST_ROWS)
        subsample = self._training[::stride]
        order = np.argsort(make_features(candidates).get_values(self.rows[subsample]).T.astype(np.float32), axis=1)
        bin_starts = np.arange(_BIN_COUNT) * len(subsample) // _BIN_COUNT
        scores = sum(
            (np.add.reduceat(residuals[order], bin_starts, axis=1) ** 2).sum(axis=1)
            for residuals in self.residuals[subsample].T
        )
        shortlist = [candidates[index] for index in np.argsort(-np.asarray(scores), kind="stable")[:shortlist_size]]
        values = make_features(shortlist).get_values(self.rows)

        def bin_column(index: int) -> IndexArray:
            column = values[:, index]
            edges = np.sort(column[subsample])[bin_starts]
            return np.where(np.isnan(column), _BIN_COUNT + 1, edges.searchsorted(column))

        z_scores = self.select_candidates(range(len(shortlist)), bin_column, min_z_score, max_count)
        features = make_features([shortlist[index] for index in z_scores])
        return features.record_statistics(standard_errors=list(z_scores.values()))


def _compute_importances(features: FloatArray, predictions: FloatArray, seed: int) -> FloatArray:
    """Return the impurity importances of a small surrogate forest that is fitted to a booster's `predictions`.

    HistGradientBoostingRegressor has no public importances, and permutation would cost one prediction per column.
    """
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(
        n_estimators=8,
        min_samples_leaf=5,
        max_features=0.4,
        max_samples=min(_SURROGATE_ROWS, len(features)),
        random_state=seed,
    )
    # The forest computes in single precision, so large offsets and magnitudes are removed first.
    forest.fit(np.nan_to_num(standardize_columns(features).z_scores), predictions.squeeze())
    return forest.feature_importances_  # type: ignore[no-any-return]


def get_residual_screener(context: Context, max_rows: int, tree_count: int) -> ResidualScreener:
    """Return the cached screener for these settings, so that each step sees the residuals left by earlier steps."""
    key = ("residual_screener", max_rows, tree_count)
    if key not in context.cache:
        context.cache[key] = ResidualScreener(context.time_aware_context, max_rows, tree_count)
    return context.cache[key]  # type: ignore[no-any-return]
