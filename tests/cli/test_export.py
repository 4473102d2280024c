import duckdb
import numpy as np
import onnxruntime
import pytest

import prepwise


@pytest.fixture
def save(customers, tmp_path):
    def fit_and_save(model):
        fitted = prepwise.AdvisedClassifier(model).fit(*customers)
        prepwise.save(fitted, tmp_path / "churn.prepwise")
        return fitted, tmp_path / "churn.prepwise"

    return fit_and_save


def run_query(sql, table, name="churn"):
    return duckdb.connect().register(name, table).sql(sql).df()


def test_json_export_holds_features(cli, save):
    fitted, path = save("knn")
    code, out, errors = cli("export", path, "--format", "json")
    assert (code, errors) == (0, "")
    assert prepwise.Frozen.from_json(out).to_json() == prepwise.freeze(fitted).to_json()


def test_sql_export_holds_features_and_linear_prediction(cli, save, customers):
    fitted, path = save("linear")
    X, predicted = customers[0], ["prediction", "probability_no", "probability_yes"]
    names = prepwise.freeze(fitted).feature_names
    assert list(run_query(cli("export", path, "--format", "sql")[1], X)) == [*names, *predicted]
    assert list(run_query(cli("export", path, "--format", "sql", "--only", "features")[1], X)) == names
    options = "--only prediction --table people --keep customer_id".split()
    rows = run_query(cli("export", path, "--format", "sql", *options)[1], X, "people")
    assert list(rows) == ["customer_id", *predicted]
    np.testing.assert_allclose(rows[predicted[1:]], fitted.predict_proba(X), atol=1e-12)


def test_sql_export_warns_about_unsupported_model(cli, save, customers):
    fitted, path = save("knn")
    code, out, errors = cli("export", path, "--format", "sql")
    assert code == 0
    assert "KNeighborsClassifier, so the export holds the features alone" in errors
    assert list(run_query(out, customers[0])) == prepwise.freeze(fitted).feature_names
    assert cli("export", path, "--format", "sql", "--only", "prediction")[:2] == (2, "")


@pytest.mark.parametrize(("model", "outputs"), [("tree", 3), ("knn", 1)])
def test_onnx_export_writes_file(cli, save, tmp_path, model, outputs):
    code, out, errors = cli("export", save(model)[1], "--format", "onnx", "-o", tmp_path / "churn.onnx")
    assert (code, out, "features alone" in errors) == (0, "", outputs == 1)
    names = [output.name for output in onnxruntime.InferenceSession(tmp_path / "churn.onnx").get_outputs()]
    assert names == ["features", "prediction", "probabilities"][:outputs]


def test_invalid_usage_keeps_input_file(cli, save):
    path = save("tree")[1]
    before = path.read_bytes()
    assert cli("export", path, "--format", "json", "-o", path)[0] == 2
    assert "need --format sql" in cli("export", path, "--format", "json", "--dialect", "spark")[2]
    assert path.read_bytes() == before
