import importlib.util
import sys

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import prepwise
from prepwise.evaluator.store import compute_fingerprint

TREATMENT_FITS, ADVICE_FITS = 2 * 12, 2  # fits over two folds


@pytest.fixture
def count_fits(table, pack, tmp_path, fit_shapes):
    def evaluate_and_count_fits(X=table[0], y=table[1], models="knn", **options):
        fit_shapes.clear()
        options = {"rules": pack, "cv": 2, "search": False, "resume": tmp_path / "cache", **options}
        evaluate_and_count_fits.result = prepwise.evaluate(X, y, models, **options)
        return len(fit_shapes)

    return evaluate_and_count_fits


def test_resume_refits_only_trials_with_changed_inputs(count_fits, table, pack):
    X, y = table
    assert count_fits() == TREATMENT_FITS + ADVICE_FITS
    first = count_fits.result.scores
    assert count_fits(X.copy(), y.copy()) == 0
    pd.testing.assert_frame_equal(count_fits.result.scores, first)
    pack.write_text(pack.read_text().replace("standardize", "maxabs"))
    assert count_fits() == ADVICE_FITS
    assert count_fits(overrides={"large": {"shape": "log10"}}) == ADVICE_FITS
    X_modified = X.copy()
    X_modified.loc[7, "colour"] = "purple"
    for change in (
        {"X": X_modified},
        {"y": y.mask(y.index == 3, 0.0)},
        {"models": {"knn": KNeighborsRegressor(4)}},
        {"random_state": 1},
        {"scoring": "mse"},
        {"missing": {"colour": ["?!"]}},
    ):
        assert count_fits(**change) == TREATMENT_FITS + ADVICE_FITS, change


def test_resume_continues_interrupted_run(count_fits, monkeypatch, fit_shapes):
    predict = KNeighborsRegressor.predict

    def predict_or_interrupt(self, X):
        if len(fit_shapes) == 20:
            raise KeyboardInterrupt
        return predict(self, X)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(KNeighborsRegressor, "predict", predict_or_interrupt)
        count_fits()
    assert count_fits() == 12


@pytest.mark.slow
def test_corrupt_cache_entry_is_recomputed(count_fits, tmp_path):
    count_fits()
    for file in (tmp_path / "cache").iterdir():
        file.write_bytes(file.read_bytes()[:30])
    assert count_fits() == TREATMENT_FITS + ADVICE_FITS


def test_fingerprint_changes_with_user_code():
    def compute_model_fingerprint(limit, body="x"):
        scope = {"__name__": "__main__", "LIMIT": limit}
        exec(f"def helper(x): return {body} + LIMIT\nclass Model:\n  def fit(self, x): return helper(x)", scope)
        return compute_fingerprint(scope["Model"]())

    assert compute_model_fingerprint(1) == compute_model_fingerprint(1)
    assert len({compute_model_fingerprint(1), compute_model_fingerprint(2), compute_model_fingerprint(1, "-x")}) == 3


@pytest.mark.parametrize("site_directory", ["site-packages", "dist-packages"])
def test_fingerprint_of_installed_library_depends_on_version(site_directory, tmp_path, monkeypatch):
    (path := tmp_path / site_directory / "a_library.py").parent.mkdir()
    path.write_text("import threading\nLOCK = threading.Lock()\n__version__ = '1'\ndef fit(): return LOCK")
    spec = importlib.util.spec_from_file_location("a_library", path)
    monkeypatch.setitem(sys.modules, "a_library", library := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(library)
    before = compute_fingerprint(library.fit)
    library.__version__ = "2"
    assert compute_fingerprint(library.fit) != before
