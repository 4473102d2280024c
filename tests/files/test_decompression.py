import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
import zipfile

import pandas as pd
import pyarrow as pa
import pytest

from prepwise.data.files import read_table
from prepwise.errors import DataError, UsageError

TEXT = "city,n\n" + "".join(f"Zürich,{n}\n" for n in range(500))
EXPECTED_COLUMNS = {"city": ["Zürich"] * 500, "n": list(range(500))}


def compress_zip(content, names=("data/a.csv", "__MACOSX/data/._a.csv")):
    compressed = io.BytesIO()
    with zipfile.ZipFile(compressed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, content)
    return compressed.getvalue()


def compress_tar(content):
    compressed = io.BytesIO()
    with tarfile.open(fileobj=compressed, mode="w:gz") as archive:
        member = tarfile.TarInfo("a.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return compressed.getvalue()


def compress_zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


COMPRESSORS = [gzip.compress, bz2.compress, lzma.compress, compress_zstd, compress_zip, compress_tar]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_compression_is_detected_from_content(read_content, to_columns, compress):
    assert to_columns(read_content(compress(TEXT.encode()))) == EXPECTED_COLUMNS


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_truncated_archive_raises_error(read_content, compress):
    compressed = compress(TEXT.encode())
    with pytest.raises(DataError, match="corrupt or truncated"):
        read_content(compressed[: len(compressed) // 2])


def test_archive_with_several_files_raises_error(read_content):
    with pytest.raises(DataError, match=r"several files \('a', 'b'\)"):
        read_content(compress_zip(TEXT, ["a", "b"]))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_non_utf8_file_requires_encoding(read_content, to_columns, encoding):
    with pytest.raises(DataError, match="not UTF-8 text; pass --encoding"):
        read_content(TEXT.encode(encoding))
    assert to_columns(read_content(TEXT.encode(encoding), encoding=encoding)) == EXPECTED_COLUMNS


def test_utf16_that_decodes_as_utf8_raises_error(read_content):
    with pytest.raises(DataError, match="--encoding"):
        read_content("a,b\n1,2\n".encode("utf-16-le"))


def test_zstd_can_wrap_random_access_formats(read_content, to_columns):
    for content in (
        pd.DataFrame(EXPECTED_COLUMNS).to_parquet(),
        gzip.decompress(compress_tar(TEXT.encode())),
        compress_zip(TEXT),
    ):
        assert to_columns(read_content(compress_zstd(content))) == EXPECTED_COLUMNS


def test_path_without_table_raises_error(read_content, tmp_path):
    with pytest.raises(DataError, match=r"absent\.csv.*No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(DataError, match="is a directory"):
        read_table(tmp_path)
    with pytest.raises(DataError, match="web page"):
        read_content("\n<!DOCTYPE html>\n<p>Not found, sorry</p>\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "utf-9"}, "unknown encoding 'utf-9'"),
        ({"sample": 0}, "at least 1"),
        ({"random_state": -1}, "at least 0"),
        ({"sheet": "a"}, "not a workbook"),
        ({"separator": "::"}, "one character"),
        ({"header": 0}, "True or False"),
    ],
)
def test_invalid_options_raise_usage_error(read_content, options, message):
    with pytest.raises(UsageError, match=message):
        read_content(TEXT, **options)


def test_read_table_decompresses_standard_input():
    script = "from prepwise.data.files import read_table; print(read_table('-')['n'].sum())"
    process = subprocess.run([sys.executable, "-c", script], input=gzip.compress(TEXT.encode()), capture_output=True)
    assert (process.returncode, process.stdout.strip(), process.stderr) == (0, b"124750", b"")
