"""Polynomial and spline basis expansions of one column."""

from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import Affine, Bin, Clip, MatrixProduct, Product
from prepwise.ops.base import FloatArray, Operation
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.statistics import compute_range


@step("powers", "powers", "expand", gives="same_sign")
def expand_powers(
    block: Block, context: Context, *, degree: Annotated[int, Parameter("The highest power.", 1, 20)] = 2
) -> Block:
    """Expands each column into x, x², … up to `degree`.

    A univariate polynomial basis, without interactions. With `degree` 1 the block is unchanged.
    """
    result = block
    for power in range(2, degree + 1):
        terms = np.arange(len(block))[:, None].repeat(power, axis=1)
        result += block.apply(Product(terms=terms), [f"{{}}^{power}"] * len(block))
    return result


def _make_piecewise_basis(knots: FloatArray, degree: int) -> list[Operation]:
    """Return operations that map `len(knots) + 1` copies of x to a basis that spans the splines on `knots`.

    The basis has the powers of x's clipped relative position in each interval, and a linear term for each tail. For
    degree 0 it has step functions.
    """
    if degree == 0:
        return [Bin(edges=[[np.nextafter(knot, -1)] for knot in knots[:-1]] + [[np.inf]] * 2)]
    knot_count = len(knots)
    terms = [[0], [knot_count]]
    terms += [[interval] * power for interval in range(1, knot_count) for power in range(1, degree + 1)]
    return [
        Clip(low=np.r_[-np.inf, knots], high=np.r_[knots, np.inf]),
        Affine(centre=np.r_[0, knots], unit=np.full(knot_count + 1, 1 / (knot_count - 1))),
        Product(terms=[term + [-1] * (degree - len(term)) for term in terms]),
    ]


def _fit_spline_map(basis_operations: list[Operation], knots: FloatArray, degree: int) -> MatrixProduct:
    """Return the affine map from the piecewise basis to scikit-learn's B-splines, by least squares on a grid."""
    from sklearn.preprocessing import SplineTransformer

    interval_count = len(knots) - 1
    grid = np.linspace(-1, 2, 3 * interval_count * (degree + 2) + 1)[:, None] + 1e-3 / interval_count
    design = grid.repeat(len(knots) + 1, axis=1)
    for operation in basis_operations:
        design = operation.run(design)
    transformer = SplineTransformer(len(knots), degree, extrapolation="linear").set_output(transform="default")
    spline_values = transformer.fit(knots[:, None]).transform(grid if degree else grid.clip(0, 0.9999))
    coefficients = np.linalg.lstsq(np.c_[design, -np.ones(len(grid))], spline_values)[0]
    return MatrixProduct(matrix=coefficients[:-1], centre=coefficients[-1])


@step("splines", "splines", "expand", needs_complete=True, portable=True)
def expand_splines(
    block: Block,
    context: Context,
    *,
    n_knots: Annotated[int, Parameter("The number of knots, including both ends of the range.", 2, 100)] = 5,
    degree: Annotated[int, Parameter("The polynomial degree of the splines.", 0, 5)] = 2,
) -> Block:
    """Expands each column into a B-spline basis with uniform knots and linear extrapolation.

    The n_knots + degree − 1 features equal those of scikit-learn's SplineTransformer. They are computed as an affine
    map of a piecewise polynomial basis. A constant column is treated as having a range of 1.
    """
    knots = np.linspace(0, 1, n_knots)
    basis_operations = _make_piecewise_basis(knots, degree)
    spline_map = _fit_spline_map(basis_operations, knots, degree)
    labels = [f"{{}}_sp_{index}" for index in range(spline_map.width)]
    low, high = compute_range(block.get_values())
    scaled = block.apply(Affine(centre=low, unit=np.where(high > low, high - low, 1)))
    result = block[:0]
    for index in range(len(block)):
        basis = scaled[[index] * (n_knots + 1)]
        for operation in basis_operations:
            basis = basis.apply(operation)
        result += basis.apply(spline_map, labels)
    return result
