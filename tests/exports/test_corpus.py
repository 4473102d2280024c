"""With exportable=True, the advice for real tables can be exported, and each export matches the pipeline's features."""

import csv
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.data.tables import as_table
from prepwise.data.values.numbers import parse_numbers
from prepwise.evaluator.datasets import read_corpus
from prepwise.ops.categories import ReadCategories
from prepwise.ops.readers import ReadDates
from tests.exports.engines import assert_close

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

ROWS, NEW_ROWS = 600, 150
TABLES = [
    (manifest.parent.name, row["name"])
    for manifest in sorted(Path(os.environ.get("PREPWISE_CORPUS", os.devnull)).glob("*/manifest.csv"))
    for row in csv.DictReader(manifest.read_text(encoding="utf-8").splitlines())
]


def make_typed_rows(X, frozen):
    """Cast `X` to the types that an export accepts, and add missing values and unseen categories."""
    rng, typed = np.random.default_rng(0), X[frozen.used_columns].copy()
    for reader in frozen.readers.values():
        for index, name in enumerate(reader.columns):
            if pd.api.types.is_numeric_dtype(X[name]) and not isinstance(reader, ReadDates):
                continue
            if isinstance(reader, ReadCategories):
                typed[name] = X[name].astype("string").mask(rng.random(len(X)) < 0.05, "never seen")
            elif isinstance(reader, ReadDates) and not reader.local and index not in reader.epochs:
                seconds = reader.run(as_table(X[reader.columns]))[:, index]
                typed[name] = pd.to_datetime(seconds, unit="s", utc=index in reader.zones).as_unit("us")
            elif index in getattr(reader, "styles", ()):
                strings = as_table(X).get_column(name).as_strings()
                typed[name] = strings.expand_to_rows(parse_numbers(strings, reader.styles[index]).values)
    return typed.convert_dtypes(convert_integer=False, convert_floating=False).mask(rng.random(typed.shape) < 0.05)


def fit_and_transform_new_rows(corpus, directory, name, family):
    (data,) = read_corpus(corpus / directory, ROWS + NEW_ROWS, name)
    train = np.random.default_rng(0).random(len(data.y)) < ROWS / (ROWS + NEW_ROWS)
    X, y = data.X[train], data.y[train]
    preprocessor = prepwise.advise(X, y, family, exportable=True, **data.options).preprocessor().fit(X, y)
    new_rows = make_typed_rows(data.X[~train].reset_index(drop=True), prepwise.freeze(preprocessor))
    features = pd.DataFrame(preprocessor.transform(new_rows)).astype(float).to_numpy()
    return prepwise.freeze(preprocessor), new_rows, features


@pytest.mark.parametrize(("directory", "name"), TABLES)
def test_json_duckdb_and_onnxruntime_match_pipeline_on_corpus(corpus, duckdb, onnxruntime, directory, name):
    for family in ("linear", "knn", "boosting"):
        frozen, new_rows, features = fit_and_transform_new_rows(corpus, directory, name, family)
        assert_close(prepwise.Frozen.from_json(frozen.to_json()).transform(new_rows), features, 0)
        for engine in (duckdb, onnxruntime):
            assert_close(engine.compute_features(frozen, new_rows), features, 1e-7)


@pytest.mark.parametrize("family", ["linear", "knn", "boosting"])
@pytest.mark.parametrize(("directory", "name"), [("dev", "titanic"), ("field", "melbourne_housing")])
@pytest.mark.parametrize("server", ["postgres", "spark"])
def test_database_servers_match_pipeline_on_selected_tables(corpus, request, server, directory, name, family):
    frozen, new_rows, features = fit_and_transform_new_rows(corpus, directory, name, family)
    assert_close(request.getfixturevalue(server).compute_features(frozen, new_rows), features, 1e-7)
