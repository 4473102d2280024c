import pytest


@pytest.fixture
def read_column(read_content):
    return lambda fields: read_content("key;x\n" + "".join(f"k;{field}\n" for field in fields))["x"]


@pytest.mark.parametrize(
    ("fields", "expected", "dtype_kind"),
    [
        (["0", " -3 ", "+4"], [0, -3, 4], "i"),
        (["9223372036854775807", "1"], [2**63 - 1, 1], "i"),
        (["0.5", "3504.", ".25", "1E-3", "+2"], [0.5, 3504, 0.25, 0.001, 2], "f"),
        (["0", "", "5", " "], [0, 5], "f"),
        (["6.02e23", "1"], [6.02e23, 1], "f"),
        (["1.234", "0.5"], [1.234, 0.5], "f"),
    ],
)
def test_number_literals_are_converted(read_column, fields, expected, dtype_kind):
    assert read_column(fields).dropna().tolist() == expected
    assert read_column(fields).dtype.kind == dtype_kind


@pytest.mark.parametrize(
    "invalid_field",
    ["01234", "007.1", "9223372036854775808", "1e999", "0x1F", "None", "inf", "1,5", "+-1", "e"],
)
@pytest.mark.parametrize("preceding_count", [1, 300])
def test_lossy_conversion_keeps_column_as_strings(read_column, invalid_field, preceding_count):
    assert read_column(["1"] * preceding_count + [invalid_field, "2"]).tolist() == ["1"] * preceding_count + [
        invalid_field,
        "2",
    ]


@pytest.mark.parametrize("token", ["?", "NA", "nan", "#N/A", "NULL"])
def test_missing_token_in_numeric_column_equals_empty_field(read_column, token):
    assert read_column([token, "1", "2", token]).equals(read_column(["", "1", "2", ""]))
    assert read_column([token, "US", "2"]).tolist() == [token, "US", "2"]
    assert read_column([token, token]).tolist() == [token, token]


@pytest.mark.parametrize("other_field", ["", "0.5"])
def test_large_integers_are_not_rounded_to_floats(read_column, other_field):
    assert read_column([other_field, "9007199254740993"])[1] == "9007199254740993"


@pytest.mark.parametrize("fields", [["850.000"], ["850.000", "987"], ["850.000", "1.250.000"], ["1.1", "1.10"]])
def test_ambiguous_numbers_remain_strings(read_column, fields):
    assert read_column(fields).tolist() == fields


@pytest.mark.parametrize("text", ["a,x\n0.5,1.234\n", "a  x\n5  1.234\n"])
def test_unambiguous_decimal_points_apply_to_all_columns(read_content, text):
    assert read_content(text)["x"].tolist() == [1.234]
