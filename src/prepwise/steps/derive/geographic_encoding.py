"""Geographic target encoding on grids. Unlike a nearest-neighbour mean, a grid stores no training row."""

from typing import Annotated

import numpy as np

from prepwise.ops.arithmetic import Affine, Clip, Function, Sum
from prepwise.ops.base import FloatArray
from prepwise.steps.block import Block
from prepwise.steps.context import Context
from prepwise.steps.derive.composite_keys import encode_key_target_means, make_composite_key
from prepwise.steps.entry import Parameter, step
from prepwise.steps.learning.category_means import FoldCount, PeriodCount
from prepwise.steps.learning.statistics import compute_principal_axes

_TILES_PER_SIDE = 2**20
_MIN_SAMPLE_ROWS_PER_TILE = 6
_MAX_TARGET_AXES = 3


def _find_tile_size(points: FloatArray, rows_per_tile: float) -> float:
    """Return the side length at which the tile of the median point contains about `rows_per_tile` points."""
    tile_size = float(np.ptp(np.quantile(points, [0.05, 0.95], axis=0), axis=0).max()) or 1.0
    for _ in range(24):
        tile_ids = np.unique(np.floor(points / tile_size) @ [_TILES_PER_SIDE, 1], return_inverse=True)[1]
        if np.median(np.bincount(tile_ids)[tile_ids]) <= rows_per_tile * 1.4:
            break
        tile_size /= 2**0.5
    return tile_size


def _estimate_tile_size(points: FloatArray, expected_rows: float) -> float:
    """Return the side length at which a typical tile contains `expected_rows` of the sampled `points`."""
    # If the sample is too sparse to resolve such a tile, the area of a larger one is scaled down proportionally.
    measured_size = _find_tile_size(points, max(expected_rows, _MIN_SAMPLE_ROWS_PER_TILE))
    return float(measured_size * min(expected_rows / _MIN_SAMPLE_ROWS_PER_TILE, 1) ** 0.5)


def _pair_coordinates(block: Block) -> list[Block]:
    """Return the (latitude, longitude) pairs of `block`, each in table order."""
    block = block[np.argsort([block.builder.table.column_indices[name] for name, *_ in block.source_columns])]
    names = [name.lower() for name, *_ in block.source_columns]
    longitudes = [index for index, name in enumerate(names) if "lon" in name or "lng" in name]
    latitudes = [index for index, name in enumerate(names) if "lat" in name and index not in longitudes]
    if not longitudes and not latitudes:
        latitudes, longitudes = list(range(0, len(block), 2)), list(range(1, len(block), 2))
    return [block[sorted(pair)] for pair in zip(latitudes, longitudes, strict=False)]


def _assign_tiles(coordinates: Block, median: FloatArray, tile_size: float, shift: int, shift_count: int) -> Block:
    """Return the two integer tile coordinates on grid number `shift` of `shift_count`, centred at `median`."""
    # The displacement (1, 3) is the asymmetric offset that is standard in tile coding.
    offsets = _TILES_PER_SIDE / 2 + (np.array([shift, 3 * shift]) % shift_count + 0.382) / shift_count
    scaled = coordinates.apply(Affine(centre=median - offsets * tile_size, unit=[tile_size, tile_size]))
    return scaled.apply(Clip(low=[0, 0], high=[_TILES_PER_SIDE - 1] * 2)).apply(Function(name="floor"))


@step(
    "places",
    "geographic target encoding",
    "derive",
    roles=("numeric",),
    mixes=True,
    learns_target=True,
    encodes_target=True,
)
def encode_coordinates(
    block: Block,
    context: Context,
    *,
    cell_rows: Annotated[tuple[int, ...], Parameter("The typical number of rows per tile, for each grid.", low=1)] = (
        6,
        25,
        150,
    ),
    shifts: Annotated[int, Parameter("The number of shifted copies of each grid that are averaged.", 1, 16)] = 4,
    diagonals: Annotated[bool, Parameter("Whether to add the sum and the difference of the coordinates.")] = True,
    prior: Annotated[float, Parameter("The smoothing: the weight of the global mean, in rows.", above=0)] = 1.0,
    rows: Annotated[int, Parameter("The maximum number of rows used to choose the tile sizes.", low=2)] = 5000,
    folds: FoldCount = 10,
    periods: PeriodCount = 20,
) -> Block:
    """Adds the local target mean on grids of several resolutions, and the sum and difference of the coordinates.

    Target encoding of a tile coding: a tile with n rows gets the cross-fitted Σ y / (n + `prior`) for the standardized
    target y, averaged over `shifts` shifted grids. An empty tile gets 0. If no sampled row has both coordinates, no
    mean is added.

    The i-th latitude column is paired with the i-th longitude column. If the names identify neither, consecutive
    columns are paired.
    """
    target = context.weighted_target
    if target.shape[1] > 1:
        target = target @ compute_principal_axes(target, min(_MAX_TARGET_AXES, target.shape[1] - 1))
    result = block[:0]
    for coordinates in _pair_coordinates(block):
        if diagonals:
            result += coordinates.apply(Sum(terms=[(0, 1)] * 2, weights=[(1, 1), (1, -1)]), ["{} + {}", "{} - {}"])
        points = coordinates.get_values(context.sample_rows(rows))
        sample_fraction = len(points) / context.row_count
        points = points[~np.isnan(points).any(axis=1)]
        if not len(points):
            continue
        median = np.median(points, axis=0)
        for rows_per_tile in cell_rows:
            tile_size = _estimate_tile_size(points - median, rows_per_tile * sample_fraction)
            means = block[:0]
            for shift in range(shifts):
                tiles = _assign_tiles(coordinates, median, tile_size, shift, shifts)
                key = make_composite_key(tiles, [_TILES_PER_SIDE] * 2, f"near_{{}}_{{}}_{rows_per_tile}")
                means += encode_key_target_means(key, target, context, (prior, prior), folds, periods)
            terms = np.arange(len(means)).reshape(shifts, -1).T
            result += means.apply(Sum(terms=terms, weights=np.full(terms.shape, 1 / shifts)))
    return result
