"""The public entry points that turn a table, or its profile, and a model into advice."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from prepwise.advice import Advice
from prepwise.core.profile import Profile
from prepwise.data.loading import load_training_data
from prepwise.engine import Matcher, match_rules
from prepwise.errors import UsageError, format_unknown_name
from prepwise.recommendation.options import parse_options, reject_exclude_synonyms, select_options
from prepwise.recommendation.recommend import build_profile, recommend_from_profile
from prepwise.relational.related import Related
from prepwise.rules.loader import RulesLike, load_rules


class Advisor:
    """Compute advice from profiles, so that a table is profiled once for many models. Instances are thread-safe.

    Parameters
    ----------
    rules : a pack's name, a path or a `RuleBase`.
    matcher : "numpy", or "durable" to match the rules with durable-rules. Both give the same plan.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> profile, advisor = prepwise.profile(X, y), prepwise.Advisor()
    >>> [advisor.advise(profile, model).plan.task for model in ("knn", "forest")]
    ['classification', 'classification']
    """

    def __init__(self, rules: RulesLike = "default", *, matcher: Literal["numpy", "durable"] = "numpy") -> None:
        self.rules = load_rules(rules)
        self.matcher: Matcher = match_rules
        if matcher == "durable":
            from prepwise.adapters import durable

            self.matcher = durable.match_rules
        elif matcher != "numpy":
            raise UsageError(format_unknown_name("matcher", matcher, ("numpy", "durable")))

    @reject_exclude_synonyms
    def advise(
        self,
        profile: Profile,
        model: Any,
        *,
        task: str | None = None,
        roles: Mapping[Any, str] | None = None,
        overrides: Mapping[Any, Mapping[str, Any]] | None = None,
        portable: bool = False,
        interpretable: bool = False,
        time: Any = None,
        groups: Any = None,
        exclude: Any = None,
        monotone: Mapping[Any, str] | None = None,
        exportable: bool | None = False,
        max_features: int | None = None,
        random_state: int = 0,
        log: str | os.PathLike[str] | None = None,
    ) -> Advice:
        """Return advice as `prepwise.advise` does, from a profile instead of the data.

        Parameters
        ----------
        profile : the result of `prepwise.profile`. Declare sentinel values, formats and the order of categories there.
        model, task, roles, overrides, portable, interpretable : as for `prepwise.advise`.
        time, groups, exclude, monotone, exportable, max_features, random_state, log : likewise.
        """
        options = parse_options(self.rules, **select_options(locals()))
        if not isinstance(profile, Profile):
            raise UsageError(f"expected a Profile, got a {type(profile).__name__}; create one with prepwise.profile")
        if options.ordinal_categories:
            label = next(iter(options.ordinal_categories))
            raise UsageError(
                f"roles[{label!r}] is a list of categories; their order changes the column's facts, "
                "so pass it to prepwise.profile as levels="
            )
        return recommend_from_profile(profile, model, options, result_class=Advice, matcher=self.matcher)


@reject_exclude_synonyms
def advise(
    X: Any,
    y: Any = None,
    model: Any = None,
    *,
    rules: RulesLike = "default",
    task: str | None = None,
    roles: Mapping[Any, str | Sequence[Any]] | None = None,
    overrides: Mapping[Any, Mapping[str, Any]] | None = None,
    missing: Mapping[Any, Any] | None = None,
    formats: Mapping[Any, str] | None = None,
    portable: bool = False,
    interpretable: bool = False,
    time: Any = None,
    groups: Any = None,
    exclude: Any = None,
    monotone: Mapping[Any, str] | None = None,
    exportable: bool | None = False,
    max_features: int | None = None,
    related: Mapping[str, Related] | None = None,
    random_state: int = 0,
    log: str | os.PathLike[str] | None = None,
) -> Advice:
    """Recommend how to preprocess a table for a model, with the reasons.

    Parameters
    ----------
    X : a pandas, polars or Arrow table, an array, a sparse matrix or a list of dicts. It may also be a Dask or Spark
        frame or a path to Parquet, which is sampled if it is large.
    y : the target, or None for clustering and anomaly detection. For a Dask or Spark frame or a path, its name.
    model : an estimator, or one of "linear", "svm", "knn", "bayes", "mlp", "tree", "forest", "boosting", "lightgbm",
        "xgboost" and "catboost".
    rules : a pack's name, a path or a `RuleBase`.
    task : "classification", "regression", or "unsupervised" for only the steps that need no target. By default it is
        inferred from the model, or else from the target.
    roles : by column, a role such as "nominal", or an ordinal column's categories in ascending order.
    overrides : your own steps, as `{column: {slot: steps}}`. The column `"*"` sets a slot of the table or the target,
        or of every column that allows the step.
    missing : by column, the sentinel values that denote a missing value. Here and in `formats`, the name of `y` refers
        to the target, and `fit` leaves out the rows in which that is a sentinel.
    formats : by column, the format of ambiguous values: "dmy", "mdy", "decimal_point" or "decimal_comma".
    portable : use only scikit-learn's transformers, so that the pipeline runs where prepwise is not installed.
    interpretable : make each feature from one input column.
    time : a column of times, where new rows are later than the training rows. It remains a feature.
    groups : a column of entity ids, where new rows belong to unseen entities. It defines folds and is not a feature.
    exclude : columns never to use. None of their values is stored, and a proxy variable for one causes a warning.
    monotone : by column, whether the prediction must be "increasing" or "decreasing" in it. For a classifier, that is
        the probability of the second class in sorted order. The model's own constraints also apply.
    exportable : use only steps that SQL and ONNX can run.
    max_features : the maximum number of features that the model receives. `fit` keeps the most useful ones.
    related : other tables by name, each a `Related`. Their columns are called `name.column` in every other option.
    random_state : the seed of every step.
    log : the path of a file to append the decision record to.

    The columns of an array are named x0, x1 and so on, and can also be identified by index.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> advice = prepwise.advise(X, y, "knn", exclude=["ash"], overrides={"proline": {"shape": "log1p"}})
    >>> advice.roles["ash"]
    'excluded'
    >>> advice.pipeline().fit(X, y).score(X, y) > 0.9
    True
    """
    options = parse_options(**select_options(locals()))
    X, y = load_training_data(X, y, options.random_state)
    return recommend_from_profile(build_profile(X, y, model, options), model, options, result_class=Advice)
