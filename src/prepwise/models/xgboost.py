"""Support for XGBoost."""

import json
from collections.abc import Iterable
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import numpy as np
import scipy

from prepwise.models.allowlist import DEFAULT_ONLY, Allowlist, Guarantee, restrict_settings, split_names
from prepwise.models.base import BoosterLibrary, make_export_error, split_contributions
from prepwise.models.classes import expand_estimator_paths
from prepwise.models.offsets import Objective
from prepwise.models.parameters import Params
from prepwise.models.representation import LEAF, Head, Link, Tree, TreeEnsemble, list_model_classes

# The public path of our subclass that accepts any class labels. XGBoost's own classifier accepts only 0, 1, 2, ...
_LABEL_ENCODING_CLASSIFIER = "prepwise:XGBClassifier"

_OBJECTIVE_LINKS: dict[str, Link] = {
    "reg:squarederror": "identity",
    "reg:squaredlogerror": "identity",
    "reg:pseudohubererror": "identity",
    "reg:absoluteerror": "identity",
    "reg:quantileerror": "identity",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
    "binary:logistic": "softmax",
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
}
_IDENTITY_OBJECTIVES = (*(name for name, link in _OBJECTIVE_LINKS.items() if link == "identity"), "reg:linear")
_LOGIT_OBJECTIVES = ("reg:logistic", "binary:logistic", "binary:logitraw", "multi:softprob", "multi:softmax")

# XGBoost has no table of its aliases in Python.
_CANONICAL_NAMES = {
    "eta": "learning_rate",
    "min_split_loss": "gamma",
    "alpha": "reg_alpha",
    "lambda": "reg_lambda",
    "nthread": "n_jobs",
    "seed": "random_state",
}
_ALLOWLIST = Allowlist(
    classes=(*expand_estimator_paths("xgboost.sklearn.XGB", "xgboost.sklearn.XGBRF"), "xgboost.sklearn.XGBRanker"),
    guarantees=Guarantee.ALL,
    unrestricted=split_names(
        """
        aft_loss_distribution aft_loss_distribution_scale boost_from_average callbacks colsample_bylevel
        colsample_bynode colsample_bytree debug_synchronize device disable_default_eval_metric early_stopping_rounds
        enable_categorical eval_metric fail_on_invalid_gpu_id feature_selector feature_types feature_weights gpu_id
        grow_policy importance_type interaction_constraints lambdarank_bias_norm lambdarank_normalization
        lambdarank_num_pair_per_sample lambdarank_pair_method lambdarank_score_normalization lambdarank_unbiased
        learning_rate max_bin max_cached_hist_node max_cat_threshold max_cat_to_onehot max_depth max_leaves
        min_child_weight monotone_constraints n_estimators n_jobs ndcg_exp_gain normalize_type num_class
        num_parallel_tree predictor quantile_alpha random_state refresh_leaf reg_lambda sample_type sampling_method
        scale_pos_weight seed_per_iteration silent skip_drop sparse_threshold subsample top_k tree_method
        tweedie_variance_power use_label_encoder use_rmm validate_parameters verbosity max_row_perbatch tolerance
        """
    )
    # The fit keywords.
    | split_names("eval_group eval_qid group qid sample_weight sample_weight_eval_set verbose"),
    restricted={
        "objective": {
            Guarantee.EXPORT: (*_OBJECTIVE_LINKS, "reg:linear"),
            # The absolute and quantile errors recompute the leaf values after a tree is grown, without the constraints.
            Guarantee.MONOTONE: tuple(
                """
                reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror reg:logistic reg:gamma reg:tweedie
                count:poisson binary:logistic binary:logitraw binary:hinge survival:cox rank:pairwise rank:ndcg rank:map
                custom
                """.split()
            ),
            Guarantee.SCALED_TARGET: _IDENTITY_OBJECTIVES,
        },
        "booster": {Guarantee.EXPORT: ("gbtree",)},
        "rate_drop": {Guarantee.EXPORT: (0,)},
        "one_drop": {Guarantee.EXPORT: (0,)},
        "missing": {Guarantee.EXPORT | Guarantee.MONOTONE: DEFAULT_ONLY},
        "multi_strategy": {~Guarantee.SCALED_TARGET: ("one_output_per_tree",)},
        "process_type": {Guarantee.MONOTONE: ("default",)},
        "updater": {
            Guarantee.MONOTONE: (
                *("grow_colmaker", "grow_histmaker", "grow_quantile_histmaker", "grow_gpu_hist", "grow_gpu_approx"),
                *("shotgun", "coord_descent"),
            )
        },
        **restrict_settings("base_score base_margin base_margin_eval_set eval_set xgb_model", Guarantee.SCALED_TARGET),
    },
    unit_exponents={"gamma": 2, "huber_slope": 1, "max_delta_step": 1, "reg_alpha": 1},
)


class XGBoostLibrary(BoosterLibrary):
    """The estimators of `xgboost.sklearn`."""

    name = "xgboost"
    estimator_module = "xgboost.sklearn"
    classifier_name = "XGBClassifier"
    regressor_name = "XGBRegressor"
    default_params = {"enable_categorical": True}
    allowlists = (_ALLOWLIST,)
    family_classes = {"forest": expand_estimator_paths("xgboost.sklearn.XGBRF"), "boosting": (estimator_module,)}
    argmax_classifiers = ("xgboost.sklearn.XGBClassifier",)
    column_parameters = ("feature_types", "monotone_constraints", "interaction_constraints", "feature_weights")
    validation_fit_keywords = ("eval_set",)
    offset_keyword = "base_margin"
    continuation_keyword = "xgb_model"
    raw_score_keywords = {"output_margin": True}
    target_unit_prediction_keywords = split_names("iteration_range output_margin validate_features")
    early_stopping_parameters = ("early_stopping_rounds",)
    loss_parameters = ("objective",)
    link_losses = frozenset({"poisson", "gamma", "tweedie", "squaredlogerror", "logistic", "survival"})
    requires_plain_names = True

    def resolve_alias(self, name: str) -> str:
        return _CANONICAL_NAMES.get(name, name)

    def convert_target_units(self, model: Any, scale: float) -> dict[str, Any]:
        has_unitless_gradients = model.objective in ("reg:absoluteerror", "reg:quantileerror")
        return {} if has_unitless_gradients else super().convert_target_units(model, scale)

    def get_objective(self, model: Any) -> Objective | None:
        name = model.objective
        if name is None or name in _IDENTITY_OBJECTIVES:
            return Objective("identity")
        if name in _LOGIT_OBJECTIVES:
            return Objective("logit")
        if _OBJECTIVE_LINKS.get(name) == "exp":
            tweedie_power = float(self.get_setting(model.get_params(), "tweedie_variance_power", 1.5))
            return Objective("log", {"count:poisson": 1, "reg:gamma": 2}.get(name, tweedie_power))
        return None

    def get_booster(self, model: Any) -> Any:
        return model.get_booster()

    def copy_booster(self, model: Any) -> Any:
        booster = super().copy_booster(model)
        booster.feature_names = None  # with names, it would reject training features that are an array
        return booster

    def infer_family(self, params: Params) -> str | None:
        return "linear" if params.get("booster") == "gblinear" else None

    def accepts_categories(self, model: Any, params: Params) -> bool:
        lacks_support = params.get("tree_method") == "exact" or params.get("booster") == "gblinear"
        return bool(params.get("enable_categorical")) and not lacks_support

    def get_monotone_parameters(self, model: Any) -> tuple[str, ...]:
        return ("monotone_constraints",)

    def format_monotone_signs(self, signs: list[int]) -> Any:
        return tuple(signs)

    def set_feature_names(self, model: Any, feature_names: list[str]) -> None:
        if model.booster != "gblinear":  # a linear booster with feature names rejects arrays
            model.get_booster().feature_names = feature_names

    def extract_tree_ensemble(self, model: Any) -> TreeEnsemble:
        booster = model.get_booster()
        classes = list_model_classes(model)
        learner = json.loads(booster.save_raw("json"))["learner"]
        objective = learner["objective"]["name"]
        link = _OBJECTIVE_LINKS.get(objective)
        if link is None or (link == "softmax") != bool(classes):
            raise make_export_error(model, f"the objective {objective!r}")
        _check_exportable(model, learner)

        # After early stopping, `predict` uses the trees up to the best iteration.
        iteration_count = int(booster.attr("best_iteration") or booster.num_boosted_rounds() - 1) + 1
        dump = learner["gradient_booster"]["model"]
        tree_dumps = dump["trees"][: dump["iteration_indptr"][iteration_count]]
        trees = [
            _convert_tree(tree, score_index) for tree, score_index in zip(tree_dumps, dump["tree_info"], strict=False)
        ]
        intercepts = _compute_intercepts(learner["learner_model_param"], objective)
        return TreeEnsemble(trees, intercepts, Head(link, classes), single_precision=True)

    def get_coefficients(self, model: Any, feature_count: int) -> Any:
        coefficients = super().get_coefficients(model, feature_count)
        # A multiclass linear booster has one row per feature.
        if coefficients is not None and len(coefficients) == feature_count > 1:
            return coefficients.T
        return coefficients

    def compute_tree_contributions(self, model: Any, features: Any) -> Any:
        if model.booster == "gblinear":
            return None
        matrix = import_module("xgboost").DMatrix(features, missing=model.missing, enable_categorical=True)
        iteration_range = (0, getattr(model, "best_iteration", -1) + 1)  # (0, 0) selects all iterations
        contributions = model.get_booster().predict(
            matrix, pred_contribs=True, iteration_range=iteration_range, validate_features=False
        )
        return split_contributions(contributions, features)

    def list_trusted_types(self) -> list[str]:
        # The state of these callbacks is plain data. TrainingCheckPoint is left out, because a refit would write files.
        callbacks = ["xgboost.callback.EarlyStopping", "xgboost.callback.EvaluationMonitor"]
        callbacks.append("xgboost.collective.communicator_print")  # the default logger of EvaluationMonitor
        return ["xgboost.core.Booster", *_ALLOWLIST.classes, *callbacks]

    def _get_library_parameters(self, model: Any) -> dict[str, Any]:
        params = super()._get_library_parameters(model)
        # Only a base class declares the default of `missing`.
        if params.get("missing") is not None and np.isnan(params["missing"]):
            del params["missing"]
        return params

    def _get_stored_parameters(self, model: Any, names: Iterable[str]) -> dict[str, Any]:
        stored = vars(model) | vars(model).get("kwargs", {})
        return {name: stored[name] for name in names if name in stored}

    def _set_stored_parameters(self, model: Any, names: Iterable[str], values: Params) -> None:
        # A parameter that the constructor does not name is stored in `kwargs`.
        for name in names:
            storage = vars(model) if name in vars(model) else model.kwargs
            storage[name] = values[name]

    def _import_estimator_class(self, task: str, portable: bool) -> Any:
        estimator_class = super()._import_estimator_class(task, portable)
        if task == "regression" or portable:
            return estimator_class
        return resolve_name(_LABEL_ENCODING_CLASSIFIER)


def _check_exportable(model: Any, learner: dict[str, Any]) -> None:
    """Raise `ModelExportError` if `TreeEnsemble` cannot represent the booster, given its JSON dump `learner`."""
    gradient_booster = learner["gradient_booster"]
    if gradient_booster["name"] != "gbtree" or "weight_drop" in gradient_booster:
        raise make_export_error(model, "a booster other than gbtree")
    if int(learner["learner_model_param"]["num_target"]) > 1:
        raise make_export_error(model, "several outputs per row")
    if int(learner["learner_model_param"]["num_class"]) == 2:
        raise make_export_error(model, "num_class=2")


def _compute_intercepts(model_params: dict[str, Any], objective: str) -> Any:
    """Return `base_score`, which XGBoost stores on the scale of the prediction, on the scale of the raw scores."""
    score_count = int(model_params["num_class"]) or 1
    base_scores = np.broadcast_to(np.float32(json.loads(model_params["base_score"])), score_count).astype(float)
    if _OBJECTIVE_LINKS[objective] == "exp":
        return np.log(base_scores)
    if objective == "binary:logistic":
        return scipy.special.logit(base_scores)
    return base_scores


def _convert_tree(tree: dict[str, Any], score_index: int) -> Tree:
    """Convert one tree of XGBoost's JSON dump."""
    left = np.array(tree["left_children"])
    right = np.array(tree["right_children"])
    missing_go_left = np.array(tree["default_left"], bool)
    # This holds the threshold of each split and the value of each leaf.
    conditions = np.array(tree["split_conditions"], np.float32).astype(float)

    categories = {}
    segments = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"], strict=True)
    for node, start, size in segments:
        if left[node] != LEAF:
            categories[node] = tree["categories"][start : start + size]
            # XGBoost sends the listed categories to the right, so the children are swapped.
            left[node], right[node] = right[node], left[node]
            missing_go_left[node] = not missing_go_left[node]

    return Tree(
        left=left,
        right=right,
        features=np.array(tree["split_indices"]),
        thresholds=np.nextafter(conditions, -np.inf),  # XGBoost compares with <, and `Tree` with <=
        missing_go_left=missing_go_left,
        categories=categories,
        values=conditions[:, None],
        first_score_index=score_index,
    )
