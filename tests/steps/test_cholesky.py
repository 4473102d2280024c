import numpy as np
import pytest

from prepwise.steps.learning.cholesky import compute_inverse_cholesky


@pytest.mark.parametrize("size", [1, 64, 301])
def test_inverse_cholesky_factorizes_matrix_inverse(size):
    rows = np.random.default_rng(0).normal(size=(400, size))
    factor = compute_inverse_cholesky(np.tril(rows.T @ rows))
    assert not np.triu(factor, 1).any()
    np.testing.assert_allclose(factor.T @ factor @ (rows.T @ rows), np.eye(size), atol=1e-9)
