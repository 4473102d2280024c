"""Profiles a main table together with its related tables, whose columns are named `relation.column`."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, get_args

import numpy as np

from prepwise.core.facts import Value
from prepwise.core.privacy import remove_value_facts
from prepwise.core.profile import Profile, resolve_column_name
from prepwise.core.relation import Relation, RelationKind
from prepwise.core.sampling import sample_row_indices
from prepwise.data.tables import Table, as_table, as_target
from prepwise.errors import DataError, UsageError, format_name_list
from prepwise.ops.join_index import JoinIndex, MainRows
from prepwise.profilers.related_leakage import TargetMatcher
from prepwise.profilers.related_time import index_relation, infer_time_type
from prepwise.profilers.table import profile as make_profile
from prepwise.relational.aggregates import Aggregate
from prepwise.relational.keys import NO_KEY, normalize_keys
from prepwise.relational.related import Related, is_plain_number
from prepwise.relational.tables import append_columns, take_table_rows, take_values

_SAMPLE_SIZE = 10_000  # related rows that are profiled

Declarations = Mapping[str, Mapping[Any, Any]]  # the keyword arguments of `profile`, each keyed by column


class RelatedProfile(NamedTuple):
    profile: Profile
    joined: Table  # the main table with the columns of its lookups


def collect_related_roles(related: Mapping[str, Related]) -> dict[str, Any]:
    """Return the roles that were declared in each `Related`, by qualified column name. Keys have no role."""
    roles: dict[str, Any] = {}
    for name, declaration in related.items():
        keys = [declaration.resolve_column(label, name) for label in declaration.right_on]
        columns = {declaration.resolve_column(label, name): role for label, role in declaration.roles.items()}
        roles |= {f"{name}.{column}": role for column, role in columns.items() if column not in keys}
    return roles


def profile_with_related(
    X: Any, y: Any, related: Mapping[str, Related], time: Any, excluded: Collection[Any], declarations: Declarations
) -> RelatedProfile:
    """Profile `X` and the `related` rows that its rows may see. `time` is the label of the main table's time column."""
    main = as_table(X)
    if main.is_sparse:
        raise UsageError("related= needs key columns, which a sparse matrix does not have; pass a dense table")
    main_time = None if time is None else resolve_column_name(time, main.column_indices)
    relations = [
        _declare_relation(name, declaration, main, main_time, declarations) for name, declaration in related.items()
    ]
    indexes = [index_relation(relation, related[relation.name], main, main_time) for relation in relations]
    main_rows = [_read_main_rows(index, main) for index in indexes]

    # A lookup's columns are profiled as joined, so that they get the facts about the target too.
    joined, aggregated_names = main, set[str]()
    for relation, index, rows in zip(relations, indexes, main_rows, strict=True):
        if relation.kind == "lookup":
            joined = append_columns(joined, _join_lookup(relation, index, rows))
        else:
            aggregated_names.update(relation.qualified_columns)
    result = make_profile(joined, y, **_filter_declarations(declarations, aggregated_names, keep=False))
    columns, declared = {name: dict(facts) for name, facts in result.columns.items()}, dict(result.declared)
    for relation, index, rows in zip(relations, indexes, main_rows, strict=True):
        if relation.kind != "lookup":
            part = _profile_aggregated(relation, index, rows, declarations)
            columns |= part.columns
            declared |= part.declared
        _add_relation_facts(columns, relation, index, rows, {str(label) for label in excluded})
        for name in _find_target_columns(relation, index, rows, y):
            columns[relation.qualify(name)]["column.holds_target"] = True
    for relation in sorted(relations, key=lambda relation: get_args(RelationKind).index(relation.kind)):
        for name in relation.left_on:
            columns[name]["column.joins"] = relation.kind
    has_history = any(relation.kind == "history" for relation in relations)
    updates = {
        "table": result.table | {"table.columns": len(columns), "table.has_history": has_history},
        "columns": columns,
        "declared": declared,
        "relations": tuple(relations),
        "sampled_from": getattr(X, "attrs", {}).get("sampled_from"),
    }
    return RelatedProfile(result.model_copy(update=updates), joined)


def _declare_relation(
    name: str, related: Related, main: Table, main_time: str | None, declarations: Declarations
) -> Relation:
    if not related.data.row_count:
        raise DataError(f"related table {name!r} has no rows")
    right_on = tuple(related.resolve_column(label, name) for label in related.right_on)
    try:
        left_on = tuple(resolve_column_name(label, main.column_indices) for label in related.left_on)
    except UsageError as error:
        raise UsageError(f"the main table lacks the key of related table {name!r}: {error}") from None
    columns = tuple(column for column in related.data.names if column not in right_on[1:])
    if collisions := [f"{name}.{column}" for column in columns if f"{name}.{column}" in main.column_indices]:
        raise UsageError(f"the main table already has the column(s) {format_name_list(collisions)}; rename {name!r}")
    fields: dict[str, Any] = {"name": name, "left_on": left_on, "right_on": right_on, "columns": columns}
    if related.time is None:
        is_lookup = related.get_key_index(right_on).count_rows().max(initial=0) <= 1
        return Relation(kind="lookup" if is_lookup else "one_to_many", **fields)
    time = related.resolve_column(related.time, name)
    if main_time is None:
        raise UsageError(
            f"related table {name!r} has time={time!r}, so the main table needs time= too: the column that says when "
            "each row's prediction is made"
        )
    if time in right_on:
        raise UsageError(
            f"time={time!r} of related table {name!r} is part of its key, so no matching row could be earlier; remove "
            "it from the key for a history, or omit time= for a lookup"
        )
    main_type, related_type = infer_time_type(main, main_time), infer_time_type(related.data, time)
    if {main_type, related_type} == {"date", "number"}:
        raise DataError(
            f"time={time!r} of related table {name!r} holds {related_type}s, which cannot be compared with the "
            f"{main_type}s of time={main_time!r}"
        )
    has_numeric_delay = related.delay_length > 0 and is_plain_number(related.delay)
    is_date = "date" in (main_type, related_type) or not (has_numeric_delay or "number" in (main_type, related_type))
    if related.delay_length and has_numeric_delay == is_date:
        expected = "a duration such as '14D', since the times are dates" if is_date else "a number, as the times are"
        raise UsageError(f"delay={related.delay!r} of related table {name!r} must be {expected}")
    formats = {str(label): value for label, value in declarations["formats"].items() if value in ("dmy", "mdy")}
    date_orders = formats.get(main_time), formats.get(f"{name}.{time}")
    return Relation(
        kind="history", time=time, time_is_date=is_date, date_orders=date_orders, delay=related.delay_length, **fields
    )


def _read_main_rows(index: JoinIndex, main: Table) -> MainRows:
    rows = index.read_main_rows(main)
    if (rows.codes == NO_KEY).all():
        left, right = index.join.left_on, index.join.right_on
        raise DataError(
            f"no key of the main table matches related table {index.join.name!r}: {format_name_list(left)} looks like "
            f"{_describe_key(main, left)}, and {format_name_list(right)} like "
            f"{_describe_key(index.related.data, right)}"
        )
    return rows


def _describe_key(table: Table, names: list[str]) -> str:
    """Return the pattern of a key, with 9 for each digit and x for each letter, so that no value is revealed."""
    examples = (normalize_keys(table.get_column(name))[0].drop_null()[:1].to_pylist() or [""] for name in names)
    return format_name_list(
        "".join("9" if char.isdigit() else "x" if char.isalpha() else char for char in text[:40])
        for (text,) in examples
    )


def _filter_declarations(declarations: Declarations, names: Collection[str], *, keep: bool) -> dict[str, Any]:
    return {
        parameter: {label: value for label, value in values.items() if (label in names) == keep}
        for parameter, values in declarations.items()
    }


def _join_lookup(relation: Relation, index: JoinIndex, rows: MainRows) -> dict[str, Any]:
    row_indices = index.lookup_rows[rows.codes]
    return {
        name: take_values(index.related.data.get_column(column), row_indices)
        for name, column in relation.qualified_columns.items()
    }


def _profile_aggregated(relation: Relation, index: JoinIndex, rows: MainRows, declarations: Declarations) -> Profile:
    """Profile a sample of the visible related rows. The key column is profiled as each main row's count of them."""
    row_indices = index.find_visible_row_indices(rows)
    if not len(row_indices):
        raise DataError(
            f"no row of related table {relation.name!r} is earlier than a main row with its key; check time= and delay="
        )
    data = index.related.data
    sample = take_table_rows(data, row_indices[sample_row_indices(len(row_indices), _SAMPLE_SIZE, 0)])
    names = relation.qualified_columns
    key_name = relation.qualify(relation.right_on[0])
    positions = {name: data.column_indices[column] for name, column in names.items() if name != key_name}
    counts = index.find_visible_rows(rows).compute_aggregate(Aggregate(statistic="count"))
    result = make_profile({key_name: counts}, np.zeros(len(counts)))
    if not positions:
        return result
    values = make_profile(
        sample.with_column_indices(positions),
        np.zeros(sample.row_count),
        **_filter_declarations(declarations, positions, keep=True),
    )
    return values.model_copy(update={"columns": result.columns | values.columns})


def _add_relation_facts(
    columns: dict[str, dict[str, Value]], relation: Relation, index: JoinIndex, rows: MainRows, excluded: set[str]
) -> None:
    is_matched = rows.codes != NO_KEY
    matched_key_count = len(np.unique(rows.codes[is_matched]))
    facts: dict[str, Value] = {
        "column.relation": relation.kind,
        "column.matched_fraction": float(is_matched.mean()),
        "column.referenced_fraction": matched_key_count / index.keys.key_count,
        "column.main_rows_per_key": int(is_matched.sum()) / matched_key_count,
        "column.rows_per_key": 1.0,
    }
    if relation.kind != "lookup":
        visible = index.find_visible_rows(rows)
        counts = visible.compute_aggregate(Aggregate(statistic="count"))
        facts |= {"column.aggregated": True, "column.rows_per_key": float(counts[counts > 0].mean())}
        if relation.kind == "history":
            lengths = visible.compute_aggregate(Aggregate(statistic="time_since_first"))
            facts["column.visible_fraction"] = float(np.mean(counts > 0))
            facts["column.history_length"] = float(np.nanmedian(lengths))
    parts = {relation.time: "time", relation.right_on[0]: "key"}
    for name, column in relation.qualified_columns.items():
        part = parts.get(column, "value")
        if part == "key" and relation.kind == "lookup":
            columns[name] = remove_value_facts(columns[name])
        columns[name] = columns[name] | facts | {"column.relation_part": part}
        if part == "value" and column in excluded:
            columns[name]["column.excluded_namesake"] = column


def _find_target_columns(relation: Relation, index: JoinIndex, rows: MainRows, y: Any) -> list[str]:
    """Return the columns that hold the target `y`: in any row of its key or, in a history, in the last visible one."""
    if y is None:
        return []
    if relation.kind == "history":
        last_rows = index.find_visible_rows(rows).find_last_row_indices()
        row_indices = np.unique(last_rows[last_rows >= 0])
        main_groups = np.where(last_rows >= 0, row_indices.searchsorted(last_rows), NO_KEY)
        related_groups = np.arange(len(row_indices))
    else:
        row_indices = index.find_visible_row_indices(rows)
        main_groups, related_groups = rows.codes, index.keys.codes[row_indices]
    data = take_table_rows(index.related.data, row_indices)
    matcher = TargetMatcher(as_target(y, len(rows.codes)), main_groups, related_groups)
    target_name = str(getattr(y, "name", None))
    names = [name for name in relation.columns if name not in (*relation.right_on, relation.time)]
    return [name for name in names if matcher.is_target(data.get_column(name), name == target_name)]
