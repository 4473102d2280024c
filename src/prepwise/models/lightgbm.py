"""Support for LightGBM."""

import json
import re
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from prepwise.models.allowlist import CUSTOM_FUNCTION, DISABLED, Allowlist, Guarantee, restrict_settings, split_names
from prepwise.models.base import BoosterLibrary, make_export_error, replace_items, split_contributions
from prepwise.models.classes import expand_estimator_paths
from prepwise.models.offsets import Objective
from prepwise.models.parameters import Params
from prepwise.models.representation import LEAF, Head, Link, Tree, TreeEnsemble, list_model_classes
from prepwise.models.sklearn.internals import get_model_tags

# Each tuple is a parameter followed by its aliases. They are listed here because they are also looked for in
# third-party estimators, when LightGBM may not be installed.
_BOOSTING_PARAMETERS = ("boosting_type", "boosting", "boost")
_MONOTONE_PARAMETERS = ("monotone_constraints", "mc", "monotone_constraint", "monotonic_cst")
_CATEGORICAL_PARAMETERS = (
    "categorical_feature",
    "categorical_features",
    "cat_feature",
    "categorical_column",
    "cat_column",
)
_PENALTY_PARAMETERS = ("feature_contri", "feature_contrib", "fc", "fp", "feature_penalty")
_FORCED_SPLITS_PARAMETERS = (
    "forcedsplits_filename",
    "forced_splits_filename",
    "forced_splits_file",
    "forced_splits",
    "fs",
)
_IGNORE_PARAMETERS = ("ignore_column", "ignore_feature", "blacklist")

_OBJECTIVE_LINKS: dict[str, Link] = {
    "regression": "identity",
    "regression_l1": "identity",
    "huber": "identity",
    "fair": "identity",
    "quantile": "identity",
    "mape": "identity",
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "binary": "softmax",
    "multiclass": "softmax",
}
_ZERO_THRESHOLD = float(np.float32(1e-35))  # LightGBM reads a value of smaller magnitude as 0

# The spellings of the objectives. Those in `_QUANTILE_OBJECTIVES` recompute the leaf values after a tree is grown,
# without the monotone constraints.
_SMOOTH_OBJECTIVES = tuple(
    "regression regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse huber fair".split()
)
_QUANTILE_OBJECTIVES = tuple(
    "regression_l1 l1 mean_absolute_error mae quantile mape mean_absolute_percentage_error".split()
)
_LOG_OBJECTIVES = ("poisson", "gamma", "tweedie")
_PROBABILITY_OBJECTIVES = ("cross_entropy", "xentropy")
_MULTICLASS_OBJECTIVES = ("multiclass", "softmax")
_ONE_VS_ALL_OBJECTIVES = ("multiclassova", "multiclass_ova", "ova", "ovr")
_RANKING_OBJECTIVES = tuple("lambdarank rank_xendcg xendcg xe_ndcg xe_ndcg_mart xendcg_mart".split())

_ALLOWLIST = Allowlist(
    classes=(*expand_estimator_paths("lightgbm.sklearn.LGBM"), "lightgbm.sklearn.LGBMRanker"),
    guarantees=Guarantee.ALL,
    unrestricted=split_names(
        """
        auc_mu_weights bagging_by_query bagging_fraction bagging_freq bagging_seed bin_construct_sample_cnt
        boost_from_average boosting cat_l2 cat_smooth categorical_feature data_random_seed data_sample_strategy
        deterministic device_type drop_rate drop_seed early_stopping_round enable_bundle eval_at extra_seed extra_trees
        feature_contri feature_fraction feature_fraction_bynode feature_fraction_seed feature_pre_filter
        first_metric_only force_col_wise force_row_wise forcedbins_filename gpu_device_id gpu_device_id_list
        gpu_platform_id gpu_use_dp histogram_pool_size interaction_constraints is_enable_sparse
        is_provide_training_metric is_unbalance label_gain lambda_l2 lambdarank_norm
        lambdarank_position_bias_regularization lambdarank_truncation_level learning_rate linear_lambda
        local_listen_port machine_list_filename machines max_bin max_bin_by_feature max_cat_threshold max_cat_to_onehot
        max_depth max_drop metric metric_freq min_data_in_bin min_data_in_leaf min_data_per_group
        min_sum_hessian_in_leaf monotone_constraints monotone_constraints_method monotone_penalty multi_error_top_k
        neg_bagging_fraction num_class num_gpu num_grad_quant_bins num_iterations num_leaves num_machines num_threads
        objective_seed other_rate path_smooth poisson_max_delta_step pos_bagging_fraction pre_partition
        pred_early_stop_freq pred_early_stop_margin predict_disable_shape_check refit_decay_rate
        saved_feature_importance_type scale_pos_weight seed sigmoid skip_drop stochastic_rounding time_out top_k
        top_rate tree_learner tweedie_variance_power uniform_drop use_missing use_quantized_grad verbosity
        xgboost_dart_mode cegb_tradeoff
        """
    )
    # The estimators' own parameters and fit keywords.
    | split_names(
        """
        callbacks class_weight eval_X eval_class_weight eval_group eval_metric eval_names eval_sample_weight
        feature_name group group_column importance_type sample_weight
        """
    )
    # Parameters of the command line program, and of reading files, which the estimators ignore.
    | split_names(
        """
        config convert_model convert_model_language data header ignore_column input_model label_column
        num_iteration_predict output_model output_result parser_config_file precise_float_parser predict_contrib
        predict_leaf_index predict_raw_score save_binary snapshot_freq start_iteration_predict task two_round valid
        weight_column
        """
    ),
    restricted={
        "objective": {
            Guarantee.EXPORT: (
                *_SMOOTH_OBJECTIVES,
                *_QUANTILE_OBJECTIVES,
                *_LOG_OBJECTIVES,
                *_MULTICLASS_OBJECTIVES,
                "binary",
            ),
            Guarantee.MONOTONE: (
                *(*_SMOOTH_OBJECTIVES, *_LOG_OBJECTIVES, *_PROBABILITY_OBJECTIVES, *_RANKING_OBJECTIVES),
                *("binary", "cross_entropy_lambda", "xentlambda", CUSTOM_FUNCTION),
            ),
            Guarantee.SCALED_TARGET: (*_SMOOTH_OBJECTIVES, *_QUANTILE_OBJECTIVES),
        },
        "linear_tree": {~Guarantee.SCALED_TARGET: DISABLED},
        "pred_early_stop": {~Guarantee.SCALED_TARGET: DISABLED},
        "zero_as_missing": {Guarantee.EXPORT | Guarantee.MONOTONE: DISABLED},
        "reg_sqrt": {~Guarantee.MONOTONE: DISABLED},
        "quant_train_renew_leaf": {Guarantee.MONOTONE: DISABLED},
        "forcedsplits_filename": {Guarantee.MONOTONE: ("",)},
        **restrict_settings(
            "early_stopping_min_delta cegb_penalty_split cegb_penalty_feature_lazy cegb_penalty_feature_coupled",
            Guarantee.SCALED_TARGET,
            (0,),
        ),
        **restrict_settings("init_score init_model eval_set eval_y eval_init_score", Guarantee.SCALED_TARGET),
    },
    unit_exponents={"alpha": 1, "fair_c": 1, "lambda_l1": 1, "max_delta_step": 1, "min_gain_to_split": 2},
)


class LightGBMLibrary(BoosterLibrary):
    """The estimators of `lightgbm.sklearn`."""

    name = "lightgbm"
    estimator_module = "lightgbm.sklearn"
    classifier_name = "LGBMClassifier"
    regressor_name = "LGBMRegressor"
    default_params = {"verbose": -1}
    allowlists = (_ALLOWLIST,)
    family_classes = {"boosting": (estimator_module,)}
    argmax_classifiers = ("lightgbm.sklearn.LGBMClassifier",)
    column_parameters = (
        *_CATEGORICAL_PARAMETERS,
        *_MONOTONE_PARAMETERS,
        "interaction_constraints",
        *_PENALTY_PARAMETERS,
        "max_bin_by_feature",
        "forcedbins_filename",
        "cegb_penalty_feature_lazy",
        "cegb_penalty_feature_coupled",
        *_FORCED_SPLITS_PARAMETERS,
        *_IGNORE_PARAMETERS,
    )
    categorical_fit_keywords = ("categorical_feature",)
    validation_fit_keywords = ("eval_X", "eval_set")
    offset_keyword = "init_score"
    continuation_keyword = "init_model"
    raw_score_keywords = {"raw_score": True}
    target_unit_prediction_keywords = split_names("num_iteration raw_score validate_features num_threads n_jobs")
    early_stopping_parameters = ("early_stopping_round", "early_stopping_rounds", "early_stopping", "n_iter_no_change")
    loss_parameters = ("objective", "objective_type", "app", "application", "loss")
    link_losses = frozenset(
        "poisson gamma tweedie mape mean_absolute_percentage_error "
        "cross_entropy xentropy cross_entropy_lambda xentlambda".split()
    )
    requires_plain_names = True

    def resolve_alias(self, name: str) -> str:
        return _load_canonical_names().get(name, name)

    def convert_target_units(self, model: Any, scale: float) -> dict[str, Any]:
        # The gradients of the other objectives have no unit, and their `alpha` is a quantile.
        return (
            super().convert_target_units(model, scale) if self._get_objective_name(model) in _SMOOTH_OBJECTIVES else {}
        )

    def get_objective(self, model: Any) -> Objective | None:
        name = self._get_objective_name(model)
        if name in (*_SMOOTH_OBJECTIVES, *_QUANTILE_OBJECTIVES):
            is_square_root = self.get_setting(model.get_params(), "reg_sqrt", False) not in DISABLED
            return None if is_square_root else Objective("identity")
        if name in _LOG_OBJECTIVES:
            tweedie_power = float(self.get_setting(model.get_params(), "tweedie_variance_power", 1.5))
            return Objective("log", {"poisson": 1, "gamma": 2}.get(name, tweedie_power))
        if name in ("binary", *_PROBABILITY_OBJECTIVES, *_MULTICLASS_OBJECTIVES, *_ONE_VS_ALL_OBJECTIVES):
            return Objective("logit")
        return None

    def reshape_offset(self, offset: Any, row_count: int) -> Any:
        return offset.reshape(row_count, -1, order="F")  # a flat array lists the classes one after another

    def get_booster(self, model: Any) -> Any:
        return model.booster_

    def infer_family(self, params: Params) -> str | None:
        is_forest = any(params.get(name) in ("rf", "random_forest") for name in _BOOSTING_PARAMETERS)
        return "forest" if is_forest else None

    def accepts_categories(self, model: Any, params: Params) -> bool:
        return True

    def get_categorical_parameters(self, model: Any) -> tuple[str, ...]:
        return _CATEGORICAL_PARAMETERS

    def get_monotone_parameters(self, model: Any) -> tuple[str, ...]:
        return _MONOTONE_PARAMETERS

    def get_fit_keywords(self, features: Any, feature_names: list[str] | None, fit_params: Params) -> dict[str, Any]:
        if not feature_names or hasattr(features, "dtypes") or "feature_name" in fit_params:
            return {}
        return {"feature_name": feature_names}

    def set_feature_names(self, model: Any, feature_names: list[str]) -> None:
        # The names were passed to `fit`. With this flag set, scikit-learn would warn about every array in `predict`.
        model._fitted_with_feature_names = False

    def extract_tree_ensemble(self, model: Any) -> TreeEnsemble:
        dump = _dump_booster(model.booster_)
        classes = list_model_classes(model)
        objective, *options = dump.get("objective", "custom").split()
        link = _OBJECTIVE_LINKS.get(objective)
        if link is None or "sqrt" in options or (link == "softmax") != bool(classes):
            raise make_export_error(model, f"the objective {' '.join([objective, *options])!r}")

        score_count = dump["num_tree_per_iteration"]
        if score_count == 2:
            raise make_export_error(model, "num_class=2")
        leaf_scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
        if dump["average_output"]:  # a random forest averages its iterations
            leaf_scale /= len(dump["tree_info"]) / score_count
        trees = [
            _convert_tree(model, tree["tree_structure"], leaf_scale, index % score_count)
            for index, tree in enumerate(dump["tree_info"])
        ]
        return TreeEnsemble(trees, np.zeros(score_count), Head(link, classes), single_precision=False)

    def compute_tree_contributions(self, model: Any, features: Any) -> Any:
        contributions = model.predict(features, pred_contrib=True)
        if isinstance(contributions, np.ndarray):
            return split_contributions(contributions, features)
        # Sparse features give a sparse matrix, or a list with one matrix per class.
        matrices = contributions if isinstance(contributions, list) else [contributions]
        return [matrix.tocsr() for matrix in matrices]

    def list_trusted_types(self) -> list[str]:
        return ["lightgbm.basic.Booster", *_ALLOWLIST.classes]

    def _get_objective_name(self, model: Any) -> str:
        default = {"classifier": "binary", "regressor": "regression"}.get(
            str(get_model_tags(model).estimator_type), "lambdarank"
        )
        objective = self.get_setting(model.get_params(), "objective", default)
        return objective.lower() if isinstance(objective, str) else CUSTOM_FUNCTION

    def _set_stored_parameters(self, model: Any, names: Iterable[str], values: Params) -> None:
        # LightGBM stores each extra keyword twice, and represents an unset parameter by its absence.
        values = {name: value for name, value in values.items() if value is not None}
        replace_items(vars(model), names, values)
        replace_items(model._other_params, names, values)


@cache
def _load_canonical_names() -> dict[str, str]:
    """Return the canonical name of each parameter and alias, from the installed library's own table."""
    aliases_by_name = import_module("lightgbm.basic")._ConfigAliases._get_all_param_aliases()
    return {alias: name for name, aliases in aliases_by_name.items() for alias in aliases}


def _dump_booster(booster: Any) -> Any:
    """Return `booster.dump_model()`, which writes invalid JSON if a feature name has a backslash or a control code."""
    try:
        return booster.dump_model()
    except json.JSONDecodeError:
        plain_names = " ".join(f"f{index}" for index in range(booster.num_feature()))
        text = re.sub(r"(?m)^feature_names=.*", f"feature_names={plain_names}", booster.model_to_string(), count=1)
        return type(booster)(model_str=text).dump_model()


class _Node(NamedTuple):
    """One node of a `Tree`. The defaults describe a leaf."""

    left: int = LEAF
    right: int = LEAF
    feature: int = 0
    threshold: float = 0.0
    missing_goes_left: bool = False
    value: float = 0.0


def _convert_tree(model: Any, root: dict[str, Any], leaf_scale: float, score_index: int) -> Tree:
    """Convert a nested tree from `Booster.dump_model`, numbering its nodes in breadth-first order."""
    queue = [root]
    nodes = []
    categories = {}
    for index, node in enumerate(queue):  # each split appends its children to the queue
        if "leaf_coeff" in node or node.get("missing_type") == "Zero":
            raise make_export_error(model, "linear_tree or zero_as_missing")
        if "leaf_value" in node:
            nodes.append(_Node(value=node["leaf_value"] * leaf_scale))
            continue
        if node["decision_type"] == "==":
            categories[index] = [int(code) for code in str(node["threshold"]).split("||")]
            threshold, missing_goes_left = 0.0, False
        else:
            threshold = node["threshold"]
            # A feature that had no missing values in training treats them as 0.
            missing_goes_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
            if threshold == -_ZERO_THRESHOLD:
                threshold = np.nextafter(threshold, -1)
        nodes.append(_Node(len(queue), len(queue) + 1, node["split_feature"], threshold, missing_goes_left))
        queue += [node["left_child"], node["right_child"]]
    left, right, features, thresholds, missing_go_left, values = map(np.array, zip(*nodes, strict=True))
    return Tree(left, right, features, thresholds, missing_go_left, categories, values[:, None], score_index)
