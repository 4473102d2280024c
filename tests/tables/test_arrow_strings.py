from itertools import pairwise

import pyarrow as pa
import pytest

from prepwise.data.arrow_strings import unpack_string_buffers


@pytest.mark.parametrize("string_type", [pa.string(), pa.large_string()])
@pytest.mark.parametrize("rows", [slice(None), slice(1, 4), slice(3, 4), slice(2, 2)])
def test_unpack_string_buffers_recovers_strings_of_slice(string_type, rows):
    strings = ["ab", None, "é", "", "xyz"]
    offsets, data = unpack_string_buffers(pa.array(strings, string_type)[rows])
    assert (offsets[0], offsets[-1], offsets.dtype) == (0, len(data), "int64")
    actual = [data[start:stop].tobytes().decode() for start, stop in pairwise(offsets)]
    assert actual == [text or "" for text in strings[rows]]
