"""Conversion of scikit-learn's tree models to `TreeEnsemble`."""

from typing import Any

import numpy as np

from prepwise.models.base import make_export_error
from prepwise.models.representation import LEAF, Head, Link, Tree, TreeEnsemble, list_model_classes
from prepwise.ops.base import FloatArray

# By the class name of a histogram gradient boosting model's link function.
_LINKS: dict[str, Link] = {
    "IdentityLink": "identity",
    "LogLink": "exp",
    "LogitLink": "softmax",
    "MultinomialLogit": "softmax",
}


def convert_forest(model: Any) -> TreeEnsemble:
    """Convert a fitted decision tree, random forest or extra-trees model."""
    if model.n_outputs_ > 1:
        raise make_export_error(model, "several targets")
    estimators = getattr(model, "estimators_", [model])
    trees = [_convert_tree(estimator, estimator.tree_.value[:, 0]) for estimator in estimators]
    intercepts = np.zeros(trees[0].values.shape[1])
    head = Head("identity", list_model_classes(model))
    return TreeEnsemble(trees, intercepts, head, single_precision=True, divisor=float(len(estimators)))


def convert_gradient_boosting(model: Any) -> TreeEnsemble:
    """Convert a fitted GradientBoostingClassifier or GradientBoostingRegressor."""
    if model.init not in (None, "zero"):
        raise make_export_error(model, "an estimator as init")
    score_scale = 2 if model.loss == "exponential" else 1  # the exponential loss gives half the log-odds
    trees = [
        _convert_tree(estimator, estimator.tree_.value[:, 0] * model.learning_rate * score_scale, score_index)
        for (_, score_index), estimator in np.ndenumerate(model.estimators_)
    ]
    intercepts = model._raw_predict_init(np.zeros((1, model.n_features_in_)))[0] * score_scale
    classes = list_model_classes(model)
    head = Head("softmax" if classes else "identity", classes)
    return TreeEnsemble(trees, intercepts, head, single_precision=True)


def convert_histogram_boosting(model: Any) -> TreeEnsemble:
    """Convert a fitted HistGradientBoostingClassifier or HistGradientBoostingRegressor."""
    link = _LINKS.get(type(model._loss.link).__name__)
    if link is None:
        raise make_export_error(model, f"the loss {model.loss!r}")

    # The model moves the categorical features to the front, and ordinal-encodes the categories seen in training.
    is_categorical = model.is_categorical_
    if is_categorical is None:
        is_categorical = np.zeros(model.n_features_in_, bool)
    feature_order = np.argsort(~is_categorical, kind="stable")
    training_categories = []
    if is_categorical.any():
        training_categories = model._preprocessor.named_transformers_["encoder"].categories_

    trees = [
        _convert_predictor(predictor, feature_order, training_categories, score_index)
        for iteration in model._predictors
        for score_index, predictor in enumerate(iteration)
    ]
    head = Head(link, list_model_classes(model))
    return TreeEnsemble(trees, model._baseline_prediction.ravel(), head, single_precision=False)


def _convert_tree(estimator: Any, values: FloatArray, score_index: int = 0) -> Tree:
    tree = estimator.tree_
    return Tree(
        left=tree.children_left,
        right=tree.children_right,
        features=tree.feature,
        thresholds=tree.threshold,
        missing_go_left=tree.missing_go_to_left,
        categories={},
        values=values,
        first_score_index=score_index,
    )


def _convert_predictor(predictor: Any, feature_order: Any, training_categories: Any, score_index: int) -> Tree:
    """Convert one `TreePredictor` of a histogram gradient boosting model."""
    nodes = predictor.nodes
    is_leaf = nodes["is_leaf"] == 1
    left = nodes["left"].astype(int)
    right = nodes["right"].astype(int)
    missing_go_left = nodes["missing_go_to_left"] == 1

    categories = {}
    for node in np.flatnonzero(~is_leaf & (nodes["is_categorical"] == 1)).tolist():
        bitset = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]]
        codes = training_categories[nodes["feature_idx"][node]].astype(float)
        goes_left = np.unpackbits(bitset.view(np.uint8), bitorder="little")[: len(codes)] == 1
        # An unseen category follows the missing values, so the node lists the categories that take the other branch,
        # and that branch becomes the left one.
        categories[node] = codes[(goes_left != missing_go_left[node]) & ~np.isnan(codes)].tolist()
        if missing_go_left[node]:
            left[node], right[node] = right[node], left[node]
            missing_go_left[node] = False

    return Tree(
        left=np.where(is_leaf, LEAF, left),
        right=right,
        features=feature_order[nodes["feature_idx"]],
        thresholds=nodes["num_threshold"],
        missing_go_left=missing_go_left,
        categories=categories,
        values=nodes["value"][:, None],
        first_score_index=score_index,
    )
