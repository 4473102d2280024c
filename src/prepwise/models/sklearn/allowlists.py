"""The scikit-learn classes and settings for which each guarantee is known to hold, from version 1.7 on."""

from collections.abc import Mapping

from prepwise.models.allowlist import Allowlist, Guarantee, Restrictions, restrict_settings, split_names
from prepwise.models.classes import expand_estimator_paths
from prepwise.models.sklearn.families import FORESTS, GRADIENT_BOOSTING, HISTOGRAM_BOOSTING

_COMMON_SETTINGS = split_names("sample_weight class_weight random_state n_jobs verbose warm_start tol max_iter")
_LINEAR_SETTINGS = _COMMON_SETTINGS | split_names(
    """
    C Cs Xy alpha alpha_1 alpha_2 alpha_init alpha_per_target alphas average check_input compute_score copy copy_X
    covariance_estimator criterion cv dual early_stopping eps epsilon eta0 fit_intercept fit_path gcv_mode
    intercept_scaling jitter l1_ratio l1_ratios lambda_1 lambda_2 lambda_init learning_rate link loss max_n_alphas
    max_subpopulation multi_class n_alphas n_components n_iter_no_change n_nonzero_coefs n_subsamples penalty positive
    power power_t precompute priors quantile refit scoring selection shrinkage shuffle solver solver_options
    store_covariance store_cv_results threshold_lambda use_legacy_attributes validation_fraction
    """
)
_INITIAL_COEFFICIENTS = restrict_settings("coef_init intercept_init", Guarantee.SCALED_TARGET)
_KERNEL_SETTINGS = _COMMON_SETTINGS | split_names(
    """
    C alpha break_ties cache_size coef0 decision_function_shape degree gamma kernel kernel_params nu probability
    shrinking
    """
)
_TREE_SETTINGS = _COMMON_SETTINGS | split_names(
    """
    bootstrap check_input criterion max_depth max_features max_leaf_nodes max_samples min_samples_leaf
    min_samples_split min_weight_fraction_leaf monotonic_cst n_estimators oob_score splitter
    """
)
# The unit of these depends on the criterion.
_IMPURITY_THRESHOLDS = restrict_settings("ccp_alpha min_impurity_decrease", Guarantee.SCALED_TARGET)
_BOOSTING_SETTINGS = split_names("learning_rate n_iter_no_change validation_fraction")


def _get_paths(module: str, class_names: str) -> tuple[str, ...]:
    return tuple(f"sklearn.{module}.{name}" for name in class_names.split())


def _allow_linear(
    class_names: str,
    module: str = "linear_model",
    restricted: Mapping[str, Restrictions] | None = None,
    **unit_exponents: int,
) -> Allowlist:
    return Allowlist(_get_paths(module, class_names), Guarantee.ALL, _LINEAR_SETTINGS, restricted or {}, unit_exponents)


ALLOWLISTS = (
    _allow_linear(
        """
        ARDRegression BayesianRidge GammaRegressor HuberRegressor LarsCV LassoLarsCV LinearRegression
        LogisticRegression LogisticRegressionCV OrthogonalMatchingPursuitCV PoissonRegressor QuantileRegressor Ridge
        RidgeCV RidgeClassifier RidgeClassifierCV TheilSenRegressor TweedieRegressor
        """
    ),
    _allow_linear("Lasso LassoLars Lars MultiTaskLasso", alpha=1, jitter=1),
    _allow_linear("LassoLarsIC", noise_variance=2),
    _allow_linear("OrthogonalMatchingPursuit", tol=2),
    _allow_linear(
        "ElasticNet ElasticNetCV LassoCV MultiTaskElasticNet MultiTaskElasticNetCV MultiTaskLassoCV",
        restricted=restrict_settings("alpha alphas", Guarantee.SCALED_TARGET),
    ),
    _allow_linear("SGDRegressor PassiveAggressiveRegressor", restricted=_INITIAL_COEFFICIENTS, epsilon=1),
    _allow_linear(
        "SGDClassifier PassiveAggressiveClassifier Perceptron",
        restricted={
            **_INITIAL_COEFFICIENTS,
            # The probabilities of modified_huber are clipped scores, which no exported link computes.
            "loss": {
                Guarantee.EXPORT: (
                    *("hinge", "squared_hinge", "log_loss", "perceptron", "squared_error", "huber"),
                    *("epsilon_insensitive", "squared_epsilon_insensitive"),
                )
            },
        },
    ),
    _allow_linear("LinearSVC LinearSVR", "svm", epsilon=1),
    _allow_linear("LinearDiscriminantAnalysis", "discriminant_analysis"),
    # These have coefficients only with kernel="linear".
    Allowlist(
        _get_paths("svm", "SVC SVR NuSVC NuSVR"), ~Guarantee.EXPORT, _KERNEL_SETTINGS, unit_exponents={"epsilon": 1}
    ),
    Allowlist(_get_paths("kernel_ridge", "KernelRidge"), Guarantee.SCALED_TARGET, _KERNEL_SETTINGS),
    Allowlist(
        _get_paths("cross_decomposition", "CCA PLSCanonical PLSRegression"),
        Guarantee.CONTRIBUTIONS | Guarantee.SCALED_TARGET,
        _COMMON_SETTINGS | split_names("algorithm copy n_components scale"),
    ),
    Allowlist(
        (*expand_estimator_paths("sklearn.tree.DecisionTree", "sklearn.tree.ExtraTree"), *FORESTS),
        ~Guarantee.CONTRIBUTIONS,
        _TREE_SETTINGS,
        _IMPURITY_THRESHOLDS,
    ),
    Allowlist(
        GRADIENT_BOOSTING,
        Guarantee.EXPORT | Guarantee.SCALED_TARGET,
        _TREE_SETTINGS | _BOOSTING_SETTINGS | split_names("alpha loss monitor subsample"),
        {**_IMPURITY_THRESHOLDS, "init": {Guarantee.ALL: ("zero",)}},
    ),
    Allowlist(
        HISTOGRAM_BOOSTING,
        ~Guarantee.CONTRIBUTIONS,
        _TREE_SETTINGS
        | _BOOSTING_SETTINGS
        | split_names(
            """
            X_val categorical_features early_stopping interaction_cst l2_regularization max_bins quantile
            sample_weight_val scoring
            """
        ),
        # Under the other losses, the leaf values are recomputed after a tree is grown, without the constraints.
        {"loss": {Guarantee.MONOTONE: ("poisson", "gamma")}, **restrict_settings("y_val", Guarantee.SCALED_TARGET)},
    ),
    Allowlist(
        _get_paths("neural_network", "MLPRegressor"),
        Guarantee.SCALED_TARGET,
        _COMMON_SETTINGS
        | split_names(
            """
            activation alpha batch_size beta_1 beta_2 early_stopping epsilon hidden_layer_sizes learning_rate
            learning_rate_init loss max_fun momentum n_iter_no_change nesterovs_momentum power_t shuffle solver
            validation_fraction
            """
        ),
    ),
    # `convert_gaussian_process_units` converts `alpha` and `kernel`.
    Allowlist(
        _get_paths("gaussian_process", "GaussianProcessRegressor"),
        Guarantee.SCALED_TARGET,
        split_names("alpha copy_X_train kernel n_restarts_optimizer n_targets normalize_y optimizer random_state"),
    ),
    Allowlist(
        _get_paths("neighbors", "KNeighborsRegressor RadiusNeighborsRegressor"),
        Guarantee.SCALED_TARGET,
        split_names("algorithm leaf_size metric metric_params n_jobs n_neighbors p radius weights"),
    ),
    Allowlist(
        ("sklearn.dummy.DummyRegressor", "sklearn.isotonic.IsotonicRegression", "sklearn.linear_model.RANSACRegressor"),
        Guarantee.SCALED_TARGET,
        split_names(
            """
            estimator increasing max_skips max_trials min_samples out_of_bounds quantile random_state sample_weight
            stop_n_inliers stop_probability stop_score strategy
            """
        ),
        {
            **restrict_settings(
                "constant y_min y_max is_data_valid is_model_valid residual_threshold", Guarantee.SCALED_TARGET
            ),
            "loss": {Guarantee.SCALED_TARGET: ("squared_error",)},
        },
    ),
)
