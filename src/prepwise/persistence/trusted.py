"""The types that a saved model may contain, in addition to those that skops trusts by default.

None of them runs code or reads a file while its state is restored. Check that before adding one: a `scipy.stats`
distribution, for example, executes a string from its state. Each module in `prepwise.models` lists its library's types.
"""

from prepwise.models.registry import LIBRARIES

# Saved files name these classes by path, so a path must never change.
_PREPWISE_TYPES = (
    "prepwise.adapters.sklearn.advised_pipeline.AdvisedPipeline",
    "prepwise.adapters.sklearn.advised_pipeline.InsideTheModel",
    "prepwise.adapters.sklearn.inside_folds.Prepared",
    "prepwise.adapters.sklearn.labelled_xgboost.XGBClassifier",
    "prepwise.adapters.sklearn.preprocessor.Preprocessor",
    "prepwise.adapters.sklearn.scaled_target.ScaledTargetRegressor",
    "prepwise.frozen.Frozen",
    "prepwise.ops.frozen.Frozen",
    "prepwise.profilers.training.Histograms",
    "prepwise.profilers.training.LevelCounts",
    "prepwise.profilers.training.TrainingProfile",
)
_STANDARD_LIBRARY_TYPES = (
    "collections.OrderedDict",
    "functools.partial",  # skops also requires the wrapped function to be trusted
)


def trusted_types() -> list[str]:
    """Return the names of the types that `prepwise.load` accepts.

    Pass them as `trusted` to skops, or as `skops_trusted_types` to MLflow.

    >>> import prepwise
    >>> "lightgbm.basic.Booster" in prepwise.trusted_types()
    True
    """
    library_types = [path for library in LIBRARIES for path in library.list_trusted_types()]
    return sorted({*_PREPWISE_TYPES, *_STANDARD_LIBRARY_TYPES, *library_types})
