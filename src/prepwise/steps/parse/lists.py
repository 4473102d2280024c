"""Steps for strings that contain delimited lists. scikit-learn's MultiLabelBinarizer accepts lists, but not strings."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np

from prepwise.core.facts import CATEGORICAL_ROLES
from prepwise.core.privacy import MIN_CATEGORY_ROWS
from prepwise.ops.arithmetic import Fill
from prepwise.steps.block import Block, GraphBuilder, RawColumns
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step

if TYPE_CHECKING:
    from prepwise.data.values.lists import Pick


def _add_list_parser(
    builder: GraphBuilder, name: str, extractors: list["Pick"], labels: list[str], **fields: Any
) -> Block:
    """Add a parser that extracts one feature per element of `extractors` from column `name`."""
    from prepwise.ops.readers import MAX_MAGNITUDE, ReadNumbers

    bounds = np.full(len(extractors), MAX_MAGNITUDE)
    parser = ReadNumbers(
        columns=[name] * len(extractors), low=-bounds, high=bounds, picks=dict(enumerate(extractors)), **fields
    )
    return builder.add_parser(parser, labels=labels)


@step("number_list", "parse lists of numbers", "parse", roles=("numeric",), exportable=False)
def parse_number_lists(columns: RawColumns, context: Context) -> Block:
    """Parses lists of numbers such as (40.7, -74.0) into one feature per element, or into aggregates.

    Lists of a fixed length result in one feature per element. Lists of varying length result in the count, sum, mean,
    minimum and maximum.
    """
    from prepwise.data.values.lists import LIST_AGGREGATIONS, Pick, infer_number_list_layout

    result = Block(columns.builder, np.empty(0, np.intp))
    for name in columns.names:
        separator, fixed_length = infer_number_list_layout(columns.get_column(name).as_strings())
        if fixed_length:
            extractors = [Pick(separator, "item", index, fixed_length) for index in range(fixed_length)]
            labels = [f"{{}}_{index + 1}" for index in range(fixed_length)]
        else:
            extractors = [Pick(separator, aggregation) for aggregation in LIST_AGGREGATIONS]
            labels = [f"{{}}_{aggregation}" for aggregation in LIST_AGGREGATIONS]
        result += _add_list_parser(columns.builder, name, extractors, labels, missing=columns.declared.missing)
    return result


@step("tags", "multi-hot encoding", "encode", roles=CATEGORICAL_ROLES, gives="nonnegative", exportable=False)
def encode_multi_hot(
    block: Block,
    context: Context,
    *,
    max_tags: Annotated[int, Parameter("The maximum number of features per column.", low=1)] = 100,
    min_rows: Annotated[int, Parameter("The minimum number of rows that contain a tag.", low=1)] = MIN_CATEGORY_ROWS,
) -> Block:
    """Creates one binary feature per frequent tag in delimited strings such as `oak, elm`.

    The feature of tag t is 1 if the list contains t, ignoring case, and 0 otherwise. A missing value has no tags. If no
    tag is frequent enough, the only feature is the number of tags.
    """
    from prepwise.data.values.lists import Pick, infer_tag_separator, split_list_items

    result = block[:0]
    for name, *_ in block.source_columns:
        categories = block.builder.table.get_column(name).as_strings().categories
        keys = [key.lower() for key in categories.keys.to_pylist()]
        separator = infer_tag_separator(keys)
        row_counts = Counter[str]()
        for key, count in zip(keys, categories.counts.tolist(), strict=True):
            row_counts.update(dict.fromkeys(split_list_items(key, separator), count))
        most_frequent = sorted(row_counts, key=lambda tag: (-row_counts[tag], tag))[:max_tags]
        tags = sorted(tag for tag in most_frequent if row_counts[tag] >= min_rows)
        if tags:
            extractors = [Pick(separator, "tag", tag) for tag in tags]
            labels = [f"{{}}={tag}" for tag in tags]
        else:
            extractors, labels = [Pick(separator, "count")], ["{}_count"]
        private_outputs = [index for index, tag in enumerate(tags) if row_counts[tag] < MIN_CATEGORY_ROWS]
        parsed = _add_list_parser(block.builder, name, extractors, ["{}"] * len(extractors))
        result += parsed.apply(Fill(values=np.zeros(len(extractors))), labels, private=private_outputs)
    return result
