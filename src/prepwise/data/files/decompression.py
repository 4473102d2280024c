"""Open a file as the byte stream of one table, removing any layers of compression and archiving."""

import bz2
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, cast

import pyarrow as pa

from prepwise.errors import DataError, format_name_list

FileFormat = Literal["text", "parquet", "excel"]

READ_ERRORS = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError, pa.ArrowException)
PARQUET_SIGNATURE = re.compile(rb"PAR1[\x00-\x08\x15]")

_DECOMPRESSORS_BY_SIGNATURE: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d(1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stream: pa.CompressedInputStream(stream, "zstd"),
}
_WORKBOOK_MEMBERS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_RANDOM_ACCESS_SIGNATURE = re.compile(rb"PK|PAR1|\xd0\xcf|.{257}ustar", re.DOTALL)  # zip, Parquet, .xls and tar
_SIGNATURE_BYTES = 512
_MAX_LAYERS = 4


@contextmanager
def open_decompressed(path: str | os.PathLike[str]) -> Iterator[tuple[IO[bytes], FileFormat]]:
    """Yield the decompressed stream and its format. Formats are detected by signature, as suffixes are often wrong."""
    with ExitStack() as stack:
        stream: Any = _open_seekable(path, stack)
        for _ in range(_MAX_LAYERS):
            stream = stack.enter_context(io.BufferedReader(stream))
            if not stream.seekable() and _RANDOM_ACCESS_SIGNATURE.match(stream.peek(_SIGNATURE_BYTES)):
                stream = stack.enter_context(io.BufferedReader(cast(Any, _copy_to_temporary_file(stream, stack))))
            content = _unwrap_layer(stream)
            if isinstance(content, str):
                yield stream, cast(FileFormat, content)
                return
            stream = content
        raise DataError(f"the file has more than {_MAX_LAYERS - 1} layers of compression; extract it first")


def _open_seekable(path: str | os.PathLike[str], stack: ExitStack) -> IO[bytes]:
    if path == "-":
        return _copy_to_temporary_file(sys.stdin.buffer, stack)
    file_path = Path(path).expanduser()
    if file_path.is_dir():
        raise DataError("the path is a directory, expected a file")
    stream = stack.enter_context(file_path.open("rb"))
    return stream if stream.seekable() else _copy_to_temporary_file(stream, stack)


def _copy_to_temporary_file(source: IO[bytes], stack: ExitStack) -> IO[bytes]:
    copy = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    shutil.copyfileobj(source, copy)
    copy.seek(0)
    return copy


def _unwrap_layer(stream: Any) -> Any:
    """Return the inner stream if `stream` is compressed or an archive, and otherwise its `FileFormat`."""
    prefix = stream.peek(_SIGNATURE_BYTES)
    for signature, decompress in _DECOMPRESSORS_BY_SIGNATURE.items():
        if re.match(signature, prefix):
            return decompress(stream)
    if prefix.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _unwrap_zip(stream)
    if prefix[257:263] in (b"ustar\0", b"ustar "):
        archive = tarfile.TarFile(fileobj=stream)
        return archive.extractfile(_select_single_member([member.name for member in archive if member.isfile()]))
    if PARQUET_SIGNATURE.match(prefix):
        return "parquet"
    return "excel" if prefix.startswith(b"\xd0\xcf\x11\xe0") else "text"


def _unwrap_zip(stream: IO[bytes]) -> FileFormat | IO[bytes]:
    archive = zipfile.ZipFile(stream)
    if _WORKBOOK_MEMBERS.intersection(archive.namelist()):
        stream.seek(0)
        return "excel"
    name = _select_single_member([member.filename for member in archive.infolist() if not member.is_dir()])
    try:
        return archive.open(name)
    except RuntimeError as error:
        raise DataError(
            f"the archive member {name!r} is encrypted or uses an unsupported compression method; extract it first"
        ) from error


def _select_single_member(names: list[str]) -> str:
    visible_names = [name for name in names if not PurePosixPath(name).name.startswith(".")]  # macOS adds hidden files
    if not visible_names:
        raise DataError("the archive is empty")
    if len(visible_names) > 1:
        raise DataError(f"the archive contains several files ({format_name_list(visible_names)}); extract one of them")
    return visible_names[0]
