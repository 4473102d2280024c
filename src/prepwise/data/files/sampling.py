"""Reservoir sampling of a stream of rows, in memory that does not grow with the stream."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from prepwise.errors import DataError


class Sampler:
    """Assigns each row a random key, and selects the `size` rows with the smallest keys, in their original order.

    The selection depends only on `random_state` and the row count, not on the file format or the batch size.
    """

    def __init__(self, size: int | None, random_state: int) -> None:
        self.size = size
        self.random_state = random_state
        self.seen_row_count = 0

    def sample_list(self, rows: list[Any]) -> list[Any]:
        """Return the sampled elements of `rows`."""
        sample = self.sample_batches([pa.table({"index": np.arange(len(rows))})])
        return [rows[index] for index in sample["index"].to_pylist()]

    def sample_batches(self, batches: Iterable[pa.Table]) -> pa.Table:
        """Return one table of the sampled rows, or of all rows if `size` is None."""
        reservoir: list[pa.Table] = []
        keys = np.empty(0)
        key_threshold = 1.0
        rng = np.random.default_rng(self.random_state)
        for batch in batches:
            self.seen_row_count += len(batch)
            if self.size is None:
                reservoir.append(batch)
                continue
            batch_keys = rng.random(len(batch))
            is_selected = batch_keys < key_threshold
            reservoir.append(batch.filter(is_selected))
            keys = np.concatenate([keys, batch_keys[is_selected]])
            if len(keys) > self.size:
                key_threshold = np.partition(keys, self.size)[self.size]
                reservoir = [pa.concat_tables(reservoir).filter(keys < key_threshold).combine_chunks()]
                keys = keys[keys < key_threshold]
        if not self.seen_row_count:
            raise DataError("the file has no data rows")
        return pa.concat_tables(reservoir)
