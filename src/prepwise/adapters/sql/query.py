"""Builds the SELECT statement for frozen features, or for an entire pipeline."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from prepwise.adapters.exports.predictors import extract_predictor, list_frozen_features
from prepwise.adapters.exports.unsupported import check_operations_supported
from prepwise.adapters.sql.dialect import Dialect
from prepwise.adapters.sql.engines import create_dialect
from prepwise.adapters.sql.expressions import ColumnReference, Sql
from prepwise.adapters.sql.joins import InputTable
from prepwise.adapters.sql.operations import OPERATION_TRANSLATORS
from prepwise.adapters.sql.predictions import translate_predictor
from prepwise.adapters.sql.readers import READER_TRANSLATORS
from prepwise.adapters.sql.rendering import render_select
from prepwise.models.export_errors import ExportError
from prepwise.ops.base import ReadOperation
from prepwise.ops.frozen import Frozen


class _OutputColumn(NamedTuple):
    name: str
    expression: Sql


def to_sql(
    fitted: Any, table: str, dialect: str = "duckdb", *, keep: str | Sequence[str] = (), features: bool = False
) -> str:
    """Return a SELECT that computes the `prediction` and class probabilities for each row of a table.

    Parameters
    ----------
    fitted : a fitted pipeline or Advised* estimator. Its model must be linear, a scikit-learn tree, forest or gradient
        booster, or a LightGBM or XGBoost model. It may be calibrated, and have a decision threshold.
    table : the name of the table or view, such as `sales.customers`.
    dialect : "duckdb", "postgres" or "spark".
    keep : columns to pass through, before the others. SQL does not guarantee row order, so include a key.
    features : whether to also output the features, before the prediction.

    For any other model, `prepwise.freeze(fitted).to_sql(table)` computes the features.

    >>> import duckdb, pandas as pd, prepwise
    >>> houses = pd.DataFrame({"size": [1.0, 2.0, 4.0, 5.0]})
    >>> fitted = prepwise.AdvisedRegressor("linear", rules="base").fit(houses, [1.5, 2.5, 3.5, 5.5])
    >>> rows = duckdb.sql(prepwise.to_sql(fitted, "houses", keep="size")).df()
    >>> bool(abs(rows["prediction"] - fitted.predict(houses)).max() < 1e-12)
    True
    """
    sql_dialect = create_dialect(dialect)
    source = InputTable(table, sql_dialect)
    predictor = extract_predictor(fitted)
    all_frozen = list_frozen_features(predictor)
    frozen = all_frozen[0]
    if features:
        sql_dialect.check_column_count(len(frozen.outputs))
    columns_by_id = {id(member): _translate_features(member, source, sql_dialect) for member in all_frozen}

    def get_features(member: Frozen) -> list[Sql]:
        return [column.expression for column in columns_by_id[id(member)]]

    predictions = [_OutputColumn(*pair) for pair in translate_predictor(predictor, get_features, sql_dialect)]
    feature_columns = columns_by_id[id(frozen)] if features else []
    return _format_pack_comment(frozen) + _build_query(feature_columns, predictions, source, keep, sql_dialect)


def export_features(frozen: Frozen, table: str, dialect: str, keep: str | Sequence[str]) -> str:
    """Implement `Frozen.to_sql`."""
    sql_dialect = create_dialect(dialect)
    source = InputTable(table, sql_dialect)
    sql_dialect.check_column_count(len(frozen.outputs))
    feature_columns = _translate_features(frozen, source, sql_dialect)
    return _format_pack_comment(frozen) + _build_query(feature_columns, [], source, keep, sql_dialect)


def _translate_features(frozen: Frozen, source: InputTable, dialect: Dialect) -> list[_OutputColumn]:
    check_operations_supported(frozen, OPERATION_TRANSLATORS | READER_TRANSLATORS, "SQL")
    expressions: list[Sql] = []  # indexed by value id
    for operation in source.add_frozen(frozen):
        if isinstance(operation, ReadOperation):
            expressions += READER_TRANSLATORS[type(operation)](operation, dialect)
        else:
            inputs = [expressions[value_id] for value_id in operation.inputs]
            expressions += OPERATION_TRANSLATORS[type(operation)](operation, inputs, dialect)
    return [
        _OutputColumn(name, expressions[value_id])
        for name, value_id in zip(frozen.feature_names, frozen.outputs, strict=True)
    ]


def _build_query(
    features: list[_OutputColumn],
    predictions: list[_OutputColumn],
    source: InputTable,
    keep: str | Sequence[str],
    dialect: Dialect,
) -> str:
    passthrough_names = [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))
    _check_names_distinct([*source.used_columns, *passthrough_names], dialect)
    passthrough = [_OutputColumn(name, ColumnReference(dialect.quote_identifier(name))) for name in passthrough_names]

    # Names are assigned in order of priority, so that on a collision the feature is renamed.
    used_names: set[str] = set()
    passthrough_outputs = _assign_unique_names(passthrough, used_names, dialect)
    prediction_outputs = _assign_unique_names(predictions, used_names, dialect)
    feature_outputs = _assign_unique_names(features, used_names, dialect)
    outputs = passthrough_outputs | feature_outputs | prediction_outputs
    return render_select(outputs, source.render(passthrough_names), dialect)


def _format_pack_comment(frozen: Frozen) -> str:
    """Return a comment line with the pack's name and hash, without characters that an engine or driver interprets."""
    if frozen.pack is None:
        return ""
    name, content_hash = (re.sub(r"[^\w.@-]", "_", text) for text in (frozen.pack.name, frozen.pack.hash))
    return f"-- Rule pack {name}, hash {content_hash}\n"


def _check_names_distinct(names: Iterable[str], dialect: Dialect) -> None:
    """Raise an `ExportError` if the engine treats two different column `names` as the same identifier."""
    names_by_identifier: dict[str, str] = {}
    for name in names:
        first_name = names_by_identifier.setdefault(dialect.normalize_identifier(name), name)
        if first_name != name:
            raise ExportError(
                f"are the same identifier in {dialect.display_name}", "rename one and fit again", [first_name, name]
            )


def _assign_unique_names(columns: list[_OutputColumn], used_names: set[str], dialect: Dialect) -> dict[str, Sql]:
    """Key the expressions of `columns` by valid, unique, quoted names, which are added to `used_names`."""
    return {
        dialect.quote_identifier(dialect.allocate_identifier(name, used_names)): expression
        for name, expression in columns
    }
