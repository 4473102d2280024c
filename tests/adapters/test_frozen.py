import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import prepwise
from prepwise.errors import FormatError, UsageError
from tools.generate_schemas import build_schemas

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
SAMPLES = Path(__file__).parents[1] / "formats" / "frozen"


@pytest.fixture
def frozen(customers):
    return prepwise.freeze(prepwise.AdvisedClassifier("knn").fit(*customers))


@pytest.mark.parametrize("model", ["linear", "knn", "bayes", "boosting"])
def test_json_matches_schema_and_reproduces_features(customers, model):
    X, y = customers
    fitted = prepwise.advise(X, y, model).pipeline().fit(X, y)
    text = prepwise.freeze(fitted).to_json()
    assert prepwise.Frozen.from_json(text) == prepwise.freeze(fitted)
    jsonschema.validate(json.loads(text, parse_constant=pytest.fail), build_schemas()["frozen"])
    np.testing.assert_array_equal(
        prepwise.Frozen.from_json(text).transform(X), np.asarray(fitted[:-1].transform(X), float)
    )


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_stored_sample_reproduces_features(sample):
    frozen = prepwise.Frozen.from_json((sample / "frozen.json").read_bytes())
    expected = pd.read_csv(sample / "features.csv")
    assert frozen.feature_names == list(expected)
    np.testing.assert_allclose(frozen.transform(prepwise.read_table(sample / "rows.csv")), expected, atol=1e-9)


def test_chunked_transform_matches_unchunked(customers, frozen):
    X = customers[0]
    np.testing.assert_allclose(frozen.transform(pd.concat([X] * 40)), np.tile(frozen.transform(X), (40, 1)), atol=1e-12)


def test_json_contains_no_free_text_and_no_buckets_for_uninformative_text():
    rng = np.random.default_rng(0)
    words = np.array(["".join(rng.choice(list("abcdefghik"), 6)) for _ in range(200)])
    y = rng.random(400) < 0.5
    X = pd.DataFrame(
        {name: [" ".join(row) for row in rng.choice(words, (400, 6))] for name in ("informative", "noise")}
    )
    X["informative"] += np.where(y, " excellent", " terrible")
    text = prepwise.freeze(prepwise.AdvisedClassifier().fit(X, y)).to_json()
    assert not any(word in text for word in words)
    buckets = {op["columns"][0]: len(op["buckets"]) for op in json.loads(text)["operations"] if op["op"] == "ngrams"}
    assert buckets["noise"] == 0 < buckets["informative"]


def test_tidy_lists_fitted_statistics(customers, frozen):
    fills = frozen.tidy().query("statistic == 'fill'").set_index("term")["value"]
    assert fills["age"] == customers[0]["age"].median()


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: data.update(format=prepwise.Frozen.newest_format + 1), "upgrade prepwise"),
        (lambda data: data.update(outputs=[10**6]), "damaged"),
        (lambda data: data["operations"][-1].update(op="eval"), "not a valid"),
        (lambda data: data["operations"][-1].update(centre=[1, 2]), "damaged"),
        (lambda data: data["operations"].pop(0), "damaged"),
    ],
)
def test_corrupt_or_newer_json_raises_format_error(frozen, corrupt, message):
    corrupt(data := json.loads(frozen.to_json()))
    with pytest.raises(FormatError, match=message):
        prepwise.Frozen.from_json(json.dumps(data))


def test_freeze_and_to_json_errors_name_the_cause(customers):
    X, y = customers
    prepwise.register_function("cube_root", np.cbrt)
    custom = prepwise.AdvisedClassifier(overrides={"age": {"shape": {"function": {"name": "cube_root"}}}}).fit(X, y)
    with pytest.raises(UsageError, match="'function' on 'age'"):
        prepwise.freeze(custom).to_json()
    with pytest.raises(UsageError, match="portable"):
        prepwise.freeze(prepwise.AdvisedClassifier(portable=True).fit(X, y))
    for unfitted in (prepwise.AdvisedClassifier(), prepwise.advise(X, y, "linear").pipeline()):
        with pytest.raises(UsageError, match="not fitted"):
            prepwise.freeze(unfitted)


def test_load_rules_imports_no_table_library():
    code = (
        "import prepwise, sys; prepwise.load_rules('default'); print({'pandas', 'pyarrow', 'sklearn'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
