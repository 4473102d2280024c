"""The operation that reads text as hashed n-grams of bytes and of words.

scikit-learn's HashingVectorizer tokenizes each string in Python. This module hashes Arrow's buffer with numpy instead.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field
from scipy import sparse

from prepwise.core.stored import Since
from prepwise.data.arrow_strings import unpack_string_buffers
from prepwise.data.tables import Table
from prepwise.data.values.column import to_string_array
from prepwise.ops.base import FloatArray, IndexArray, Integers, Numbers, ReadOperation

MIN_ROW_NORM = 1e-12  # avoids a division by zero for a text without n-grams

_HASH_MULTIPLIER = np.uint32(2654435761)  # Knuth's multiplicative hash
_BYTES_PER_CHUNK = 200_000  # bounds the memory used for hashing
_MAX_BYTES_PER_CHARACTER = 4  # in UTF-8
_IS_WORD_BYTE = np.array([byte >= 128 or chr(byte).isalnum() or chr(byte) == "'" for byte in range(256)])


class ReadNgrams(ReadOperation):
    """Compute tfidf @ slopes − centre, where tfidf is the L2-normalized tf-idf of one column's hashed n-grams.

    A missing value gives 0.
    """

    op: Literal["ngrams"] = "ngrams"
    sizes: list[Annotated[int, Field(le=16)]]  # n-gram lengths in bytes
    bits: int = Field(le=24)  # there are 2**bits hash buckets, and any words take the upper half
    characters: int  # each text is truncated to this length
    buckets: Integers  # the hash buckets in use
    rarity: Numbers  # the inverse document frequency of each bucket
    slopes: Numbers  # the coefficients of shape (buckets, outputs), in row-major order
    centre: Numbers
    word_sizes: Annotated[list[Annotated[int, Field(ge=1, le=4)]], Since(2)] = []  # n-gram lengths in words

    @property
    def width(self) -> int:
        return len(self.centre)

    def get_parents(self) -> Sequence[Sequence[int]]:
        return [(0,)] * self.width

    @cached_property
    def _idf_by_hash(self) -> FloatArray:
        idf = np.zeros(2**self.bits)
        idf[self.buckets] = self.rarity
        return idf

    @cached_property
    def _coefficients_by_hash(self) -> FloatArray:
        coefficients = np.zeros((2**self.bits, self.width))
        coefficients[self.buckets] = self.slopes.reshape(-1, self.width)
        return coefficients

    def run(self, table: Table) -> FloatArray:
        if not len(self.buckets):
            return np.zeros((table.row_count, self.width))
        # Each distinct string is hashed once.
        column = table.get_column(self.columns[0]).as_strings()
        indices = np.arange(len(column.keys))
        chunks = iter_ngram_counts(column.keys, indices, self.sizes, self.bits, self.characters, self.word_sizes)
        projections = [_convert_to_tf_idf(counts, self._idf_by_hash) @ self._coefficients_by_hash for counts in chunks]
        # The extra last row becomes 0, and is selected by the code -1 of a null.
        features: FloatArray = np.vstack([*projections, self.centre]) - self.centre
        features[:-1][column.is_missing_token] = 0
        return features[column.codes]


def iter_ngram_counts(
    texts: pa.Array,
    text_indices: IndexArray,
    sizes: Sequence[int],
    bits: int,
    characters: int,
    word_sizes: Sequence[int] = (),
) -> Iterator[Any]:
    """Yield the hashed n-gram counts of `texts[text_indices]` as CSR matrices, each for a chunk of consecutive rows."""
    byte_lengths = pc.binary_length(texts).to_numpy()[text_indices].clip(max=_MAX_BYTES_PER_CHARACTER * characters)
    chunk_ids = np.cumsum(byte_lengths + 2) // _BYTES_PER_CHUNK  # each text is padded with two spaces
    boundaries = [0, *(np.flatnonzero(np.diff(chunk_ids)) + 1).tolist(), len(text_indices)]
    for start, stop in pairwise(boundaries):
        truncated_texts = pc.utf8_slice_codeunits(texts.take(text_indices[start:stop]), 0, characters)
        yield _count_ngrams(truncated_texts, sizes, word_sizes, bits)


def _count_ngrams(texts: pa.Array, sizes: Sequence[int], word_sizes: Sequence[int], bits: int) -> Any:
    bucket_count = 2**bits
    if not len(texts):
        return sparse.csr_matrix((0, bucket_count), dtype=np.intp)
    empty, space = to_string_array(["", " "])
    buffers = unpack_string_buffers(pc.binary_join_element_wise(empty, texts, empty, space))
    byte_values = buffers.data.astype(np.uint32)

    # An entry's key has the row index in its high bits and the bucket in its low bits. uint32 sorts twice as fast.
    key_dtype = np.promote_types(np.uint32, np.min_scalar_type(len(texts) << bits))
    row_keys = np.arange(len(texts) + 1, dtype=key_dtype)
    row_keys <<= bits
    byte_row_keys = np.repeat(row_keys[:-1], np.diff(buffers.offsets))

    hash_bits = bits - 1 if word_sizes else bits  # with words, the highest bit of a bucket marks them
    key_arrays = [byte_row_keys[:0], *_iter_ngram_keys(byte_values, byte_row_keys, sizes, hash_bits)]
    if word_sizes:
        word_hashes, word_starts = _hash_words(byte_values)
        key_arrays += _iter_ngram_keys(word_hashes, byte_row_keys[word_starts] | 1 << hash_bits, word_sizes, hash_bits)
    keys, counts = np.unique(np.concatenate(key_arrays), return_counts=True)
    buckets = keys & (bucket_count - 1)
    return sparse.csr_matrix((counts, buckets, keys.searchsorted(row_keys)), (len(texts), bucket_count))


def _iter_ngram_keys(tokens: Any, row_keys: Any, sizes: Sequence[int], bits: int) -> Iterator[Any]:
    """Yield the entry keys of the n-grams of each size in `sizes`. `row_keys` has the row key of each token."""
    # Rolling hash: the hashes of each size extend those of the previous size by one token.
    hashes = tokens * _HASH_MULTIPLIER
    for size in range(1, max(sizes, default=0) + 1):
        if size > 1:
            hashes = (hashes[:-1] + tokens[size - 1 :]) * _HASH_MULTIPLIER
        if size in sizes:
            start_row_keys = row_keys[: len(hashes)]
            is_within_text = start_row_keys == row_keys[size - 1 :]
            yield (start_row_keys | (hashes >> (32 - bits)))[is_within_text]


def _hash_words(byte_values: Any) -> tuple[Any, IndexArray]:
    """Return the hash and the offset of each word: a run of letters, digits, apostrophes and non-ASCII bytes.

    `byte_values` must start and end with a space.
    """
    is_word_byte = _IS_WORD_BYTE.take(byte_values)
    starts, stops = (np.flatnonzero(is_word_byte[1:] != is_word_byte[:-1]) + 1).reshape(-1, 2).T
    lengths = stops - starts
    packed_starts = lengths.cumsum() - lengths
    positions = (np.arange(lengths.sum()) - packed_starts.repeat(lengths)).astype(np.uint32)
    # A word's hash is the sum of those of its (position, byte) pairs. The xorshift makes them non-linear.
    hashes = (positions << 8 | byte_values[is_word_byte]) * _HASH_MULTIPLIER
    for _ in range(2):
        hashes = (hashes ^ hashes >> 15) * _HASH_MULTIPLIER
    return np.add.reduceat(hashes, packed_starts, dtype=np.uint32), starts


def compute_sublinear_tf(counts: Any) -> FloatArray:
    """Return the sublinear term frequency, 1 + log(count)."""
    return 1 + np.log(counts)  # type: ignore[no-any-return]


def _convert_to_tf_idf(counts: Any, idf: FloatArray) -> Any:
    """Convert the CSR matrix `counts` in place to tf-idf with L2-normalized rows, and return it."""
    counts.data = compute_sublinear_tf(counts.data) * idf.take(counts.indices)
    row_indices = np.repeat(np.arange(counts.shape[0]), np.diff(counts.indptr))
    counts.data /= np.sqrt(np.bincount(row_indices, counts.data**2)).clip(MIN_ROW_NORM)[row_indices]
    return counts
