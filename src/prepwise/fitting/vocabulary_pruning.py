"""Removal of the categories that affect no feature, so that the fitted graph does not store them."""

from collections import defaultdict
from typing import Any

import numpy as np

from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.data.values.column import to_category_keys, to_string_array
from prepwise.ops.base import FIRST_CATEGORY_CODE, UNSEEN_CODE, IndexArray
from prepwise.ops.categories import ReadCategories
from prepwise.ops.graph import Graph
from prepwise.ops.lookups import Lookup, OneHot
from prepwise.steps.block import GraphBuilder

_Consumer = tuple[int, int]  # the index of an operation, and the index among its inputs


def prune_vocabularies(builder: GraphBuilder, outputs: IndexArray) -> None:
    """Remove categories from the readers in `builder`, in place, without changing the values `outputs`.

    A column that no output depends on loses all its categories. Any other column loses the rare categories that get
    the same features as an unseen one.
    """
    graph = builder.graph
    dependencies = graph.find_dependencies(outputs)
    reader_indices = [index for index in dependencies if isinstance(graph.operations[index], ReadCategories)]
    if not reader_indices:
        return
    is_live = _find_live_values(graph, dependencies, outputs)
    consumers: dict[int, list[_Consumer]] = defaultdict(list)
    for index in dependencies:
        for position, value_id in enumerate(graph.operations[index].inputs.tolist()):
            if value_id in builder.category_names:
                consumers[value_id].append((index, position))
    output_ids = set(outputs.tolist())
    for reader_index in reader_indices:
        for column_index, value_id in enumerate(range(*graph.offsets[reader_index : reader_index + 2])):
            if value_id in output_ids or value_id not in builder.category_names:
                continue
            is_retained = _find_effective_codes(
                graph, consumers[value_id], is_live, len(builder.category_names[value_id])
            )
            if is_live[value_id] and not is_retained.all():
                codes = builder.training_values[reader_index][:, column_index]
                is_retained |= np.bincount(codes, minlength=len(is_retained)) >= MIN_CATEGORY_ROWS
                is_retained |= _find_colliding_codes(builder.category_names[value_id])
            if not is_retained.all():
                _remove_categories(builder, reader_index, column_index, is_retained)
                for index, position in consumers[value_id]:
                    operation: Any = graph.operations[index]
                    tables = list(operation.tables)
                    tables[position] = tables[position][is_retained]
                    _replace_fields(graph, index, tables=tables)


def _find_live_values(graph: Graph, dependencies: list[int], outputs: IndexArray) -> Any:
    """Return a mask of the value ids that `outputs` may depend on."""
    is_live = np.zeros(graph.offsets[-1], bool)
    is_live[outputs] = True
    for index in reversed(dependencies):
        operation = graph.operations[index]
        is_output_live = is_live[graph.offsets[index] : graph.offsets[index + 1]]
        if len(operation.inputs):
            is_live[operation.inputs[is_output_live] if operation.is_one_to_one else operation.inputs] = True
    return is_live


def _find_effective_codes(graph: Graph, consumers: list[_Consumer], is_live: Any, category_count: int) -> Any:
    """Return a mask of the reserved codes and of those that some consumer distinguishes from an unseen category."""
    is_effective = np.arange(FIRST_CATEGORY_CODE + category_count) < FIRST_CATEGORY_CODE
    for index, position in consumers:
        operation = graph.operations[index]
        if not isinstance(operation, Lookup | OneHot):
            return np.ones_like(is_effective)
        if isinstance(operation, OneHot) or is_live[graph.offsets[index] + position]:
            table = operation.tables[position]
            is_effective |= (table != table[UNSEEN_CODE]) & ~(np.isnan(table) & np.isnan(table[UNSEEN_CODE]))
    return is_effective


def _find_colliding_codes(categories: list[str]) -> Any:
    """Return a mask of the codes whose category, once removed, would match another up to case or leading zeros."""
    _, group_ids, group_sizes = np.unique(
        [category.lower().lstrip("0") for category in categories], return_inverse=True, return_counts=True
    )
    return np.append(np.zeros(FIRST_CATEGORY_CODE, bool), group_sizes[group_ids] > 1)


def _remove_categories(builder: GraphBuilder, reader_index: int, column_index: int, is_retained: Any) -> None:
    """Keep the codes `is_retained` in one column of a reader, and renumber its training values."""
    reader: Any = builder.graph.operations[reader_index]
    codes = builder.training_values[reader_index][:, column_index]
    keys, novelty, spellings = list(reader.keys), reader.novelty.copy(), dict(reader.spellings)
    keys[column_index] = [keys[column_index][index] for index in np.flatnonzero(is_retained[FIRST_CATEGORY_CODE:])]
    removed_fraction = np.mean(~is_retained[codes]) if keys[column_index] else 1.0
    novelty[column_index] = min(novelty[column_index] + removed_fraction, 1.0)
    if variants := spellings.pop(column_index, None):
        retained_keys = set(_to_keys(keys[column_index]))
        if variants := [text for text, key in zip(variants, _to_keys(variants), strict=True) if key in retained_keys]:
            spellings[column_index] = variants
    _replace_fields(builder.graph, reader_index, keys=keys, novelty=novelty, spellings=spellings)
    codes[:] = np.where(is_retained, np.cumsum(is_retained) - 1, UNSEEN_CODE)[codes]


def _to_keys(strings: list[str]) -> list[str]:
    return to_category_keys(to_string_array(strings)).to_pylist()  # type: ignore[no-any-return]


def _replace_fields(graph: Graph, index: int, **fields: Any) -> None:
    """Replace an operation by a new instance, since `model_copy` would keep its cached tables."""
    operation = graph.operations[index]
    current_fields = {name: getattr(operation, name) for name in type(operation).model_fields}
    graph.operations[index] = type(operation).model_construct(**(current_fields | fields))
