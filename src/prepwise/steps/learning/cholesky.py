"""The inverse Cholesky factor, computed with numpy only.

scipy has routines for it, but its BLAS has a separate thread pool. Contention with numpy's doubled the fit time.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MIN_BLOCK_SIZE = 48
_BLOCK_COUNT = 6


def compute_inverse_cholesky(matrix: NDArray[Any]) -> NDArray[Any]:
    """Overwrite a positive definite `matrix` with the lower triangular R for which RᵀR is its inverse, and return it.

    Only the lower triangle is read. The algorithm is blocked by rows, so that the products skip most zeros.
    """
    if len(matrix) <= _MIN_BLOCK_SIZE:
        matrix[:] = np.tril(np.linalg.inv(np.linalg.cholesky(matrix)))
        return matrix
    block_size = max(-(-len(matrix) // _BLOCK_COUNT), _MIN_BLOCK_SIZE)
    blocks = [slice(start, start + block_size) for start in range(0, len(matrix), block_size)]
    for block_index, block in enumerate(blocks):
        rows, previous_blocks = matrix[block], blocks[:block_index]
        factor = np.empty_like(rows[:, : block.start])  # these rows of the Cholesky factor, left of the diagonal block
        for previous in previous_blocks:
            np.matmul(rows[:, : previous.stop], matrix[previous, : previous.stop].T, out=factor[:, previous])
        # The diagonal block is the inverse factor of the Schur complement.
        rows[:, block] = compute_inverse_cholesky(rows[:, block] - factor @ factor.T)
        rows[:, block.stop :] = 0
        factor = -rows[:, block] @ factor
        for previous in previous_blocks:
            inverse_columns = matrix[previous.start : block.start, previous]
            np.matmul(factor[:, previous.start :], inverse_columns, out=rows[:, previous])
    return matrix
