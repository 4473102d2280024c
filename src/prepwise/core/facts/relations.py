"""Dependencies between facts. Proofs exclude inputs that violate one, and counterfactuals preserve them.

A relation whose `always_holds` is false holds only for typical tables, so it is used only to choose witnesses.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from prepwise.core.facts.column import COLUMN_RELATIONS
from prepwise.core.facts.table import TABLE_RELATIONS

# Pairs (a, b): if both are known, a <= b.
RELATIONS: list[tuple[str, str]] = [*COLUMN_RELATIONS, *TABLE_RELATIONS]


class Formula(NamedTuple):
    """`fact` is the maximum of the linear `terms` of `inputs`, divided by the input named `denominator`."""

    fact: str
    inputs: tuple[str, ...]
    terms: Callable[..., tuple[Any, ...]]
    denominator: str | None = None
    always_holds: bool = True


def _make_ratio_formula(fact: str, numerator: str, denominator: str) -> Formula:
    return Formula(fact, (numerator, denominator), lambda value, _: (value,), denominator, always_holds=False)


# In dependency order: each formula follows those that compute its inputs.
FORMULAS = (
    Formula("column.abs_skewness", ("column.skewness",), lambda skewness: (skewness, -skewness)),
    Formula("column.range", ("column.min", "column.max"), lambda low, high: (high - low,)),
    Formula("column.magnitude", ("column.min", "column.max"), lambda low, high: (-low, high)),
    Formula(
        "column.missing_share", ("column.present", "table.rows"), lambda present, rows: (rows - present,), "table.rows"
    ),
    _make_ratio_formula("column.relative_range", "column.range", "column.magnitude"),
    _make_ratio_formula("column.distinct_share", "column.distinct", "column.present"),
    Formula("column.rows_per_level", ("column.distinct_share",), lambda _: (1,), "column.distinct_share"),
    _make_ratio_formula("column.rows_per_level", "column.present", "column.distinct"),
    _make_ratio_formula("target.rows_per_class", "table.rows", "target.distinct"),
)


class Implication(NamedTuple):
    """Both sides are conditions, in rule syntax."""

    when: dict[str, Any]
    then: dict[str, Any]
    always_holds: bool = True


def _require_known(*names: str) -> dict[str, Any]:
    return {name: {"known": True} for name in names}


def _require_unknown(*names: str) -> dict[str, Any]:
    return {name: {"known": False} for name in names}


def _make_typical_implication(when: dict[str, Any], then: dict[str, Any]) -> Implication:
    return Implication(when, then, always_holds=False)


_STATISTIC_FACTS = ("column.mean", "column.variance", "column.whole", "column.zero_share", "column.outlier_share")
_SHAPE_FACTS = ("column.skewness", "column.kurtosis")
_HAS_STRING_STORAGE = {"column.storage": ["text", "category"]}
_TREE_FAMILIES = ["tree", "forest", "boosting"]
_NONLINEAR_FAMILIES = ["knn", "bayes", "mlp", *_TREE_FAMILIES]
_FAMILIES_ACCEPTING_NEGATIVE = ["linear", "svm", "knn", "discriminant", "gaussian_process", "mlp", *_TREE_FAMILIES]

IMPLICATIONS = (
    Implication({"column.min": {"gt": 0}}, {"column.sign": "positive"}),
    Implication({"column.min": 0}, {"column.sign": "nonnegative"}),
    Implication({"column.min": {"lt": 0}}, {"column.sign": "signed"}),
    Implication(_require_unknown("column.min"), _require_unknown("column.max")),
    # A private column's profile lacks only the facts that reveal its values.
    Implication(
        _require_unknown("column.min", "column.private"),
        _require_unknown("column.sign", *_STATISTIC_FACTS, *_SHAPE_FACTS),
    ),
    Implication(_require_known("column.min"), _require_known("column.max")),
    Implication(
        {"any": [{"column.min": {"gt": 0}}, {"column.max": {"lt": 0}}], **_require_known("column.zero_share")},
        {"column.zero_share": 0},
    ),
    Implication({"column.distinct": 0}, {"column.present": 0}),
    Implication(
        {"column.storage": ["number", "boolean"], "column.declared_order": False},
        {"column.number_share": 1, **_require_unknown("column.words", "column.stems", "column.width")},
    ),
    Implication({"table.sparse": True, "column.declared_order": False}, {"column.storage": "number"}),
    # A wrapper whose members disagree has the family `unknown`, which implies nothing.
    Implication({"model.family": "linear"}, {"model.is_linear": True}),
    Implication({"model.family": _NONLINEAR_FAMILIES}, {"model.is_linear": False, **_require_unknown("model.penalty")}),
    Implication({"model.family": ["linear", "discriminant", *_NONLINEAR_FAMILIES]}, _require_unknown("model.kernel")),
    Implication({"model.kernel": "linear"}, {"model.is_linear": True}),
    Implication({"model.kernel": ["rbf", "other"]}, {"model.is_linear": False}),
    Implication(
        {"any": [_require_known("model.no_intercept"), _require_known("model.positive_weights")]},
        {
            "any": [{"model.is_linear": True}, {"model.family": ["svm", "unknown"]}],
            "not": {"model.family": "discriminant"},
        },
    ),
    Implication(_require_known("model.needs_full_rank"), {"model.family": ["discriminant", "unknown"]}),
    Implication(_require_known("model.compares_raw_values"), {"model.family": ["knn", "unknown"]}),
    Implication(_require_known("model.library"), {"model.family": ["boosting", "forest", "linear", "unknown"]}),
    Implication(_require_known("model.likelihood"), {"model.family": "bayes"}),
    Implication({"model.family": ["bayes", "discriminant"]}, {"not": {"model.kind": "regressor"}}),
    Implication({"model.accepts_categories": True}, {"not": {"model.family": ["svm", "knn", "bayes", "mlp"]}}),
    _make_typical_implication({"column.storage": "number", "column.present": {"gt": 0}}, _require_known("column.min")),
    _make_typical_implication(
        {"column.storage": "boolean"}, {"column.distinct": {"le": 2}, "column.min": 0, "column.max": 1}
    ),
    _make_typical_implication({"column.storage": "datetime"}, {"column.date_share": 1, "column.number_share": 0}),
    _make_typical_implication(
        {"column.storage": "number"},
        _require_unknown("column.date_share", "column.ordered_words", "column.bare_digits"),
    ),
    _make_typical_implication(
        {**_HAS_STRING_STORAGE, "column.present": {"gt": 0}}, _require_known("column.words", "column.number_share")
    ),
    _make_typical_implication({"column.number_share": {"ge": 0.5}}, _require_known("column.min")),
    _make_typical_implication(
        {"column.number_share": 0, "not": {"column.ordered_words": True}}, _require_unknown("column.min")
    ),
    _make_typical_implication(_require_known("column.min"), _require_known(*_STATISTIC_FACTS)),
    _make_typical_implication(
        {"column.distinct": {"ge": 2}, **_require_known("column.min")}, {"column.range": {"gt": 0}}
    ),
    _make_typical_implication(
        {"column.range": {"gt": 0}},
        {"column.distinct": {"ge": 2}, "column.variance": {"gt": 0}, **_require_known(*_SHAPE_FACTS)},
    ),
    _make_typical_implication({"column.whole": True, "column.distinct": {"gt": 2}}, {"column.range": {"ge": 2}}),
    _make_typical_implication({"column.whole": False}, _require_unknown("column.density", "column.compact_dates")),
    _make_typical_implication({"column.min": 0}, {"column.zero_share": {"gt": 0, "lt": 1}}),
    _make_typical_implication(
        {"target.storage": "number"}, {"target.number_share": 1, **_require_known("target.min", "target.max")}
    ),
)

# Holds for every model except a user's pipeline that starts with a step such as chi2.
UNWRAPPED_MODEL_IMPLICATION = _make_typical_implication(
    {"model.family": _FAMILIES_ACCEPTING_NEGATIVE}, {"model.accepts_negative": True}
)
