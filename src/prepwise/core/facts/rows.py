"""Facts about the order of the rows, and the dependence between them. None uses the target."""

from prepwise.core.facts.declaration import make_fraction_fact, make_optional_fact

ROW_FACTS = (
    make_fraction_fact("table.duplicate_share", "Fraction of sampled rows whose inputs repeat those of another one."),
    make_optional_fact(
        "table.entity_log_ratio",
        "float",
        "The log of how many times as often rows agree in a set of columns as they would in independent columns.",
        low=0,
    ),
    make_optional_fact(
        "table.stable_columns", "int", "Continuous columns that are nearly constant over runs of rows.", low=1
    ),
    make_optional_fact("column.sorts_rows", "bool", "The rows are sorted by this column of dates or integers."),
    make_optional_fact("column.contiguous", "bool", "The column repeats its values, but only in consecutive rows."),
)
