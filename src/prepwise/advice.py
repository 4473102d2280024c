"""The object that `advise` returns."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

from sklearn.pipeline import Pipeline

from prepwise.adapters.sklearn.pipeline import bind_recommendation, build_pipeline, build_preprocessor
from prepwise.core.facts import Value
from prepwise.core.profile import resolve_column_name
from prepwise.core.trace import Finding
from prepwise.errors import UsageError
from prepwise.recommendation import Recommendation
from prepwise.render.display import DisplayMixin
from prepwise.render.document import Block

if TYPE_CHECKING:
    from prepwise.adapters.search.alternatives import Alternative
    from prepwise.adapters.search.space import SearchSpace
    from prepwise.explain.explanation import Depth, Explanation
    from prepwise.explain.what_if import WhatIf
    from prepwise.explain.why_not import WhyNot
    from prepwise.rules.loader import RulesLike


class _ColumnDict(dict[str, str]):
    """A dict keyed by column name that also accepts a non-string column label, such as an index."""

    def __missing__(self, label: object) -> str:
        try:
            return self[resolve_column_name(label, self)]
        except UsageError:
            raise KeyError(label) from None


class Advice(Recommendation, DisplayMixin):
    """The preprocessing of one table for one model, with the reasons, from `prepwise.advise`. It holds no rows.

    Print it for an overview. `plan` holds the steps, `profile` the measured facts, and `trace` the rules that fired.

    >>> import prepwise, sklearn.datasets
    >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
    >>> advice = prepwise.advise(X, y, "knn", rules="paper")
    >>> advice.roles["alcohol"], advice.findings[0].severity
    ('numeric', 'note')
    >>> advice.facts_of("alcohol")["column.max"]
    14.83
    >>> advice.pipeline().fit(X, y).predict(X.head(2))
    array([0, 0])
    >>> advice.preprocessor().fit_transform(X, y).shape
    (178, 13)
    >>> "def build_pipeline" in advice.to_code(), "KNeighborsClassifier" in advice.to_markdown()
    (True, True)
    >>> advice.to_json(indent=None)
    '{"format":...}'
    """

    @property
    def roles(self) -> dict[str, str]:
        """The role of each column, such as "numeric", "nominal" or "identifier"."""
        return _ColumnDict({column.name: column.role for column in self.plan.columns})

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Warnings and notes about the table, the most severe first. Each has a `kind`, `severity` and `message`."""
        return self.trace.findings

    def pipeline(self) -> Pipeline:
        """Return an unfitted pipeline that ends in a clone of the model."""
        return bind_recommendation(build_pipeline(self.plan, self.model), self)

    def preprocessor(self) -> Pipeline:
        """Return the unfitted pipeline without the model and the target's steps."""
        return bind_recommendation(build_preprocessor(self.plan), self)

    def explain(
        self, column: object = None, *, fitted: Any = None, data: Any = None, depth: "Depth" = "normal"
    ) -> "Explanation":
        """Explain why the table, or one column, gets its steps.

        Parameters
        ----------
        column : a column's name; by default, the whole table.
        fitted : this advice's pipeline after `fit`. It adds the fitted statistics and each feature's source columns.
        data : `(X, y)`, on which the steps are fitted if `fitted` is None.
        depth : "brief", "normal" or "full".

        >>> import prepwise, sklearn.datasets
        >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
        >>> print(prepwise.advise(X, y, "knn", rules="paper").explain("alcohol", depth="brief"))
        alcohol is numeric and gets min-max scaling for KNeighborsClassifier.
        """
        from prepwise.explain.explanation import explain

        return explain(self, column, fitted=fitted, data=data, depth=depth)

    def why_not(self, column: object, step: str, *, fitted: Any = None, data: Any = None) -> "WhyNot":
        """Explain why a column does not get a step or a role, and which change would select it.

        Parameters
        ----------
        column : a column's name, or None for a step of the table or the target.
        step : the id or the title of a step, or a role.
        fitted, data : as for `explain`. The answer then says whether the fit kept a planned step's features.

        >>> import prepwise, sklearn.datasets
        >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
        >>> prepwise.advise(X, y, "knn", rules="paper").why_not("alcohol", "power").verdict
        'not_fired'
        """
        from prepwise.explain.why_not import why_not

        return why_not(self, column, step, fitted=fitted, data=data)

    def what_if(
        self,
        model: Any = None,
        *,
        task: str | None = None,
        rules: "RulesLike | None" = None,
        thresholds: Mapping[str, float] | None = None,
        facts: Mapping[str, Value] | None = None,
        roles: Mapping[Any, str] | None = None,
        portable: bool | None = None,
        interpretable: bool | None = None,
        column: object = None,
    ) -> "WhatIf":
        """Return the decisions that would change with other inputs. It needs no data and does not modify the advice.

        Parameters
        ----------
        model, task, rules, roles, portable, interpretable : other values for these arguments of `prepwise.advise`.
        thresholds : other values for the pack's thresholds, by name.
        facts : other values for measured facts, by name.
        column : the one column whose facts change, and the only one shown; by default, all.

        >>> import prepwise, sklearn.datasets
        >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
        >>> print(prepwise.advise(X, y, "knn", rules="paper").what_if(thresholds={"strong_skew": 3}))
        With ... change...
        """
        from prepwise.explain.what_if import what_if

        return what_if(
            self,
            model,
            task=task,
            rules=rules,
            thresholds=thresholds,
            facts=facts,
            roles=roles,
            portable=portable,
            interpretable=interpretable,
            column=column,
        )

    def to_blocks(self) -> list[Block]:
        """Return the document that `print`, `to_markdown` and notebooks render."""
        from prepwise.explain.overview import build_overview

        return build_overview(self)

    def __str__(self) -> str:
        from prepwise.explain.overview import PIPED_WIDTH
        from prepwise.render.terminal import to_text

        return to_text(self.to_blocks(), piped_width=PIPED_WIDTH)

    def to_json(self, indent: int | None = 2) -> str:
        """Return the explanation of every column and the plan as JSON. An `indent` of None gives one line."""
        return self.explain().to_json(indent)

    def to_html(
        self,
        *,
        fitted: Any = None,
        data: Any = None,
        name: str | None = None,
        target: str | None = None,
        notes: Iterable[str] = (),
    ) -> str:
        """Return a self-contained HTML report that works offline and holds no rows.

        Parameters
        ----------
        fitted : this advice's pipeline after `fit`. With `data=(X, y)` too, the report starts with the column
            importances and the cross-validated scores of the advice and the plain baseline, which cost six more fits.
        data : `X` adds each column's distribution, and `(X, y)` also its distribution after the steps.
        name, target : the names of the table and its target in the title. By default the target has the name of `y`.
        notes : the notes on how the file was parsed, which `read_table` stores in `attrs["notes"]`.

        >>> import pandas as pd, prepwise
        >>> X, y = pd.DataFrame({"rooms": [1, 2, 3, 4] * 10}), pd.Series([1.5, 2.5, 3.5, 5.5] * 10, name="rent")
        >>> "Predicting rent from flats" in prepwise.advise(X, y, "linear").to_html(data=(X, y), name="flats")
        True
        """
        from prepwise.explain.report import to_html
        from prepwise.validation.report_score import render_validation_score

        return to_html(
            self, fitted=fitted, data=data, name=name, target=target, notes=notes, score=render_validation_score
        )

    def to_code(self) -> str:
        """Return a script that defines `build_pipeline()`, with the reasons as comments."""
        from prepwise.adapters.script.writer import generate_script

        return generate_script(self)

    def alternatives(self, k: int = 3) -> "list[Alternative[Self]]":
        """Return up to `k` distinct valid plans, ordered by expected score. The first is the plan of this advice.

        Each has a `plan`, a `reason`, `pipeline()`, `preprocessor()`, its own `advice`, and the `choices` that make an
        Advised* estimator follow it. Nothing is fitted.

        >>> import prepwise, sklearn.datasets
        >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
        >>> first, second = prepwise.advise(X, y, "knn").alternatives(2)
        >>> first.choices, second.plan == first.plan
        ({}, False)
        """
        from prepwise.adapters.search.alternatives import list_alternatives

        return list_alternatives(self, k)

    def search_space(self) -> "SearchSpace[Self]":
        """Return the choices that the rules leave open, for a hyperparameter search.

        It has a `grid` for the Advised* estimators, `suggest(trial)` and `distributions()` for Optuna, the count of
        plans as `size`, the point of this advice as `advised`, and `advice(choices)` for any point.

        >>> import prepwise, sklearn.datasets
        >>> X, y = sklearn.datasets.load_wine(return_X_y=True, as_frame=True)
        >>> space = prepwise.advise(X, y, "knn").search_space()
        >>> len(space.grid["choices"]) == space.size
        True
        """
        from prepwise.adapters.search.space import build_search_space

        return build_search_space(self)
