import numpy as np
import pandas as pd
import pytest

from prepwise import advise, read_table
from prepwise.errors import DataError, PrepwiseWarning

ROW_COUNT = 240
rng = np.random.default_rng(0)
NOISE, Y = rng.normal(size=(2, ROW_COUNT))
DAYS = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=ROW_COUNT), "D")
WORDS = "the late parcel was fine but box arrived wet and torn again today".split()


def sample_values(*categories):
    return pd.Series([categories[index] for index in rng.integers(len(categories), size=ROW_COUNT)])


def advise_column(name, values, y=Y, **options):
    return advise(pd.DataFrame({name: values, "other": NOISE}), y, "linear", **options)


CASES = {
    "numeric": [
        ("children", sample_values(0, 1, 2, 3)),
        ("x", NOISE * 1e-30),
        ("x", 1e12 + NOISE),
        ("x", 2**60 + rng.integers(50, size=ROW_COUNT)),
        ("year", rng.integers(1990, 2020, ROW_COUNT)),
        ("body_mass_index", rng.permutation(ROW_COUNT * 2)[:ROW_COUNT]),
        ("lines_of_code", rng.geometric(0.05, ROW_COUNT) - 1),
        ("x", [f"{value:05d}" for value in (rng.geometric(0.05, ROW_COUNT) - 1) * rng.integers(2, size=ROW_COUNT)]),
        ("x", [f"${value:,.2f}" for value in NOISE * 5000]),
        ("x", [f"{value:.1f} kg" for value in NOISE]),
        ("x", [*NOISE[3:].astype(str), "see note", "?", "tbd"]),
        ("x", np.where(NOISE > 0.6, NOISE.astype(str), "not measured")),
        ("x", [f"{value:.2f}".encode() for value in NOISE]),
        ("x", pd.to_timedelta(NOISE, "h")),
    ],
    "nominal": [
        ("x", sample_values("1", "2", "3", "7")),
        ("x", sample_values("1.0", "2.0", "3.0", None)),
        ("x", sample_values("01100", "02831", "10115")),
        ("x", sample_values(10, 20, 30).astype("category")),
        ("zip_code", sample_values(10115, 20095, 80331)),
        ("store_id", sample_values(*range(12))),
        ("x", sample_values("NA", "US", "None")),
        ("x", sample_values(1, 2, "loft")),
    ],
    "ordinal": [
        ("x", sample_values("Low", "medium", "HIGH")),
        ("x", sample_values("0-9", "10-19", "20+")),
        ("x", sample_values("b", "c", "a").astype(pd.CategoricalDtype(["c", "a", "b"], ordered=True))),
    ],
    "binary": [
        ("x", sample_values(True, False, None)),
        ("x", sample_values("Yes", "yes ", "NO")),
        ("x", sample_values(1.0, None)),
    ],
    "datetime": [
        ("x", DAYS),
        ("x", DAYS.tz_localize("Asia/Tokyo")),
        ("x", DAYS.date),
        ("x", np.where(NOISE > 0.3, DAYS.astype(str), "still open")),
        ("x", DAYS.to_period("M")),
        ("x", DAYS.strftime("%d %b %Y")),
        ("x", DAYS.strftime("%Y%m%d").astype(int)),
    ],
    "text": [("x", [" ".join(rng.choice(WORDS, 7)) for _ in range(ROW_COUNT)])],
    "identifier": [
        ("order_id", pd.array(range(ROW_COUNT), "Int64")),
        ("Unnamed: 0", range(ROW_COUNT)),
        ("x", [f"INV-{number}" for number in range(ROW_COUNT)]),
        ("x", [rng.bytes(16).hex() for _ in range(ROW_COUNT)]),
    ],
    "constant": [
        ("x", [0.35] * ROW_COUNT),
        ("x", [None] * ROW_COUNT),
        ("x", ["a", "a ", "a"] * 79 + ["A"] * 3),
        ("x", sample_values("?", "")),
    ],
}


@pytest.mark.parametrize(("role", "name", "values"), [(role, *case) for role in CASES for case in CASES[role]])
def test_advise_infers_role(role, name, values):
    assert advise_column(name, values).roles[name] == role


def test_declared_role_overrides_inference_unless_unparseable():
    assert advise_column("x", sample_values(1, 2, 3), roles={"x": "nominal"}).roles["x"] == "nominal"
    assert advise_column("x", sample_values("1", "2", "3"), roles={"x": "numeric"}).roles["x"] == "numeric"
    with pytest.raises(DataError, match=r"column 'x'.*cannot be parsed as numeric"):
        advise_column("x", sample_values("a", "b", "c"), roles={"x": "numeric"})


@pytest.mark.parametrize(
    ("kind", "values", "y"),
    [
        ("leak", np.exp(Y), Y),
        ("leak", np.where(Y > 0, "paid", "open"), Y > 0),
        ("duplicate", NOISE, Y),
        ("redundant", NOISE * 1.8 + 32, Y),
        ("missing", np.where(NOISE > 0.5, NOISE**2, np.nan), Y),
        ("identifier", np.arange(ROW_COUNT), Y),
        ("imbalance", DAYS, Y > 1.7),
        ("rare_class", DAYS, np.append(np.where(Y > 0, "a", "b")[1:], "c")),
        ("target_gaps", DAYS, np.append(Y[1:], np.nan)),
        ("ambiguous", sample_values("01/02/2024", "03/04/2024", "11/12/2023"), Y),
        ("ambiguous", sample_values("1,234", "2,500", "7,125"), Y),
    ],
)
def test_advise_reports_finding(kind, values, y):
    assert kind in {finding.kind for finding in advise_column("x", values, y).findings}
    assert kind not in {finding.kind for finding in advise_column("x", DAYS).findings}


def test_leak_warning_is_repeated_at_fit():
    X = pd.DataFrame({"settled": 1.2 * Y, "other": NOISE})
    with pytest.warns(PrepwiseWarning, match="'settled'.*leak"):
        advise(X, Y, "linear").pipeline().fit(X, Y)


@pytest.mark.parametrize(
    ("file", "target", "role_initials"),
    [
        ("adult.data", -1, "#n#n#nnnnb###n"),
        ("auto-mpg.data", 0, "#######n"),
        ("bank.csv", -1, "#nnnb#bbn#n####n"),
        ("breast-cancer.arff", -1, "onoobnbnb"),
        ("crx.data", -1, "b##nnnn#bb#bn##"),
        ("imports-85.data", -1, "##nbbbnnb#####no#n#######"),
        ("labor.arff", -1, "####n#n##b#nbnbn"),
        ("processed.cleveland.data", -1, "#b###b##b####"),
        ("winequality-red.csv", -1, "#" * 11),
    ],
)
def test_advise_infers_roles_of_raw_corpus_files(corpus, file, target, role_initials):
    X = read_table(corpus / "raw" / file, header=not file.endswith(".data"))
    y = X.pop(X.columns[target])
    assert (
        "".join("#" if role == "numeric" else role[0] for role in advise(X, y, "knn").roles.values()) == role_initials
    )


@pytest.mark.parametrize(("row_count", "minority_count"), [(400, 6), (30_000, 12), (30_000, 90)])
def test_rare_class_leak_is_detected_without_false_positives(row_count, minority_count):
    y = np.arange(row_count) < minority_count
    X = pd.DataFrame(np.random.default_rng(1).normal(size=(row_count, 20))).assign(
        refunded=y * 1, amount=y * 9 + rng.random(row_count)
    )
    assert [finding.column for finding in advise(X, y, "tree").findings if finding.kind == "leak"] == [
        "refunded",
        "amount",
    ]
