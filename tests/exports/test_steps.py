"""A step can be exported if and only if its catalogue entry is marked as exportable."""

import numpy as np
import pytest

import prepwise
from prepwise.core.plan import TARGET_SLOT
from prepwise.models.export_errors import ExportError
from tests.exports.engines import assert_close
from tests.steps.test_contract import fit_preprocessor, make_plan, make_table, parametrize_steps


@parametrize_steps(lambda entry, slot: slot != TARGET_SLOT and entry.exportable)
def test_exportable_step_matches_pipeline(duckdb, onnxruntime, entry, slot):
    X = make_table(entry)
    frozen = prepwise.freeze(fit_preprocessor(make_plan(entry, slot), X))
    new_rows = X[:60].mask(np.random.default_rng(0).random((60, X.shape[1])) < 0.1)
    for engine in (duckdb, onnxruntime):
        assert_close(engine.compute_features(frozen, new_rows), frozen.transform(new_rows))


@parametrize_steps(lambda entry, slot: slot != TARGET_SLOT and not entry.exportable)
def test_non_exportable_step_raises_export_error(entry, slot):
    frozen = prepwise.freeze(fit_preprocessor(make_plan(entry, slot), make_table(entry)))
    with pytest.raises(ExportError, match=f"step '{entry.name}'"):
        frozen.to_onnx()
