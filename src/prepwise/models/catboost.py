"""Support for CatBoost."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any

from prepwise.models.allowlist import CUSTOM_FUNCTION, DISABLED, Allowlist, Guarantee, restrict_settings, split_names
from prepwise.models.base import BoosterLibrary, replace_items, split_contributions
from prepwise.models.offsets import Objective
from prepwise.models.parameters import Params

_SMOOTH_LOSSES = ("rmse", "huber", "lq", "expectile", "logcosh")
# These recompute the leaf values after a tree is grown, without the monotone constraints.
_QUANTILE_LOSSES = ("mae", "mape", "quantile", "multiquantile")
_BINARY_LOSSES = ("logloss", "crossentropy")

_ALLOWLIST = Allowlist(
    classes=tuple(f"catboost.core.CatBoost{kind}" for kind in ("Classifier", "Regressor", "Ranker")),
    guarantees=~Guarantee.EXPORT,
    unrestricted=split_names(
        """
        allow_const_label allow_writing_files approx_on_full_history auto_class_weights bagging_temperature
        best_model_min_trees boost_from_average boosting_type bootstrap_type border_count callback cat_features
        class_weights classes_count colsample_bylevel combinations_ctr counter_calc_method ctr_description
        ctr_history_unit ctr_leaf_count_limit ctr_target_border_count custom_loss custom_metric data_partition depth
        dev_efb_max_buckets dev_score_calc_obj_block_size device_config devices dictionaries diffusion_temperature
        early_stopping_rounds embedding_features eta eval_fraction eval_metric feature_border_type feature_calcers
        feature_weights final_ctr_computation_mode first_feature_use_penalties fixed_binary_splits fold_len_multiplier
        fold_permutation_block gpu_cat_features_storage gpu_ram_part grow_policy has_time ignored_features
        input_borders iterations l2_leaf_reg leaf_estimation_backtracking leaf_estimation_iterations learning_rate
        logging_level max_bin max_ctr_complexity max_depth max_leaves metadata metric_period min_child_samples
        min_data_in_leaf model_shrink_mode model_shrink_rate model_size_reg monotone_constraints mvs_reg n_estimators
        name nan_mode num_boost_round num_leaves num_trees od_pval od_type od_wait one_hot_max_size output_borders
        penalties_coefficient per_feature_ctr per_float_feature_quantization per_object_feature_penalties
        pinned_memory_size random_score_type random_seed random_state random_strength reg_lambda rsm
        sampling_frequency sampling_unit save_snapshot scale_pos_weight score_function silent simple_ctr snapshot_file
        snapshot_interval sparse_features_conflict_fraction store_all_simple_ctr subsample task_type text_features
        text_processing thread_count tokenizers train_dir use_best_model used_ram_limit verbose
        """
    )
    # The fit keywords.
    | split_names(
        """
        callbacks column_description graph group_id group_weight log_cerr log_cout pairs pairs_weight plot plot_file
        sample_weight subgroup_id verbose_eval
        """
    ),
    restricted={
        "loss_function": {
            Guarantee.MONOTONE: (
                *(*_SMOOTH_LOSSES, *_BINARY_LOSSES, "poisson", "tweedie", CUSTOM_FUNCTION),
                *("yetirank", "pairlogit", "queryrmse", "querysoftmax"),
            ),
            # The other losses have a parameter in the target's unit, or outputs in other units.
            Guarantee.SCALED_TARGET: ("rmse", "lq", "expectile", "logcosh", *_QUANTILE_LOSSES),
        },
        "leaf_estimation_method": {Guarantee.MONOTONE: ("newton", "gradient")},
        # These add noise to the leaf values.
        **restrict_settings("langevin posterior_sampling", Guarantee.MONOTONE, DISABLED),
        **restrict_settings("class_names", Guarantee.MONOTONE),  # it can reverse the order of the classes
        **restrict_settings("baseline eval_set init_model target_border", Guarantee.SCALED_TARGET),
    },
)


class CatBoostLibrary(BoosterLibrary):
    """The estimators of `catboost.core`. Their trees cannot be exported."""

    name = "catboost"
    estimator_module = "catboost.core"
    classifier_name = "CatBoostClassifier"
    regressor_name = "CatBoostRegressor"
    default_params = {"verbose": False, "allow_writing_files": False}
    allowlists = (_ALLOWLIST,)
    family_classes = {"boosting": (estimator_module,)}
    column_parameters = (
        "cat_features",
        "text_features",
        "monotone_constraints",
        "feature_weights",
        "embedding_features",
        "ignored_features",
        "first_feature_use_penalties",
        "per_object_feature_penalties",
        "per_float_feature_quantization",
    )
    categorical_fit_keywords = ("cat_features",)
    validation_fit_keywords = ("eval_set",)
    offset_keyword = "baseline"
    continuation_keyword = "init_model"
    raw_score_keywords = {"prediction_type": "RawFormulaVal"}
    target_unit_prediction_keywords = split_names("ntree_end thread_count verbose task_type")
    early_stopping_parameters = ("early_stopping_rounds", "od_wait", "od_pval")
    loss_parameters = ("loss_function", "objective")
    link_losses = frozenset({"poisson", "tweedie", "mape"})
    requires_categorical_keyword = True

    def resolve_alias(self, name: str) -> str:
        return "loss_function" if name == "objective" else name  # the allowlist has both names of the other synonyms

    def get_objective(self, model: Any) -> Objective | None:
        loss = self.get_setting(model.get_params(), "loss_function", "Logloss")
        name = self._simplify_value("loss_function", loss)
        if name in (*_SMOOTH_LOSSES, *_QUANTILE_LOSSES):
            return Objective("identity")
        if name in (*_BINARY_LOSSES, "multiclass", "multiclassonevsall"):
            return Objective("logit")
        if name == "poisson":
            return Objective("log", 1)
        if name == "tweedie":
            return Objective("log", float(loss.partition("variance_power=")[2].partition(";")[0]))
        return None

    def accepts_categories(self, model: Any, params: Params) -> bool:
        return True

    def get_categorical_parameters(self, model: Any) -> tuple[str, ...]:
        return ("cat_features",)

    def get_monotone_parameters(self, model: Any) -> tuple[str, ...]:
        return ("monotone_constraints",)

    def get_fit_keywords(self, features: Any, feature_names: list[str] | None, fit_params: Params) -> dict[str, Any]:
        if not hasattr(features, "dtypes"):
            return {}
        return {"cat_features": [index for index, dtype in enumerate(features.dtypes) if dtype == "category"]}

    def set_feature_names(self, model: Any, feature_names: list[str]) -> None:
        model.set_feature_names(feature_names)

    def compute_tree_contributions(self, model: Any, features: Any) -> Any:
        pool = import_module("catboost").Pool(features, cat_features=model.get_cat_feature_indices())
        return split_contributions(model.get_feature_importance(pool, type="ShapValues"), features)

    def list_trusted_types(self) -> list[str]:
        return list(_ALLOWLIST.classes)

    def _simplify_value(self, name: str, value: Any) -> Any:
        if self.resolve_alias(name) != "loss_function" or value is None:
            return value
        # A loss is a name with optional parameters, as in "Huber:delta=1", or an object that computes derivatives.
        return value.partition(":")[0].lower() if isinstance(value, str) else CUSTOM_FUNCTION

    def _get_stored_parameters(self, model: Any, names: Iterable[str]) -> dict[str, Any]:
        return {name: model._init_params[name] for name in names if name in model._init_params}

    def _set_stored_parameters(self, model: Any, names: Iterable[str], values: Params) -> None:
        # CatBoost represents an unset parameter by its absence.
        replace_items(model._init_params, names, {name: value for name, value in values.items() if value is not None})
        model._canonized_params = None  # invalidates its cache of the parameters
