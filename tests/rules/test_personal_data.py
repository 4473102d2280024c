"""By default, fitted features store no personal identifier and no category that affects no feature."""

import numpy as np
import pandas as pd
import pytest

import prepwise

pytestmark = pytest.mark.filterwarnings("ignore::prepwise.PrepwiseWarning")
ROW_COUNT = 600


def make_card_number(index):
    digits = f"4{index * 7_654_321_987:014d}"
    total = sum(sum(divmod(int(digit) * (2 - position % 2), 10)) for position, digit in enumerate(digits))
    return f"{digits}{-total % 10}"


def advise_on_column(make_value, **options):
    X = pd.DataFrame({"value": [make_value(index % 60) for index in range(180)], "size": np.arange(180) % 7})
    return prepwise.advise(X, np.arange(180) % 11 < 5, "linear", **options)


@pytest.mark.parametrize(
    ("expected_format", "make_value"),
    [
        ("email", "User.{}@mail.example".format),
        ("email", "Ann Lee <ann{}@mail.example>".format),
        ("phone", "+44 20 7946 {:04d}".format),
        ("phone", "+1415555{:04d}".format),
        ("phone", "(415) 555-{:04d}".format),
        ("phone", "020 7946 {:04d}".format),
        ("ssn", "900-12-{:04d}".format),
        ("ip_address", "198.51.100.{}".format),
        ("card", make_card_number),
        ("card", lambda index: int(make_card_number(index))),
        ("iban", lambda index: f"DE{98 - int(f'{index:018d}131400') % 97:02d}{index:018d}"),
    ],
)
def test_personal_identifier_is_dropped(expected_format, make_value):
    advice = advise_on_column(make_value)
    assert advice.facts_of("value")["column.personal_format"] == expected_format
    assert advice.roles["value"] == "identifier"
    assert [finding.kind for finding in advice.findings if finding.severity == "warning"] == ["personal_data"]


@pytest.mark.parametrize(
    "template",
    [
        "01-02-20{:02d}",
        "1.2.0.{}",
        "+12345678{:02d}.50",
        "01234-56{:02d}",
        "40000000000000{:02d}",
        "2024-03-01 10:{:02d}:00",
    ],
)
def test_similar_format_is_not_dropped(template):
    assert advise_on_column(template.format).roles["value"] != "identifier"


def test_declared_role_keeps_personal_identifier():
    assert advise_on_column("user{}@mail.example".format, roles={"value": "nominal"}).roles["value"] == "nominal"


def make_named_rows():
    rng = np.random.default_rng(0)
    names = np.array(["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (400, 8))])
    shop_codes = rng.integers(200, size=ROW_COUNT)
    X = pd.DataFrame({"name": rng.choice(names[:200], ROW_COUNT), "shop": names[200:][shop_codes]})
    return X, rng.normal(size=200)[shop_codes] + rng.normal(0, 0.3, ROW_COUNT)


@pytest.mark.parametrize("model", ["linear", "knn", "tree", "boosting"])
def test_rare_categories_are_stored_only_with_signal(model):
    X, y = make_named_rows()
    fitted = prepwise.advise(X, y, model).preprocessor().fit(X, y)
    stored = prepwise.freeze(fitted).to_json()
    assert not any(name in stored for name in X["name"])
    assert all(shop in stored for shop in X["shop"])
    assert prepwise.drift(fitted, X).passed


def test_categories_merged_with_unseen_are_not_stored():
    X = pd.DataFrame({"shop": ["north"] * 20 + ["south"] * 10 + ["rare one", "rare two"]})
    stages = [("parse", "label", {}), ("encode", "native", {"max_levels": 2})]
    route = {"name": "shop", "role": "nominal", "columns": ["shop"], "stages": stages}
    preprocessor = prepwise.Preprocessor([route], columns=["shop"])
    training_features = preprocessor.fit_transform(X)
    assert preprocessor.frozen_.operations[0].keys == [["north", "south"]]
    assert preprocessor.transform(X).equals(training_features)
    assert preprocessor.frozen_.transform(X)[[0, 20, 31], 0].tolist() == [0, 1, 3]
