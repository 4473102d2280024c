"""Seeded row sampling."""

import numpy as np
from numpy.typing import NDArray


def sample_row_indices(row_count: int, sample_size: int, seed: int) -> NDArray[np.intp]:
    """Return `sample_size` sorted row indices drawn without replacement, or all if `row_count` is no larger."""
    if row_count <= sample_size:
        return np.arange(row_count, dtype=np.intp)
    row_indices = np.random.default_rng(seed).choice(row_count, sample_size, replace=False)
    return np.sort(row_indices).astype(np.intp)
