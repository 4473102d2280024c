"""Facts about the model, read through any wrapping meta-estimators."""

from prepwise.core.facts.declaration import Fact

FAMILIES = ("linear", "svm", "knn", "bayes", "discriminant", "gaussian_process", "mlp", "tree", "forest", "boosting")
LIBRARIES = ("lightgbm", "xgboost", "catboost")

MODEL_FACTS = (
    Fact("model.name", "text", "The estimator's class."),
    Fact("model.family", "choice", "How the model learns.", choices=(*FAMILIES, "unknown")),
    Fact("model.library", "choice", "A booster's library, if not scikit-learn.", choices=LIBRARIES, optional=True),
    Fact("model.kind", "choice", "What the estimator predicts.", choices=("classifier", "regressor"), optional=True),
    Fact("model.detects_outliers", "bool", "True if the estimator is an outlier detector.", optional=True),
    Fact("model.is_linear", "bool", "The model scores a row by a weighted sum of its features."),
    Fact("model.kernel", "choice", "A kernel model's kernel.", choices=("linear", "rbf", "other"), optional=True),
    Fact("model.penalty", "choice", "A linear model's penalty.", choices=("none", "l1", "l2", "both"), optional=True),
    Fact("model.penalty_strength", "float", "A linear model's alpha, or 1 / C.", low=0, optional=True),
    Fact(
        "model.likelihood",
        "choice",
        "What a naive Bayes model assumes each feature to be.",
        choices=("gaussian", "counts", "binary", "categories"),
        optional=True,
    ),
    Fact(
        "model.tunes_penalty", "bool", "The estimator chooses its own penalty, by a search or an information criterion."
    ),
    Fact("model.accepts_missing", "bool", "The model accepts NaN."),
    Fact("model.accepts_negative", "bool", "The model accepts negative features."),
    Fact("model.accepts_sparse", "bool", "The model accepts a sparse matrix."),
    Fact("model.accepts_categories", "bool", "The model, as configured, accepts pandas' category dtype."),
    Fact("model.single_feature", "bool", "The model accepts only one feature."),
    Fact(
        "model.transforms_target",
        "bool",
        "The model already transforms its target, or models it through a link function.",
    ),
    Fact("model.no_intercept", "bool", "True if a linear model has no intercept.", optional=True),
    Fact("model.positive_weights", "bool", "True if a linear model allows no negative coefficient.", optional=True),
    Fact(
        "model.needs_full_rank", "bool", "True if the model inverts an unregularized covariance matrix.", optional=True
    ),
    Fact(
        "model.compares_raw_values",
        "bool",
        "True if the model's distance needs the columns' raw values, as hamming and haversine do.",
        optional=True,
    ),
    Fact("model.stops_early", "bool", "True if a booster's parameters enable early stopping.", optional=True),
    Fact("model.takes_monotone", "bool", "True if the model supports monotonic constraints.", optional=True),
    Fact(
        "model.non_monotone_setting",
        "text",
        "A setting under which the model's monotonic constraints are not known to hold.",
        optional=True,
    ),
    Fact(
        "model.target_unit_setting",
        "text",
        "A parameter that is set in the target's unit, and is converted if the target is standardized.",
        optional=True,
    ),
    Fact(
        "model.unscalable_setting",
        "text",
        "A setting that is not known to keep its meaning if the target is standardized.",
        optional=True,
    ),
    Fact(
        "model.column_parameter",
        "text",
        "A parameter that refers to particular columns, and cannot be mapped to their features.",
        optional=True,
    ),
)
