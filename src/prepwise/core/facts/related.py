"""Facts about the columns of related tables. Each column also has the facts of its relation."""

from typing import get_args

from prepwise.core.facts.declaration import make_fraction_fact, make_optional_fact
from prepwise.core.relation import RelationKind

RELATED_FACTS = (
    make_optional_fact("table.has_history", "bool", "True if a related table has a time."),
    make_optional_fact(
        "column.relation", "choice", "The kind of related table that holds the column.", choices=get_args(RelationKind)
    ),
    make_optional_fact("column.aggregated", "bool", "True if a main row may match several of the column's values."),
    make_optional_fact(
        "column.relation_part",
        "choice",
        "The column's part in its related table. The key of an aggregated table stands for the count of matching rows.",
        choices=("key", "time", "value"),
    ),
    make_optional_fact(
        "column.rows_per_key", "float", "Mean related rows that a main row sees, where it sees any.", low=0
    ),
    make_optional_fact("column.main_rows_per_key", "float", "Mean main rows per matched key.", low=1),
    make_optional_fact(
        "column.history_length",
        "float",
        "Median time from a main row back to its first related row; in days, for dates.",
        low=0,
    ),
    make_fraction_fact("column.matched_fraction", "Fraction of the main rows whose key is in the related table."),
    make_fraction_fact(
        "column.visible_fraction", "Fraction of the main rows that see a related row before their time."
    ),
    make_fraction_fact("column.referenced_fraction", "Fraction of the related table's keys that a main row has."),
    make_optional_fact(
        "column.holds_target",
        "bool",
        "True if the related rows that a main row sees contain its own target in this column.",
        findings_only=True,
    ),
    make_optional_fact("column.excluded_namesake", "text", "The excluded main column with the same name."),
    make_optional_fact(
        "column.joins",
        "choice",
        "The kind of related table whose key this main column is; of several, the one that is listed last here.",
        choices=get_args(RelationKind),
    ),
)
