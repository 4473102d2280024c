"""Supervised steps learn from all rows of a large table, and text from its words."""

import numpy as np
import pandas as pd

from tests.steps.single_step import REGRESSION, make_step_preprocessor


def test_hinge_search_finds_weak_effect_in_large_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 2))
    y = 0.05 * np.abs(X[:, 0]) + rng.normal(size=len(X))
    assert make_step_preprocessor("pieces", 2, rows=4000, **REGRESSION).fit_transform(X, y).shape[1] == 2
    assert make_step_preprocessor("pieces", 2, **REGRESSION).fit(X, y).frozen_.lineage[2:] == [("x0",)]


def compute_text_correlation(texts, y, test_count=1000, **params):
    X = pd.DataFrame({"text": texts})
    step = make_step_preprocessor("wording", ["text"], role="text", evidence=-np.inf, **REGRESSION, **params)
    step.fit(X[test_count:], y[test_count:])
    return np.corrcoef(np.ravel(step.transform(X[:test_count])), y[:test_count])[0, 1]


def test_text_encoding_learns_word_pairs():
    rng = np.random.default_rng(0)
    is_negated, is_good = rng.integers(2, size=(2, 2000))
    texts = np.char.add(np.array(["truly ", "never "])[is_negated], np.array(["awful", "great"])[is_good])
    texts = np.char.replace(texts, " ", " --- ")  # no character n-gram spans both words
    y = (is_negated ^ is_good) + rng.normal(0, 0.1, len(texts))
    assert compute_text_correlation(texts, y) > 0.95
    assert compute_text_correlation(texts, y, word_sizes=()) < 0.3


def test_text_encoding_learns_from_all_rows_within_size_limit():
    rng = np.random.default_rng(0)
    vocabulary = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (10_000, 8)).view("U8").ravel()
    word_indices = rng.integers(len(vocabulary), size=40_000)
    texts, y = vocabulary[word_indices], rng.normal(size=len(vocabulary))[word_indices]
    assert compute_text_correlation(texts, y) > 0.9
    assert compute_text_correlation(texts, y, megabytes=0.02) < 0.6
