"""Facts about the table, the target, the task and the request."""

from prepwise.core.facts.column import STORAGE_TYPES
from prepwise.core.facts.declaration import (
    CATEGORICAL_ROLES,
    NUMBER_ROLES,
    TASKS,
    Aggregate,
    Fact,
    make_fraction_fact,
    make_optional_fact,
)

_NUMERIC_ROLES = ("numeric", "ordinal")
_USED_ROLES = (*NUMBER_ROLES, *CATEGORICAL_ROLES)


def _make_count_fact(name: str, meaning: str, roles: tuple[str, ...]) -> Fact:
    return Fact(name, "int", meaning, low=0, aggregate=Aggregate("count", roles))


TABLE_FACTS = (
    Fact("table.rows", "int", "Number of rows.", low=1),
    Fact("table.columns", "int", "Columns, without the target.", low=1),
    Fact("table.sparse", "bool", "The table is a sparse matrix."),
    _make_count_fact("table.used_columns", "Columns that are neither identifiers nor constant.", _USED_ROLES),
    _make_count_fact("table.numeric_columns", "Numeric and ordinal columns.", _NUMERIC_ROLES),
    _make_count_fact("table.date_columns", "Columns of dates.", ("datetime",)),
    _make_count_fact("table.nominal_columns", "Unordered categorical columns.", ("nominal",)),
    make_optional_fact(
        "table.nominal_levels",
        "int",
        "Categories of all unordered categorical columns together.",
        low=0,
        aggregate=Aggregate("sum", ("nominal",), "column.distinct"),
    ),
    make_optional_fact(
        "table.rows_per_column",
        "float",
        "Ratio of rows to used columns.",
        low=0,
        aggregate=Aggregate("rows_per", _USED_ROLES),
    ),
    make_optional_fact(
        "table.range_ratio",
        "float",
        "The widest range of a numeric or ordinal column divided by the narrowest.",
        low=1,
        aggregate=Aggregate("ratio", _NUMERIC_ROLES, "column.range"),
    ),
    Fact("target.storage", "choice", "The target's storage type.", choices=STORAGE_TYPES),
    Fact("target.missing", "int", "Rows whose target is missing.", low=0),
    make_optional_fact("target.declared_missing", "int", "Rows whose target is a declared sentinel value.", low=1),
    Fact("target.distinct", "int", "Distinct values of the target; 0 if there is no target.", low=0),
    # The target as classes
    make_optional_fact("target.rows_per_class", "float", "Ratio of rows to distinct values.", low=1),
    make_optional_fact("target.smallest_class", "int", "Rows of the rarest value.", low=1),
    make_optional_fact(
        "target.imbalance", "float", "Rows of the most common value divided by those of the rarest.", low=1
    ),
    # The target as a continuous value
    make_fraction_fact("target.number_share", "Fraction of the target's values that parse as numbers."),
    make_optional_fact("target.decimal_comma", "bool", "The numbers are written with a decimal comma."),
    make_optional_fact(
        "target.ambiguous_decimal", "bool", "Values such as 1,234 could have a decimal or a thousands separator."
    ),
    make_optional_fact(
        "target.sentinel", "float", "The most frequent value, such as -999, that lies far outside the other values."
    ),
    make_fraction_fact("target.sentinel_share", "Fraction of the numbers that equal that value."),
    make_optional_fact("target.whole", "bool", "Every number is an integer."),
    make_optional_fact("target.min", "float", "The smallest number."),
    make_optional_fact("target.max", "float", "The largest number."),
    make_optional_fact("target.variance", "float", "The variance.", low=0),
    make_optional_fact("target.skewness", "float", "The third standardised moment."),
    make_optional_fact("target.kurtosis", "float", "Excess kurtosis.", low=-2),
    make_fraction_fact("target.zero_share", "Fraction of the numbers that are 0."),
    make_fraction_fact(
        "target.outlier_share", "Fraction of the numbers over 1.5 interquartile ranges beyond the quartiles."
    ),
    Fact("task.kind", "choice", "What is predicted.", choices=TASKS, derived=True, optional=True),
    Fact("request.portable", "bool", "Only scikit-learn's transformers may be used."),
    Fact("request.interpretable", "bool", "Each output feature must come from one input column."),
    make_optional_fact("request.exportable", "bool", "True if only steps that SQL and ONNX can run may be used."),
    make_optional_fact(
        "request.time", "bool", "True if a column is named as the time: new rows come later than these."
    ),
    make_optional_fact("request.groups", "bool", "True if a column names the groups: new rows come from other ones."),
    make_optional_fact("request.exclude", "bool", "True if some columns may never be used."),
    make_optional_fact("request.monotone", "bool", "True if the prediction must be monotone in some column."),
    make_optional_fact("column.is_time", "bool", "True if the column is named as the time."),
    make_optional_fact(
        "column.monotone",
        "choice",
        "The direction of the column's monotonic constraint, from the request or else from a rule.",
        choices=("increasing", "decreasing"),
        derived=True,
    ),
)

TABLE_RELATIONS = (
    ("table.used_columns", "table.columns"),
    ("table.numeric_columns", "table.used_columns"),
    ("table.nominal_columns", "table.used_columns"),
    ("target.min", "target.max"),
    ("target.distinct", "table.rows"),
    ("target.missing", "table.rows"),
    ("target.smallest_class", "table.rows"),
)
