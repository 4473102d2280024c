import time

import pytest

from prepwise.data.files.tokenizer import iter_records
from prepwise.errors import DataError

NUMBERS = "1990     1   315.7\n1990     2   317.4\n1991     1   316.5\n"
WORDS = "Ann   Oslo   red\nBo    Oslo   red\nCy    Rome   red\nDi    Oslo   red\nEd    Rome   tan\n"


@pytest.mark.parametrize(
    ("prose", "header", "body"),
    [
        ("Monthly means follow", "year  month  level", NUMBERS),
        ("Monthly Mean Levels", "year month level", NUMBERS),
        ("monthly mean levels", "year  count  level", NUMBERS),
        ("Means, by month", "a b c", NUMBERS),
        ("Readings since 1990", "year  month  level", NUMBERS),
        ("Mauna Loa record\nUpdated in 2024\n", "year  month  level", NUMBERS),
        ("These are the monthly means.", "year  month  level", NUMBERS),
        ("List of staff", "name  city   color", WORDS),
    ],
)
def test_prose_above_aligned_columns_is_skipped(read_content, prose, header, body):
    frame = read_content(f"{prose}\n{header}\n{body}")
    assert (list(frame.columns), len(frame)) == (header.split(), body.count("\n"))
    assert len(frame.attrs["notes"]) == len(prose.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        "year month level\n   -     -   ppm\n" + NUMBERS,
        "Year month level\n---- ----- -----\n" + NUMBERS,
        "name city age\nAnn   Oslo   unknown\nBo    Rome   3\nCy    Rome   4\n",
        "Name city color\n" + WORDS,
    ],
)
def test_single_spaced_header_is_not_prose(read_content, text):
    assert list(read_content(text).columns) == text.split()[:3]


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "+1 1:0.5 3:1\n-1 2:1e-3 4:2\n-1\n",
        "# Ranking data\n2 qid:1 1:0.5 2:3 # doc 1\n0 qid:1 1:0.1 2:4 # doc 2\n",
        "0,2 5:1 9:1\n1 2:1 3:1\n",
        "1\t1:7\t2:8\n0\t1:5\t2:6\n",
    ],
)
def test_libsvm_error_names_format(read_content, text, header):
    with pytest.raises(DataError, match=r"LIBSVM.*load_svmlight_file"):
        read_content(text, header)


def test_times_are_not_libsvm(read_content):
    assert read_content("1  10:30  11:45\n2  9:05  12:00\n", header=False).shape == (2, 3)


@pytest.mark.parametrize("line", ['""\n', '\\"a\n'])
def test_unterminated_quote_takes_linear_time(line):
    start_time = time.process_time()
    with pytest.raises(DataError, match="line 1 opens a quote"):
        list(iter_records(['1,"x\n', *[line] * 100_000], ","))
    assert time.process_time() - start_time < 2
