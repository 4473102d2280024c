"""Each operation has the same result on every engine as in numpy."""

from typing import get_args

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from prepwise.adapters.exports.unsupported import UNSUPPORTED_REASONS
from prepwise.adapters.onnx import operations as onnx_operations
from prepwise.adapters.onnx import readers as onnx_readers
from prepwise.adapters.sql import operations as sql_operations
from prepwise.adapters.sql import readers as sql_readers
from prepwise.frozen import Frozen
from prepwise.ops import arithmetic, lookups
from prepwise.ops.base import ReadOperation
from prepwise.ops.calendar import Calendar, CalendarPart
from prepwise.ops.frozen import AnyOperation
from prepwise.ops.readers import ReadNumbers
from tests.exports.engines import assert_close

WIDTH = 3
NAMES = [f"x{index}" for index in range(WIDTH)]
OPERATION_TYPES = [
    get_args(operation_type)[0] if get_args(operation_type) else operation_type
    for operation_type in get_args(get_args(AnyOperation)[0])
]
EDGE_CASES = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    5e-324,
    -1e-310,
    1e-200,
    1e-17,
    -1e-12,
    3e-7,
    709.9,
    -746.0,
    1e17,
    -1e40,
    np.nan,
    None,
]

constants = st.floats(-1e3, 1e3).map(lambda value: round(value, 6))
units = st.floats(1e-6, 1e6) | st.floats(-1e3, -1e-3)
input_values = st.floats(-1e6, 1e6) | st.integers(-40, 40).map(float) | st.sampled_from(EDGE_CASES)


def draw_list(values, size=WIDTH):
    return st.lists(values, min_size=size, max_size=size)


def draw_ascending(values):
    """Draw a short list, which is translated to a CASE, or a long one, which needs a binary search."""
    return st.lists(values, max_size=5, unique=True).map(sorted) | st.integers(9, 3000).map(lambda n: range(-20, n, 2))


def draw_terms(size):
    rows = st.lists(st.integers(0, WIDTH - 1), min_size=1, max_size=3)
    return draw_list(rows.map(lambda row: row + [-1] * (3 - len(row))), size)


def make_one_hot(dropped_code):
    tables = np.arange(WIDTH * 4).reshape(WIDTH, 4) // 2
    tables[:, dropped_code] = -1
    return lookups.OneHot(tables=list(tables))


fences = st.tuples(draw_list(st.floats(-50, 0) | st.just(-np.inf)), draw_list(st.floats(0, 50) | st.just(np.inf)))
OPERATION_STRATEGIES = {
    arithmetic.Affine: st.builds(arithmetic.Affine, centre=draw_list(constants), unit=draw_list(units)),
    arithmetic.Clip: fences.map(lambda pair: arithmetic.Clip(low=pair[0], high=pair[1])),
    arithmetic.SoftClip: st.builds(
        arithmetic.SoftClip, fences=fences, knees=draw_list(draw_list(st.floats(1e-3, 1e3)), 2)
    ),
    arithmetic.Function: st.nothing(),  # tested separately for each function
    arithmetic.Fill: st.builds(arithmetic.Fill, values=draw_list(constants)),
    arithmetic.Bin: st.builds(arithmetic.Bin, edges=draw_list(draw_ascending(constants))),
    arithmetic.Sum: st.builds(arithmetic.Sum, terms=draw_terms(4), weights=draw_list(draw_list(constants), 4)),
    arithmetic.Product: st.builds(arithmetic.Product, terms=draw_terms(4)),
    arithmetic.MatrixProduct: st.builds(
        arithmetic.MatrixProduct, matrix=draw_list(draw_list(constants.filter(bool), 2)), centre=draw_list(constants, 2)
    ),
    arithmetic.Normalize: st.builds(arithmetic.Normalize, norm=st.sampled_from(["l1", "l2", "max"])),
    lookups.Lookup: st.builds(lookups.Lookup, tables=draw_list(draw_list(st.floats(), 4))),
    lookups.OneHot: st.integers(0, 3).map(make_one_hot),
    lookups.Match: st.builds(lookups.Match, keys=draw_list(draw_ascending(st.integers(-40, 40)))),
    Calendar: st.builds(Calendar, parts=draw_list(st.sampled_from(get_args(CalendarPart)))),
}
INPUT_STRATEGIES = {
    lookups.Lookup: st.integers(0, 3).map(float),
    lookups.OneHot: st.integers(0, 3).map(float),
    Calendar: st.floats(-6e10, 2e11).map(lambda seconds: round(seconds, 3)) | st.none(),
    # Below 1e-150 a square underflows, so numpy's result is not a valid reference.
    arithmetic.Normalize: input_values.filter(lambda value: not value or not abs(value) < 1e-100),
}


def assert_matches_numpy(engine, operation, rows, tolerance=1e-9):
    table = pa.table(
        dict(zip(NAMES, (pa.array(column, pa.float64()) for column in zip(*rows, strict=True)), strict=True))
    )
    reader = ReadNumbers(columns=NAMES, low=[-1e150] * WIDTH, high=[1e150] * WIDTH)
    if not len(operation.inputs):
        operation = operation.model_copy(update={"inputs": np.arange(WIDTH)})
    operations = [reader, operation]
    frozen = Frozen(columns=NAMES, named=True, operations=operations, outputs=WIDTH + np.arange(operation.width))
    actual, expected = engine.compute_features(frozen, table), frozen.transform(table)
    assert_close(actual, expected, tolerance)
    return actual, expected


@pytest.mark.parametrize("operation_type", OPERATION_TYPES, ids=lambda operation_type: operation_type.__name__)
def test_every_operation_is_translated_or_listed_as_unsupported(operation_type):
    for operations, readers in ((sql_operations, sql_readers), (onnx_operations, onnx_readers)):
        assert (operation_type in operations.OPERATION_TRANSLATORS | readers.READER_TRANSLATORS) != (
            operation_type in UNSUPPORTED_REASONS
        )
    assert (
        operation_type in OPERATION_STRATEGIES
        or operation_type in UNSUPPORTED_REASONS
        or issubclass(operation_type, ReadOperation)
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "operation_type",
    [operation_type for operation_type in OPERATION_STRATEGIES if operation_type is not arithmetic.Function],
    ids=lambda operation_type: operation_type.__name__,
)
def test_exported_operation_matches_numpy(engine, operation_type):
    @settings(max_examples=5 if engine.dialect == "spark" else 20, phases=[Phase.generate])
    @given(
        OPERATION_STRATEGIES[operation_type],
        draw_list(draw_list(INPUT_STRATEGIES.get(operation_type, input_values)), 30),
    )
    def check_example(operation, rows):
        assert_matches_numpy(engine, operation, rows)

    check_example()


@pytest.mark.parametrize("name", get_args(arithmetic.FunctionName))
def test_exported_function_is_accurate_at_any_magnitude(engine, name):
    magnitudes = 10 ** np.random.default_rng(0).uniform(-20, 3, 200)
    values = [*EDGE_CASES, *magnitudes, *-magnitudes, 1e149, -1e149]
    actual, expected = assert_matches_numpy(
        engine, arithmetic.Function(name=name), [[value] * WIDTH for value in values]
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-15 if name in ("sin", "cos") else 1e-280)


@pytest.mark.parametrize(
    "parts", [["year", "month", "day"], ["weekday", "weekend", "hour"], ["day_of_year", "week", "week"]]
)
def test_exported_calendar_is_correct_around_leap_days_and_midnight(engine, parts):
    starts = np.array(["1600-02-20", "1899-12-20", "1900-02-20", "1969-12-20", "2000-02-20", "2100-02-20"], "M8[s]")
    seconds = (starts.astype(float)[:, None, None] + 86_400 * np.arange(15)[:, None] + [-0.5, 0]).ravel()
    assert_matches_numpy(engine, Calendar(parts=parts), [[value] * WIDTH for value in seconds], tolerance=1e-12)


def test_exported_large_matrix_product_matches_numpy(engine):
    rng = np.random.default_rng(0)
    operation = arithmetic.MatrixProduct(
        inputs=np.arange(40) % WIDTH, matrix=rng.normal(size=(40, 12)), centre=np.ones(12)
    )
    assert_matches_numpy(engine, operation, [*rng.normal(size=(5, WIDTH)), [1, None, 5e-324], [0, 0, 5e-324]])
