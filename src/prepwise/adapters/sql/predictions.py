"""Translates a predictor to the SQL expressions of its prediction and probabilities."""

from collections.abc import Callable, Sequence
from typing import Any

from prepwise.adapters.exports.algebra import Algebra
from prepwise.adapters.exports.models import LinearModel
from prepwise.adapters.exports.outputs import ClassifierOutputs, build_outputs
from prepwise.adapters.exports.predictors import BasePredictor, Predictor
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.expressions import Operand, Sql, build_case, join_operands, reduce_terms
from prepwise.adapters.sql.operations import build_clip, build_exp, build_logistic, build_weighted_sums
from prepwise.adapters.sql.trees import build_tree_scores
from prepwise.ops.base import FloatArray
from prepwise.ops.frozen import Frozen


class _SqlAlgebra(Algebra):
    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect

    def exp(self, x: Sql) -> Sql:
        return build_exp(x)

    def log(self, x: Sql) -> Sql:
        return Sql("LN({0})", x)

    def logistic(self, x: Sql) -> Sql:
        return build_logistic(x)

    def softmax(self, columns: Sequence[Sql]) -> list[Sql]:
        maximum = join_operands(columns, template="GREATEST({})")
        numerators = [build_exp(column - maximum) for column in columns]
        total = self.sum_columns(numerators)
        return [numerator / total for numerator in numerators]

    def clip(self, x: Sql, low: float, high: float) -> Sql:
        return build_clip(x, low, high)

    def is_zero(self, x: Sql) -> Sql:
        return build_case([(0.0, 1.0)], 0.0, subject=x)

    def count_edges_below(self, edges: FloatArray, x: Sql) -> Sql:
        return self._dialect.count_edges_below(edges, x)

    def get_element(self, values: FloatArray, index: Sql) -> Sql:
        return self._dialect.get_element(values, index)

    def sum_columns(self, columns: Sequence[Sql]) -> Sql:
        return reduce_terms(columns, "+")


def translate_predictor(
    predictor: Predictor, get_features: Callable[[Frozen], list[Sql]], dialect: Dialect
) -> list[tuple[str, Sql]]:
    """Return the name and the expression of the prediction, and of each class's probability."""

    def build_scores(base: BasePredictor) -> list[Sql]:
        features, scorer = get_features(base.frozen), base.scorer
        if not isinstance(scorer, LinearModel):
            return build_tree_scores(scorer, features, dialect)
        sums = build_weighted_sums(features, scorer.weights, dialect)
        return [total + intercept for total, intercept in zip(sums, scorer.intercepts.tolist(), strict=True)]

    outputs = build_outputs(predictor, build_scores, _SqlAlgebra(dialect))
    if not isinstance(outputs, ClassifierOutputs):
        return [("prediction", outputs)]
    literals = [_format_class_label(label, dialect) for label in outputs.ranked_classes]
    max_score = join_operands(outputs.ranking_scores, template="GREATEST({})")
    prediction = build_case(list(zip(outputs.ranking_scores, literals, strict=True)), subject=max_score)
    names = (f"probability_{label}" for label in outputs.classes)
    return [("prediction", prediction), *zip(names, outputs.probabilities, strict=False)]


def _format_class_label(label: Any, dialect: Dialect) -> Operand:
    if isinstance(label, int):
        return f"({label})"  # includes bool: True and False are valid SQL
    if isinstance(label, float):
        return label
    return dialect.format_string(str(label))
