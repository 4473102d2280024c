"""A compact tf-idf matrix of the training texts, for solvers that multiply by it many times."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse

from prepwise.ops.base import FloatArray, IndexArray
from prepwise.ops.ngrams import MIN_ROW_NORM, compute_sublinear_tf, iter_ngram_counts

_ENTRIES_PER_BLOCK = 200_000  # nonzero entries that are decompressed at a time
_MAX_CACHED_ENTRIES = 2_000_000  # a matrix up to this size is decompressed only once


class _ColumnBlock(NamedTuple):
    columns: slice
    tf: Any  # CSC matrix of sublinear term frequencies, without idf and row normalization


class TermMatrix:
    """An L2-normalized tf-idf matrix with a row per text in `text_indices` and a column per non-empty hash bucket.

    The layout is CSC. An entry is stored as its row index and an index into the distinct counts, usually in 3 bytes
    instead of scipy's 12. The texts are hashed twice, first to size the columns, so that no array is reallocated.
    The idf of word n-grams is multiplied by `word_weight`.
    """

    def __init__(
        self,
        texts: pa.Array,
        text_indices: IndexArray,
        sizes: Sequence[int],
        bits: int,
        characters: int,
        word_sizes: Sequence[int] = (),
        word_weight: float = 1.0,
    ) -> None:
        # Arrow's pool retains the memory that parsing has freed, and numpy cannot reuse it.
        pa.default_memory_pool().release_unused()
        self._row_count = len(text_indices)

        # First pass: the document frequencies and the distinct counts.
        document_frequencies = np.zeros(2**bits, np.intp)
        distinct_counts = np.ones(1, np.intp)
        for chunk in iter_ngram_counts(texts, text_indices, sizes, bits, characters, word_sizes):
            np.add.at(document_frequencies, chunk.indices, 1)
            distinct_counts = np.union1d(distinct_counts, np.flatnonzero(np.bincount(chunk.data)))
        self.buckets = np.flatnonzero(document_frequencies > 0)
        self.idf = 1 + np.log(self._row_count / document_frequencies[self.buckets])
        if word_sizes:
            self.idf[self.buckets >= 2 ** (bits - 1)] *= word_weight
        self._column_offsets = np.append(0, document_frequencies[self.buckets].cumsum())
        self._tf_values = compute_sublinear_tf(distinct_counts)

        # Second pass: the entries.
        entry_count = self._column_offsets[-1]
        self._row_indices = np.empty(entry_count, np.min_scalar_type(self._row_count))
        self._tf_indices = np.empty(entry_count, np.min_scalar_type(len(distinct_counts)))
        tf_index_by_count = np.bincount(distinct_counts).cumsum() - 1
        self._fill_entries(
            iter_ngram_counts(texts, text_indices, sizes, bits, characters, word_sizes), tf_index_by_count
        )

        self._cached_block: _ColumnBlock | None = None
        if entry_count <= _MAX_CACHED_ENTRIES:
            self._cached_block = _ColumnBlock(slice(None), self._decompress_columns(0, len(self.buckets)))
        squared_norms = np.zeros(self._row_count)
        for columns, tf in self._iter_blocks():
            squared_norms += tf.power(2) @ self.idf[columns] ** 2
        self._row_scales = 1 / np.sqrt(squared_norms).clip(MIN_ROW_NORM)

    def to_sparse(self) -> Any:
        """Return the matrix in scipy's CSC format."""
        matrix = self._decompress_columns(0, len(self.buckets))
        matrix.data *= self._row_scales[matrix.indices]
        matrix.data *= self.idf.repeat(np.diff(self._column_offsets))
        return matrix

    def apply_transpose(self, vectors: FloatArray) -> FloatArray:
        """Return Aᵀ @ `vectors`, where A is this matrix and `vectors` has one row per text."""
        scaled = self._row_scales[:, None] * vectors
        result = np.empty((len(self.buckets), vectors.shape[1]))
        for columns, tf in self._iter_blocks():
            result[columns] = self.idf[columns, None] * (tf.T @ scaled)
        return result

    def apply_gram_matrix(self, vectors: FloatArray) -> FloatArray:
        """Return A @ Aᵀ @ `vectors`, computed by column block so that Aᵀ @ `vectors` is never fully in memory."""
        scaled_vectors = np.multiply(vectors.T, self._row_scales, order="C")
        products = np.zeros(scaled_vectors.shape)
        for columns, tf in self._iter_blocks():
            transposed_tf, squared_idf = tf.T, self.idf[columns] ** 2
            # In scipy, one product per vector is up to twice as fast as one product with the matrix of all vectors.
            for vector, product in zip(scaled_vectors, products, strict=True):
                product += tf @ (squared_idf * (transposed_tf @ vector))
            del tf, transposed_tf  # frees this block before the next one is decompressed
        products *= self._row_scales
        return products.T

    def _fill_entries(self, chunks: Iterable[Any], tf_index_by_count: IndexArray) -> None:
        """Append the entries of each chunk of rows to their columns."""
        first_row = 0
        write_offsets = self._column_offsets[:-1]
        for chunk in chunks:
            csc_chunk = chunk.tocsc()
            read_offsets = csc_chunk.indptr[self.buckets]
            column_lengths = np.diff(read_offsets, append=chunk.nnz)
            destinations = np.arange(chunk.nnz) + np.repeat(write_offsets - read_offsets, column_lengths)
            self._row_indices[destinations] = first_row + csc_chunk.indices
            self._tf_indices[destinations] = tf_index_by_count.take(csc_chunk.data)
            first_row += chunk.shape[0]
            write_offsets = write_offsets + column_lengths

    def _iter_blocks(self) -> Iterator[_ColumnBlock]:
        if self._cached_block is not None:
            yield self._cached_block
            return
        # A product with a block allocates a value per row, so a block must have several entries per row.
        entry_offsets = np.arange(0, self._column_offsets[-1], max(_ENTRIES_PER_BLOCK, 5 * self._row_count))
        block_starts = np.unique(self._column_offsets.searchsorted(entry_offsets))
        for start, stop in pairwise([*block_starts.tolist(), len(self.buckets)]):
            yield _ColumnBlock(slice(start, stop), self._decompress_columns(start, stop))

    def _decompress_columns(self, start: int, stop: int) -> Any:
        """Return the term frequencies of columns `start` to `stop` as a CSC matrix."""
        offsets = self._column_offsets[start : stop + 1]
        entries = slice(offsets[0], offsets[-1])
        tf = self._tf_values.take(self._tf_indices[entries])
        shape = (self._row_count, stop - start)
        return sparse.csc_matrix((tf, self._row_indices[entries], offsets - offsets[0]), shape)
