"""The packed tf-idf matrix matches scikit-learn's on the same counts."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

from prepwise.data.values.column import to_string_array
from prepwise.ops.ngrams import iter_ngram_counts
from prepwise.ops.term_matrix import TermMatrix


def make_random_texts(rows, characters, letters="abcdefghijklmnopqrstuvwxyz "):
    character_matrix = np.random.default_rng(0).choice(list(letters), (rows, characters))
    return character_matrix.view(f"U{characters}").ravel().tolist()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("texts", "bits"),
    [
        (["", "a", "to be or not to be", "το να ζει κανείς"], 17),
        (["-" * length for length in range(3, 700)], 13),  # more than 256 distinct counts
        (make_random_texts(70_000, 4), 17),  # more than 2**16 rows, and flat indices above 2**32
        (make_random_texts(800, 1500), 20),  # unpacked block by block
    ],
    ids=["few", "repeats", "many", "long"],
)
def test_term_matrix_matches_sklearn_tfidf(texts, bits):
    hashing = to_string_array(["left out", *texts]), np.arange(len(texts)) + 1, (3, 5), bits, 2000
    terms, counts = TermMatrix(*hashing), sparse.vstack(list(iter_ngram_counts(*hashing)), format="csr")
    assert counts.sum(axis=1).A1.tolist() == [len(text.encode()) + max(len(text.encode()) - 2, 0) for text in texts]
    assert np.array_equal(terms.buckets, np.unique(counts.indices))
    expected = TfidfTransformer(smooth_idf=False, sublinear_tf=True).fit_transform(counts[:, terms.buckets])
    by_text = np.random.default_rng(1).normal(size=(len(texts), 2))
    assert abs(terms.to_sparse() - expected).max() < 1e-12
    assert np.allclose(terms.apply_transpose(by_text), expected.T @ by_text)
    assert np.allclose(terms.apply_gram_matrix(by_text), expected @ (expected.T @ by_text))


def test_word_ngram_counts_match_sklearn_up_to_bucket_order():
    texts = ["", "...", "not good, not bad", "good not", "dog god don't", "το να ζει", "a" * 300 + " b", "b"]
    counts = next(iter_ngram_counts(to_string_array(texts), np.arange(len(texts)), (), 20, 2000, (1, 2)))
    expected = CountVectorizer(token_pattern=r"[\w']+", ngram_range=(1, 2)).fit_transform(texts)
    assert counts.indices.min() >= 2**19
    assert np.array_equal((counts @ counts.T).toarray(), (expected @ expected.T).toarray())


@pytest.mark.slow
def test_term_matrix_uses_less_memory_than_sparse_matrix():
    texts = to_string_array(make_random_texts(3000, 2000))
    tracemalloc.start()
    terms = TermMatrix(texts, np.arange(len(texts)), (3, 5), 17, 2000)
    terms.apply_gram_matrix(np.ones((len(texts), 6)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * terms.to_sparse().nnz  # scipy uses 12 bytes per nonzero
