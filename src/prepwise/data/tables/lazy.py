"""Process Dask and Spark frames partition by partition. Each library is imported only when it is used."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from prepwise.core.profile import resolve_column_name
from prepwise.core.sampling import sample_row_indices
from prepwise.errors import UsageError, import_extra

PartitionFunction = Callable[[pd.DataFrame], pd.DataFrame]
SampleSizeFunction = Callable[[int], int]  # maps the row count of a table to the number of rows to sample


def is_lazy(X: object) -> bool:
    """Return whether `X` is a Dask or Spark data frame."""
    frame_type = type(X)
    return frame_type.__name__ == "DataFrame" and frame_type.__module__.startswith(("dask", "pyspark.sql"))


def is_spark(frame: object) -> bool:
    """Return whether `frame` is a PySpark object."""
    return type(frame).__module__.startswith("pyspark")


def map_partitions(
    frame: Any,
    function: PartitionFunction,
    example: pd.DataFrame,
    required_columns: Sequence[str],
    keep: Any = (),
    naive_columns: Sequence[str] = (),
) -> Any:
    """Return a lazy frame with the columns in `keep`, followed by the output of `function` for each partition.

    `example` has the names and dtypes of that output. `function` receives only the `required_columns`, or all columns
    if that is empty. Spark reads a naive timestamp as an instant in the session's time zone, so `naive_columns` are
    converted back to the wall-clock time of that zone.
    """
    labels = {str(label): label for label in frame.columns}
    keep_names = [keep] if isinstance(keep, str) else keep
    passthrough_labels = [labels[resolve_column_name(name, labels)] for name in keep_names]
    for label in passthrough_labels:
        if label in example.columns:
            raise UsageError(f"column {label!r} in keep has the same name as an output column; rename it first")
    input_labels = [labels[name] for name in required_columns or labels]
    if is_spark(frame):
        return _map_spark_frame(frame, function, example, input_labels, passthrough_labels, naive_columns)
    return _map_dask_frame(frame, function, example, input_labels, passthrough_labels)


def _map_dask_frame(
    frame: Any, function: PartitionFunction, example: pd.DataFrame, inputs: list[Any], passthrough: list[Any]
) -> Any:
    selected_labels = list(dict.fromkeys([*passthrough, *inputs]))
    transform = partial(_transform_dask_partition, function, example[:0], inputs, passthrough)
    meta = pd.concat([frame._meta[passthrough], example[:0].set_axis(frame._meta.index)], axis=1)
    return frame[selected_labels].map_partitions(transform, meta=meta)


def _transform_dask_partition(
    function: PartitionFunction,
    empty_output: pd.DataFrame,
    inputs: list[Any],
    passthrough: list[Any],
    partition: pd.DataFrame,
) -> pd.DataFrame:
    output = function(partition[inputs]).astype(empty_output.dtypes) if len(partition) else empty_output
    return pd.concat([partition[passthrough], output.set_axis(partition.index)], axis=1)


def _map_spark_frame(
    frame: Any,
    function: PartitionFunction,
    example: pd.DataFrame,
    inputs: list[Any],
    passthrough: list[Any],
    naive_columns: Sequence[str],
) -> Any:
    from pyspark.sql.pandas.types import from_arrow_schema

    # Spark interprets a dot in a name as a nested field, so the columns have temporary names while it processes them.
    temporary_names = [f"c{index}" for index in range(len(frame.columns))]
    expressions = [f"c{frame.columns.index(name)}" for name in passthrough]
    # Like Spark, ignore the letter case of names.
    naive_names, dtypes = {name.lower() for name in naive_columns}, dict(frame.dtypes)
    for index, name in enumerate(inputs):
        expression = f"c{frame.columns.index(name)}"
        if name.lower() in naive_names and dtypes[name] == "timestamp":
            expression = f"CAST({expression} AS TIMESTAMP_NTZ)"
        expressions.append(f"{expression} AS i{index}")
    selected = frame.toDF(*temporary_names).selectExpr(*expressions)
    output_schema = pa.schema((f"r{index}", array.type) for index, array in enumerate(_to_arrow_arrays(example)))
    spark_schema = type(selected.schema)([*selected.schema[: len(passthrough)], *from_arrow_schema(output_schema)])
    transform = partial(_transform_spark_batches, function, output_schema, inputs, len(passthrough))
    return selected.mapInArrow(transform, spark_schema).toDF(*passthrough, *example.columns)


def _transform_spark_batches(
    function: PartitionFunction,
    output_schema: pa.Schema,
    inputs: list[str],
    passthrough_count: int,
    batches: Iterator[Any],
) -> Iterator[pa.RecordBatch]:
    for batch in filter(len, batches):
        input_batch = pa.record_batch(batch.columns[passthrough_count:], names=inputs)
        output = function(input_batch.to_pandas(types_mapper=pd.ArrowDtype))
        arrays = [array.cast(field.type) for array, field in zip(_to_arrow_arrays(output), output_schema, strict=True)]
        names = [*batch.schema.names[:passthrough_count], *output_schema.names]
        yield pa.record_batch([*batch.columns[:passthrough_count], *arrays], names=names)


def _to_arrow_arrays(frame: pd.DataFrame) -> list[pa.Array]:
    """Convert the columns through numpy, which decodes categoricals: Spark has no categorical type."""
    return [pa.array(np.asarray(column)) for _, column in frame.items()]


def sample_lazy_frame(frame: Any, get_sample_size: SampleSizeFunction, random_state: int) -> pd.DataFrame:
    """Load a uniform sample of `get_sample_size(row_count)` rows. With Spark, the size is approximate.

    If rows are omitted, `attrs["sampled_from"]` of the result is the total row count.
    """
    sample_frame = _sample_spark_frame if is_spark(frame) else _sample_dask_frame
    sample, row_count = sample_frame(frame, get_sample_size, random_state)
    if len(sample) < row_count:
        sample.attrs["sampled_from"] = row_count
    return sample


def _sample_spark_frame(frame: Any, get_sample_size: SampleSizeFunction, random_state: int) -> tuple[pd.DataFrame, int]:
    row_count = frame.count()
    sample_size = get_sample_size(row_count)
    if sample_size < row_count:
        frame = frame.sample(fraction=sample_size / row_count, seed=random_state)
    # Without a nullable dtype, integers with missing values would become floats and lose precision.
    return frame.toArrow().to_pandas(types_mapper={pa.int64(): pd.Int64Dtype()}.get), row_count


def _sample_dask_frame(frame: Any, get_sample_size: SampleSizeFunction, random_state: int) -> tuple[pd.DataFrame, int]:
    dask = import_extra("dask", "dask")
    partitions = frame.to_delayed()  # called once, because Dask may fuse partitions differently for each query
    offsets = np.cumsum([0, *dask.compute(*map(dask.delayed(len), partitions))])
    row_count = int(offsets[-1])
    row_indices = sample_row_indices(row_count, get_sample_size(row_count), random_state)
    indices_by_partition = np.split(row_indices, row_indices.searchsorted(offsets[1:-1]))
    samples = (
        partition.take(indices - offset)
        for partition, indices, offset in zip(partitions, indices_by_partition, offsets, strict=False)
    )
    return pd.concat(dask.compute(*samples)), row_count
