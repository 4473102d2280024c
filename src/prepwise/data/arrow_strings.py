"""Zero-copy access to the buffers of an Arrow string array."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


class StringBuffers(NamedTuple):
    """The UTF-8 bytes of a string array: string `i` is `data[offsets[i] : offsets[i + 1]]`."""

    offsets: NDArray[np.int64]  # one more than there are strings; starts at 0 and ends at `len(data)`
    data: NDArray[np.uint8]


def unpack_string_buffers(array: pa.Array) -> StringBuffers:
    """Return the offsets and the bytes of `array`, a `string` or `large_string` array that may be a slice.

    The results may share memory with `array` and must not be modified. The validity bitmap is ignored.
    Scanning the bytes with numpy is about ten times as fast as matching a regular expression.
    """
    if not len(array):
        return StringBuffers(np.zeros(1, np.int64), np.empty(0, np.uint8))
    _, offset_buffer, data_buffer = array.buffers()
    offset_type = np.int32 if pa.types.is_string(array.type) else np.int64
    stored_offsets = np.frombuffer(offset_buffer, offset_type, array.offset + len(array) + 1)
    offsets = stored_offsets[array.offset :].astype(np.int64, copy=False)
    data = np.frombuffer(data_buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
    if offsets[0]:
        offsets = offsets - offsets[0]
    return StringBuffers(offsets, data)
