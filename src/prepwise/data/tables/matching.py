"""Match the columns of a new table to those of the training table."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from prepwise.data.tables.table import Table
from prepwise.errors import DataError, format_name_list


def match_letter_case(names: Collection[str], training_columns: Collection[str]) -> dict[str, str]:
    """Map each of `names` that differs from a training column only in letter case to that column.

    Exact matches take precedence. Of the other names, only pairs that are unique on both sides are matched.
    """
    exact_matches = set(names).intersection(training_columns)
    groups: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for side, side_names in enumerate((names, training_columns)):
        for name in side_names:
            if name not in exact_matches:
                groups[name.casefold()][side].append(name)
    return {served[0]: trained[0] for served, trained in groups.values() if len(served) == len(trained) == 1}


def get_training_names(names: Sequence[str], training_columns: Collection[str]) -> list[str]:
    """Return `names` in the letter case of the training columns that they match."""
    renames = match_letter_case(names, training_columns)
    return [renames.get(name, name) for name in names]


def match_training_columns(
    table: Table, training_columns: Sequence[str], required_columns: Sequence[str], trained_with_names: bool
) -> Table:
    """Return a view of `table` with the training column names.

    A table with names is matched by name, in another letter case if that is unambiguous, and its extra columns are
    ignored. An array is matched by index.
    """
    column_count = table.shape[1]
    if table.named:
        missing_columns = [name for name in required_columns if name not in table.column_indices]
        if not missing_columns:
            return table
        if trained_with_names:
            names = get_training_names(table.names, training_columns)
            column_indices = dict(zip(names, table.column_indices.values(), strict=True))
            missing_columns = [name for name in missing_columns if name not in column_indices]
            if not missing_columns:
                return table.with_column_indices(column_indices)
            raise DataError(
                f"the table lacks the column(s) {format_name_list(missing_columns)}, which the pipeline requires"
            )
        # pandas labels the columns of an array 0, 1, ...
        if set(table.column_indices) != set(map(str, range(column_count))):
            raise DataError(
                f"X has column names ({format_name_list(table.column_indices, 3)}), but the plan was made for an "
                "array without names; call advise and fit with the data frame, or pass X.to_numpy()"
            )
        table = table.select_columns(sorted(table.column_indices, key=int))
    if column_count != len(training_columns):
        # scikit-learn's estimator checks require this wording.
        raise DataError(
            f"X has {column_count} features, but the pipeline is expecting {len(training_columns)} features as input"
        )
    return table.with_column_indices(dict(zip(training_columns, table.column_indices.values(), strict=True)))
