import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prepwise.data.files import delimited
from prepwise.errors import DataError, PrepwiseError

HEADER = "name,city,price,count\n"
BODY = "Ann Lee,Oslo,1.5,3\nBob,Rome,,40\nCy,Rome,-2.25,5\n"
CLEAN = HEADER + BODY
EXPECTED_COLUMNS = {
    "name": ["Ann Lee", "Bob", "Cy"],
    "city": ["Oslo", "Rome", "Rome"],
    "price": [1.5, None, -2.25],
    "count": [3, 40, 5],
}
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())

EQUIVALENT_FILES = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "padding": CLEAN.replace(",", " , "),
    "quotes": QUOTED,
    "spaces before quotes": QUOTED.replace(",", ", "),
    "byte-order mark": "\ufeff" + QUOTED,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "dos end of file": CLEAN + "\x1a",
    "empty rows": "\n\n" + HEADER + "\n" + BODY.replace("Bob", "  \n,,,\nBob") + ",,,\n" * 300,
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after data rows": HEADER + BODY.replace("\n", ",\n"),
    "separator after the header": HEADER.replace("\n", ",\n") + BODY,
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": "Sales\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "title with a comma": "Sales, by city\n" + CLEAN,
    "title with another separator": "Sales, by city, in euros\n" + CLEAN.replace(",", ";"),
    "more titles than rows": "Acme\nSales\nNorth\nDraft\nPrivate\nFinal\n" + CLEAN,
    "export details": "Report,Sales\nDate,2024-01-31\nRows:,3\n\n" + CLEAN,
    "comments": "# from a, b, c, d\n" * 150 + CLEAN,
    "group names": "Who,,What,\n" + CLEAN,
    "units": HEADER + ",,EUR,-\n" + BODY,
    "units in brackets": HEADER + "[text],[text],[EUR],[pieces]\n" + BODY,
    "repeated header": CLEAN.replace("Bob", "\ufeff" + HEADER + "Bob"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "markdown": "".join(f"| {line} |\n" for line in (HEADER + "---,---,--:,--:\n" + BODY).splitlines()).replace(
        ",", "|"
    ),
    "footnotes": CLEAN + "\nPrices are net\nSource: sales, north\n",
    "padded footnote": CLEAN + ",,,\nPrices are without tax,,,\n",
    "row count": CLEAN + "(3 rows)\n",
    "total": CLEAN + "Total,,-0.75,48\n",
    "total and a note": CLEAN + "\nTotal,,,48\n* estimated\n" + ",,,\n" * 300,
}


@pytest.fixture(params=[16, delimited.BLOCK_SIZE], ids=["small blocks", "one block"])
def parametrized_block_size(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_SIZE", request.param)


@pytest.mark.parametrize("text", EQUIVALENT_FILES.values(), ids=EQUIVALENT_FILES)
def test_equivalent_files_give_same_frame(read_content, to_columns, text):
    frame = read_content(text)
    assert to_columns(frame) == EXPECTED_COLUMNS
    assert list(frame.dtypes) == list(read_content(CLEAN).dtypes)


@pytest.mark.parametrize(
    "variant", [variant for variant in EQUIVALENT_FILES if not variant.startswith(("empty", "separator", "markdown"))]
)
def test_equivalent_long_files_give_same_frame(read_content, to_columns, parametrized_block_size, variant):
    text = EQUIVALENT_FILES[variant]
    line = next(line for line in text.splitlines(keepends=True) if "Ann Lee" in line)
    frame = read_content(text.replace(line, line * 250).replace(",48", ",795"))
    assert to_columns(frame) == {name: values[:1] * 249 + values for name, values in EXPECTED_COLUMNS.items()}


def test_skipped_rows_are_listed_in_notes(read_content):
    assert read_content(CLEAN).attrs == {}
    assert read_content("Sales\n" + CLEAN + "Total,,,48\n").attrs["notes"] == [
        "skipped line 1 ('Sales'), above the table",
        "skipped line 6 ('Total, 48'), below the table",
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a;b\n1,5;2,5\n3,5;4,5\n", {"a": ["1,5", "3,5"], "b": ["2,5", "4,5"]}),
        ("a, in kg;b\n1,5;x\n3,5;y\n", {"a, in kg": ["1,5", "3,5"], "b": ["x", "y"]}),
        ("tags,n\na;b;c,1\nd;e;f,2\n", {"tags": ["a;b;c", "d;e;f"], "n": [1, 2]}),
        ("full name\tage\nAnn Lee\t3\nBo Ray\t4\n", {"full name": ["Ann Lee", "Bo Ray"], "age": [3, 4]}),
        ("  x    y\n1.5   10\n  2    3  \n", {"x": [1.5, 2], "y": [10, 3]}),
        ('"a b" "c"\n"x y" "z"\n"v" "w"\n', {"a b": ["x y", "v"], "c": ["z", "w"]}),
        ("a\tb\n1\t\t2\n3\t4\n", {"a": [1, 3], "b": [2, 4]}),
        ("name\nAnn Lee\nBo Ray\n", {"name": ["Ann Lee", "Bo Ray"]}),
        ("Q1: age\n3\n4\n", {"Q1: age": [3, 4]}),
        ("price\n1,5\n2,5\n", {"price": ["1,5", "2,5"]}),
        ("street\n12 Main St\n14 Main St\n", {"street": ["12 Main St", "14 Main St"]}),
        ("at\n2024-01-01 10:00\n2024-01-02 11:00\n", {"at": ["2024-01-01 10:00", "2024-01-02 11:00"]}),
        (",a\n0,x\n1,y\n", {"Unnamed: 0": [0, 1], "a": ["x", "y"]}),
        (",a,b\nr,x,y\ns,z,w\n", {"Unnamed: 0": ["r", "s"], "a": ["x", "z"], "b": ["y", "w"]}),
        ("a,,b\nr,x,y\ns,z,w\n", {"a": ["r", "s"], "Unnamed: 1": ["x", "z"], "b": ["y", "w"]}),
        ("#,a\n1,x\n2,y\n", {"#": [1, 2], "a": ["x", "y"]}),
        ("0,1,y\n5.5,3,a\n6.5,4,b\n", {"0": [5.5, 6.5], "1": [3, 4], "y": ["a", "b"]}),
        (
            "Data,GDP\n\nland,id,2019,2020\nx,y,1,2\nz,w,3,4\n",
            {"land": [*"xz"], "id": [*"yw"], "2019": [1, 3], "2020": [2, 4]},
        ),
        ("a,b\nx,1\ny,2\n\nSource: us, 2020\n", {"a": ["x", "y"], "b": [1, 2]}),
        ("Sales, final\n\na,b\nx,y\nx,z\n", {"a": ["x", "x"], "b": ["y", "z"]}),
        ("a,b\n\nx,y\nx,z\nx,z\n", {"a": ["x", "x", "x"], "b": ["y", "z", "z"]}),
        (
            "full name\tage\nAnn Lee\t3\nBo Ray\t4\n\nSome are missing\n",
            {"full name": ["Ann Lee", "Bo Ray"], "age": [3, 4]},
        ),
        ('"dose" "arm"\n"1" 2.5 "x"\n"2" 3.5 "y"\n', {"Unnamed: 0": [1, 2], "dose": [2.5, 3.5], "arm": ["x", "y"]}),
        ('a,b\n"say \\"hi\\", then go",1\n"C:\\dir\\",2\n', {"a": ['say "hi", then go', "C:\\dir\\"], "b": [1, 2]}),
        ('a\tb\n"as new" box\t1\nplain\t2\n', {"a": ['"as new" box', "plain"], "b": [1, 2]}),
        ('n,a\n1,"so, then\nwell, no"\n2,x\n', {"n": [1, 2], "a": ["so, then\nwell, no", "x"]}),
        ("Means of the last two years\nx  y\n1.5  10\n2  3\n", {"x": [1.5, 2], "y": [10, 3]}),
        ("land,2020\nx,1500\ny,2300\n", {"land": ["x", "y"], "2020": [1500, 2300]}),
        (",0\n0,1\n1,0\n2,0\n3,1\n", {"Unnamed: 0": [0, 1, 2, 3], "0": [1, 0, 0, 1]}),
        ("a,b\n1,\n2,\n", {"a": [1, 2], "b": [None, None]}),
        ('"cafe\u0301\nau lait",b\n1,2\n', {"café au lait": [1], "b": [2]}),
        ('a,b\n5" nail,1\n"x\r\n\r\ny",2\n', {"a": ['5" nail', "x\n\ny"], "b": [1, 2]}),
    ],
)
def test_read_table_infers_layout(read_content, to_columns, text, expected):
    assert to_columns(read_content(text)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "firm,sales\nShell,10\nBP,20\nTotal,25\n",
        "sex,n\nTotal,3\nMen,1\nTotal,4\n",
        "grade,n\ngood,1\nbad,2\naverage,3\n",
        "name,a,b\nAnn,1,2\nBo,3,4\nCy Lee,,\n",
        "id,a,b\n1,1,2\n\n2,3,4\n3,,\n",
        "id,a,b\n1,1,2\n2,3,4\nA17,,\n",
        "n,text\n1,good\n2,bad\n,not what I had ordered\n",
        "name,a\nAnn,unknown\nBo,3\nCy,4\n",
        "name,a,b\nAnn,n/a,?\nBo,3,1\nCy,4,2\n",
        "a,b\n?,?\n1,2\n3,4\n",
        "colour,n\n#fff,1\n#000,2\n#abc,\n",
        "subject,n\nRe: lunch,1\nRe: tea,2\nRe: cake,\n",
    ],
)
def test_data_rows_resembling_notes_are_preserved(read_content, text):
    assert len(read_content(text)) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('1.5   8\t"a b"\n2.5   4\t"c"\n', {"0": [1.5, 2.5], "1": [8, 4], "2": ["a b", "c"]}),
        ("1,5  2,5\n3,5  4,5\n", {"0": ["1,5", "3,5"], "1": ["2,5", "4,5"]}),
        ("1,5;2,5\n3,5;4,5\n", {"0": ["1,5", "3,5"], "1": ["2,5", "4,5"]}),
        ("1,a;b,3\n2,c;d,4\n", {"0": [1, 2], "1": ["a;b", "c;d"], "2": [3, 4]}),
        ("|Test rows\n1, a\n2, b\n\n", {"0": [1, 2], "1": ["a", "b"]}),
        (
            "# Made up\n# Free for any use\n# Means\n 1  2.5  3\n 4  5.5  6\n",
            {"0": [1, 4], "1": [2.5, 5.5], "2": [3, 6]},
        ),
        ("Means of the last two years\n 1  2.5\n 4  5.5\n", {"0": [1, 4], "1": [2.5, 5.5]}),
        ("Monthly means\n 1  2.5\n 4  5.5\n", {"0": [1, 4], "1": [2.5, 5.5]}),
        ("1,,a,\n2,,b,\n", {"0": [1, 2], "1": [None, None], "2": ["a", "b"]}),
        ("a,,\nb,1,2\n", {"0": ["a", "b"], "1": [None, 1], "2": [None, 2]}),
    ],
)
def test_read_table_infers_layout_without_header(read_content, to_columns, text, expected):
    assert to_columns(read_content(text, header=False)) == expected


def test_read_table_parses_long_aligned_file(read_content, to_columns, parametrized_block_size):
    frame = read_content(" 1.5 \t x  \n\n22    é\n" * 150, header=False)
    assert to_columns(frame) == {"0": [1.5, 22] * 150, "1": ["x", "é"] * 150}


def test_explicit_separator_overrides_inference(read_content, to_columns):
    assert to_columns(read_content("a;b,c\n1;2,x\n", separator=",")) == {"a;b": ["1;2"], "c": ["x"]}
    assert to_columns(read_content("a;b,c\n1;2,x\n", separator=";")) == {"a": [1], "b,c": ["2,x"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Di,Paris, TX,1,2\n" + BODY, "line 5 .* has 5 fields, but the header on line 1 has 4"),
        (CLEAN + "Di,Paris\n" + BODY, "line 5 .* has 2 fields"),
        (CLEAN + "Di,Par", "line 5 .* truncated"),
        (CLEAN + "Di", "line 5 .* has 1 field,"),
        (CLEAN + ",,,,lost\n", "line 5 .* has 5 fields"),
        (HEADER + '"a\nb",c,1,2\n\n' + BODY * 100 + "Di,x\n" + BODY * 100, "line 305 "),
        ("a,b\n1,2,5\n2,3,5\n", "line 2 .* has 3 fields"),
        ("a,b\n1,2,3,4\n5,6,7,8\n", "line 2 .* has 4 fields"),
        ("a;b\nx;1,5\ny;2,5;z\nw;3,5\n", "line 3 .* has 3 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n', "line 3 opens a quote"),
        ('a,b\n1,"x\n2,"y\n3,z\n', "line 2 opens a quote"),
        ("a,b\n" + "1,x\n" * 200 + '2,"y\n', "line 202 opens a quote"),
        ("a,b\n" + "1,x\n" * 200 + '2,"y\n' + "1,x\n" * 200, "line 202 opens a quote"),
        ("a,b,a\n1,2,3\n", "duplicate column names: 'a'"),
        ("5.1,3.5,1.4,setosa\n4.9,3.0,1.4,setosa\n", "line 1 .* contains data, not column names; pass --no-header"),
        ("q1,q2,q3\nYour name?,Your age?,Your height?\nAnn,3,4\n", "line 2 .* like a second header"),
        ("firm,mass\nA,10 kg\nB,2 t\nTotal,9\n", "line 4 .* may be a totals row"),
        pytest.param('a,b\n1,"x\n' + '2,""\n' * 50_000, "line 2 opens a quote", id="unterminated quote"),
        ('n\tnote\n1\t"as new\n2\tplain\n3\ttube 3"\n4\tplain\n', "line 2 opens a quote"),
        ("n,note\n" + "1,x\n" * 200 + '2,"as new\n3,tube 3"\n' + "4,x\n" * 200, "line 202 opens a quote"),
        ('n,a,b\n1,x,"as new\n2,3",y\n4,x,y\n', "quote"),
        ("n,name\n1,Lee\\, Ann\n2,Bo\n3,Cy\n", "escapes"),
        ("dose\tarm\nr1\t2.5\tx\nr2\t3.5\ty\n", "row names"),
        ("a,c,f\n" + "a,d,g\nb,c,f\nb,d,f\n" * 5, "contains data"),
        ("Ann,33,170\nBo,41,182\nCy,29,165\n", "contains data"),
        ("INV-1,2024-01-31\nINV-2,2024-02-01\nINV-3,2024-02-05\n", "contains data"),
        ("1,2,3\n" + "2,1,4\n1,3,2\n" * 9, "contains data"),
        ("spam\n" + "ham\nspam\n" * 5, "contains data"),
        (HEADER, "no data rows"),
        ("", "is empty"),
        ("\n  \n", "is empty"),
    ],
)
def test_malformed_file_error_names_cause(read_content, parametrized_block_size, text, message):
    with pytest.raises(DataError, match=message) as error_info:
        read_content(text)
    assert "\n" not in str(error_info.value)


WORDS = st.text('ab ,;|\t"\né', max_size=6).map("x{}y".format)


@given(
    rows=st.lists(st.tuples(st.integers(-(2**63), 2**63 - 1), WORDS, st.floats(-1e15, 1e15)), min_size=1, max_size=8),
    repeats=st.sampled_from([1, 40]),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    block_size=st.sampled_from([50, 5000]),
)
def test_csv_module_output_round_trips(read_content, rows, repeats, separator, quoting, block_size):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([("n", "words", "x"), *rows * repeats])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "BLOCK_SIZE", block_size)
        assert list(read_content(text.getvalue()).itertuples(index=False, name=None)) == rows * repeats


@given(st.text('ab1.,;\t "\n\r#{[%-', max_size=40), st.booleans())
def test_arbitrary_text_gives_frame_or_prepwise_error(read_content, text, header):
    try:
        assert not read_content(text, header).empty
    except PrepwiseError as error:
        assert "\n" not in str(error)
